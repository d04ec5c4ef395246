"""warren run DIRECTORY, and status, pause, resume and reload."""
import re
import signal
import socket
import stat
from contextlib import closing

import pytest

from command import block_until_file, make_bodies
from console import page_fixture  # noqa: F401
from parking import park


def get_states(warren):
    return {record["name"]: record["state"] for record in warren.run("status", "--json").records}


def wait_for_states(warren, host, **expected):
    def get_status():
        process = warren.start("status", "--json")
        process.popen.wait()
        return {record["name"]: record["state"] for record in process.records} == expected
    host.wait_until(get_status, f"the states {expected}")
    return host


def write_tagging_flow(warren, queue, name, tag, **settings):
    """Writes a flow that forwards QUEUE.NAME to QUEUE.NAME.out, with the type `tag`."""
    return warren.write_flow({"queue": f"{queue}.{name}", **settings}, name=name,
                             output={"queue": f"{queue}.{name}.out", "type": tag})


def test_flow_that_cannot_start_is_retried_while_the_others_run(warren, amqp, queue):
    write_tagging_flow(warren, queue, "good", "1")
    write_tagging_flow(warren, queue, "late", "1", credential="late")
    (warren.directory / "broken.xml").write_text("<flow><input><qeue>q</qeue></input></flow>")
    (warren.directory / "pom.xml").write_text("<project/>")
    host = wait_for_states(warren, warren.start_flows("."), good="running", late="failed",
                           broken="failed")
    host.wait_for_health(503, "broken input: broken")
    assert re.search(rb"^broken +failed .*broken.xml:1: qeue", warren.run("status").out, re.M)
    warren.run("credentials", "add", "late", "--login", "guest", input=b"guest")
    (warren.directory / "broken.xml").unlink()
    wait_for_states(warren, host, good="running", late="running", broken="failed")
    assert warren.run("reload").lines == [b"broken: removed"]
    host.wait_for_health(200).stop()
    assert host.err.count(f"listening on {queue}.good") == 1


@pytest.mark.parametrize("uses_signal", [False, True])
def test_reload_under_load_loses_nothing_and_leaves_other_flows_alone(warren, amqp, queue,
                                                                      uses_signal):
    count = 20_000
    for name in "changed", "same", "removed":
        write_tagging_flow(warren, queue, name, "old")
        amqp.fill_queue(f"{queue}.{name}", *make_bodies(count))
    host = warren.start_flows(".").wait_for_metric("done_total", 1000)
    write_tagging_flow(warren, queue, "changed", "new")
    write_tagging_flow(warren, queue, "added", "new")
    (warren.directory / "removed.xml").unlink()
    if uses_signal:
        host.popen.send_signal(signal.SIGHUP)
    else:
        assert warren.run("reload").lines == [b"added: added", b"changed: changed",
                                              b"removed: removed"]
    wait_for_states(warren, host, added="running", changed="running", same="running")
    amqp.publish(f"{queue}.changed", b"last")
    amqp.wait_for_depth(f"{queue}.changed.out", count + 1)
    amqp.wait_for_depth(f"{queue}.same.out", count)
    host.stop()
    results = amqp.consume(f"{queue}.changed.out")
    assert {message.body for message in results} == {*make_bodies(count), b"last"}
    assert (results[0].properties.type, results[-1].properties.type) == ("old", "new")
    assert amqp.get_depth(f"{queue}.removed") + amqp.get_depth(f"{queue}.removed.out") == count
    assert host.err.count(f"listening on {queue}.same") == 1


def test_file_that_no_longer_validates_leaves_its_version_running(warren, amqp, queue):
    write_tagging_flow(warren, queue, "flow", "old")
    host = wait_for_states(warren, warren.start_flows("."), flow="running")
    write_tagging_flow(warren, queue, "flow", "new", attempts="many")
    assert "its file has changed" in warren.run("status", "--json").records[0]["detail"]
    assert "previous version is kept: ./flow.xml:" in warren.run("reload", status=1).err
    warren.run("pause", "flow")
    warren.run("resume", "flow")
    wait_for_states(warren, host, flow="running")
    assert "attempts" in warren.run("status", "--json").records[0]["detail"]
    amqp.publish(f"{queue}.flow", b"work")
    assert amqp.consume(f"{queue}.flow.out", 1)[0].properties.type == "old"


