"""Flags and flow files: errors are reported before any connection is opened."""
import subprocess
import xml.etree.ElementTree as ET
from pathlib import Path

import pytest

from command import BUILD, ROOT

FLOW = """<?xml version="1.0" encoding="UTF-8"?>
<flow name="clean">
  <input plugin="rabbitmq">
    <url>${BROKER_URL}</url>
    <exchange-type>topic</exchange-type>
    <exchange>EXCHANGE</exchange>
    <exchange-durable>true</exchange-durable>
    <routing-key>grüße.*</routing-key>
    <queue>QUEUE</queue>
  </input>
  <run>sed 's/^/got /'</run>
</flow>
"""


@pytest.mark.parametrize("encode_text", [
    lambda text: text.encode(),
    lambda text: text.replace("\n", "\r\n").encode(),
    lambda text: text.encode("utf-8-sig"),
    lambda text: text.replace("UTF-8", "UTF-16").encode("utf-16"),
    lambda text: text.replace("UTF-8", "ISO-8859-1").encode("latin-1"),
    lambda text: text.replace("grüße", "<!-- a -->grü<!-- b -->ße").encode(),
    lambda text: text.replace("grüße.*", "<![CDATA[grüße.*]]>").encode(),
    lambda text: text.replace("true", "True").replace("topic", "Topic").encode(),
    lambda text: text.replace("grüße.*", "\n\t grüße.*\u00a0\n").encode(),
    lambda text: text.replace("<exchange-durable>true</exchange-durable>",
                              "<exchange-durable/>").encode(),
], ids=["clean", "CRLF", "BOM", "UTF-16", "Latin-1", "comments", "CDATA", "case", "spaces",
        "empty"])
def test_flow_file_accepts_common_encodings_and_syntax(warren, amqp, queue, exchange, encode_text):
    (warren.directory / "f.xml").write_bytes(
        encode_text(FLOW.replace("EXCHANGE", exchange).replace("QUEUE", queue)))
    flow = warren.start_flows("f.xml").wait_until_ready()
    amqp.channel.exchange_declare(exchange, "topic", durable=True)
    amqp.publish("grüße.x", b"it\n", exchange=exchange)
    assert flow.wait_for_lines(1) == [b"got it"]
    assert f"clean: listening on {queue} at" in flow.err


@pytest.mark.parametrize("old, new, error", [
    (">topic<", ">topik<", 'f.xml:5: exchange-type: "topik" is not one of default, direct, fanout, '
                           "topic, headers"),
    ("<queue>QUEUE</queue>", "", "f.xml:3: queue: is required"),
    ("<queue>QUEUE</queue>", "<queue/>", "f.xml:9: queue: is empty"),
    ("</queue>", "</queue><queue>b</queue>", "f.xml:9: queue: is given twice"),
    ("</queue>", "</queue><atempts>2</atempts>", "f.xml:9: atempts: no such setting; did you mean "
                                                 "attempts?"),
    ("</queue>", "</queue><priority>2</priority>",
     "f.xml:9: priority: is a setting of outputs only"),
    ("</queue>", "</queue><timeout>30</timeout>", 'f.xml:9: timeout: "30" is not a duration'),
    (">topic<", ">fanout<", "f.xml:8: routing-key: would be ignored: it applies only when "
                            "exchange-type is direct or topic"),
    (">topic<", ">${UNSET}<", "f.xml:5: exchange-type: the environment variable UNSET is not set"),
    ("QUEUE", "${queue}", "f.xml:9: queue: ${NAME} reads the environment"),
    ("<queue>", '<queue durable="no">', "f.xml:9: <queue> has no attribute durable"),
    ("<queue>QUEUE", "<queue><name>q</name>", "f.xml:9: <queue> holds text, not elements"),
    ("</queue>", "</qeueu>", "f.xml:9: not well-formed XML"),
    ("</queue>", "</queue><password>a&hunter2;</password>",
     "f.xml:9: not well-formed XML: write &"),
    ("</queue>", "</queue><password>a<hunter2></password>", "f.xml:9: not well-formed XML"),
    ("got /'", "got /' | tee log", "f.xml:11: run: no shell reads this"),
    ("got /'", "got", "f.xml:11: run: a quote is not closed"),
    ("sed ", "./absent ", "f.xml:11: cannot start ./absent"),
    ("run>", "runs>", "f.xml:11: a flow has no <runs>; did you mean <run>?"),
    ('"rabbitmq"', '"../rabbitmq"', "f.xml:3: there is no plugin"),
    ("<flow ", '<!DOCTYPE flow [<!ENTITY e SYSTEM "hunter2.txt">]><flow ',
     "f.xml:1: a flow file cannot declare entities"),
    ("</flow>", "</flow>" + " " * (1 << 20), "f.xml: the flow file is above the limit of 1 MiB"),
], ids=range(22))
def test_flow_file_error_is_reported_once_with_line_number(warren, proxy, old, new, error):
    (warren.directory / "f.xml").write_text(FLOW.replace(old, new))
    stderr = warren.run("run", "f.xml", status=2, env={"BROKER_URL": proxy.url}).err
    assert stderr.startswith(error) and stderr.count("\n") == 1 and "hunter2" not in stderr
    assert proxy.accepted == 0


