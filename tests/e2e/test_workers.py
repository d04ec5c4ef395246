"""Long-lived commands that read and write JSON Lines."""
import os
import signal
import sys

import pytest

from command import ROOT, make_bodies

PRELUDE = """
import json, os, sys, time
print(os.getpid(), file=open("starts", "a"), flush=True)
messages = map(json.loads, sys.stdin)
def answer(message, verdict="done", **more):
    print(json.dumps({"id": message["id"], "verdict": verdict, **more}), flush=True)
"""


def start_worker(warren, queue, code, *flags):
    return warren.listen(queue, *flags, "--worker", "--", sys.executable, "-S", "-c",
                         PRELUDE + code)


@pytest.mark.threads
@pytest.mark.parametrize("batch", [1, 50])
def test_example_worker_processes_flow(warren, amqp, queue, batch):
    amqp.fill_queue(queue, b"seven", *make_bodies(2000))
    flow = warren.directory / warren.write_flow(
        {"queue": queue, "attempts": 1, "batch-size": batch}, output={"queue": queue + ".out"})
    flow.write_text(flow.read_text().replace(
        "</input>", f'</input><run worker="true">{sys.executable} {ROOT}/examples/worker.py</run>'))
    host = warren.start_flows(flow)
    assert amqp.consume_bodies(queue + ".out", 2000) == [b"%d" % (n * n) for n in range(2000)]
    assert "after 1 attempt: invalid literal" in host.wait_for_metric("parked_total").stop().err
    amqp.wait_for_idle_queue(queue, 0)


def test_responses_may_arrive_in_any_order(warren, amqp, queue):
    amqp.fill_queue(queue, *make_bodies(5))
    listener = start_worker(warren, queue, """
for message in reversed([next(messages) for _ in range(5)]):
    answer(message, body=message["body"])
sys.stdin.read()
open("finished", "w")""", "--concurrency", 5, "--count", 5)
    assert listener.wait().lines == make_bodies(5)[::-1]
    assert (warren.directory / "finished").exists()


def test_fast_worker_receives_pipelined_requests(warren, amqp, queue):
    amqp.fill_queue(queue, *make_bodies(3000))
    listener = start_worker(warren, queue, """
max_count = 0
while chunk := os.read(0, 1 << 20):
    while not chunk.endswith(b"\\n"):
        chunk += os.read(0, 1 << 20)
    max_count = max(max_count, chunk.count(b"\\n"))
    for line in chunk.splitlines():
        answer(json.loads(line))
print(max_count, file=open("max_count", "w"), flush=True)""", "--count", 3000)
    listener.wait()
    assert int(warren.read_words("max_count")[0]) > 10 and len(warren.read_words("starts")) == 1


@pytest.mark.threads
@pytest.mark.parametrize("fault, expected", [
    ("os._exit(3)", "the worker ended: exit 3"),
    ("time.sleep(1000)", "timed out after 6s"),
    ("print('hello', flush=True)", "something other than a verdict on an open id: hello"),
    ("answer(message, 'maybe')", "something other than a verdict"),
    ("answer(message, body={'a': 1})", "something other than a verdict"),
])
def test_worker_is_restarted_and_only_causing_message_fails(warren, amqp, queue, fault, expected):
    amqp.fill_queue(queue, *make_bodies(20), b"poison", *make_bodies(40)[20:])
    listener = start_worker(warren, queue, f"""
for message in messages:
    {fault} if message["body"] == "poison" else answer(message, body=message["body"])
""", "--concurrency", 8, "--attempts", 1, "--timeout", "6s")
    listener.wait_for_metric("parked_total").wait_until(
        lambda: set(listener.lines) == set(make_bodies(40)))
    listener.stop()
    failure, = warren.list_failures(queue)
    assert failure["message"]["body"] == "poison" and expected in failure["reason"]


def test_misspelled_key_fails_run_with_suggestion(warren, amqp, queue):
    expected = {"Body": "body", "bdoy": "body", "boddy": "body", "body_base64": "body-base64",
                "body64": "body-base64", "reson": "reason", "Verdict": "verdict", "ID": "id"}
    amqp.fill_queue(queue, *[key.encode() for key in expected])
    listener = start_worker(warren, queue, f"""
for message in messages:
    fields = dict(id=message["id"], verdict="done")
    fields[message["body"]] = fields.pop({expected}[message["body"]], "eA==")
    print(json.dumps(fields), flush=True)""", "--attempts", 1)
    listener.wait_for_metric("parked_total", len(expected)).stop()
    reasons = {row["message"]["body"]: row["reason"] for row in warren.list_failures(queue)}
    for key, intended in expected.items():
        assert f'the key "{key}"; did you mean "{intended}"?' in reasons[key]


def test_any_other_unknown_key_is_logged_once(warren, amqp, queue):
    amqp.fill_queue(queue, *make_bodies(5), type="order", app_id="shop")
    listener = start_worker(warren, queue, """
for message in messages:
    del message["body"]
    answer(message, **message, code=200, region="eu", pid=1)""", "--count", 5, "--attempts", 1)
    listener.wait()
    for key in "code", "region", "pid", "type", "app-id", "headers", "attempt":
        assert listener.err.count(f'the key "{key}" in the worker\'s answer is ignored') == 1


def test_killed_worker_consumes_no_attempt(warren, amqp, queue):
    amqp.fill_queue(queue, b"work")
    listener = start_worker(warren, queue, """
for message in messages:
    if len(open("starts").readlines()) == 1:
        open("busy", "w"), time.sleep(1000)
    answer(message, body=str(message["attempt"]))""", "--attempts", 1, "--count", 1)
    listener.wait_until((warren.directory / "busy").exists)
    os.kill(int(warren.read_words("starts")[0]), signal.SIGKILL)
    assert listener.wait().lines == [b"1"]


def test_worker_startup_failure_pauses_flow(warren, amqp, queue):
    amqp.fill_queue(queue, b"work")
    listener = start_worker(warren, queue, """
if not os.path.exists("repaired"):
    sys.exit("no database driver")
for message in messages:
    answer(message, "later" if message["id"] % 2 else "done")""", "--attempts", 1, "--count", 1,
                            "--retry-delay", "10ms")
    listener.wait_for_state("paused")
    listener.wait_until(lambda: len(warren.read_words("starts")) > 3)
    warren.touch("repaired")
    assert "parked" not in listener.wait().err
    assert "paused, and probing: the worker ended: exit 1: no database driver" in listener.err


def test_large_message_round_trips_through_worker(warren, amqp, queue):
    amqp.fill_queue(queue, bytes(range(256)) * 20000)
    listener = start_worker(warren, queue, """
for message in messages:
    answer(message, **{"body-base64": message["body-base64"]})""", "--count", 1)
    assert listener.wait().out == bytes(range(256)) * 20000 + b"\n"
