"""warren plugins, the header, and the example host in Python."""
import subprocess
import sys

import pytest

import postgres
from broker import reserve_port
from command import BUILD, ROOT

HEADER = ROOT / "include/warren/plugin.h"


@pytest.fixture
def faulty(warren):
    """Builds faulty.so, and returns a function that runs warren with one of its faults."""
    def run(fault, *words, status=1, flags=(), **variables):
        warren.spawn("cc", "-shared", "-fPIC", "-I", ROOT / "include", *flags, "-o", "faulty.so",
                     ROOT / "tests/plugins/faulty.c").wait()
        return warren.run("plugins", *words, status=status, env={
            "FAULT": fault, "SOUND_PLUGIN": str(BUILD / "rabbitmq.so"), **variables})
    return run


@pytest.fixture
def settings(warren, queue):
    return [f"url={warren.url}", f"queue={queue}", "connect-timeout=1m"]


def get_results(process):
    return {line.split()[0].decode() for line in process.lines}


def get_failed_checks(process):
    return "\n".join(line.decode() for line in process.lines if line.startswith(b"failed"))


# ---- Listing ----

def test_list_names_each_plugin_with_its_roles_and_file(warren):
    version = warren.run("--version").out.decode().split()[1]
    rows = [line.decode().split() for line in warren.run("plugins").lines]
    assert ["rabbitmq", version, "input,", "output", str(BUILD.resolve() / "rabbitmq.so")] in rows
    assert ["sql", version, "output", str(BUILD.resolve() / "sql.so")] in rows


def test_list_tolerates_faulty_plugin_and_escapes_plugin_text(warren, faulty):
    path = {"WARREN_PLUGIN_PATH": str(warren.directory)}
    assert b"\\x1b[31m" in faulty("colours", "list", status=0, **path).out
    listing = faulty("wrong-major", "list", **path)
    assert "the plugin faulty is faulty" in listing.err and b"rabbitmq" in listing.out


# ---- Conforming plugins ----

@pytest.mark.parametrize("name", ["rabbitmq", "sql"])
def test_check_without_settings_passes_and_skips_server_checks(warren, name):
    check = warren.run("plugins", "check", BUILD / f"{name}.so")
    assert get_results(check) == {"passed", "skipped"} and "give settings" in check.err


@pytest.mark.threads
def test_connector_passes_against_broker_and_consumes_nothing(warren, amqp, queue, settings):
    amqp.declare(queue, max_length=100)
    amqp.publish(queue, b"existing")
    check = warren.run("plugins", "check", "rabbitmq", *settings, "attempts=1", "app-id=check",
                       "queue-argument=x-max-length=100", "--timeout", "4m")
    assert get_results(check) == {"passed"} and len(check.lines) == 12
    assert b"3 of 3 confirmed" in check.out
    first, *sent = amqp.consume(queue, 4)
    assert first.body == b"existing" and [each.properties.app_id for each in sent] == ["check"] * 3


def test_unavailable_server_does_not_fail_check(warren):
    check = warren.run("plugins", "check", "rabbitmq", f"url=127.0.0.1:{reserve_port()}", "queue=q")
    assert get_results(check) == {"passed"} and b"cannot connect" in check.out


@pytest.mark.long
def test_sql_output_passes_against_database(warren):
    with postgres.run_server() as server:
        server.sql("CREATE TABLE checked (body jsonb)")
        check = warren.run(
            "plugins", "check", "sql", "host=127.0.0.1", f"port={server.port}", "table=checked",
            f"database={postgres.DATABASE}", f"login={postgres.LOGIN}", "body-column=body",
            f"password={postgres.PASSWORD}", "--timeout", "4m")
        assert get_results(check) == {"passed"} and server.count("checked") >= 3


@pytest.mark.parametrize("words, message", [
    (["check"], "usage: warren plugins"),
    (["check", "absent.so"], "there is no file absent.so"),
    (["check", "absent"], 'there is no plugin "absent"'),
    (["check", "rabbitmq", "sql"], "NAME=VALUE"),
    (["check", "rabbitmq", "qeue=a"], "refuses these settings"),
    (["check", "rabbitmq", "--timeout", "soon"], "not a duration"),
])
def test_usage_error_is_reported(warren, words, message):
    assert message in warren.run("plugins", *words, status=2).err


# ---- Faulty plugins ----

def test_faulty_plugin_passes_without_injected_fault(faulty, settings):
    check = faulty("none", "check", "faulty.so", *settings, status=0)
    assert get_results(check) == {"passed"}


