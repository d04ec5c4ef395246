"""The Queue Manager and peek."""
import os
import pty
import subprocess
import time

import pytest

from amqp_client import AmqpClient
from command import block_until_file, make_bodies
from parking import get_parking_arguments

FAILING_SCRIPT = 'echo "no $(cat)" >&2; exit 1'


def fail_messages(warren, amqp, queue, mode, *bodies, kind="classic", **properties):
    amqp.fill_queue(queue, *bodies, kind=kind, **properties)
    listener = warren.listen(queue, mode, "--attempts", 1, script=FAILING_SCRIPT)
    listener.wait_for_metric("parked_total", len(bodies)).stop()
    return [failure["id"] for failure in warren.list_failures(queue)]


def get_bodies(failures):
    return [failure["message"]["body"] for failure in failures]


def test_failure_is_listed_and_shown_with_all_fields(warren, amqp, queue, mode, kind):
    before = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    first, second = fail_messages(warren, amqp, queue, mode, b"one", b"two", kind=kind,
                                  type="order", headers={"n": 5})
    failure = warren.list_failures(queue)[0]
    assert (failure["id"], failure["attempts"], failure["reason"]) == (first, 1, "exit 1: no one")
    assert failure["failed-at"] >= before
    assert failure["place"] == ("parked" if mode == "--synchronous" else "stored")
    assert (failure["message"]["type"], failure["message"]["headers"]) == ("order", {"n": 5})

    heading, *rows = warren.run_failed("list", queue).lines
    assert heading.split() == [b"ID", b"FAILED", b"ATTEMPTS", b"REASON", b"BODY"]
    assert [row.split()[0].decode() for row in rows] == [first, second]
    output = warren.run_failed("show", queue, second).out
    assert b"exit 1: no two" in output and b'{"n":5}' in output and output.endswith(b"\n\ntwo\n")
    assert "there is no failed run 99" in warren.run_failed("show", queue, "99", status=1).err


def test_ids_and_filters_select_failures(warren, amqp, queue, mode, kind):
    ids = fail_messages(warren, amqp, queue, mode, b"apple", b"pear", b"plum", b"Pineapple",
                        kind=kind)
    assert get_bodies(warren.list_failures(queue, "--reason", "APPLE")) == ["apple", "Pineapple"]
    assert warren.list_failures(queue, "--older-than", "1h") == []
    assert len(warren.list_failures(queue, "--newer-than", "1h")) == 4
    assert warren.run_failed("delete", queue, ids[1]).lines == [b"deleted 1"]
    assert warren.run_failed("restore", queue, "--reason", "apple",
                             "--json").records == [{"restored": 2}]
    assert [failure["id"] for failure in warren.list_failures(queue)] == [ids[2]]
    assert warren.listen(queue, mode, "--count", 2).wait().lines == [b"apple", b"Pineapple"]
    warren.run_failed("restore", queue, status=2)


@pytest.mark.threads
def test_running_flow_processes_corrected_body(warren, amqp, queue, mode):
    amqp.fill_queue(queue, b"wrong", type="order")
    flow = warren.write_flow({"queue": queue,
                              "attempts": 1, "synchronous": mode == "--synchronous"},
                             'grep right && echo "$WARREN_TYPE $WARREN_ATTEMPT"')
    host = warren.start_flows(flow).wait_for_metric("parked_total")
    # The counter can precede the commit to the store.
    failure, = host.wait_until(lambda: warren.run("failed", "list", flow, "--json").records)
    warren.run("failed", "restore", flow, failure["id"], "--body-file", "-", input=b"right")
    assert host.wait_for_lines(2) == [b"right", b"order 1"]
    host.stop()
    assert warren.list_failures(queue) == []


def test_bulk_delete_requires_confirmation(warren, amqp, queue, mode):
    fail_messages(warren, amqp, queue, mode, b"a", b"b")
    assert "--yes" in warren.run_failed("delete", queue, "--all", status=2).err
    for answer, status, remaining_count in (b"\n", 1, 2), (b"y\n", 0, 0):
        terminal, line = pty.openpty()
        deleting = warren.start("failed", "delete", "--url", warren.url, "--queue", queue,
                                "--all", stdin=line).wait_for_log("Delete 2 for good?")
        os.write(terminal, answer)
        deleting.wait(status)
        assert len(warren.list_failures(queue)) == remaining_count


