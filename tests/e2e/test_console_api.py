"""The console's server: access control, file writes, secret redaction and flow control."""
import base64
import json
import os
import socket
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from command import block_until_file, make_bodies
from console import Console, encode_base64, make_settings

FORMATTED_FLOW = """\
<?xml version="1.0" encoding="UTF-8"?>
<!-- Orders become invoices. -->
<flow name="orders">
    <input>
        <!-- Set by the deployment. -->
        <url>${BROKER_URL}</url>
        <password><![CDATA[hunter<2>]]></password> <!-- rotate in May -->

        <exchange-type>Topic</exchange-type>
        <exchange>shop</exchange>
        <routing-key>order.*</routing-key>
        <routing-key>refund.*</routing-key> <!-- since spring -->
        <routing-key>bestellung.größe</routing-key>
        <queue>orders</queue>
        <exclusive/>
    </input>
    <run>sh -c 'cat &amp;&amp; true'</run>
</flow>
"""


def make_save_request(file, **values):
    return {"file": file, "version": "",
            "flow": {"input": {"plugin": "rabbitmq", "settings": make_settings(**values)}}}


def get_file_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


# ---- Access control ----

def test_only_same_origin_requests_with_token_are_served(warren, console):
    token_path, host, port = console.address.path, console.address.netloc, console.address.port
    wrong = token_path[:-2] + ("0" if token_path[-2] != "0" else "1") + "/"
    save = json.dumps(make_save_request("intruder.xml", queue="q"))
    for prefix, headers in [
        ("/", {}),
        (wrong, {}),
        (token_path[:-2] + "/", {}),
        (token_path, {"Origin": "http://other.example"}),
        (token_path, {"Origin": "null"}),
        (token_path, {"Origin": f"http://127.0.0.1:{port + 1}"}),
        (token_path, {"Host": f"other.example:{port}"}),
        (token_path, {"Host": f"localhost.other.example:{port}"}),
    ]:
        assert console.request("GET", prefix, headers=headers).status == 403
        assert console.request("POST", prefix + "api/flow/save", save, headers).status == 403
    assert console.request("GET", token_path + "api/flow/save", save).status == 405
    assert not (warren.directory / "intruder.xml").exists()
    assert console.request("POST", token_path + "api/flow/save", save,
                           {"Origin": f"http://{host}"}).status == 200
    assert (warren.directory / "intruder.xml").exists()


def test_server_listens_on_loopback_with_new_token_and_strict_csp(warren, console):
    sockets = [line.split() for line in open(f"/proc/{console.process.pid}/net/tcp")]
    assert [fields[1] for fields in sockets if fields[3] == "0A" and fields[1].endswith(
        f":{console.address.port:04X}")] == [f"0100007F:{console.address.port:04X}"]
    assert Console(warren).address.path != console.address.path
    policy = console.request("GET", console.address.path).headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy
    assert "cannot listen" in warren.run("ui", "--port", console.address.port, status=1).err
    assert "is not a directory" in warren.run("ui", "absent", status=2).err


def test_oversized_or_malformed_request_is_rejected(console):
    path = console.address.path + "api/flow/check"
    assert console.request("POST", path, headers={"Content-Length": (4 << 20) + 1}).status == 413
    assert console.request("POST", path, headers={"Transfer-Encoding": "chunked"}).status == 411
    for body in "", "[]", "{", "[" * 100_000, '{"file": 5}', '{"file": "a\\u0000.xml"}':
        assert console.request("POST", path, body).status == 400
    for flow in [{"input": {}}, {"run": {"command": 1}}, {"run": {"command": "a\x01"}},
                 {"input": {"plugin": "rabbitmq", "settings": make_settings(**{"a><b": 1})}}]:
        console.call("flow/save", status=400, file="new.xml", version="", flow=flow)
    for name in ("flow/start", "flow/delete", "flow/test", "flow/peek", "flow/send",
                 "failed/restore", "failed/delete"):
        console.call(name, status=400)
    assert "above the limit of 1 MiB" in console.call(
        "flow/save", status=422, **make_save_request("new.xml", queue="q" * (1 << 20)))["error"]
    assert console.call("flows") == {"flows": []}


