"""Streams: the initial offset of a reader, and its stored position."""
import pytest

from broker import wait_until
from command import ROOT, block_until_file, make_bodies

STREAM = "--queue-type", "stream"


@pytest.mark.parametrize("offset, first", [
    (None, 0), ("First", 0), ("7", 7), ("1h", 0), ("2001-01-01T00:00:00Z", 0)])
def test_offset_selects_first_message(warren, amqp, queue, offset, first):
    amqp.fill_queue(queue, *make_bodies(10), kind="stream")
    listener = warren.listen(queue, *STREAM, "--count", 10 - first,
                             *(["--offset", offset] if offset else []))
    assert listener.wait().lines == make_bodies(10)[first:]


def test_last_and_next_start_at_end(warren, amqp, queue):
    amqp.fill_queue(queue, b"old", kind="stream")
    amqp.publish(queue, b"latest")
    assert warren.listen(queue, *STREAM, "--offset", "last", "--count",
                         1).wait().lines == [b"latest"]
    listener = warren.listen(queue, *STREAM, "--offset", "next", "--count", 1).wait_until_ready()
    amqp.publish(queue, b"new")
    assert listener.wait().lines == [b"new"]


def test_next_misses_nothing_across_restart_before_first_message(warren, amqp, queue):
    flow = warren.write_flow({"queue": queue, "queue-type": "stream", "offset": "next"})
    warren.start_flows(flow).wait_until_ready().stop()
    amqp.publish(queue, b"meanwhile")
    assert warren.start_flows(flow).wait_for_lines(1) == [b"meanwhile"]


@pytest.mark.threads
def test_restart_resumes_and_offset_on_command_line_rewinds(warren, amqp, queue, mode):
    amqp.fill_queue(queue, *make_bodies(9000), kind="stream")
    for first in 0, 3000, 6000:
        listener = warren.listen(queue, *STREAM, mode, "--count", 3000)
        assert listener.wait().lines == make_bodies(9000)[first:first + 3000]
    assert warren.listen(queue, *STREAM, mode, "--offset", 5, "--count", 1).wait().lines == [b"5"]
    assert warren.listen(queue, *STREAM, "--reader", "other", "--count", 1).wait().lines == [b"0"]


@pytest.mark.parametrize("offset, existing", [("next", 0), ("next", 3), ("last", 0)])
@pytest.mark.parametrize("interruption", ["cut", "stop"])
def test_interruption_before_first_message_skips_none(warren, amqp, proxy, queue, offset, existing,
                                                      interruption):
    warren.spawn("cc", "-shared", "-fPIC", "-o", "clock_ahead.so",
                 ROOT / "tests/plugins/clock_ahead.c").wait()
    amqp.fill_queue(queue, *[b"old"] * existing, kind="stream")

    def start_reader():
        settings = {"url": proxy.url, "queue": queue, "queue-type": "stream", "offset": offset}
        return warren.start_flows(warren.write_flow(settings), env={
            "LD_PRELOAD": "./clock_ahead.so", "ASAN_OPTIONS": "verify_asan_link_order=0"})
    reader = start_reader().wait_until_ready()
    if interruption == "stop":
        reader.stop()
    proxy.refusing = True
    proxy.cut()
    for body in make_bodies(3):
        amqp.publish(queue, body)
    proxy.heal()
    reader = start_reader() if interruption == "stop" else reader
    assert reader.wait_for_lines(3) == make_bodies(3)


def test_position_never_passes_unfinished_message(warren, amqp, queue):
    amqp.fill_queue(queue, *make_bodies(20), kind="stream")
    listener = warren.listen(queue, *STREAM, "--retry-delay", "1h",
                             script='n=$(cat); echo "$n"; [ "$n" != 5 ]')
    assert listener.wait_for_lines(20) == make_bodies(20)
    listener.stop()
    assert warren.listen(queue, *STREAM, "--count", 1).wait().lines == [b"5"]


