"""A flow's card in the console: its buttons and its counts."""
import pytest

from command import block_until_file, make_bodies
from console import page_fixture  # noqa: F401

pytestmark = [pytest.mark.long, pytest.mark.xdist_group("console")]


def test_two_clicks_on_start_or_stop_are_one_action(warren, console, page, amqp, queue):
    amqp.fill_queue(queue, b"one")
    file = warren.write_flow({"queue": queue}, f"echo yes >started; {block_until_file('released')}")
    page.navigate(f"flow/{file}")
    get_calls = page.record_calls()

    def click_twice(label, state):
        page.double_click(label, lambda: page.wait_for_texts(".badge", state), second_click_count=1)

    click_twice("Start", "running")
    console.process.wait_until(lambda: warren.read_words("started"))
    click_twice("Stop", "stopping")
    warren.touch("released")
    page.wait_for_texts(".badge", "stopped")
    amqp.wait_for_idle_queue(queue, 0)
    page.click("Start")
    click_twice("Stop", "stopped")
    assert get_calls() == ["flow/start", "flow/stop"] * 2


def test_stop_now_aborts_drain(warren, console, page, amqp, queue):
    amqp.fill_queue(queue, b"one")
    file = warren.write_flow({"queue": queue}, f"echo yes >started; {block_until_file('released')}")
    console.start(file)
    console.process.wait_until(lambda: warren.read_words("started"))
    page.navigate(f"flow/{file}")
    page.click("Stop")
    get_calls = page.record_calls()
    page.click("Stop now")
    console.wait_until(file, lambda status: not status["running"])
    amqp.wait_for_idle_queue(queue, 1)
    assert get_calls() == ["flow/stop"]


def test_rejected_runs_are_counted_in_card_and_metrics(warren, console, page, amqp, queue):
    file = warren.write_flow({"queue": queue, "attempts": 1, "on-failure": "reject"}, "exit 1")
    amqp.fill_queue(queue, *make_bodies(10))
    process = warren.start_flows(file).wait_for_metric("rejected_total", 10)
    assert process.get_metrics("rejected_total") == [10]
    process.stop()

    amqp.publish(queue, *make_bodies(10))
    console.start(file)
    page.navigate("flows")
    page.wait_for_texts('[data-count="Failed"]', "10")
    page.wait_for_text("10 failed runs rejected")


def test_card_shows_cause_of_input_disconnection(warren, console, page, proxy, queue):
    console.start(warren.write_flow({"url": proxy.url, "queue": queue}, "true"))
    page.navigate("flows")
    page.wait_for_texts(".badge", "running")
    proxy.refusing = True
    proxy.cut()
    assert page.get_texts('[data-cause="input"]')[0].startswith("The input is disconnected: ")
    proxy.heal()
    page.wait_for_texts('[data-cause="input"]')
