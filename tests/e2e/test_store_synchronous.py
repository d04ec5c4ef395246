"""A synchronous flow runs its stored messages."""
from command import make_bodies
from stored import count_stored, write_flow

ASYNC = "--no-synchronous"


def test_synchronous_flow_runs_restored_messages(warren, amqp, queue):
    amqp.fill_queue(queue, *make_bodies(29))
    failing = write_flow(warren, {"queue": queue}, script="false")
    warren.start_flows(failing).wait_for_metric("parked_total", 29).stop()
    process = warren.start_flows(warren.write_flow({"queue": queue})).wait_until_ready()
    assert warren.run("failed", "restore", failing, "--all").lines == [b"restored 29"]
    assert process.wait_for_lines(29) == make_bodies(29)
    process.stop()
    assert count_stored(warren) == 0


def test_synchronous_listen_creates_no_store_and_detects_new_store(warren, amqp, queue):
    amqp.fill_queue(queue, b"first")
    listener = warren.listen(queue)
    listener.wait_for_lines(1)
    assert not warren.home.exists()
    amqp.fill_queue(queue + ".other", b"restored")
    warren.listen(queue + ".other", ASYNC, "--", "false").wait_for_metric("parked_total").stop()
    warren.run_failed("reassign", queue, "--from", 1)
    warren.run_failed("restore", queue, "--all")
    assert listener.wait_for_lines(2) == [b"first", b"restored"]