@pytest.mark.parametrize("argument", [".", "flow.xml"])
def test_pause_drains_and_survives_a_reload_and_a_restart(warren, amqp, queue, argument):
    amqp.fill_queue(queue, b"1", b"2", b"3")
    warren.write_flow({"queue": queue}, f"touch started; {block_until_file('go')}; cat; echo")
    host = warren.start_flows(argument)
    host.wait_until((warren.directory / "started").exists)
    pause = warren.start("pause", "flow")
    wait_for_states(warren, host, flow="stopping")
    assert pause.popen.poll() is None
    warren.touch("go")
    pause.wait()
    assert host.lines == [b"1"]
    amqp.wait_for_idle_queue(queue, 2)
    warren.run("reload", status=int(argument != "."))
    assert get_states(warren) == {"flow": "paused"}
    host.wait_for_health(200, "paused by an operator").kill()

    host = wait_for_states(warren, warren.start_flows(argument), flow="paused")
    assert len(list((warren.home / "run").iterdir())) == 1
    for _ in range(2):
        warren.run("resume", "flow.xml")
    assert sorted(host.wait_for_lines(2)) == [b"2", b"3"]
    host.stop()
    assert "no `warren run` uses" in warren.run("status", status=1).err


def test_commands_reach_every_process_and_refuse_an_ambiguous_name(warren, queue):
    warren.environment["WARREN_HOME"] = str(warren.directory / ("long" * 40))
    flow = warren.write_flow({"queue": queue})
    (warren.directory / "other").mkdir()
    (warren.directory / "other" / flow).write_text((warren.directory / flow).read_text())
    hosts = [warren.start_flows(path).wait_until_ready() for path in (flow, flow, "other")]
    assert stat.S_IMODE((warren.directory / ("long" * 40) / "run").stat().st_mode) == 0o700
    assert "give the file instead" in warren.run("pause", "flow", status=1).err
    assert "no flow is named flwo" in warren.run("pause", "flwo", status=1).err
    warren.run("pause", flow)
    assert {record["pid"]: record["state"] for record in warren.run("status", "--json").records
            } == dict(zip([host.pid for host in hosts], ["paused", "paused", "running"]))


def test_failed_count_is_true_after_a_restart_and_a_delete_elsewhere(warren, amqp, queue, mode):
    amqp.fill_queue(queue, *make_bodies(3))
    flow = warren.write_flow({"queue": queue, "synchronous": mode == "--synchronous"}, "exit 65")
    warren.start_flows(".").wait_for_metric("parked_total", 3).stop()
    host = warren.start_flows(".").wait_for_metric("failed_messages", 3)
    assert warren.run("status", "--json").records[0]["failed"] == 3
    warren.run("failed", "delete", flow, "--all", "--yes")
    host.wait_until(lambda: host.get_metrics("failed_messages") == [0])


def test_systemd_is_notified_and_commands_cannot_notify_it(warren, amqp, queue):
    amqp.fill_queue(queue, b"work")
    warren.write_flow({"queue": queue}, 'echo "[$NOTIFY_SOCKET]"')
    with closing(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)) as manager:
        manager.bind("\0" + queue)
        manager.settimeout(60)
        host = warren.start_flows(".", env={"NOTIFY_SOCKET": "@" + queue})
        assert manager.recv(100) == b"READY=1"
        assert host.wait_for_lines(1) == [b"[]"]
        host.stop()
        assert manager.recv(100) == b"STOPPING=1"


@pytest.mark.long
@pytest.mark.xdist_group("console")
def test_console_shows_and_controls_the_flows_of_a_service(warren, console, page, amqp, queue):
    park(warren, amqp, queue, [b"bad"]).stop()
    flow = warren.write_flow({"queue": queue}, "cat; echo")
    host = wait_for_states(warren, warren.start_flows("."), flow="running")
    page.navigate(f"flow/{flow}")
    page.wait_for_text(f"Run by warren run, process {host.pid}.")
    page.wait_for_text(f"listening on {queue}")
    page.wait_for_text("1 failed run in the Queue Manager")
    console.call("flow/start", file=flow)
    assert console.get_flow_entry(flow)["status"]["pid"] == host.pid
    page.click("Pause")
    page.wait_for_texts(".badge", "paused")
    amqp.wait_for_idle_queue(queue, 0)
    warren.write_flow({"queue": queue, "concurrency": 2}, "cat; echo")
    page.click("Reload")
    host.wait_for_log("flow: changed")
    page.click("Resume")
    amqp.publish(queue, b"work")
    assert host.wait_for_lines(1) == [b"work"]
    page.wait_for_texts('[data-count="Done"]', "1")
