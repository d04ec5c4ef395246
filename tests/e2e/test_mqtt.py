"""examples/mqtt-to-sql, fed by Mosquitto's own client."""
import json

import pytest

import broker
import postgres
from command import ROOT, join_lines

EXAMPLE = ROOT / "examples/mqtt-to-sql"
READINGS = [{"n": n, "celsius": 21.5} for n in range(600)]

# The tests share one RabbitMQ with an MQTT listener.
pytestmark = pytest.mark.xdist_group("mqtt")


@pytest.fixture(scope="module")
def mqtt_port():
    return broker.reserve_port()


@pytest.fixture(scope="module")
def rabbitmq(mqtt_port):
    with broker.run_broker(f"mqtt.listeners.tcp.1 = 127.0.0.1:{mqtt_port}\n",
                           plugins="rabbitmq_mqtt") as node:
        broker.wait_until(lambda: broker.is_port_open(mqtt_port), "the MQTT listener")
        yield node


@pytest.fixture
def database():
    with postgres.run_server() as server:
        server.sql((EXAMPLE / "readings.sql").read_text())
        yield server


@pytest.fixture
def flow(warren, rabbitmq, database):
    warren.run("credentials", "add", "readings", "--login", postgres.LOGIN,
               input=postgres.PASSWORD.encode())
    flow = warren.start_flows(EXAMPLE / "readings.xml", env={
        "BROKER_URL": rabbitmq.url, "DATABASE_HOST": "127.0.0.1",
        "DATABASE_PORT": str(database.port), "DATABASE_NAME": postgres.DATABASE})
    yield flow.wait_until_ready()
    flow.stop()


def publish_readings(warren, port):
    warren.spawn("mosquitto_pub",
                 "-h", "127.0.0.1", "-p", port, "-q", 1, "-t", "sensors/roof", "-l",
                 input=join_lines(json.dumps(reading).encode() for reading in READINGS)).wait()


def wait_for_readings(flow, database):
    flow.wait_until(lambda: database.count("readings") >= len(READINGS), "a row for each reading")
    return [json.loads(row) for row in database.sql(
        "SELECT payload FROM readings WHERE topic = 'sensors.roof' AND stored_at <= now() "
        "ORDER BY payload->'n'")]


def test_readings_published_to_rabbitmq_become_rows(warren, flow, database, mqtt_port):
    publish_readings(warren, mqtt_port)
    assert wait_for_readings(flow, database) == READINGS


def test_readings_bridged_from_mosquitto_become_rows(warren, flow, database, mqtt_port):
    port = broker.reserve_port()
    bridge = (EXAMPLE / "bridge.conf").read_text().replace(":1883", f":{mqtt_port}")
    (warren.directory / "mosquitto.conf").write_text(
        f"listener {port} 127.0.0.1\nallow_anonymous true\n{bridge}")
    mosquitto = warren.spawn("/usr/sbin/mosquitto", "-v", "-c", "mosquitto.conf")
    mosquitto.wait_for_log("Received CONNACK").wait_until(lambda: broker.is_port_open(port))
    publish_readings(warren, port)
    assert wait_for_readings(flow, database) == READINGS