def test_no_file_outside_flow_directory_is_read_or_written(warren):
    directory, outside = warren.directory / "flows", warren.directory / "outside.xml"
    directory.mkdir()
    outside.write_text(FORMATTED_FLOW)
    (directory / "link.xml").symlink_to(outside)
    os.mkfifo(directory / "pipe.xml")
    console = Console(warren, "flows")
    link, pipe = console.call("flows")["flows"]
    assert "is a link" in link["error"] and "not a plain file" in pipe["error"]
    for name in "../outside.xml", str(outside), "../new.xml", ".hidden.xml", "link.xml":
        status = 422 if name == "link.xml" else 400
        console.call("flow/save", status=status, **make_save_request(name, queue="q"))
        console.call("flow/start", status=status, file=name)
        console.call("flow/delete", status=status, file=name, version="")
        console.call("file/add", status=422, name=name, content=encode_base64(b"x"))
    for path in "../outside.xml", "link.xml", "form/../../outside.xml":
        assert console.request("GET", console.address.path + path).status == 404
    assert outside.read_text() == FORMATTED_FLOW and not (warren.directory / "new.xml").exists()
    assert sorted(os.listdir(directory)) == ["link.xml", "pipe.xml"]


# ---- Saving ----

def test_new_flow_contains_only_set_values_and_runs_from_cli(warren, console, amqp, queue):
    save_request = make_save_request("new.xml", url="${BROKER_URL}", queue=queue)
    save_request["flow"]["run"] = {"command": "sh -c 'cat && echo \"<\"'", "worker": False}
    assert console.call("flow/check", **save_request) == {"errors": []}
    console.call("flow/save", **save_request)
    assert (warren.directory / "new.xml").read_text() == f"""\
<flow>
  <input>
    <url>${{BROKER_URL}}</url>
    <queue>{queue}</queue>
  </input>
  <run>sh -c 'cat &amp;&amp; echo "&lt;"'</run>
</flow>
"""
    amqp.fill_queue(queue, b"one")
    assert warren.start("run", "new.xml").wait_for_lines(1) == [b"one<"]


@pytest.mark.parametrize("encoding, line_end", [("UTF-8", "\n"), ("UTF-8", "\r\n"),
                                                ("ISO-8859-1", "\n"), ("UTF-16", "\n")])
def test_save_modifies_only_edited_values(warren, console, encoding, line_end):
    def encode_file(text):
        return text.replace("UTF-8", encoding).replace("\n", line_end).encode(encoding)
    path = warren.directory / "orders.xml"
    path.write_bytes(encode_file(FORMATTED_FLOW))
    path.chmod(0o640)
    console.call("flow/save", **console.get_save_request("orders.xml"))
    assert path.read_bytes() == encode_file(FORMATTED_FLOW)

    save_request = console.get_save_request("orders.xml")
    values = save_request["flow"]["input"]["settings"]
    values[7]["value"] = " große "
    del values[4]
    values[2:2] = make_settings(login="bob")
    save_request["flow"]["run"]["worker"] = True
    save_request["flow"]["output"] = {"plugin": "sql", "settings": make_settings(table="t")}
    console.call("flow/save", **save_request)
    assert path.read_bytes() == encode_file(
        FORMATTED_FLOW.replace("<queue>orders", "<queue>große")
        .replace("        <routing-key>order.*</routing-key>\n", "")
        .replace("May -->\n", "May -->\n        <login>bob</login>\n")
        .replace("<run>", '<run worker="true">')
        .replace("</flow>", '    <output plugin="sql">\n      <table>t</table>\n    </output>\n'
                 "</flow>"))
    assert get_file_mode(path) == 0o640 and not list(warren.directory.glob(".warren*"))