@pytest.mark.parametrize("command, error", [
    ("listen --queue q --qeue r", "--qeue: no such option; did you mean --queue?"),
    ("listen --queue q --pasword=hunter2", "--pasword: no such option; did you mean --password?"),
    ("listen --queue q --prefe 1", "--prefe: no such option; did you mean --prefetch?"),
    ("listen --queue", "--queue needs a value"),
    ("listen --queue q --tls false", "an argument stands without an option"),
    ("listen --queue q --prefetch 0", "--prefetch: 0 is below the minimum of 1"),
    ("listen --queue q --prefetch many", '--prefetch: "many" is not a whole number or auto'),
    ("listen --queue q --count 0", '--count: "0" is not a whole number above 0'),
    ("listen --queue q --queue-type quorum --temporary", "--temporary: would be ignored"),
    ("listen --temporary --on-failure park",
     "--on-failure: a temporary queue has no parking queue"),
    ("listen --queue q --exchange-type topic --exchange x", "--routing-key: is required"),
    ("listen --queue q --exchange-type default --exchange x", "--exchange: would be ignored"),
    ("listen --queue q --truststore ca.pem", "--truststore: would be ignored"),
    ("listen --queue q --credential c --password hunter2", "--password: would be ignored"),
    ("listen --queue q --queue-type stream --offset 2030-01-31", '--offset: "2030-01-31" is not'),
    ("listen --queue q --queue-argument x-message-ttl=soon",
     "--queue-argument: x-message-ttl cannot"),
    ("listen --queue q --url amqp://h:1 --port 2", "--port: disagrees with the url, which has 1"),
    ("listen --queue q --url amqp://h/a --vhost b",
     "--vhost: disagrees with the url, which has a"),
    ("listen --queue q --url amqp://h --tls", "--tls: disagrees with the url"),
    ("listen --queue q --url amqp://h?heartbeat=5 --heartbeat 6s", "--heartbeat: disagrees"),
    ("listen --queue q --url amqp://u:hunter2@h --password x",
     "--password: disagrees with the url"),
    ("listen --queue q --url amqp://u:hunter2@h --credential c",
     "--url: its login would be ignored"),
    ("listen --queue q --url amqp://h/a --url amqp://i/b", "--url: disagrees with an earlier url"),
    ("listen --queue q --url amqp://u:1/hunter2@h", "--url: must write @ / ? #"),
    ("listen --queue q --url http://u:hunter2@h", "--url: must start with amqp://"),
    ("listen --queue q --url amqps://h?verify=verify_none",
     "--url: the parameter verify=verify_none is refused"),
    ("listen --queue q --url amqps://h?server_name_indication=disable",
     "--url: the parameter server_name_indication=disable is refused"),
    ("listen --queue q --url amqp://h?framemax=9000", "--url: the parameter framemax would be"),
    ("listen --queue q --url amqp://h?cacertfile=ca.pem", "--url: its cacertfile would be ignored"),
    ("listen --queue q --url h:70000", "--url: its port: 70000 exceeds the maximum"),
    ("listen --queue q --url amqp://h,i", "--url: names several hosts"),
    ("send", "--queue: is required"),
    ("send --queue q --routing-key k", "--routing-key: the default exchange routes by"),
    ("send --queue q --header n:=five", "--header: what follows n:= is not JSON"),
    ("send --queue q --header n", "--header: must be KEY=text"),
    ("send --queue q --header n=1 --header n=2", "--header: n is given twice"),
    ("send --queue q --type ${routingkey}", "--type: ${routingkey} is neither a message property"),
    ("send --queue q --timestamp tomorrow", '--timestamp: the timestamp "tomorrow" is not'),
    ("lisen", 'there is no command "lisen"; did you mean listen?'),
])
def test_invalid_flag_is_reported_once(warren, command, error):
    stderr = warren.run(*command.split(), status=2).err
    assert stderr.startswith(
        "warren: " + error) and stderr.count("\n") == 1 and "hunter2" not in stderr


