"""The HTTP plugin, as a flow's workflow and as an output."""
import base64
import threading
from pathlib import Path

import pytest

import oauth
from command import format_element, make_bodies
from web_service import start_service  # noqa: F401


@pytest.fixture
def files(request):
    return Path(request.config.shared_broker["files"])


def write_call(warren, queue, source={}, *parts, **settings):
    return warren.write_flow_parts({"queue": queue, "retry-delay": "10ms", **source},
                                   format_element("call", **settings), *parts)


def test_webhook_gets_the_message_and_its_response_is_printed(warren, amqp, queue, service):
    amqp.fill_queue(queue, b'{"a": 1}', content_type="application/json", message_id="m1")
    amqp.publish(queue, b"\xff\0")
    listener = warren.listen(queue, "--webhook", service.url + "/hook", "--count", 2).wait()
    first, second = service.requests
    assert (first.method, first.path, first.body) == ("POST", "/hook", b'{"a": 1}')
    assert [first.headers[name] for name in ("Content-Type", "Idempotency-Key", "Warren-Attempt")
            ] == ["application/json", "m1", "1"]
    assert "Idempotency-Key" not in second.headers and second.client_port == first.client_port
    assert listener.lines == [b'{"a": 1}', b"\xff\0"]


def test_response_is_the_result_and_the_reply_with_its_content_type(warren, amqp, queue, service):
    service.respond = lambda request: (201, b"<ok/>", {"Content-Type": "text/xml"})
    amqp.declare(queue + ".replies")
    amqp.fill_queue(queue, b"order", reply_to=queue + ".replies", correlation_id="c1")
    warren.start_flows(write_call(warren, queue, {}, warren.format_output(queue=queue + ".out"),
                                  url=service.url, method="PUT"))
    for suffix in ".out", ".replies":
        result, = amqp.consume(queue + suffix, 1)
        assert (result.body, result.properties.content_type, result.properties.correlation_id) == (
            b"<ok/>", "text/xml", "c1")
    assert service.requests[0].method == "PUT"


@pytest.mark.parametrize("status, call_count", [(400, 1), (404, 1), (422, 1), (302, 3), (500, 3)])
def test_status_that_parks(warren, amqp, queue, service, status, call_count):
    service.respond = lambda request: (status, b"no such customer", {"Location": "/elsewhere"})
    amqp.fill_queue(queue, b"order")
    warren.start_flows(write_call(warren, queue, {"attempts": 3}, url=service.url)
                       ).wait_for_metric("parked_total").stop()
    assert [(request.path, request.headers["Warren-Attempt"]) for request in service.requests] == [
        ("/", str(attempt + 1)) for attempt in range(call_count)]
    reason = warren.list_failures(queue)[0]["reason"]
    assert f"HTTP {status}" in reason and "no such customer" in reason


@pytest.mark.parametrize("status", [401, 403, 408, 429, 502, 503, 504])
def test_status_that_uses_no_attempt(warren, amqp, queue, service, status):
    service.respond = lambda request: (status if len(service.requests) < 4 else 204, b"")
    amqp.fill_queue(queue, b"order")
    warren.start_flows(write_call(warren, queue, {"attempts": 1}, url=service.url)
                       ).wait_for_metric("done_total").stop()
    assert len(service.requests) == 4


def test_retry_after_header_sets_the_delay(warren, amqp, queue, service):
    service.respond = lambda request: (500, b"", {"Retry-After": 120})
    amqp.fill_queue(queue, b"order")
    warren.start_flows(write_call(warren, queue, url=service.url)).wait_for_log("next in 2m").stop()


def test_service_that_is_down_pauses_the_flow_and_keeps_the_order(warren, amqp, queue, service):
    service.stop()
    amqp.fill_queue(queue, *make_bodies(5))
    flow = write_call(warren, queue, {"attempts": 1}, url=service.url)
    warren.start_flows(flow).wait_for_health(503, f"cannot connect to {service.url}").stop()
    host = warren.start_flows(flow).wait_for_state("paused")
    service.start()
    host.wait_for_metric("done_total", 5).wait_for_health(200)
    assert service.bodies == make_bodies(5)


def test_timeout_uses_an_attempt(warren, amqp, queue, service):
    released = threading.Event()
    service.respond = lambda request: released.wait() and (200, b"")
    amqp.fill_queue(queue, b"order")
    host = warren.start_flows(
        write_call(warren, queue, {"attempts": 1}, url=service.url, timeout="300ms"))
    host.wait_for_metric("parked_total").stop()
    released.set()
    assert "did not respond within 300ms" in warren.list_failures(queue)[0]["reason"]


@pytest.mark.parametrize("tag", ["call", "output"])
def test_concurrency_is_the_number_of_requests_in_flight(warren, amqp, queue, service, tag):
    barrier = threading.Barrier(4, timeout=60)
    service.respond = lambda request: (barrier.wait() * 0 + 200, b"")
    amqp.fill_queue(queue, *make_bodies(20))
    warren.start_flows(warren.write_flow_parts(
        {"queue": queue, "concurrency": 4}, format_element(tag, {"plugin": "http"}, url=service.url)
    )).wait_for_metric("done_total", 20)
    assert len({request.client_port for request in service.requests}) == 4