def test_concurrent_file_change_is_not_overwritten(warren, console):
    path = warren.directory / "orders.xml"
    path.write_text(FORMATTED_FLOW)
    save_request = console.get_save_request("orders.xml")
    path.write_text(changed := FORMATTED_FLOW.replace("shop", "shoe"))
    assert "has changed on disk" in console.call("flow/save", status=409, **save_request)["error"]
    console.call("flow/delete", status=409, **save_request)
    assert "exists already" in console.call("flow/save", status=409,
                                            **make_save_request("orders.xml", queue="q"))["error"]
    assert path.read_text() == changed
    console.call("flow/delete", **console.get_save_request("orders.xml"))
    assert not path.exists()


def test_validation_errors_identify_their_settings(console):
    save_request = make_save_request("new.xml", url="${UNSET}", attempts="many")
    save_request["flow"]["run"] = {"command": "./absent"}
    assert console.call("flow/check", **save_request)["errors"] == [
        {"location": "input.0", "setting": "url",
         "message": "the environment variable UNSET is not set"},
        {"location": "input.1", "setting": "attempts", "message": '"many" is not a whole number'},
        {"location": "input", "setting": "queue", "message": "is required"},
        {"location": "run", "message": "cannot start ./absent: there is no such file"}]


def test_listing_omits_other_xml_and_reports_malformed_flow(warren, console):
    (warren.directory / "pom.xml").write_text("<project/>")
    (warren.directory / "broken.xml").write_text("<flow>\n<input><password>a&b</password>")
    [entry] = console.call("flows")["flows"]
    assert entry["file"] == "broken.xml" and "broken.xml:2: not well-formed" in entry["error"]


def test_added_file_is_private_and_never_overwrites(warren, console):
    for content, status in (b"one", 200), (b"one", 200), (b"two", 409):
        console.call("file/add", status=status, name="ca.pem", content=encode_base64(content))
    assert (warren.directory / "ca.pem").read_bytes() == b"one"
    assert get_file_mode(warren.directory / "ca.pem") == 0o600


# ---- Secrets ----

def test_responses_contain_no_stored_secret(warren, broker, queue):
    console = Console(warren, env={"PASSWORD": "secret-of-bob"})
    address = f"127.0.0.1:{broker.port}"
    console.call("credential/save", name="bob", login="bob", secret="secret-of-bob")
    settings_by_name = {
        "plain": dict(url=address, login="bob", password="secret-of-bob"),
        "url": dict(url=f"amqp://bob:secret-of-bob@{address}"),
        "variable": dict(url=f"amqp://bob:${{PASSWORD}}@{address}"),
        "stored": dict(url=address, credential="bob"),
        "misspelt": dict(url=address, pasword="secret-of-bob"),
    }
    responses = []
    for name, values in settings_by_name.items():
        console.call("flow/save", **make_save_request(f"{name}.xml", queue=queue, **values))
        save_request = console.get_save_request(f"{name}.xml")
        console.call("flow/save", **save_request)
        responses += [
            console.call("flow/check", **save_request),
            console.call("flow/test", **save_request),
        ]
        results = {step["result"] for step in responses[-1]["steps"]}
        assert ("failed" in results) == (name == "misspelt")
        has_secret = "secret-of-bob" in (warren.directory / f"{name}.xml").read_text()
        assert has_secret == (name in ("plain", "url", "misspelt"))
        assert not has_secret or get_file_mode(warren.directory / f"{name}.xml") == 0o600
    responses += [console.call("flows"), console.call("credentials")]
    text = json.dumps(responses, ensure_ascii=False)
    assert "secret-of" not in text and "bob:•••@" in text and "bob:${PASSWORD}@" in text

    renamed = console.get_save_request("plain.xml")
    renamed["flow"]["input"]["settings"][3]["name"] = "vhost"
    console.call("flow/save", status=400, **renamed)


