<?xml version="1.0" encoding="UTF-8"?>
<dialog name="request" label="Request">
  <field name="url" type="text" label="URL" variables="true" secret="userinfo" max-length="8192">
    <help>An http:// or https:// URL. Variables may stand in its path and its query, and are percent-encoded.</help>
    <required/>
  </field>
  <field name="method" type="choice" label="Method" default="post">
    <help>The HTTP method. GET sends no body.</help>
    <choice value="post" label="POST"/>
    <choice value="put" label="PUT"/>
    <choice value="patch" label="PATCH"/>
    <choice value="delete" label="DELETE"/>
    <choice value="get" label="GET"/>
  </field>
  <field name="header" type="table" label="Headers" variables="true">
    <help>Headers to add to each request. Give a secret as a credential instead.</help>
  </field>
  <field name="credential" type="credential" label="Credential">
    <help>A stored credential. With a login, it is sent as basic authentication; a token, or a password alone, as a bearer token.</help>
  </field>
  <field name="timeout" type="duration" label="Timeout" default="30s" min="10ms" max="1d">
    <help>How long a request may take, connecting included.</help>
  </field>
  <field name="truststore" type="file" label="Truststore" advanced="true">
    <help>A PEM, DER or PKCS#12 file of the authorities to trust, instead of the system's.</help>
    <visible><unless field="url" is="http://*"/></visible>
  </field>
  <field name="truststore-password" type="text" label="Truststore passphrase" secret="true" advanced="true">
    <help>The passphrase of a PKCS#12 truststore.</help>
    <visible><when field="truststore"/></visible>
  </field>
  <field name="truststore-credential" type="credential" label="Stored truststore" advanced="true">
    <help>A stored credential that holds the truststore, its passphrase or both.</help>
    <visible><unless field="url" is="http://*"/><unless field="truststore-password"/></visible>
  </field>
  <field name="keystore" type="file" label="Client certificate" advanced="true">
    <help>A PEM or PKCS#12 file with the client's certificate and, unless keystore-key is given, its private key.</help>
    <visible><unless field="url" is="http://*"/></visible>
  </field>
  <field name="keystore-key" type="file" label="Private key" advanced="true">
    <help>A PEM or DER file with the private key, if that is not in the certificate's file.</help>
    <visible><when field="keystore"/></visible>
  </field>
  <field name="keystore-password" type="text" label="Keystore passphrase" secret="true" advanced="true">
    <help>The passphrase of the keystore or its key.</help>
    <visible><when field="keystore"/></visible>
  </field>
  <field name="keystore-credential" type="credential" label="Stored client certificate" advanced="true">
    <help>A stored credential that holds the keystore, its passphrase or both.</help>
    <visible><unless field="url" is="http://*"/><unless field="keystore-password"/></visible>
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
