<?xml version="1.0" encoding="UTF-8"?>
<dialog name="queue" label="Queue">
  <field name="queue" role="output" type="text" label="Queue" max-length="255" suggest="true">
    <help>The queue to publish to. With a named exchange, a queue to create and bind to it.</help>
    <required only-to-run="true"><when field="exchange-type" is="default"/><unless field="routing-key"/></required>
  </field>
  <field name="queue-type" role="output" type="choice" label="Queue type" default="default">
    <help>The type of a queue that has to be created.</help>
    <choice value="default" label="The broker's default"/>
    <choice value="classic" label="Classic"/>
    <choice value="quorum" label="Quorum: replicated"/>
    <choice value="stream" label="Stream: a log that can be read again"/>
    <visible><when field="queue"/></visible>
  </field>

  <field name="queue-type" role="input" type="choice" label="Queue type" default="default">
    <help>The type of a queue that has to be created. To read a stream, choose stream.</help>
    <choice value="default" label="The broker's default"/>
    <choice value="classic" label="Classic"/>
    <choice value="quorum" label="Quorum: replicated"/>
    <choice value="stream" label="Stream: a log that can be read again"/>
  </field>
  <field name="temporary" role="input" type="boolean" label="Temporary" default="false">
    <help>The queue belongs to this connection. When that ends, the queue and its messages are lost.</help>
    <visible><when field="queue-type" is="default classic"/></visible>
  </field>
  <field name="queue" role="input" type="text" label="Queue" max-length="255" suggest="true">
    <help>The queue to read. It is created if it is missing. Leave a temporary one for the broker to name.</help>
    <required only-to-run="true"><unless field="temporary" is="true"/></required>
  </field>
  <field name="exclusive" role="input" type="boolean" label="Exclusive" default="false">
    <help>One consumer at a time: others are refused, and a second listener waits. The queue and its messages stay.</help>
    <visible><when field="queue-type" is="default classic"/><unless field="temporary" is="true"/></visible>
  </field>
  <field name="consumer-priority" role="input" type="integer" label="Consumer priority" min="-2147483648" max="2147483647" advanced="true">
    <help>Consumers with a lower priority get messages only while those with a higher one are busy. The broker's default is 0.</help>
    <visible><unless field="queue-type" is="stream"/></visible>
  </field>
  <field name="offset" role="input" type="text" label="Offset" default="first" max-length="64">
    <help>Where to start, unless a position is stored: first, last, next, a number, a time such as 2030-01-31T12:00:00Z, or an age such as 2h.</help>
    <visible><when field="queue-type" is="stream"/></visible>
  </field>
  <field name="reader" role="input" type="text" label="Reader" max-length="64" advanced="true">
    <help>Distinguishes this reader's position and parked messages from those of the stream's other readers. By default, the flow's name.</help>
    <visible><when field="queue-type" is="stream"/></visible>
  </field>

  <field name="queue-durable" type="boolean" label="Durable" default="true">
    <help>The queue survives a restart of the broker. Without it, its messages are lost then.</help>
    <visible><when field="queue-type" is="default classic"/><unless field="temporary" is="true"/></visible>
  </field>
  <field name="queue-auto-delete" type="boolean" label="Auto-delete" default="false">
    <help>When its last consumer disconnects, the queue and its messages are lost.</help>
    <visible><when field="queue-type" is="default classic"/><unless field="temporary" is="true"/></visible>
  </field>
  <field name="queue-argument" type="table" label="Queue arguments" advanced="true">
    <help>The broker's optional arguments, such as the number x-message-ttl or the boolean x-single-active-consumer.</help>
    <visible><when field="queue-type" is="default classic quorum stream"/></visible>
  </field>
</dialog>
