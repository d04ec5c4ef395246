"""Restore and delete in the console affect only the listed runs."""
import base64

import pytest

from command import join_lines, make_bodies
from console import create_failed_runs, execute_in_store, page_fixture  # noqa: F401

DAY = 24 * 3600


def browser_test(test):
    return pytest.mark.long(pytest.mark.xdist_group("console")(test))


def get_bodies(response):
    return [base64.b64decode(failure["message"]["body"]) for failure in response["failures"]]


@pytest.mark.threads
def test_run_that_failed_again_is_excluded_from_old_listing(warren, console, amqp, queue, mode):
    file = warren.write_flow({"queue": queue, "attempts": 1,
                              "synchronous": str(mode == "--synchronous").lower()}, "exit 1")
    amqp.fill_queue(queue, *make_bodies(4))
    console.start(file)

    def wait_for_failures(count):
        console.wait_until(file, lambda status: status["input"]["parked"] == count)
        return console.process.wait_until(lambda: next(
            (result for result in [console.list_failed(file)] if result[0]["total"] == 4), None))

    _, listing = wait_for_failures(4)
    assert console.call("failed/restore", **listing, indexes=[0, 1]) == {"count": 2}
    wait_for_failures(6)
    assert console.call("failed/restore", **listing, indexes=[0]) == {"count": 0}
    assert get_bodies(console.call("failed/read", **listing, all=True)) == [b"2", b"3"]
    assert console.call("failed/delete", **listing, all=True) == {"count": 2}
    assert get_bodies(console.list_failed(file)[0]) == [b"0", b"1"]


def test_delete_removes_only_listed_count_of_identical_messages(warren, console, amqp, queue):
    file = warren.write_flow({"queue": queue})
    amqp.fill_queue(f"{queue}.failed", b"same", b"same", b"same")
    _, listing = console.list_failed(file)
    amqp.publish(f"{queue}.failed", b"same")
    assert console.call("failed/delete", **listing, all=True) == {"count": 3}
    amqp.wait_for_idle_queue(f"{queue}.failed", 1)


@pytest.mark.long
def test_listing_of_100000_runs_is_paged_and_deleted_exactly(warren, console, amqp, queue):
    stored_count, parked_count = 90_000, 10_000
    file = warren.write_flow({"queue": queue})
    create_failed_runs(warren, amqp, queue, b"stored", mode="--no-synchronous")
    columns = ", ".join(name for name, in execute_in_store(
        warren, "SELECT name FROM pragma_table_info('messages') WHERE name != 'id'"))
    execute_in_store(warren, f"""
        WITH RECURSIVE copies(n) AS (SELECT 2 UNION ALL SELECT n + 1 FROM copies WHERE n < ?)
        INSERT INTO messages ({columns}) SELECT {columns} FROM messages, copies""", stored_count)
    warren.send(f"{queue}.failed", "--lines", input=join_lines(make_bodies(parked_count)))

    response, listing = console.list_failed(file)
    assert response["total"] == 100_000
    create_failed_runs(warren, amqp, queue, b"late stored", mode="--no-synchronous")
    create_failed_runs(warren, amqp, queue, b"late parked")
    assert get_bodies(console.call("failed/read", **listing, indexes=[89_999, 90_000])) == [
        b"stored", b"0"]
    assert console.call("failed/delete", **listing, all=True) == {"count": 100_000}
    assert get_bodies(console.list_failed(file)[0]) == [b"late stored", b"late parked"]


@browser_test
def test_delete_all_skips_runs_that_match_filter_only_later(warren, console, page, amqp, queue):
    create_failed_runs(warren, amqp, queue, *make_bodies(30), mode="--no-synchronous")
    age_runs = f"UPDATE messages SET failed_at = failed_at - {2 * DAY} WHERE id BETWEEN ? AND ?"
    execute_in_store(warren, age_runs, 4, 30)
    file = warren.write_flow({"queue": queue})
    page.navigate(f"failed/{file}")
    page.select_option("Failed", "Over a day ago")
    page.wait_for_text("1 to 25 of 27")
    execute_in_store(warren, age_runs, 1, 3)
    warren.run_failed("delete", queue, 30)
    page.click("Next")
    page.wait_for_text("26 to 27 of 27, oldest first; 1 of these no longer existed")
    page.click("Delete all")
    page.wait_for_text("Delete 27 failed runs?")
    page.click("Delete permanently")
    page.wait_for_text("Deleted 26 runs; 1 no longer existed.")
    assert get_bodies(console.list_failed(file)[0]) == make_bodies(3)


@browser_test
def test_double_click_on_restore_all_skips_unlisted_runs(warren, page, amqp, queue):
    create_failed_runs(warren, amqp, queue, b"listed", b"listed too")
    page.navigate("failed/" + warren.write_flow({"queue": queue}))
    page.wait_for_text("1 to 2 of 2")
    create_failed_runs(warren, amqp, queue, b"unlisted")
    get_calls = page.record_calls()
    page.double_click("Restore all", lambda: page.wait_for_text("1 to 1 of 1"))
    assert get_calls() == ["failed/restore", "failed/list"]
    assert amqp.consume_bodies(queue) == [b"listed", b"listed too"]


@browser_test
def test_stored_runs_are_managed_without_broker(warren, page, amqp, proxy, queue):
    create_failed_runs(warren, amqp, queue, *make_bodies(2), mode="--no-synchronous", url=proxy.url)
    create_failed_runs(warren, amqp, queue, b"parked")
    page.navigate(
        "failed/"
        + warren.write_flow(
            {"url": proxy.url, "queue": queue, "synchronous": "false", "connect-timeout": "2s"}
        )
    )
    page.wait_for_text("1 to 3 of 3")
    proxy.refusing = True
    page.click("Delete all")
    page.click("Delete permanently")
    page.wait_for_text("Deleted 2 of 3 runs.")
    assert str(proxy.port) in page.get_texts('[role="alert"]')[0]
    page.wait_for_text("No failed runs could be listed")

    proxy.heal()
    create_failed_runs(warren, amqp, queue, *make_bodies(3), mode="--no-synchronous", url=proxy.url)
    proxy.refusing = True
    page.click("Refresh")
    page.wait_for_text("1 to 3 of 3")
    page.wait_for_text("This list may be incomplete")
    page.click("exit 1: 0")
    page.click("Restore")
    page.wait_for_text("Restored 1 run.")
    page.wait_for_text("1 to 2 of 2")
    page.click("Delete all")
    page.click("Delete permanently")
    page.wait_for_text("Deleted 2 runs.")
    assert amqp.get_depth(f"{queue}.failed") == 1


@browser_test
def test_flow_that_has_never_run_shows_no_error(warren, page, queue):
    page.navigate("failed/" + warren.write_flow({"queue": queue}))
    page.wait_for_texts(".empty h2", "No failed runs")
    page.wait_for_text("as is normal before its first start")
    assert f"{queue}.failed" in page.text and not page.find_visible(".note")


@browser_test
def test_restore_into_full_queue_reports_count_and_cause(warren, page, amqp, queue):
    amqp.declare(queue, max_length=3)
    amqp.fill_queue(f"{queue}.failed", *make_bodies(10))
    page.navigate(
        "failed/" + warren.write_flow({"queue": queue, "queue-argument": "x-max-length:=3"})
    )
    page.click("Restore all")
    page.wait_for_text("1 to 7 of 7")
    summary, cause = page.get_texts('[role="alert"]')[0].split("\n", 1)
    assert summary == "Restored 3 of 10 runs." and queue in cause
    assert amqp.consume_bodies(queue) == make_bodies(3)
