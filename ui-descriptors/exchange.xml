<?xml version="1.0" encoding="UTF-8"?>
<dialog name="exchange" label="Exchange">
  <field name="exchange-type" type="choice" label="Exchange type" default="default" other="x-*">
    <help>How messages are routed to queues. The default exchange delivers to the queue by its name. An exchange that exists needs no type.</help>
    <choice value="default" label="Default: straight to a queue"/>
    <choice value="direct" label="Direct: by exact routing key"/>
    <choice value="fanout" label="Fanout: to every queue"/>
    <choice value="topic" label="Topic: by routing key pattern"/>
    <choice value="headers" label="Headers: by header values"/>
    <choice value="existing" label="An existing exchange of any type"/>
    <default value="existing"><when field="exchange"/></default>
  </field>
  <field name="exchange" type="text" label="Exchange" max-length="255" suggest="true">
    <help>The exchange's name. If it is missing and has a type, it is created.</help>
    <visible><unless field="exchange-type" is="default"/></visible>
    <required/>
  </field>
  <field name="exchange-durable" type="boolean" label="Durable" default="true">
    <help>The exchange survives a restart of the broker.</help>
    <visible><when field="exchange-type" is="direct fanout topic headers x-*"/></visible>
  </field>
  <field name="exchange-auto-delete" type="boolean" label="Auto-delete" default="false" advanced="true">
    <help>The broker deletes the exchange when its last binding is removed.</help>
    <visible><when field="exchange-type" is="direct fanout topic headers x-*"/></visible>
  </field>
  <field name="exchange-argument" type="table" label="Exchange arguments" advanced="true">
    <help>The exchange's optional arguments, such as alternate-exchange or x-delayed-type.</help>
    <visible><when field="exchange-type" is="direct fanout topic headers x-*"/></visible>
  </field>
  <field name="create-missing" type="boolean" label="Create what is missing" default="true" advanced="true">
    <help>Create a missing exchange or queue. Turn it off if another program declares them: warren then waits for them.</help>
  </field>

  <field name="routing-key" role="input" type="text" label="Routing keys" repeat="true" max-length="255">
    <help>Receive messages with this key. In a topic, * stands for one word and # for any number.</help>
    <visible><when field="exchange-type" is="direct topic existing x-*"/></visible>
    <required only-to-run="true"><when field="exchange-type" is="direct topic"/></required>
  </field>
  <field name="header" role="input" type="table" label="Header filter">
    <help>Receive messages with these header values. Types are significant: the text 5 is not the number 5.</help>
    <visible><when field="exchange-type" is="headers existing x-*"/></visible>
    <required only-to-run="true"><when field="exchange-type" is="headers"/></required>
  </field>
  <field name="match" role="input" type="choice" label="Match" default="all">
    <help>Whether all of the headers must match, or any one. It may also be given as the header x-match.</help>
    <choice value="all" label="All headers"/>
    <choice value="any" label="Any header"/>
    <choice value="all-with-x" label="All headers, x- headers included"/>
    <choice value="any-with-x" label="Any header, x- headers included"/>
    <visible><when field="exchange-type" is="headers existing x-*"/></visible>
  </field>

  <field name="routing-key" role="output" type="text" label="Routing key" variables="true" max-length="255">
    <help>The key to publish with. Without it, a forwarded message or a result keeps its input's key.</help>
  </field>
  <field name="header" role="output" type="table" label="Headers" variables="true">
    <help>Headers to add to each message.</help>
  </field>
  <field name="persistent" role="output" type="boolean" label="Persistent" default="true">
    <help>The broker writes messages to disk. Without it, they are lost when it restarts.</help>
  </field>
  <field name="mandatory" role="output" type="boolean" label="Mandatory" default="true">
    <help>A message that reaches no queue is a failure. Without it, the broker drops it and confirms it.</help>
  </field>
  <field name="request" role="output" type="boolean" label="Await a reply" default="false">
    <help>Each message is a request, and succeeds only when its reply has arrived.</help>
  </field>
  <field name="reply-timeout" role="output" type="duration" label="Reply timeout" default="10s" min="1ms">
    <help>How long a request may wait. The timeout restarts with each reply to an earlier request.</help>
    <visible><when field="request" is="true"/></visible>
  </field>
  <field name="content-type" role="output" type="text" label="Content type" group="Message properties" variables="true" max-length="255">
    <help>The body's MIME type, such as application/json.</help>
  </field>
  <field name="content-encoding" role="output" type="text" label="Content encoding" group="Message properties" variables="true" max-length="255">
    <help>The body's encoding, such as gzip.</help>
  </field>
  <field name="priority" role="output" type="integer" label="Priority" group="Message properties" variables="true" min="0" max="255">
    <help>The message priority, for priority queues.</help>
  </field>
  <field name="correlation-id" role="output" type="text" label="Correlation id" group="Message properties" variables="true" max-length="255">
    <help>Ties the message to a request or a process.</help>
    <visible><unless field="request" is="true"/></visible>
  </field>
  <field name="reply-to" role="output" type="text" label="Reply to" group="Message properties" variables="true" max-length="255">
    <help>The queue to send replies to.</help>
    <visible><unless field="request" is="true"/></visible>
  </field>
  <field name="expiration" role="output" type="duration" label="Expiration" group="Message properties" variables="true" unit="1ms" max="3650d">
    <help>The broker deletes the message once it has waited this long. A bare number counts milliseconds.</help>
  </field>
  <field name="message-id" role="output" type="text" label="Message id" group="Message properties" variables="true" max-length="255">
    <help>The sender's identifier for this message.</help>
  </field>
  <field name="timestamp" role="output" type="text" label="Timestamp" group="Message properties" variables="true">
    <help>now, seconds since 1970, or a time such as 2030-01-31T12:00:00Z.</help>
  </field>
  <field name="type" role="output" type="text" label="Type" group="Message properties" variables="true" max-length="255">
    <help>The kind of message, in the application's own terms.</help>
  </field>
  <field name="user-id" role="output" type="text" label="User id" group="Message properties" variables="true" max-length="255">
    <help>The broker refuses the message unless this is the login.</help>
  </field>
  <field name="app-id" role="output" type="text" label="Application id" group="Message properties" variables="true" max-length="255">
    <help>The name of the sending application.</help>
  </field>
  <field name="cluster-id" role="output" type="text" label="Cluster id" group="Message properties" variables="true" max-length="255" advanced="true">
    <help>Reserved by AMQP, and passed on as it is.</help>
  </field>

  <property name="exchange" label="The exchange that it was published to"/>
  <property name="routing-key" label="The key that it was published with"/>
  <property name="redelivered" label="True if the broker has delivered it before"/>
  <property name="delivery-mode" label="1 for transient, 2 for persistent"/>
  <property name="content-type" label="Content type"/>
  <property name="content-encoding" label="Content encoding"/>
  <property name="priority" label="Priority"/>
  <property name="correlation-id" label="Correlation id"/>
  <property name="reply-to" label="Reply to"/>
  <property name="expiration" label="Expiration"/>
  <property name="message-id" label="Message id"/>
  <property name="timestamp" label="Timestamp"/>
  <property name="type" label="Type"/>
  <property name="user-id" label="User id"/>
  <property name="app-id" label="Application id"/>
  <property name="cluster-id" label="Cluster id"/>
</dialog>