def test_each_message_of_a_batch_has_its_own_verdict(warren, amqp, queue, service):
    service.respond = lambda request: (400 if request.body == b"7" else 200, request.body)
    amqp.fill_queue(queue, *make_bodies(10))
    host = warren.start_flows(write_call(warren, queue, {"batch-size": 10}, url=service.url))
    host.wait_for_metric("done_total", 9).wait_for_metric("parked_total").stop()
    assert service.bodies == make_bodies(10) and len(host.lines) == 9


def test_response_above_the_limit_fails(warren, amqp, queue, service):
    service.respond = lambda request: (200, bytes((64 << 20) + 1))
    amqp.fill_queue(queue, b"order")
    warren.start_flows(write_call(warren, queue, {"attempts": 1}, url=service.url)
                       ).wait_for_metric("parked_total").stop()
    assert "exceeds 64 MiB" in warren.list_failures(queue)[0]["reason"]


def test_variables_stay_text(warren, amqp, queue, service):
    amqp.fill_queue(queue, '{"id": "a/../b?c#d@é", "note": "x"}'.encode(), b'{"id": ".."}',
                    b'{"id": ""}', b'{"id": 1, "note": "x\\r\\nX-Added: 1"}', b'{"id": 1.10}')
    host = warren.start_flows(write_call(
        warren, queue, url=service.url + "/o/${body.id}/x?id=${body.id}",
        header="X-Note=${body.note:-}"))
    host.wait_for_metric("done_total", 2).wait_for_metric("parked_total", 3).stop()
    encoded = "a%2F..%2Fb%3Fc%23d%40%C3%A9"
    assert [(request.path, request.headers["X-Note"]) for request in service.requests] == [
        (f"/o/{encoded}/x?id={encoded}", "x"), ("/o/1.10/x?id=1.10", None)]
    assert {failure["attempts"] for failure in warren.list_failures(queue)} == {1}


@pytest.mark.parametrize("url", ["${body.url}", "http://${body.host}/", "http://localhost${type}",
                                 "http://localhost:${type}/", "ftp://localhost/", "localhost/x"])
def test_url_needs_a_fixed_http_server(warren, queue, url):
    assert "url" in warren.run("listen", "--url", warren.url, "--queue", queue, "--webhook", url,
                               status=2).err


def test_basic_and_bearer_credentials(warren, amqp, queue, service):
    warren.run("credentials", "add", "basic", "--login", "bob", input=b"p:w")
    warren.run("credentials", "add", "bearer", input=b"t0ken")
    amqp.fill_queue(queue, b"order")
    warren.start_flows(write_call(
        warren, queue, {}, format_element("output", {"plugin": "http"}, url=service.url,
                                          credential="bearer"),
        url=service.url, credential="basic")).wait_for_metric("done_total")
    assert [request.headers["Authorization"] for request in service.requests] == [
        "Basic " + base64.b64encode(b"bob:p:w").decode(), "Bearer t0ken"]


def test_oauth_token_is_fetched_and_an_unavailable_provider_is_an_outage(warren, amqp, queue,
                                                                         service):
    provider = oauth.IdentityProvider()
    provider.status = 503
    warren.run("credentials", "add", "grant", "--token-url", provider.url, "--client-id",
               oauth.CLIENT_ID, input=oauth.CLIENT_SECRET.encode())
    amqp.fill_queue(queue, b"1", b"2")
    host = warren.start_flows(
        write_call(warren, queue, {"attempts": 1}, url=service.url, credential="grant"))
    host.wait_for_health(503, "503")
    provider.status = 200
    host.wait_for_metric("done_total", 2).stop()
    provider.close()
    token, = provider.tokens
    assert [request.headers["Authorization"] for request in service.requests] == [
        f"Bearer {token}"] * 2
    assert token not in host.err


def test_tls_with_a_client_certificate(warren, amqp, queue, service, files):
    service.start(files / "server.pem", files / "ca.pem")
    amqp.fill_queue(queue, b"order")
    flow = write_call(warren, queue, url=service.url, truststore=files / "ca.der",
                      keystore=files / "client.pem")
    warren.run("test", flow)
    assert service.requests == []
    warren.start_flows(flow).wait_for_metric("done_total")


@pytest.mark.parametrize("server, truststore", [
    ("server.pem", None), ("server.pem", "other-ca.pem"), ("expired.pem", "ca.pem"),
    ("elsewhere.pem", "ca.pem")])
def test_unverified_server_gets_no_message(warren, amqp, queue, service, files, server, truststore):
    service.start(files / server)
    amqp.fill_queue(queue, b"order")
    flow = write_call(warren, queue, {"attempts": 1}, url=service.url,
                      truststore=[files / truststore] if truststore else [])
    assert b"url or truststore" in warren.run("test", flow, status=1).out
    warren.start_flows(flow).wait_for_state("paused").stop()
    assert service.requests == []
    amqp.wait_for_idle_queue(queue, 1)


def test_connection_test_reports_a_closed_port(warren, queue, service):
    service.stop()
    out = warren.run("test", write_call(warren, queue, url=service.url), status=1).out
    assert b"failed   connect" in out.split(b"\ncall\n")[1]
