<?xml version="1.0" encoding="UTF-8"?>
<!-- Sends each order to a billing service, then routes its invoice and stores it. The table is
     CREATE TABLE invoices (id bigint PRIMARY KEY, total numeric, document jsonb). -->
<flow name="orders">
  <input>
    <url>${BROKER_URL}</url>
    <exchange>shop</exchange>
    <exchange-type>topic</exchange-type>
    <routing-key>order.*</routing-key>
    <queue>orders</queue>
    <concurrency>8</concurrency>
    <order-by>body.customer.id</order-by>
    <deduplicate-by>message-id</deduplicate-by>
  </input>
  <call plugin="http">
    <url>${BILLING_URL}/orders/${body.id}</url>
  </call>
  <output name="events">
    <url>${BROKER_URL}</url>
    <exchange>shop</exchange>
    <exchange-type>topic</exchange-type>
    <routing-key>invoice.${body.country:-unknown}</routing-key>
  </output>
  <output name="archive" plugin="sql">
    <host>${PGHOST:-localhost}</host>
    <port>${PGPORT:-5432}</port>
    <database>${PGDATABASE:-shop}</database>
    <credential>archive</credential>
    <table>invoices</table>
    <column>id=${body.id}</column>
    <column>total=${body.total}</column>
    <body-column>document</body-column>
    <key-column>id</key-column>
    <on-conflict>update</on-conflict>
  </output>
</flow>
