import json
import uuid
from types import SimpleNamespace

import pytest

import certificates
from amqp_client import AmqpClient
from broker import Broker, reserve_port
from browser import Browser
from command import Warren
from console import Console
from proxy import Proxy

ALL_PERMISSIONS = {"configure": ".*", "write": ".*", "read": ".*"}
USERS = {
    "guest": ALL_PERMISSIONS,
    "bob": ALL_PERMISSIONS,
    "certified": ALL_PERMISSIONS,
    "no-configure": {**ALL_PERMISSIONS, "configure": ""},
    "read-only": {"configure": "", "write": "", "read": ".*"},
    "write-only": {"configure": "", "write": ".*", "read": ""},
    "no-read-parked": {**ALL_PERMISSIONS, "read": "^[^.]*$"},
    "topic-limited": ALL_PERMISSIONS,
    "outsider": None,
}
# A queue gets one of these if its name starts with the key; see the fixture `under_policy`.
POLICIES = {
    "limit-2": (".*", {"delivery-limit": 2}),
    "limit-3": (".*", {"delivery-limit": 3}),
    "length-10": ("[^.]*$", {"max-length": 10}),
    "bytes-100": ("[^.]*$", {"max-length-bytes": 100}),
    "parked-ttl": (r".*\.failed", {"message-ttl": 1000}),
    "parked-no-ttl": (r".*\.failed", {"message-ttl": 0}),
    "parked-length": (r".*\.failed", {"max-length": 5, "overflow": "drop-head"}),
    "parked-expires": (r".*\.failed", {"expires": 4000}),
}


def create_shared_broker():
    """Configures the shared broker. Except for guest, each password is "secret-of-NAME"."""
    broker = Broker(plugins="rabbitmq_auth_mechanism_ssl")
    home, tls_port = broker.home, reserve_port()
    certificates.write_certificates(home)
    (home / "definitions.json").write_text(json.dumps({
        "vhosts": [{"name": "/"}, {"name": "a/b"}],
        "users": [{"name": name, "tags": "",
                   "password": name if name == "guest" else f"secret-of-{name}"} for name in USERS],
        "permissions": [{"user": name, "vhost": vhost, **permissions} for vhost in ("/", "a/b")
                        for name, permissions in USERS.items() if permissions],
        "topic_permissions": [{"user": "topic-limited", "vhost": "/", "exchange": "amq.topic",
                               "write": r"^allowed\.", "read": ".*"}],
        "policies": [{"vhost": "/", "name": name, "pattern": f"^{name}-{pattern}",
                      "apply-to": "queues", "priority": 0, "definition": definition}
                     for name, (pattern, definition) in POLICIES.items()],
    }))
    with open(home / "rabbitmq.conf", "a") as config:
        config.write(f"""
            load_definitions = {home}/definitions.json
            listeners.ssl.1 = 127.0.0.1:{tls_port}
            ssl_options.cacertfile = {home}/ca.pem
            ssl_options.certfile = {home}/server.pem
            ssl_options.keyfile = {home}/server.pem
            ssl_options.verify = verify_peer
            ssl_options.fail_if_no_peer_cert = false
            ssl_cert_login_from = common_name
            auth_mechanisms.1 = PLAIN
            auth_mechanisms.2 = EXTERNAL
            max_message_size = {20 << 20}
        """.replace("    ", ""))
    return broker, {"port": broker.port, "tls_port": tls_port, "url": broker.url,
                    "files": str(home)}


def pytest_configure(config):
    """One broker serves all workers. If it cannot start, the run fails."""
    if hasattr(config, "workerinput"):
        config.shared_broker = config.workerinput["broker"]
        return
    broker, config.shared_broker = create_shared_broker()
    config.add_cleanup(broker.remove)
    broker.start()


def pytest_configure_node(node):
    node.workerinput["broker"] = node.config.shared_broker


def pytest_collection_modifyitems(items):
    """Schedules the long tests first, so that the others run while they wait."""
    long_tests = [item for item in items if item.get_closest_marker("long")]
    items[:] = long_tests + [item for item in items if item not in long_tests]


@pytest.fixture
def broker(request):
    return SimpleNamespace(**request.config.shared_broker)


@pytest.fixture
def amqp(broker):
    amqp = AmqpClient(broker.port)
    yield amqp
    amqp.close()


@pytest.fixture
def warren(tmp_path, broker):
    warren = Warren(tmp_path, broker.url)
    yield warren
    warren.finish()


@pytest.fixture
def proxy(broker):
    proxy = Proxy(broker.port)
    yield proxy
    proxy.close()


@pytest.fixture
def console(warren):
    console = Console(warren)
    yield console
    console.process.stop()


@pytest.fixture
def browser(tmp_path_factory):
    browser = Browser(tmp_path_factory.mktemp("chromium"))
    yield browser
    browser.driver.quit()


@pytest.fixture
def queue():
    return "q-" + uuid.uuid4().hex[:12]


@pytest.fixture
def under_policy(queue):
    """Returns the name of a new queue that the policy applies to."""
    def get_name(policy):
        assert policy in POLICIES
        return f"{policy}-{queue}"
    return get_name


@pytest.fixture
def exchange():
    return "x-" + uuid.uuid4().hex[:12]


@pytest.fixture(params=["classic", "quorum"])
def kind(request):
    return request.param


@pytest.fixture(params=["--synchronous", "--no-synchronous"])
def mode(request):
    return request.param
