"""OAuth 2 against the broker's own plugin: grants, mounted tokens and their renewal."""
import json
import time
from contextlib import closing

import pytest

from broker import reserve_port, wait_until
from command import make_bodies
from console import page_fixture  # noqa: F401
from managed_broker import create_amqp_client, create_warren, start_managed_broker  # noqa: F401
from oauth import CLIENT_ID, CLIENT_SECRET, IdentityProvider, create_token
from proxy import Proxy

pytestmark = pytest.mark.xdist_group("oauth")


@pytest.fixture
def provider():
    with closing(IdentityProvider()) as provider:
        yield provider


@pytest.fixture
def proxy(managed):
    with closing(Proxy(managed.port)) as proxy:
        yield proxy


def add_grant(warren, url, *words, secret=CLIENT_SECRET, status=0):
    return warren.run("credentials", "add", "shop", "--token-url", url, "--client-id", CLIENT_ID,
                      *words, input=secret.encode() + b"\n", status=status)


def start_forwarding(warren, queue, url):
    settings = {"url": url, "credential": "shop"}
    return warren.start_flows(warren.write_flow({"queue": queue, "attempts": 1, **settings},
                                                output={"queue": queue + ".out", **settings}))


def forward_until(host, amqp, queue, condition):
    """Forwards one message at a time, and returns how many."""
    bodies = []

    def forward_one():
        bodies.append(b"%d" % len(bodies))
        amqp.publish(queue, bodies[-1])
        host.wait_for_metric("done_total", len(bodies))
        return condition()
    host.wait_until(forward_one)
    assert amqp.consume_bodies(queue + ".out") == bodies
    return len(bodies)


@pytest.mark.threads
def test_flow_outlives_several_tokens_on_its_first_connections(warren, amqp, queue, provider,
                                                               proxy):
    provider.lifetime = 4
    add_grant(warren, provider.url, "--scope", "read write")
    host = start_forwarding(warren, queue, proxy.url).wait_until_ready()
    end = time.time() + 3 * provider.lifetime
    forward_until(host, amqp, queue, lambda: time.time() > end)
    assert proxy.accepted == 2 and host.get_metrics("retried_total") == [0]
    assert 3 <= len(provider.tokens) <= 12
    assert provider.forms[0] == {"grant_type": ["client_credentials"], "scope": ["read write"]}
    log = host.stop().err
    assert not any(secret in log for secret in [CLIENT_SECRET, *provider.tokens])


@pytest.mark.parametrize("file", ["shop", "shop.token", "shop/token"])
def test_mounted_token_is_renewed_when_its_file_changes(warren, amqp, queue, proxy, file):
    path = warren.directory / "secrets" / file
    path.parent.mkdir(parents=True)
    path.write_bytes(create_token(5) + b"\n")
    expiry = time.time() + 5
    host = start_forwarding(warren, queue, proxy.url).wait_until_ready()
    path.with_name("new").write_bytes(create_token(3600))
    path.with_name("new").rename(path)
    forward_until(host, amqp, queue, lambda: time.time() > expiry + 1)
    assert proxy.accepted == 2


def test_unavailable_provider_is_an_outage_with_its_cause(warren, amqp, queue, provider):
    provider.lifetime, provider.status = 3, 503
    add_grant(warren, provider.url)
    cause = f"the identity provider {provider.url} answered with HTTP status 503"
    host = start_forwarding(warren, queue, warren.url).wait_for_health(503, cause)
    provider.status = 200
    host.wait_until_ready()
    provider.status = 503
    host.wait_for_state("disconnected").wait_for_health(503, cause)
    amqp.publish(queue, *make_bodies(10))
    provider.lifetime, provider.status = 3600, 200
    assert amqp.consume_bodies(queue + ".out", 10) == make_bodies(10)
    assert warren.list_failures(queue) == []


def test_silent_provider_blocks_neither_other_flows_nor_a_stop(warren, amqp, queue, provider):
    provider.is_responsive.clear()
    add_grant(warren, provider.url)
    amqp.fill_queue(queue, b"work")
    host = warren.start_flows(warren.write_flow({"queue": queue + ".other", "credential": "shop"},
                                                name="waiting"),
                              warren.write_flow({"queue": queue}))
    host.wait_until(lambda: provider.forms)
    amqp.publish(queue, b"more")
    assert host.wait_for_lines(2) == [b"work", b"more"]
    host.stop()
    failed = warren.send(queue, "--credential", "shop", "--connect-timeout", "2s", status=1)
    assert "did not answer in time" in failed.err