def test_credentials_are_shared_with_cli(warren, console):
    console.call("credential/save", name="shop", login="bob", secret="one")
    console.call("credential/save", status=422, name="shop", login="eve", secret="two")
    console.call("credential/save", status=422, name="../shop", secret="two")
    console.call("credential/save", status=422, name="blank", login="bob")
    console.call("credential/save", name="shop", exists=True, description="The shop")
    listed = [{"name": "shop", "login": "bob", "description": "The shop", "file": False}]
    assert warren.run("credentials", "list", "--json").records == listed
    assert console.call("credentials")["credentials"] == listed
    console.call("credential/remove", name="shop")
    assert warren.run("credentials", "list").out == b""


def test_unsaved_password_hides_no_variable_from_command(warren, amqp, queue):
    console = Console(warren, env={"LEVEL": "1", "PASSWORD": "guest"})
    console.call("flow/check", **make_save_request("new.xml", password="1"))
    amqp.fill_queue(queue, b"")
    console.start(warren.write_flow({"queue": queue, "password": "${PASSWORD}"},
                                    'echo "$LEVEL,$PASSWORD"'))
    assert console.process.wait_for_lines(2)[1] == b"1,"


# ---- Running ----

@pytest.mark.threads
def test_hanging_connection_test_does_not_block_other_requests(warren, console, amqp, queue):
    with (
        socket.create_server(("127.0.0.1", 0)) as unresponsive_server,
        ThreadPoolExecutor() as pool,
    ):
        save_request = make_save_request(
            "new.xml",
            url="127.0.0.1:%d" % unresponsive_server.getsockname()[1],
            connect_timeout="5m",
        )
        pending_test = pool.submit(console.call, "flow/test", **save_request)
        with unresponsive_server.accept()[0]:
            amqp.fill_queue(queue, b"one")
            console.start(file := warren.write_flow({"queue": queue}, "true"))
            console.wait_until(file, lambda status: status["input"]["done"] == 1)
            assert not pending_test.done()
        assert "failed" in [step["result"] for step in pending_test.result()["steps"]]


@pytest.mark.threads
def test_flow_stop_and_console_shutdown_drain(warren, amqp, queue):
    console = Console(warren)
    amqp.fill_queue(queue, b"one", b"two", b"three")
    file = warren.write_flow({"queue": queue},
                             f"body=$(cat); echo $body >>started; {block_until_file('$body')}")
    console.start(file)
    console.process.wait_until(lambda: warren.read_words("started") == ["one"])
    console.call("flow/delete", status=409, **console.get_save_request(file))
    console.call("flow/stop", file=file)
    assert console.get_flow_entry(file)["status"]["stopping"]
    warren.touch("one")
    assert not console.wait_until(file, lambda status: not status["running"])["failed"]
    amqp.wait_for_idle_queue(queue, 2)

    console.start(file)
    console.process.wait_until(lambda: warren.read_words("started") == ["one", "two"])
    console.process.popen.terminate()
    console.process.wait_for_log("draining")
    warren.touch("two")
    console.process.wait()
    amqp.wait_for_idle_queue(queue, 1)


def test_failed_flow_reports_error_and_other_flows_keep_running(warren, console, queue):
    console.start(good := warren.write_flow({"queue": queue}, name="good"))
    bad = warren.write_flow({"queue": queue, "password": "wrong"}, name="bad")
    console.call("flow/start", file=bad)
    status = console.wait_until(bad, lambda status: not status["running"])
    assert status["failed"] and "password" in status["lastError"]["text"]
    assert "lastError" not in console.get_flow_entry(good)["status"]
    assert console.get_flow_entry(good)["status"]["running"]
    (warren.directory / bad).write_text(
        "<flow><input><queue>q</queue></input><run>./absent</run></flow>")
    console.call("flow/start", file=bad)
    status = console.wait_until(bad, lambda status: not status["running"])
    assert status["failed"] and "cannot start ./absent" in status["lastError"]["text"]
    wrong = warren.write_flow({"queue": queue, "attempts": 0}, name="wrong")
    assert "wrong.xml:5: attempts" in console.call("flow/start", status=422, file=wrong)["error"]


