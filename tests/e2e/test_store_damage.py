"""Nothing is acknowledged into a store that was removed, replaced or damaged."""
import os
import shutil

import pytest

from command import make_bodies
from stored import count_stored, query_store

ASYNC = "--no-synchronous"
PAGE_SIZE = 4096


def zero_page(path, number):
    with open(path, "r+b") as file:
        file.seek((number - 1) * PAGE_SIZE)
        file.write(bytes(PAGE_SIZE))


def replace_with_copy(path):
    shutil.copy(path, path.with_name("copy")).rename(path)


@pytest.fixture
def store(warren, amqp, queue):
    """The path of a closed store with 20 failed runs."""
    amqp.fill_queue(queue, *[bytes(1000)] * 20)
    warren.listen(queue, ASYNC, "--", "false").wait_for_metric("parked_total", 20).stop()
    return warren.home / "store.db"


@pytest.mark.parametrize("damage, cause", [
    (lambda path: shutil.rmtree(path.parent), "was removed"),
    (lambda path: os.unlink(f"{path}-wal"), "store.db-wal was removed"),
    (replace_with_copy, "store.db was replaced"),
    (lambda path: os.truncate(path, 0), "store.db is damaged (the file is truncated)"),
    (lambda path: os.truncate(path, path.stat().st_size - 2 * PAGE_SIZE), "store.db is damaged"),
    (lambda path: zero_page(path, 1), "store.db is damaged"),
    (lambda path: zero_page(path, path.stat().st_size // PAGE_SIZE - 1), "store.db is damaged"),
], ids=["directory", "wal", "replaced", "emptied", "shortened", "header", "page"])
def test_damage_under_running_flow_pauses_it(warren, amqp, queue, store, damage, cause):
    listener = warren.listen(queue, ASYNC).wait_until_ready()
    damage(store)
    amqp.publish(queue, *make_bodies(10))
    listener.wait_for_health(503, cause).wait_for_log("cannot store messages: ").wait_for_log(cause)
    listener.kill()
    assert listener.lines == []
    amqp.wait_for_idle_queue(queue, 10)


def test_idle_flow_reports_moved_directory_and_resumes_when_it_is_restored(warren, amqp, queue):
    listener = warren.listen(queue, ASYNC).wait_until_ready()
    moved = warren.home.rename(warren.directory / "moved")
    listener.wait_for_health(503, "store.db was removed")
    moved.rename(warren.home)
    listener.wait_for_health(200)
    amqp.publish(queue, b"work")
    assert listener.wait_for_lines(1) == [b"work"]


def test_store_that_is_copied_over_open_one_is_refused(warren, amqp, queue, store):
    other_home = warren.directory / "other"
    warren.listen(queue, ASYNC, env={"WARREN_HOME": str(other_home)}).wait_until_ready().stop()
    listener = warren.listen(queue, ASYNC).wait_until_ready()
    shutil.copyfile(other_home / "store.db", store)
    amqp.publish(queue, b"work")
    listener.wait_for_log("cannot store messages: ").wait_for_log("store.db is damaged").kill()
    amqp.wait_for_idle_queue(queue, 1)


@pytest.mark.parametrize("damage", [
    lambda path: os.truncate(path, 0),
    lambda path: zero_page(path, path.stat().st_size // PAGE_SIZE),
    lambda path: path.rename(f"{path}-wal"),
], ids=["emptied", "page", "only-wal"])
def test_damaged_store_is_not_treated_as_new(warren, amqp, queue, store, damage):
    damage(store)
    amqp.publish(queue, b"work")
    assert "store.db is damaged" in warren.listen(queue, ASYNC).wait(1).err
    assert "store.db is damaged" in warren.run("failed", "list", status=1).err
    synchronous = warren.listen(queue, "--count", 1).wait()
    assert synchronous.lines == [b"work"] and "store.db is damaged" in synchronous.err


def test_zeroed_end_of_body_fails_message(warren, amqp, queue):
    amqp.fill_queue(queue, b"x" * 20000 + b"last page")
    warren.listen(queue, ASYNC, "--", "false").wait_for_metric("parked_total").stop()
    store = warren.home / "store.db"
    warren.run_failed("restore", queue, "--all")
    zero_page(store, store.read_bytes().index(b"last pageend") // PAGE_SIZE + 1)
    listener = warren.listen(queue, ASYNC).wait_for_log("damaged")
    assert listener.lines == []


def test_checkpoint_by_another_program_is_not_reported_as_damage(warren, amqp, queue, store):
    listener = warren.listen(queue, ASYNC).wait_until_ready()
    query_store(warren, "PRAGMA wal_checkpoint(TRUNCATE)")
    store.touch()
    amqp.publish(queue, b"work")
    assert listener.wait_for_lines(1) == [b"work"] and "damaged" not in listener.stop().err
    assert count_stored(warren) == 20
