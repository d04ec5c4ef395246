<?xml version="1.0" encoding="UTF-8"?>
<dialog name="database" label="Database">
  <field name="host" type="text" label="Host" default="localhost" max-length="255">
    <help>A host name, an address, or the directory of a Unix socket.</help>
    <required/>
  </field>
  <field name="port" type="integer" label="Port" default="5432" min="1" max="65535">
    <help>The port of the PostgreSQL protocol.</help>
  </field>
  <field name="database" type="text" label="Database" max-length="255">
    <help>The database's name. On CrateDB, the default schema, such as doc.</help>
    <required/>
  </field>
  <field name="tls" type="boolean" label="Use TLS" default="true">
    <help>Encrypt the connection, and verify the server's certificate and name. On unless the host is this machine.</help>
    <default value="false"><when field="host" is="localhost 127.0.0.1 ::1 /*"/></default>
  </field>
  <field name="truststore" type="file" label="Truststore" default="/etc/ssl/certs/ca-certificates.crt">
    <help>A PEM file of the authorities to trust.</help>
    <visible><when field="tls" is="true"/></visible>
    <required/>
  </field>

  <field name="credential" type="credential" label="Credential">
    <help>The name of a credential that the host stores. It is looked up on every connect.</help>
  </field>
  <field name="login" type="text" label="Login" max-length="255">
    <help>The user's name, unless a credential gives it.</help>
    <visible><unless field="credential"/></visible>
    <required/>
  </field>
  <field name="password" type="text" label="Password" secret="true" max-length="65536">
    <help>The user's password. A stored credential keeps it out of files and command lines.</help>
    <visible><unless field="credential"/></visible>
  </field>

  <field name="connect-timeout" type="duration" label="Connect timeout" default="10s" min="10ms" max="24h" advanced="true">
    <help>How long connecting, logging in and checking the table may take.</help>
  </field>
  <field name="confirm-timeout" type="duration" label="Confirm timeout" default="60s" min="10ms" max="24h" advanced="true">
    <help>How long a message may wait for a connection, and how long a statement may take.</help>
  </field>
</dialog>