def test_broker_interpreted_properties_are_disabled_while_parked(warren, broker, amqp, queue):
    amqp.declare(queue + ".cc")
    listener = warren.listen(queue, "--attempts", 1, script=FAILING_SCRIPT).wait_until_ready()
    bob = AmqpClient(broker.port, "bob", "secret-of-bob")
    bob.publish(queue, b"work", user_id="bob", expiration="600000", delivery_mode=1, type="t",
                headers={"CC": [queue + ".cc"], "n": 1})
    bob.close()
    listener.wait_for_metric("parked_total").stop()
    _, parked, _ = amqp.channel.basic_get(queue + ".failed")
    amqp.channel.close()
    assert (parked.expiration, parked.delivery_mode, parked.type) == (None, 2, "t")
    assert set(parked.headers) == {"n", "x-warren-parked"}

    warren.run_failed("restore", queue, "--all")
    record, = warren.listen(queue, "--json", "--count", 1).wait().records
    assert (record["user-id"], record["expiration"], record["delivery-mode"]) == ("bob", "600000",
                                                                                  1)
    assert record["headers"] == {"CC": [queue + ".cc"], "n": 1}
    assert amqp.get_depth(queue + ".cc") == 1


def test_restored_message_reaches_only_its_queue_with_original_route(warren, amqp, queue, exchange):
    binding = "--exchange-type", "fanout", "--exchange", exchange
    warren.run("declare", "--url", warren.url, "--queue", queue + ".other", *binding)
    listener = warren.listen(queue, *binding, "--attempts", 1,
                             script='echo "$WARREN_EXCHANGE $WARREN_ROUTING_KEY"; false')
    listener.wait_until_ready()
    amqp.publish("first.key", b"work", exchange=exchange)
    for times in 1, 2:
        listener.wait_for_metric("parked_total", times)
        warren.run_failed("restore", queue, "--all")
    assert listener.wait_for_lines(3) == [f"{exchange} first.key".encode()] * 3
    assert amqp.get_depth(queue + ".other") == 1


def test_parking_queue_is_replicated_if_its_source_is(warren, amqp, queue):
    fail_messages(warren, amqp, queue, "--synchronous", b"work", kind="quorum")
    amqp.declare(queue + ".failed", "quorum", **get_parking_arguments(queue, "quorum"))


def test_restore_to_missing_queue_leaves_message_parked(warren, amqp, queue):
    ids = fail_messages(warren, amqp, queue, "--synchronous", b"work")
    amqp.channel.queue_delete(queue)
    assert "there is no queue" in warren.run_failed("restore", queue, "--all", status=1).err
    assert [failure["id"] for failure in warren.list_failures(queue)] == ids


def test_newer_parked_format_is_listed_but_not_modified(warren, amqp, queue):
    amqp.declare(queue)
    amqp.fill_queue(queue + ".failed", b"new",
                    headers={"x-warren-parked": {"version": 2, "id": "p2"}})
    assert "newer version" in warren.run_failed("restore", queue, "p2", status=1).err
    assert warren.list_failures(queue, "--older-than", "1d") == []
    assert get_bodies(warren.list_failures(queue)) == ["new"]


@pytest.mark.parametrize("is_declared_by_warren", [True, False])
def test_listing_never_deletes_parked_message(warren, amqp, queue, is_declared_by_warren):
    if not is_declared_by_warren:
        amqp.declare(queue + ".failed", "quorum")
    ids = fail_messages(warren, amqp, queue, "--synchronous", b"work", kind="quorum")
    for _ in range(25):
        assert [failure["id"] for failure in warren.list_failures(queue)] == ids


@pytest.mark.parametrize("arguments", [{}, {"delivery_limit": 3}], ids=["default", "small"])
def test_repeated_host_crashes_never_delete_message(warren, amqp, queue, arguments):
    amqp.declare(queue, "quorum", **arguments)
    amqp.publish(queue, b"poison")
    for _ in range(25):
        listener = warren.listen(queue, script=f"echo started; {block_until_file('never')}")
        listener.wait_until(lambda: listener.lines or "parked" in listener.err)
        if not listener.lines:
            break
        listener.kill()
    listener.stop()
    # A kill between a republish and its ack leaves two copies, each with its own count.
    failures = warren.list_failures(queue)
    assert {failure["message"]["body"] for failure in failures} == {"poison"}
    assert all("never finished" in failure["reason"] for failure in failures)


def test_retries_do_not_count_toward_delivery_limit(warren, amqp, queue):
    amqp.fill_queue(queue, b"work", kind="quorum")
    listener = warren.listen(queue, "--attempts", 26, "--retry-delay", "1ms", "--max-retry-delay",
                             "1ms", "--count", 1, script='[ "$WARREN_ATTEMPT" = 26 ] && cat')
    assert listener.wait().out == b"work"


def start_blocked_peek(warren, amqp, queue, url):
    """Returns a peek that holds the 40 messages of `queue`, and whose stdout is not being read."""
    amqp.fill_queue(queue, *[b"x" * 200_000] * 40)
    peek = warren.start("peek", "--url", url, "--queue", queue, "--messages", 40,
                        "--heartbeat", "1s", stdout=subprocess.PIPE)
    assert peek.popen.stdout.read(100)
    assert amqp.get_depth(queue) < 40
    return peek