def install_as_default_plugin(warren, faulty, fault):
    """Returns the environment in which faulty.so replaces rabbitmq.so."""
    faulty(fault, "check", "faulty.so", status=0)
    (warren.directory / "faulty.so").rename(warren.directory / "rabbitmq.so")
    return {"FAULT": fault, "SOUND_PLUGIN": str(BUILD / "rabbitmq.so"),
            "WARREN_PLUGIN_PATH": str(warren.directory)}


def test_stored_message_that_fails_without_reason_is_kept(warren, amqp, queue, faulty):
    environment = install_as_default_plugin(warren, faulty, "settles-without-reason")
    amqp.fill_queue(queue, b"work")
    failing = warren.listen(queue, "--no-synchronous", "--", "false", env=environment)
    failing.wait_for_metric("parked_total").stop()
    assert [row["reason"] for row in warren.list_failures(queue)] == ["no reason was given"]


def test_plugin_with_released_table_size_stores_and_resumes(warren, amqp, queue, faulty):
    environment = install_as_default_plugin(warren, faulty, "released-table")
    amqp.fill_queue(queue, b"first", b"second")
    failing = warren.listen(queue, "--no-synchronous", "--", "false", env=environment)
    failing.wait_for_metric("parked_total", 2).stop()
    for row, plugin_environment in zip(warren.list_failures(queue), [environment, {}]):
        warren.run_failed("restore", queue, row["id"], env=plugin_environment)
        listener = warren.listen(queue, "--no-synchronous", "--count", 1, env=plugin_environment)
        assert listener.wait().lines == [row["message"]["body"].encode()]


@pytest.mark.parametrize("role, missing_role", [("input", "output"), ("output", "input")])
def test_single_role_plugin_runs_in_flow_only_in_its_role(warren, amqp, queue, faulty, role,
                                                          missing_role):
    def write_flow(element):
        path = warren.directory / warren.write_flow({"queue": queue},
                                                    output={"queue": queue + ".out"})
        path.write_text(path.read_text().replace(f"<{element}>", f'<{element} plugin="faulty">'))
        return path

    faulty(f"{role}-only", "check", "faulty.so", status=0)
    environment = {"FAULT": f"{role}-only", "SOUND_PLUGIN": str(BUILD / "rabbitmq.so"),
                   "WARREN_PLUGIN_PATH": str(warren.directory)}
    amqp.fill_queue(queue, b"work")
    rejected = warren.run("run", write_flow(missing_role), env=environment, status=2)
    assert f"the plugin faulty has no {missing_role}" in rejected.err
    host = warren.start_flows(write_flow(role), env=environment)
    assert amqp.consume_bodies(queue + ".out", 1) == [b"work"]
    host.stop()
    amqp.wait_for_idle_queue(queue, 0)


def test_file_that_is_not_plugin_fails_check(warren, faulty):
    (warren.directory / "text.so").write_text("not a library\n" * 10)
    assert "invalid ELF header" in get_failed_checks(
        warren.run("plugins", "check", "text.so", status=1))
    assert "does not export warren_plugin_entry" in get_failed_checks(
        faulty("none", "check", "faulty.so", flags=["-Dwarren_plugin_entry=misnamed"]))


def test_hanging_plugin_times_out(faulty):
    assert "it hung while it was loaded" in get_failed_checks(
        faulty("hangs", "check", "faulty.so", "--timeout", "200ms"))


@pytest.mark.parametrize("fault, message", [
    ("wrong-major", "does not speak version 1 of the plugin ABI"),
    ("any-major", "a major version that does not exist"),
    ("short-table", "its table's size as 16"),
    ("null-member", "leaves `resume` NULL"),
    ("no-role", "its roles are 0"),
    ("ignores-sigpipe", "changed the handling of signal 13"),
    ("endless-dialogs", "describe never returns NULL"),
    ("crashes", "it crashed in validate (Segmentation fault)"),
    ("exits", "it exited in validate, with status 0"),
    ("prints", "it printed: \\x1b[31mhello"),
    ("accepts-anything", "validate returned 1, and not WARREN_BAD_SETTINGS"),
    ("names-no-setting", "no bad_setting pointed at it"),
    ("ignores-size", "beyond the host's size"),
    ("needs-callbacks", "it crashed in validate, with every callback NULL"),
])
def test_fault_is_detected_offline(faulty, fault, message):
    check = faulty(fault, "check", "faulty.so")
    assert message in get_failed_checks(check) and "later checks were not run" in check.err


def make_field(attributes="type='text'", content="", name="a"):
    return f"<field name='{name}' label='A' {attributes}><help>h</help>{content}</field>"


