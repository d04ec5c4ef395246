<?xml version="1.0" encoding="UTF-8"?>
<dialog name="connection" label="Connection">
  <field name="url" type="text" label="Broker" default="localhost" repeat="true" secret="userinfo">
    <help>A host name, host:port, or an amqp:// or amqps:// URI. For the nodes of a cluster, repeat it or join them with commas.</help>
  </field>
  <field name="tls" type="boolean" label="Use TLS" default="false">
    <help>Encrypt the connection. The broker's certificate and name are always verified.</help>
    <default value="true"><when field="url" is="amqps://*"/></default>
  </field>
  <field name="port" type="integer" label="Port" default="5672" min="1" max="65535">
    <help>The port for each url that has none.</help>
    <default value="5671"><when field="tls" is="true"/></default>
  </field>
  <field name="vhost" type="text" label="Virtual host" default="/" max-length="255">
    <help>The virtual host, unless the url names one.</help>
    <required/>
  </field>

  <field name="truststore" type="file" label="Truststore">
    <help>A PEM, DER or PKCS#12 file of the authorities to trust, instead of the system's.</help>
    <visible><when field="tls" is="true"/></visible>
  </field>
  <field name="truststore-password" type="text" label="Truststore passphrase" secret="true">
    <help>The passphrase of a PKCS#12 truststore.</help>
    <visible><when field="truststore"/></visible>
  </field>
  <field name="truststore-credential" type="credential" label="Stored truststore">
    <help>A stored credential that holds the truststore, its passphrase or both.</help>
    <visible><when field="tls" is="true"/><unless field="truststore-password"/></visible>
  </field>
  <field name="keystore" type="file" label="Client certificate">
    <help>A PEM or PKCS#12 file with the client's certificate and, unless keystore-key is given, its private key.</help>
    <visible><when field="tls" is="true"/></visible>
  </field>
  <field name="keystore-key" type="file" label="Private key">
    <help>A PEM or DER file with the private key, if that is not in the certificate's file.</help>
    <visible><when field="keystore"/></visible>
  </field>
  <field name="keystore-password" type="text" label="Keystore passphrase" secret="true">
    <help>The passphrase of the keystore or its key.</help>
    <visible><when field="keystore"/></visible>
  </field>
  <field name="keystore-credential" type="credential" label="Stored client certificate">
    <help>A stored credential that holds the keystore, its passphrase or both.</help>
    <visible><when field="tls" is="true"/><unless field="keystore-password"/></visible>
  </field>

  <field name="auth" type="choice" label="Log in with" default="password">
    <help>How to log in. The default depends on which of login, credential and keystore is given.</help>
    <choice value="password" label="Login and password"/>
    <choice value="credential" label="A stored credential"/>
    <choice value="certificate" label="The client certificate (EXTERNAL)"/>
    <default value="credential"><when field="credential"/></default>
    <default value="password"><when field="login"/></default>
    <default value="password"><when field="password"/></default>
    <default value="password"><when field="url" is="*@*"/></default>
    <default value="certificate"><when field="keystore"/></default>
    <default value="certificate"><when field="keystore-credential"/></default>
  </field>
  <field name="login" type="text" label="Login" default="guest" max-length="255">
    <help>The user's name, unless the url holds one.</help>
    <visible><when field="auth" is="password"/></visible>
    <required/>
  </field>
  <field name="password" type="text" label="Password" default="guest" secret="true" max-length="65536">
    <help>The user's password. A stored credential keeps it out of files and command lines.</help>
    <visible><when field="auth" is="password"/></visible>
  </field>
  <field name="credential" type="credential" label="Credential">
    <help>The name of a credential that the host stores. It is looked up on every connect.</help>
    <visible><when field="auth" is="credential"/></visible>
    <required/>
  </field>

  <field name="management-url" type="text" label="Management API" max-length="1024" advanced="true">
    <help>The management plugin's address, such as https://broker:15671. It is sent the login, and shows policies and lists of queues and exchanges.</help>
  </field>
  <field name="heartbeat" type="duration" label="Heartbeat" default="30s" unit="1s" max="65535s" advanced="true">
    <help>A broker that is silent for twice this long counts as lost. Whole seconds; 0 turns heartbeats off.</help>
  </field>
  <field name="connect-timeout" type="duration" label="Connect timeout" default="10s" min="10ms" advanced="true">
    <help>How long connecting, logging in and declaring may take.</help>
  </field>
  <field name="confirm-timeout" type="duration" label="Confirm timeout" default="60s" min="10ms" advanced="true">
    <help>How long a published or parked message may wait for the broker's confirm, reconnects included.</help>
  </field>
  <field name="reconnect" type="boolean" label="Reconnect" default="true" advanced="true">
    <help>Keep trying while the broker is unavailable. Without it, the first failure ends the connector.</help>
  </field>
</dialog>