def test_refused_renewal_fails_no_message(warren, amqp, queue, provider):
    provider.lifetime = 4
    add_grant(warren, provider.url)
    host = start_forwarding(warren, queue, warren.url).wait_until_ready()
    provider.key, correct_key = b"another key", provider.key
    host.wait_for_log("the broker refused the renewed token")
    amqp.publish(queue, *make_bodies(10))
    provider.key = correct_key
    assert amqp.consume_bodies(queue + ".out", 10) == make_bodies(10)
    assert warren.list_failures(queue) == []


def test_every_command_works_with_a_grant(warren, amqp, queue, provider, managed):
    add_grant(warren, provider.url)
    login = "--credential", "shop"
    amqp.fill_queue(queue, b"work", user_id="guest")
    warren.run("test", "--url", warren.url, "--queue", queue, *login)
    warren.listen(queue, *login, "--attempts", 1, script="exit 1").wait_for_metric(
        "parked_total").stop()
    assert warren.run_failed("restore", queue, "--all", *login).lines == [b"restored 1"]
    warren.send(queue, *login, input=b"more")
    assert warren.listen(queue, *login, "--count", 2).wait().lines == [b"work", b"more"]
    listed = warren.run("queues", "--url", warren.url, "--management-url", managed.management_url,
                        *login, "--json")
    assert queue in [record["name"] for record in listed.records]


def test_wrong_client_secret_ends_the_start_and_is_not_logged(warren, queue, provider):
    add_grant(warren, provider.url, secret="wrong-secret")
    log = warren.listen(queue, "--credential", "shop").wait(1).err
    assert "HTTP status 401: invalid_client" in log and "wrong-secret" not in log


def test_redirect_and_closed_port_are_reported(warren, queue, provider):
    provider.status = 307
    add_grant(warren, provider.url)
    assert "HTTP status 307" in warren.send(queue, "--credential", "shop", status=1).err
    assert len(provider.forms) == 1
    add_grant(warren, f"http://127.0.0.1:{reserve_port()}/token")
    assert b"is unavailable" in warren.run("test", "--url", warren.url, "--credential", "shop",
                                           status=1).out


@pytest.mark.parametrize("certificate, authority, is_trusted", [
    ("server.pem", "ca.pem", True), ("server.pem", "other-ca.pem", False),
    ("server.pem", None, False), ("elsewhere.pem", "ca.pem", False),
    ("expired.pem", "ca.pem", False)])
def test_token_endpoint_is_verified(warren, broker, certificate, authority, is_trusted):
    with closing(IdentityProvider(f"{broker.files}/{certificate}")) as provider:
        add_grant(warren, provider.url,
                  *["--file", f"{broker.files}/{authority}"] * bool(authority))
        warren.run("test", "--url", warren.url, "--credential", "shop", status=int(not is_trusted))
        assert bool(provider.forms) == is_trusted


@pytest.mark.parametrize("url, reason", [
    ("http://login.example/token", "unless its address is loopback"),
    ("http://localhost.example/token", "unless its address is loopback"),
    ("http://127.0.0.1@login.example/", "no login"),
    ("login.example/token", "must be a URL"), ("file:///token", "must be a URL")])
def test_unsafe_token_url_is_not_stored(warren, url, reason):
    assert reason in add_grant(warren, url, status=2).err
    assert warren.run("credentials", "list").out == b""


def test_grant_is_listed_without_its_secret_and_can_become_a_login(warren, queue, provider):
    add_grant(warren, provider.url, "--scope", "all")
    assert warren.run("credentials", "list", "--json").records == [
        {"name": "shop", "login": CLIENT_ID, "description": "", "file": False,
         "token-url": provider.url, "scope": "all"}]
    warren.run("credentials", "add", "shop", "--login", "guest", input=b"guest")
    warren.send(queue, "--credential", "shop")
    assert provider.forms == []


def test_console_adds_a_grant(warren, queue, provider, console, page):
    page.navigate("credentials")
    page.click("Add a credential")
    page.fill("Name", "shop")
    page.select_option("Type", "An OAuth 2 client")
    page.fill("Token URL", provider.url)
    page.fill("Client id", CLIENT_ID)
    page.paste("Client secret", CLIENT_SECRET)
    page.click("Save")
    listed, = wait_until(lambda: console.call("credentials")["credentials"], "the credential")
    assert "s3cret" not in json.dumps(listed)
    warren.send(queue, "--credential", "shop")
    assert len(provider.tokens) == 1
