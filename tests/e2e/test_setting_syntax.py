"""The command and Node-RED give `${NAME}` and `KEY:=JSON` the same meaning."""
import struct

import pytest

from node_red import run_node_red

pytest_plugins = ["node_red_fixtures"]
pytestmark = [pytest.mark.long, pytest.mark.xdist_group("setting-syntax")]

ENVIRONMENT = {"NUMBER": "7", "NESTED": "${NUMBER}", "EMPTY": "", "password": "lower case"}

# A setting, its text, and bytes that the encoded properties of a published message must contain.
VALID = [
    ("header", "x:=1.0", b"\1xd" + struct.pack(">d", 1)),
    ("header", "x:=1", b"\1xl" + struct.pack(">q", 1)),
    ("header", "x:=[9007199254740993]", b"l" + struct.pack(">q", 2**53 + 1)),
    ("header", " x :=${NUMBER}", b"\1xl" + struct.pack(">q", 7)),
    ("header", "x${NUMBER}=a=b${EMPTY}", b"\2x7S\0\0\0\3a=b"),
    ("header", "x=$${NUMBER}", b"\1xS\0\0\0\x09${NUMBER}"),
    ("app-id", "${NESTED}", b"\x09${NUMBER}"),
]

INVALID = [
    ("exchange", "a${password}", "${NAME} reads the environment"),
    ("exchange", "${password}", "${NAME} reads the environment"),
    ("exchange", "${UNSET}", "the environment variable UNSET is not set"),
    ("header", "x", "must be KEY=text"),
    ("header", 'x:={"a": 1, "a": 2}', "what follows x:= is not JSON"),
    ("header", "x:=9223372036854775808", "what follows x:= is not JSON"),
    ("header", "x:=" + "[" * 70 + "]" * 70, "is nested more than 64 deep"),
]


@pytest.fixture(scope="module")
def shared_red(tmp_path_factory):
    with run_node_red(tmp_path_factory, ENVIRONMENT) as red:
        yield red


@pytest.mark.parametrize("name, text, expected", VALID, ids=[case[1] for case in VALID])
def test_both_hosts_publish_the_same_value(red, flow, warren, amqp, queue, name, text, expected):
    warren.send(queue, f"--{name}", text, input=b"body", env=ENVIRONMENT)
    trigger = flow.add("inject", flow.add_output(queue=queue, **{name: text}), payload="body",
                       payloadType="str")
    red.deploy(flow).inject(trigger)
    from_command, from_node_red = amqp.consume(queue, 2)
    assert expected in from_command.properties.encoded
    assert expected in from_node_red.properties.encoded


@pytest.mark.parametrize("name, text, error", INVALID, ids=[case[1][:24] for case in INVALID])
def test_both_hosts_report_the_same_error(red, flow, warren, queue, name, text, error):
    command = warren.send(queue, f"--{name}", text, input=b"body", env=ENVIRONMENT, status=2)
    assert f"--{name}: {error}" in command.err
    output = flow.add_output(queue=queue, **{name: text})
    red.deploy(flow).wait_for_status(output, f"red {name}: {error}")
