"""examples/orders.xml, with a service that fails in every way and a host that is killed."""
import json
from collections import Counter

import pytest

from command import ROOT
from postgres import DATABASE, LOGIN, PASSWORD
from sql_flows import start_database  # noqa: F401
from web_service import start_service  # noqa: F401

ORDER_COUNT = 600
FIRST_ID = 2 ** 53


def is_invalid(order_id):
    return order_id % 50 == 0


@pytest.mark.long
def test_each_valid_order_is_one_row_and_each_invalid_one_is_parked(warren, amqp, queue, exchange,
                                                                    database, service):
    call_counts = Counter()

    def bill(request):
        order_id = int(request.path.removeprefix("/orders/"))
        call_counts[order_id] += 1
        if is_invalid(order_id):
            return 400, b"unknown customer"
        if order_id % 97 in (1, 2) and call_counts[order_id] == 1:
            return 429 if order_id % 97 == 1 else 500, b""
        country = '"de"' if order_id % 2 else "null"
        return 200, f'{{"id": {order_id}, "total": 1.10, "country": {country}}}'.encode()
    service.respond = bill
    database.sql("CREATE TABLE invoices (id bigint PRIMARY KEY, total numeric, document jsonb)")
    warren.run("credentials", "add", "archive", "--login", LOGIN, input=PASSWORD.encode())
    # Other tests share the broker.
    flow = warren.directory / "orders.xml"
    flow.write_text((ROOT / "examples/orders.xml").read_text().replace(
        "<queue>orders<", f"<queue>{queue}<").replace("<exchange>shop<", f"<exchange>{exchange}<"))
    warren.environment |= {"BILLING_URL": service.url, "PGHOST": "127.0.0.1",
                           "PGPORT": str(database.port), "PGDATABASE": DATABASE}
    warren.run("declare", flow)
    for country in "de", "unknown":
        amqp.declare(f"{queue}.{country}")
        amqp.channel.queue_bind(f"{queue}.{country}", exchange, f"invoice.{country}")

    def publish_orders(ids):
        for order_id in ids:
            order = {"id": order_id, "customer": {"id": order_id % 31}}
            amqp.publish("order.new", json.dumps(order).encode(), exchange=exchange,
                         message_id=str(order_id))

    # A kill between a call and its parking would repeat that call, so these come first.
    ids = range(FIRST_ID, FIRST_ID + ORDER_COUNT)
    invalid_ids = {order_id for order_id in ids if is_invalid(order_id)}
    valid_ids = sorted(set(ids) - invalid_ids)
    publish_orders([*invalid_ids, *valid_ids[:100]])
    host = warren.start_flows(flow).wait_for_metric("parked_total", len(invalid_ids))
    host.wait_for_metric("done_total", 100).stop()
    publish_orders(valid_ids)
    for row_count in 150, 250, 350:
        host = warren.start_flows(flow)
        host.wait_until(lambda: len(call_counts) >= row_count, f"{row_count} orders")
        host.kill()
    service.stop()
    host = warren.start_flows(flow).wait_for_state("paused")
    service.start()
    host.wait_until(lambda: database.count("invoices") == len(valid_ids), "every row")
    host.wait_until(lambda: not amqp.get_depth(queue) and host.get_metrics("unfinished") == [0])
    host.stop()

    amqp.wait_for_idle_queue(queue, 0)
    assert database.sql("SELECT id || ' ' || total FROM invoices ORDER BY id") == [
        f"{order_id} 1.10" for order_id in valid_ids]
    failures = warren.run("failed", "list", flow, "--json").records
    assert sorted(int(failure["message"]["message-id"]) for failure in failures) == sorted(
        invalid_ids)
    assert {call_counts[order_id] for order_id in invalid_ids} == {1}
    for country, remainder in ("de", 1), ("unknown", 0):
        assert {json.loads(body)["id"] for body in amqp.consume_bodies(f"{queue}.{country}")} == {
            order_id for order_id in valid_ids if order_id % 2 == remainder}
