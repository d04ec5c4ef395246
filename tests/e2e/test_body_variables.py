"""Variables from a JSON or XML body, and their defaults."""
import pytest

from command import block_until_file

DOCUMENT = '<?xml version="1.0" encoding="%s"?><order id="7"><city>Köln</city></order>'


def forward(warren, amqp, queue, body, **output):
    amqp.fill_queue(queue, body)
    warren.start_flows(warren.write_flow_parts(
        {"queue": queue}, warren.format_output(queue=queue + ".out", **output)))
    return amqp.consume(queue + ".out", 1)[0].properties


def test_json_fields_keep_their_digits(warren, amqp, queue):
    body = b'{"id": 9007199254740993, "total": 1.10, "items": [{"sku": "\\u00e9"}], "none": null}'
    properties = forward(
        warren, amqp, queue, body, message_id="${body.id}", type="${body.none:-}",
        header=["text=${body.id}/${body.total}", "sku=${body.items.0.sku}",
                "default=${body.items.1.sku:-none}", "omitted=${body.missing:-}",
                "origin=${header.origin:-unknown}"])
    assert (properties.message_id, properties.type) == ("9007199254740993", None)
    assert properties.headers == {"text": "9007199254740993/1.10", "sku": "é", "default": "none",
                                  "origin": "unknown"}


@pytest.mark.parametrize("encoding", ["UTF-8", "UTF-16", "ISO-8859-1"])
def test_xpath_in_any_encoding(warren, amqp, queue, encoding):
    properties = forward(warren, amqp, queue, (DOCUMENT % encoding).encode(encoding),
                         header=["id=${xpath:/order/@id}", "city=${xpath://city}",
                                 "zip=${xpath://zip:-none}"])
    assert properties.headers == {"id": "7", "city": "Köln", "zip": "none"}


def test_external_entity_is_not_read(warren, amqp, queue):
    secret = warren.directory / "secret"
    secret.write_text("classified")
    amqp.fill_queue(queue, f'<!DOCTYPE a [<!ENTITY e SYSTEM "{secret}">]><a>x&e;</a>'.encode())
    host = warren.start_flows(warren.write_flow_parts(
        {"queue": queue}, warren.format_output(queue=queue + ".out", type="${xpath:/a}")))
    host.wait_until(lambda: sum(host.get_metrics("done_total") + host.get_metrics("parked_total")))
    results = [message.properties.type for message in amqp.consume(queue + ".out")]
    assert "classified" not in repr([results, host.stop().err])


@pytest.mark.parametrize("variable, body, reason", [
    ("body.id", b'{"id": 1,\n "a": }', "line 2"), ("xpath:/a", b"<a>\n<b></a>", "line 2"),
    ("body.id", b'{"other": 1}', "body.id")])
@pytest.mark.parametrize("setting", ["type", "order-by"])
def test_unusable_body_is_parked_at_once(warren, amqp, queue, variable, body, reason, setting):
    amqp.fill_queue(queue, body)
    is_input = setting == "order-by"
    host = warren.start_flows(warren.write_flow_parts(
        {"queue": queue, **({setting: variable} if is_input else {})},
        warren.format_output(queue=queue + ".out", type=[] if is_input else f"${{{variable}}}")))
    if is_input and reason == variable:  # a message without a key runs
        host.wait_for_metric("done_total")
        return
    host.wait_for_metric("parked_total").stop()
    failure, = warren.list_failures(queue)
    assert failure["attempts"] == 1 and reason in failure["reason"]


def test_body_is_the_result_after_a_workflow(warren, amqp, queue):
    amqp.declare(queue + ".de")
    amqp.fill_queue(queue, b"not JSON")
    warren.start_flows(warren.write_flow({"queue": queue}, """echo '{"country": "de"}'""",
                                         {"routing-key": queue + ".${body.country}"}))
    assert amqp.consume_bodies(queue + ".de", 1) == [b'{"country": "de"}\n']


def test_order_by_a_body_field(warren, amqp, queue):
    amqp.fill_queue(queue, b'{"k":"a","n":1}', b'{"k":"a","n":2}', b'{"k":"b","n":3}')
    script = f'read -r m; case $m in *1*) {block_until_file("go")};; esac; echo "$m"'
    listener = warren.listen(queue, "--order-by", "body.k", "--concurrency", 3, script=script)
    assert listener.wait_for_lines(1) == [b'{"k":"b","n":3}']
    warren.touch("go")
    assert listener.wait_for_lines(3)[1:] == [b'{"k":"a","n":1}', b'{"k":"a","n":2}']


@pytest.mark.parametrize("variable", ["${body.}", "${xpath:/a[}", "${bodyy.id}"])
def test_malformed_variable_is_refused(warren, queue, variable):
    flow = warren.write_flow_parts({"queue": queue}, warren.format_output(routing_key=variable))
    assert "routing-key" in warren.run("run", flow, status=2).err