@pytest.mark.parametrize("fields, message", [
    ("<field>", "dialog 0, line 1: "),
    (make_field("type='colour'"), "attribute 'type'"),
    (make_field() + make_field(), "a is defined twice"),
    (make_field("type='choice'"), "a has no choices"),
    (make_field("type='integer' max='5' default='6'"),
     "a has a bad default: 6 exceeds the maximum"),
    (make_field(content="<visible><when field='b'/></visible>"),
     "condition on b, which is no field"),
    (make_field(content="<visible><when field='b' is='x'/></visible>") + make_field(name="b"),
     "must then come before it"),
], ids=["malformed", "schema", "twice", "choices", "default", "unknown", "order"])
def test_invalid_descriptor_is_reported(faulty, fields, message):
    dialog = f"<dialog name='d' label='D'>{fields}</dialog>"
    assert message in get_failed_checks(faulty("none", "check", "faulty.so", DIALOG=dialog))


@pytest.mark.long
@pytest.mark.parametrize("fault, message", [
    ("fails-in-silence", "test_connection returned 4 after 0 failed steps"),
    ("overruns-source", "source wrote past the capacity"),
    ("overruns-health", "health wrote past the size"),
    ("calls-from-a-thread", "it called log on a thread of its own"),
    ("inheritable-fd", "a child process would inherit its descriptor"),
    ("leaks-fds", "close leaves descriptors open"),
    ("spins", "its fd stays readable"),
    ("loses-outcomes", "accepted got 0 outcomes"),
    ("repeats-outcomes", "accepted got 2 outcomes"),
])
def test_fault_is_detected_against_broker(faulty, settings, fault, message):
    assert message in get_failed_checks(faulty(fault, "check", "faulty.so", *settings))


# ---- The header ----

@pytest.mark.parametrize("compiler, language, standard", [
    ("cc", "c", "c11"), ("cc", "c", "c23"), ("c++", "c++", "c++11"), ("c++", "c++", "c++23")])
def test_header_is_self_contained_and_symbol_is_not_mangled(warren, compiler, language, standard):
    source = (b"#include <warren/plugin.h>\n"
              b"const warren_plugin *warren_plugin_entry(uint32_t m) { (void)m; return 0; }\n")
    warren.spawn(compiler, f"-std={standard}", "-pedantic", "-Wall", "-Wextra", "-Werror", "-c",
                 "-I", ROOT / "include", "-o", "entry.o", "-x", language, "-", input=source).wait()
    assert warren.spawn("nm", "-j", "entry.o").wait().lines == [b"warren_plugin_entry"]


def get_layout_errors(directory, header):
    (directory / "warren").mkdir()
    (directory / "warren/plugin.h").write_text(header)
    return subprocess.run(["cc", "-std=c11", "-fsyntax-only", "-I", directory,
                           ROOT / "tests/plugins/layout.c"], capture_output=True, text=True).stderr


def test_layout_matches_abi_version_1(tmp_path):
    assert get_layout_errors(tmp_path, HEADER.read_text()) == ""


@pytest.mark.parametrize("old, new, is_breaking", [
    ("} warren_host;", "void *more; } warren_host;", False),
    ("} warren_message;", "void *more; } warren_message;", True),
    ("void *context;", "void *more, *context;", True),
    ("uint64_t milliseconds", "uint32_t milliseconds", True),
    ("WARREN_INT8,", "WARREN_INT4, WARREN_INT8,", True),
])
def test_layout_may_grow_and_may_not_change(tmp_path, old, new, is_breaking):
    assert old in HEADER.read_text()
    assert bool(get_layout_errors(tmp_path, HEADER.read_text().replace(old, new))) == is_breaking


# ---- A host in Python, which cannot load a sanitizer's build ----

@pytest.mark.long
def test_python_host_acknowledges_printed_and_parks_failed_messages(warren, amqp, queue):
    amqp.fill_queue(queue, b"one\0", b"\xff", "zwölf".encode(), b"left")
    host = warren.spawn(sys.executable, "-I", "-S", "-X", "utf8", ROOT / "examples/host.py",
                        BUILD / "rabbitmq.so", 2, f"url={warren.url}", f"queue={queue}",
                        "attempts=1", "order-by=queue")
    assert host.wait().lines == [b"one\0", "zwölf".encode()]
    amqp.wait_for_idle_queue(queue, 1)
    [failure] = warren.list_failures(queue)
    assert "can't decode byte 0xff" in failure["reason"]


@pytest.mark.long
def test_python_host_reports_invalid_setting(warren):
    host = warren.spawn(sys.executable, ROOT / "examples/host.py", BUILD / "rabbitmq.so", 1,
                        "qeue=a")
    assert "qeue: no such setting; did you mean queue?" in host.wait(2).err