def test_lost_connection_resumes_at_unfinished_message(warren, amqp, proxy, queue):
    amqp.fill_queue(queue, *make_bodies(4), kind="stream")
    listener = warren.listen(
        queue, *STREAM, "--prefetch", 1, "--count", 4, url=proxy.url,
        script=f'n=$(cat); echo "$n"; [ "$n" != 2 ] || {block_until_file("go")}')
    listener.wait_for_lines(3)
    proxy.cut()
    listener.wait_for_reconnect()
    warren.touch("go")
    assert listener.wait().lines == [b"0", b"1", b"2", b"2", b"3"]


def test_restored_message_reaches_only_its_reader(warren, amqp, queue):
    amqp.fill_queue(queue, b"bad", b"good", kind="stream")
    settings = {"queue": queue, "queue-type": "stream", "attempts": 2, "retry-delay": "10ms"}
    selective_flow = warren.write_flow(
        settings, 'body=$(cat); [ -e repaired -o "$body" = good ] && echo "$body"',
        name="selective")
    host = warren.start_flows(selective_flow).wait_for_metric("parked_total")
    other_reader = warren.start_flows(warren.write_flow(settings, name="other"))
    warren.touch("repaired")
    assert warren.run("failed", "restore", selective_flow, "--all").lines == [b"restored 1"]
    assert host.wait_for_lines(2) == [b"good", b"bad"]
    amqp.publish(queue, b"end")
    assert other_reader.wait_for_lines(3) == [b"bad", b"good", b"end"]


def test_recreated_stream_is_read_from_beginning(warren, amqp, queue):
    amqp.fill_queue(queue, *make_bodies(5), kind="stream")
    warren.listen(queue, *STREAM, "--count", 5).wait()
    amqp.channel.queue_delete(queue)
    listener = warren.listen(queue, *STREAM, "--count", 1).wait_until_ready()
    amqp.publish(queue, b"first again")
    assert listener.wait().lines == [b"first again"] and "the stream is new" in listener.err


def test_stream_that_another_program_replaced_is_read_from_its_beginning(warren, amqp, queue):
    amqp.fill_queue(queue, *make_bodies(5), kind="stream")
    warren.listen(queue, *STREAM, "--count", 5).wait()
    amqp.channel.queue_delete(queue)
    amqp.fill_queue(queue, b"new 0", b"new 1", kind="stream")
    listener = warren.listen(queue, *STREAM, "--count", 2).wait()
    assert listener.lines == [b"new 0", b"new 1"] and "the stream is new" in listener.err


def test_messages_removed_by_retention_are_reported(warren, amqp, queue):
    amqp.declare(queue, "stream", max_length_bytes=20000, stream_max_segment_size_bytes=10000)

    def is_trimmed():
        amqp.publish(queue, bytes(20000))
        # The listener can exit before its state is polled.
        listener = warren.listen(queue, *STREAM, "--offset", 0,
                                 "--count", 1).wait_for_log("listening")
        amqp.publish(queue, b"in case that nothing is left")
        return "not at 0: its retention may have removed" in listener.wait().err
    wait_until(is_trimmed, "the warning")


def test_declare_prepares_stream_for_user_without_configure_permission(warren, amqp, queue):
    warren.run("declare", "--url", warren.url, "--queue", queue, *STREAM)
    amqp.publish(queue, b"bad")
    listener = warren.listen(queue, *STREAM, "--login", "no-configure", "--password",
                             "secret-of-no-configure", "--attempts", 1, script="false")
    listener.wait_for_metric("parked_total")
    warren.run_failed("restore", queue, *STREAM, "--all")
    listener.wait_for_metric("parked_total", 2)


def test_stream_is_not_read_as_queue_and_can_be_peeked(warren, amqp, queue):
    amqp.fill_queue(queue, *make_bodies(3), kind="stream")
    assert "set queue-type to stream" in warren.listen(queue).wait(1).err
    peeked = warren.run("peek", "--url", warren.url, "--queue", queue, *STREAM, "--messages", 2)
    assert peeked.lines[2:] == [b"0", b"1"]
