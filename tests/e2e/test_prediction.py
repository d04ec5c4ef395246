"""`warren test` predicts the run, over generated permissions, limits and existing objects."""
import random
from collections import Counter
from contextlib import closing

import pytest

from amqp_client import AmqpClient
from managed_broker import create_amqp_client, create_warren, start_managed_broker  # noqa: F401

pytestmark = pytest.mark.xdist_group("prediction")

CASE_COUNT = 80
INPUTS = [
    {"queue": "in"},
    {"queue": "in", "synchronous": "false"},
    {"queue": "in", "exchange-type": "topic", "exchange": "source", "routing-key": "a.ok"},
    {"queue": "in", "exchange-type": "topic", "exchange": "source", "routing-key": "#"},
    {"queue": "in", "exchange": "source"},
    {"queue": "in", "create-missing": "false"},
    {"queue": "in", "queue-type": "classic", "queue-argument": "x-dead-letter-exchange=source"},
    {"temporary": "true", "exchange-type": "topic", "exchange": "source", "routing-key": "a.ok"},
]
OUTPUTS = [
    None,
    None,
    {"queue": "out"},
    {"routing-key": "out"},
    {"exchange": "sink"},
    {"exchange": "sink", "routing-key": "a.ok", "queue": "out"},
    {"exchange-type": "topic", "exchange": "sink", "routing-key": "b.no", "queue": "out"},
]


def choose_rarely(generator, default, *others):
    return generator.choice(others) if generator.random() < 0.2 else default


def generate_case(seed):
    generator = random.Random(seed)
    return {
        "input": generator.choice(INPUTS),
        "output": generator.choice(OUTPUTS),
        "existing": [name for name in ("in", "out", "source", "sink") if generator.random() < 0.7],
        "input_type": choose_rarely(generator, "classic", "quorum"),
        "permissions": {right: choose_rarely(generator, ".*", "", "^in", "^(in|out)$", "^s")
                        for right in ("configure", "write", "read")},
        "topic_pattern": generator.choice([None, None, r"^a\.ok"]),
        "spare_queues": choose_rarely(generator, None, 0, 1, 2),
        "max_connections": choose_rarely(generator, None, 1, 10, 10),
    }


def set_up_case(managed, name, case):
    """Returns a client in the new virtual host, and the URL for a user with the case's rights."""
    managed.add_vhost(name)
    managed.call("PUT", "users", name, password=name, tags="")
    managed.call("PUT", "permissions", name, name, **case["permissions"])
    amqp = AmqpClient(managed.port, vhost=name)
    queues = [queue for queue in ("in", "out") if queue in case["existing"]]
    for queue in queues:
        amqp.declare(queue, case["input_type"] if queue == "in" else "classic")
    for exchange in "source", "sink":
        if exchange in case["existing"]:
            amqp.channel.exchange_declare(exchange, "topic", durable=True)
        if case["topic_pattern"]:
            managed.call("PUT", "topic-permissions", name, name, exchange=exchange,
                         write=case["topic_pattern"], read=case["topic_pattern"])
    if case["spare_queues"] is not None:
        managed.call("PUT", "vhost-limits", name, "max-queues",
                     value=len(queues) + case["spare_queues"])
    if case["max_connections"]:
        managed.call("PUT", "user-limits", name, "max-connections", value=case["max_connections"])
    return amqp, f"amqp://{name}:{name}@127.0.0.1:{managed.port}/{name}"


def is_flow_working(warren, amqp, flow, case):
    """Returns True if the flow completes a message, and False at its first sign of failure."""
    host = warren.start_flows(flow)

    def has_failed():
        return (host.popen.poll() is not None or sum(host.get_metrics("retried_total"))
                or sum(host.get_metrics("state", 'state="(?:disconnected|paused)"')))
    host.wait_until(lambda: has_failed() or host.get_metrics(
        "state", 'side="input",state="ready"') == [1], "the flow to start or fail")
    if not has_failed():
        is_bound = "exchange" in case["input"]
        amqp.publish("a.ok" if is_bound else "in", b"work", exchange="source" if is_bound else "")
        host.wait_until(lambda: has_failed() or sum(host.get_metrics("done_total")), "a result")
    is_working = not has_failed()
    host.kill()
    return is_working, host.err


def list_objects(managed, vhost):
    return [sorted((item.get("name", ""), item.get("source", ""), item.get("routing_key", ""))
                   for item in managed.call("GET", resource, vhost))
            for resource in ("queues", "exchanges", "bindings")]


@pytest.mark.long
def test_connection_test_agrees_with_the_run_and_changes_nothing(warren, managed):
    verdicts = Counter()
    for seed in range(CASE_COUNT):
        name, case = f"case{seed}", generate_case(seed)
        amqp, url = set_up_case(managed, name, case)
        with closing(amqp):
            flow = warren.write_flow({"url": url, **case["input"]},
                                     output=case["output"] and {"url": url, **case["output"]})
            objects = list_objects(managed, name)
            test = warren.start("test", flow)
            status, report = test.popen.wait(), test.out.decode()
            assert status in (0, 1) and list_objects(managed, name) == objects, (case, test.err)
            verdict = "failed" if status else "unverified" if "\nunverified" in report else "passed"
            verdicts[verdict] += 1
            if verdict != "unverified":
                is_working, log = is_flow_working(warren, amqp, flow, case)
                assert is_working == (verdict == "passed"), f"{case}\n{report}\n{log}"
        managed.call("DELETE", "vhosts", name)
    assert min(verdicts["passed"], verdicts["failed"]) >= CASE_COUNT / 5, verdicts


def test_topic_permissions_are_applied_to_the_keys_in_use(warren, managed):
    case = {**generate_case(0), "existing": ["source", "sink"], "topic_pattern": r"^a\.ok",
            "permissions": dict.fromkeys(("configure", "write", "read"), ".*"),
            "spare_queues": None, "max_connections": None}
    amqp, url = set_up_case(managed, "topics", case)
    amqp.close()
    refused = warren.run("test", "--url", url, "--queue", "in", "--exchange", "source",
                         "--routing-key", "#", status=1)
    assert b"access to topic '#'" in refused.out
    assert b"unverified routing" in warren.run("test", "--url", url, "--output", "--exchange",
                                               "sink").out
    managed.call("PUT", "vhost-limits", "topics", "max-queues", value=0)
    assert b"queue limit" in warren.run("test", "--url", url, "--queue", "in", status=1).out
