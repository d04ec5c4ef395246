"""A broker with the management, OAuth 2 and exchange plugins, and fixtures that use it.

A module that imports these fixtures gets a broker of its own, so give it an xdist_group.
"""
import base64
import http.client
import json
from contextlib import closing
from urllib.parse import quote

import pytest

import oauth
from amqp_client import AmqpClient
from broker import Broker, is_port_open, reserve_port, wait_until
from command import Warren

PLUGINS = f"rabbitmq_management,rabbitmq_consistent_hash_exchange,rabbitmq_sharding,{oauth.PLUGIN}"


class ManagedBroker(Broker):
    def __init__(self, certificates):
        self.http_port, self.https_port = reserve_port(), reserve_port()
        self.management_url = f"http://127.0.0.1:{self.http_port}"
        super().__init__(f"""
            management.tcp.ip = 127.0.0.1
            management.tcp.port = {self.http_port}
            management.ssl.ip = 127.0.0.1
            management.ssl.port = {self.https_port}
            management.ssl.certfile = {certificates}/server.pem
            management.ssl.keyfile = {certificates}/server.pem
            collect_statistics_interval = 500
        """.replace("    ", ""), f"{{rabbit, [{oauth.AUTH_BACKENDS}]}}, {oauth.PLUGIN_CONFIG}",
                         PLUGINS)

    def call(self, method, *path, **body):
        """Calls the management API as guest. `path` is its segments."""
        with closing(http.client.HTTPConnection("127.0.0.1", self.http_port, timeout=120)) as api:
            api.request(method, "/api/" + "/".join(quote(part, safe="") for part in path),
                        json.dumps(body) if method in ("PUT", "POST") else None,
                        {"Authorization": "Basic " + base64.b64encode(b"guest:guest").decode(),
                         "Content-Type": "application/json"})
            response = api.getresponse()
            text = response.read()
        assert response.status < 300, text
        return json.loads(text) if text else None

    def add_vhost(self, name, **metadata):
        self.call("PUT", "vhosts", name, **metadata)
        self.call("PUT", "permissions", name, "guest", configure=".*", write=".*", read=".*")
        return f"{self.url}/{quote(name, safe='')}"

    def set_policy(self, name, pattern, vhost="/", apply_to="queues", **definition):
        self.call("PUT", "policies", vhost, name, pattern=pattern, **{"apply-to": apply_to},
                  definition={key.replace("_", "-"): value for key, value in definition.items()})


@pytest.fixture(scope="module", name="managed")
def start_managed_broker(request):
    broker = ManagedBroker(request.config.shared_broker["files"])
    try:
        broker.start()
        wait_until(lambda: is_port_open(broker.http_port), "the management API")
        yield broker
    finally:
        broker.remove()


@pytest.fixture(name="warren")
def create_warren(tmp_path, managed):
    warren = Warren(tmp_path, managed.url)
    yield warren
    warren.finish()


@pytest.fixture(name="amqp")
def create_amqp_client(managed):
    with closing(AmqpClient(managed.port)) as amqp:
        yield amqp
