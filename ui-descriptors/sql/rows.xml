<?xml version="1.0" encoding="UTF-8"?>
<dialog name="rows" label="Rows">
  <field name="table" type="text" label="Table" max-length="255">
    <help>The table that gets a row for each message, as NAME or SCHEMA.NAME. Case-sensitive.</help>
    <visible><unless field="statement"/></visible>
    <required/>
  </field>
  <field name="body-column" type="text" label="Column for the body" max-length="255">
    <help>The column that takes the message's body, such as one of type jsonb.</help>
    <visible><unless field="statement"/></visible>
    <required><unless field="column"/></required>
  </field>
  <field name="column" type="table" label="Columns" variables="true">
    <help>Columns and their values, such as topic=${routing-key} or id=${body.id}. The others get their defaults.</help>
    <visible><unless field="statement"/></visible>
  </field>
  <field name="key-column" type="text" label="Key columns" repeat="true" max-length="255">
    <help>A column of the table's primary key, or of a unique constraint. Repeat it for each.</help>
    <visible><unless field="statement"/></visible>
  </field>
  <field name="on-conflict" type="choice" label="If the key exists" default="fail">
    <help>What happens to a message whose key has a row already.</help>
    <choice value="fail" label="Fail"/>
    <choice value="ignore" label="Keep the existing row"/>
    <choice value="update" label="Update the row"/>
    <visible><when field="key-column"/></visible>
  </field>

  <field name="statement" type="text" label="Statement" advanced="true">
    <help>Instead of a table: a statement that runs for each message. Each of $1, $2, ... is an array that holds the message's value.</help>
  </field>
  <field name="parameter" type="text" label="Parameters" default="${body}" repeat="true" variables="true" advanced="true">
    <help>The value of $1 for each message. Repeat it for $2 and so on.</help>
    <visible><when field="statement"/></visible>
  </field>
  <field name="check-count" type="boolean" label="Check the row count" default="true" advanced="true">
    <help>A message for which the database counts no row is a failure. Turn it off if a trigger routes rows to other tables, or a statement ignores duplicates.</help>
    <visible><unless field="on-conflict" is="ignore update"/></visible>
  </field>

  <property name="body" label="The message's body"/>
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