@pytest.mark.threads
def test_test_message_is_queued_for_flow_that_has_never_run(warren, console, amqp, queue):
    file = warren.write_flow({"queue": queue, "queue-type": "quorum"})
    send = {"file": file, "plugin": "rabbitmq", "body": encode_base64(b"\xff")}
    console.call("flow/send", **send, settings=make_settings(
        routing_key=queue, header="n:=9007199254740993"))
    refused = console.call(
        "flow/send", status=422, **send, settings=make_settings(routing_key="absent")
    )
    assert refused["error"].startswith("unroutable")
    peeked = console.call("flow/peek", file=file, messages=10)
    assert (peeked["depth"], peeked["messages"][0]["body"]) == (1, "/w==")
    assert ["n", "9007199254740993"] in peeked["messages"][0]["headers"]
    amqp.wait_for_idle_queue(queue, 1)


# ---- The Queue Manager ----

@pytest.mark.threads
def test_failed_runs_of_both_modes_are_paged_filtered_restored_and_deleted(warren, console, amqp,
                                                                           queue):
    def fail_messages(mode, bodies):
        amqp.fill_queue(queue, *bodies)
        warren.listen(queue, mode, "--attempts", 1,
                      script='echo "no $(cat)" >&2; exit 1').wait_for_metric(
            "parked_total", len(bodies)).stop()

    def get_page(**request):
        listing = console.call("failed/list", file=file, **{"limit": 10, **request})
        return listing["total"], [base64.b64decode(failure["message"]["body"])
                                  for failure in listing["failures"]]

    file, bodies = warren.write_flow({"queue": queue}), make_bodies(30)
    fail_messages("--no-synchronous", bodies[:15])
    fail_messages("--synchronous", bodies[15:])
    with ThreadPoolExecutor() as pool:
        pages = list(pool.map(lambda offset: get_page(offset=offset), range(0, 40, 10)))
    assert pages == [(30, bodies[start:start + 10]) for start in range(0, 40, 10)]
    assert get_page(reason="NO 1") == (11, [b"1"] + bodies[10:19])
    assert (get_page(older=3600)[0], get_page(newer=3600)[0]) == (0, 30)
    assert console.call("failed/list", limit=1)["total"] == 15

    _, listing = console.list_failed(file)
    assert console.call("failed/restore", **listing, indexes=[20], body="") == {"count": 1}
    assert amqp.consume_bodies(queue, 1) == [b""]
    assert console.call("failed/delete", **listing, indexes=[0, 29]) == {"count": 2}
    for indexes in [], [30], [-1], [2, 2], ["1"], None:
        console.call("failed/delete", status=400, **listing, indexes=indexes)
    console.call("failed/restore", status=400, **listing, all=True, body="")
    console.call("failed/delete", status=400, listing=listing["listing"], all=True)
    console.call("failed/delete", status=409, file=file, listing="unknown", all=True)

    fail_messages("--synchronous", [b"late"])
    assert console.call("failed/delete", **listing, all=True) == {"count": 27}
    assert get_page() == (1, [b"late"])


def test_saved_password_keeps_trailing_space(console, broker, queue):
    for file, password, should_pass in [
        ("a.xml", "secret-of-bob", True),
        ("b.xml", "secret-of-bob ", False),
    ]:
        console.call(
            "flow/save",
            **make_save_request(
                file, url=f"127.0.0.1:{broker.port}", login="bob", password=password, queue=queue
            ),
        )
        results = {step["result"] for step in console.call("flow/test", file=file)["steps"]}
        assert ("failed" not in results) == should_pass
