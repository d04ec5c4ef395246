<?xml version="1.0" encoding="UTF-8"?>
<dialog name="execution" label="Execution">
  <field name="synchronous" role="input" type="boolean" label="Synchronous" default="true">
    <help>Acknowledge a message only after its workflow succeeds. Without it, the host stores the message first, and failed runs wait in the Queue Manager.</help>
  </field>
  <field name="attempts" role="input" type="integer" label="Attempts" default="5" min="1" max="1000000">
    <help>How often a message is tried before it counts as failed.</help>
    <default value="1"><when field="synchronous" is="false"/></default>
  </field>
  <field name="retry-delay" role="input" type="duration" label="Retry delay" default="1s" min="1ms" max="1d">
    <help>The delay before the second attempt. It doubles after each failure.</help>
  </field>
  <field name="max-retry-delay" role="input" type="duration" label="Maximum retry delay" default="1m" min="1ms" max="1d" advanced="true">
    <help>The upper limit of the retry delay.</help>
  </field>
  <field name="on-failure" role="input" type="choice" label="After the last attempt" default="park">
    <help>park moves the message to QUEUE.failed. keep retries it indefinitely. With reject it is lost, unless the queue has a dead-letter exchange.</help>
    <choice value="park" label="Park it"/>
    <choice value="keep" label="Keep retrying"/>
    <choice value="reject" label="Reject it"/>
    <default value="keep"><when field="temporary" is="true"/></default>
    <visible><when field="synchronous" is="true"/></visible>
  </field>
  <field name="timeout" role="input" type="duration" label="Run timeout" default="25m" min="1ms">
    <help>A run that takes longer is terminated and fails. Keep it under the broker's consumer timeout, which is 30m unless changed.</help>
  </field>
  <field name="concurrency" role="input" type="integer" label="Runs at once" default="1" min="1" max="10000">
    <help>The maximum number of concurrent runs.</help>
  </field>
  <field name="order-by" role="input" type="text" label="Order by" default="none" max-length="1024">
    <help>none, queue, a property such as routing-key, header.NAME, body.FIELD or xpath:PATH. Messages with the same key run strictly in sequence, across retries too.</help>
    <choice value="none" label="None: messages may overtake a retry"/>
    <choice value="queue" label="The whole queue"/>
    <choice value="routing-key" label="Routing key"/>
  </field>
  <field name="deduplicate-by" role="input" type="text" label="Deduplicate by" default="none" max-length="1024">
    <help>none, a property such as message-id, header.NAME, body.FIELD or xpath:PATH. A message whose key has succeeded is acknowledged without running.</help>
    <choice value="none" label="None: every message runs"/>
    <choice value="message-id" label="Message id"/>
  </field>
  <field name="deduplicate-window" role="input" type="duration" label="Deduplication window" default="1h" min="1s" max="3650d">
    <help>How long a key is remembered after its success.</help>
    <visible><unless field="deduplicate-by" is="none"/></visible>
  </field>
  <field name="batch-size" role="input" type="integer" label="Batch size" default="1" min="1" max="10000">
    <help>The maximum number of messages in one run. A failed batch is bisected until the failing messages are isolated.</help>
  </field>
  <field name="batch-wait" role="input" type="duration" label="Batch wait" default="1s" max="10m">
    <help>How long a message waits for its batch to fill.</help>
    <visible><unless field="batch-size" is="1"/></visible>
  </field>
  <field name="reply" role="input" type="choice" label="Reply" default="auto" advanced="true">
    <help>Whether a message with reply-to is answered with the workflow's result. auto answers unless the result is empty. With never, an output passes reply-to on.</help>
    <choice value="auto" label="If the result is not empty"/>
    <choice value="always" label="Always"/>
    <choice value="never" label="Never"/>
  </field>
  <field name="backlog" role="input" type="integer" label="Backlog" default="10000" min="1" max="1000000" advanced="true">
    <help>The maximum number of stored messages that wait to run. Beyond it, or beyond 64 MiB, messages stay with the broker.</help>
    <visible><when field="synchronous" is="false"/></visible>
  </field>
  <field name="ack" role="input" type="boolean" label="Acknowledge" default="true" advanced="true">
    <help>Without it the broker deletes each message as it sends it, so a crash or a lost connection loses messages.</help>
    <visible><when field="synchronous" is="true"/><unless field="queue-type" is="stream"/></visible>
  </field>
  <field name="prefetch" role="input" type="integer" label="Prefetch" default="auto" min="1" max="65535" advanced="true">
    <help>How many messages to fetch ahead. auto adapts to the workflow's throughput and the message size.</help>
    <choice value="auto" label="Automatic"/>
    <visible><unless field="ack" is="false"/></visible>
  </field>
</dialog>
