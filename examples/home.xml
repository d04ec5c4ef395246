<?xml version="1.0" encoding="UTF-8"?>
<!-- A fanout exchange: everyone who runs this flow sees each status. The queue is temporary, so a
     display that is switched off misses what is published meanwhile. -->
<flow name="home">
  <input plugin="rabbitmq">
    <url>${BROKER_URL}</url>
    <exchange-type>fanout</exchange-type>
    <exchange>home.status</exchange>
    <temporary>true</temporary>
  </input>
</flow>