def test_each_invalid_setting_has_its_own_error(warren):
    stderr = warren.run("listen", "--port", "x", "--heartbeat", "y", "--attempts", "0",
                        status=2).err
    assert [line.split()[1] for line in stderr.splitlines()] == ["--port:", "--heartbeat:",
                                                                 "--attempts:", "--queue:"]


def test_password_is_removed_from_command_line_and_command_environment(warren, amqp, queue):
    amqp.fill_queue(queue, b"")
    url = warren.url.replace("//", "//bob:${PASSWORD}@")
    listener = warren.listen(queue, "--password", "secret-of-bob", url=url, script="env", env={
        "PASSWORD": "secret-of-bob", "COPY": "secret-of-bob", "CREDENTIALS_DIRECTORY": "/c",
        "WARREN_KEY_FILE": "/k", "UNRELATED": "kept"})
    listener.wait_until(lambda: b"UNRELATED=kept" in listener.out, "the command")
    assert b"secret-of" not in Path(f"/proc/{listener.pid}/cmdline").read_bytes()
    out = listener.stop().out
    assert not any(word in out for word in (b"secret-of", b"CREDENTIALS_DIRECTORY", b"KEY_FILE"))


@pytest.mark.parametrize("subcommand, role", [("listen", "input"), ("send", "output")])
def test_help_shows_every_setting_of_its_role(warren, subcommand, role):
    help_text = " ".join(warren.run(subcommand, "--help").out.decode().split())
    for path in ROOT.glob("ui-descriptors/*.xml"):
        for field in ET.parse(path).iter("field"):
            if field.get("role", role) == role:
                assert f"--{field.get('name')}" in help_text and field.findtext("help") in help_text


@pytest.mark.parametrize("schema, files", [("dialog", "ui-descriptors"), ("flow", "examples")])
def test_descriptors_and_examples_validate_against_their_schemas(schema, files):
    subprocess.run(["xmllint", "--noout", "--schema", ROOT / f"schemas/{schema}.xsd",
                    *ROOT.glob(f"{files}/**/*.xml")], check=True)


def test_plugin_exports_one_symbol_and_command_links_no_amqp_library():
    def run_command(*command):
        return subprocess.run(command, check=True, text=True, capture_output=True).stdout
    exported = run_command("nm", "-D", "--defined-only", "-j", BUILD / "rabbitmq.so").split()
    assert exported == ["warren_plugin_entry"]
    assert "rabbitmq" not in run_command("readelf", "-d", BUILD / "warren")
    imported = run_command("nm", "-D", "--undefined-only", "-j", BUILD / "rabbitmq.so").split()
    forbidden = {"exit", "_exit", "abort", "printf", "fprintf", "puts", "signal", "sigaction",
                 "xmlCleanupParser", "OPENSSL_cleanup", "amqp_new_connection"}
    assert not forbidden & {name.split("@")[0] for name in imported}