def test_peek_keeps_its_connection_while_stdout_blocks(warren, amqp, queue, proxy):
    peek = start_blocked_peek(warren, amqp, queue, warren.url)
    # The broker's timeout has passed once it drops a later connection that is silent.
    amqp.declare(queue + ".canary")
    warren.listen(queue + ".canary", "--heartbeat", "2s", url=proxy.url).wait_until_ready()
    proxy.silence()
    amqp.wait_for_idle_queue(queue + ".canary", 0)
    assert peek.popen.stdout.read().count(b"\n") == 40
    peek.wait()


def test_half_open_connection_of_peek_releases_its_messages(warren, amqp, queue, proxy):
    start_blocked_peek(warren, amqp, queue, proxy.url)
    proxy.silence()
    amqp.wait_for_depth(queue, 40)


def test_peek_counts_and_requeues_messages(warren, amqp, queue, kind):
    amqp.fill_queue(queue, *make_bodies(5), kind=kind)
    flags = "peek", "--url", warren.url, "--queue", queue
    assert warren.run(*flags).lines == [b"messages: 5", b"consumers: 0"]
    counts, *messages = warren.run(*flags, "--messages", 2, "--json").records
    assert (counts, [m["body"] for m in messages]) == ({"messages": 5, "consumers": 0}, ["0", "1"])
    amqp.wait_for_depth(queue, 5)
    assert sorted(amqp.consume_bodies(queue)) == make_bodies(5)
    assert "does not exist" in warren.run(*flags[:-1], queue + ".absent", status=1).err


@pytest.mark.parametrize("arguments", [{"kind": "quorum"}, {"kind": "quorum", "delivery_limit": 1},
                                       {"auto_delete": True}], ids=str)
def test_peek_never_deletes_message(warren, amqp, queue, arguments):
    amqp.declare(queue, **arguments)
    amqp.publish(queue, b"work")
    for _ in range(25):
        amqp.wait_for_depth(queue, 1)
        peeked = warren.run("peek", "--url", warren.url, "--queue", queue, "--messages", 9)
        assert peeked.lines[2:] == [b"work"]


def test_peek_is_refused_without_permission_to_republish(warren, amqp, queue):
    amqp.fill_queue(queue, b"work", kind="quorum")
    refused = warren.run("peek", "--url", warren.url, "--queue", queue, "--messages", 1, "--login",
                         "read-only", "--password", "secret-of-read-only", status=1)
    assert "delivery limit" in refused.err and not amqp.consume(queue)[0].redelivered


@pytest.mark.parametrize("words", [["failed", "list"], ["failed", "show", "--all"],
                                   ["failed", "list", "--json"], ["peek", "--messages", 1],
                                   ["listen", "--count", 1], ["listen", "--count", 1, "--json"]])
def test_message_text_cannot_control_terminal(warren, amqp, queue, words):
    control_text = "\x1b]0;owned\x07\x9b2J\u202e"
    fail_messages(warren, amqp, queue, "--synchronous", control_text.encode(), type=control_text,
                  headers={control_text: control_text})
    amqp.publish(queue, control_text.encode())
    terminal, line = pty.openpty()
    warren.run(*words, "--url", warren.url, "--queue", queue, stdout=line)
    output = os.read(terminal, 65536).decode()
    assert "owned" in output and not set(output) & set("\x1b\x07\x9b\u202e")
    assert "\x1b" not in warren.processes[0].err.split("parked in")[1]


@pytest.mark.long
def test_100000_failures_are_listed_and_restored_across_crash(warren, amqp, queue, kind):
    count = 100_000
    amqp.declare(queue)
    warren.send(queue + ".failed", "--queue-type", kind, "--queue-argument",
                "x-delivery-limit=2147483647" if kind == "quorum" else "x-overflow=reject-publish",
                "--lines", input=b"\n".join(body.ljust(300) for body in make_bodies(count)))
    listing = warren.start("failed", "list", "--url", warren.url, "--queue", queue,
                           stdout=subprocess.PIPE)
    assert all(listing.popen.stdout.readline() for _ in range(count - 2000))
    assert listing.read_status_field("VmHWM") < 25 << 10
    assert len(listing.popen.stdout.readlines()) == 2001
    listing.wait()

    restoring = warren.start("failed", "restore", "--url", warren.url, "--queue", queue, "--all")
    restoring.wait_until(lambda: amqp.get_depth(queue) > 5000, "the first restored messages",
                         timeout=180)
    restoring.kill()
    warren.run_failed("restore", queue, "--all")
    restored = warren.listen(queue, "--count", amqp.get_depth(queue)).wait().lines
    assert {body.strip() for body in restored} == set(make_bodies(count))
