"""What management-url adds: the list of queues, policies, bindings and the true delivery limit."""
import subprocess
from contextlib import closing

import pytest

from amqp_client import AmqpClient
from broker import reserve_port, wait_until
from command import BUILD, block_until_file, make_bodies
from console import page_fixture  # noqa: F401
from managed_broker import create_amqp_client, create_warren, start_managed_broker  # noqa: F401
from parking import park

pytestmark = pytest.mark.xdist_group("management")


def run_with_api(warren, managed, subcommand, *words, url=None, **options):
    return warren.run(subcommand, "--url", url or warren.url, "--management-url",
                      managed.management_url, *words, **options)


def test_queues_have_type_depth_consumers_and_failed_count(warren, managed, amqp, queue):
    park(warren, amqp, queue, make_bodies(3), "quorum")
    amqp.fill_queue(queue + " é/\x1b[2J", b"waiting")
    expected = [{"name": queue, "type": "quorum", "messages": 0, "consumers": 1, "failed": 3},
                {"name": queue + " é/\x1b[2J", "type": "classic", "messages": 1, "consumers": 0,
                 "failed": 0}]
    wait_until(lambda: [record
                        for record in run_with_api(warren, managed, "queues", "--json").records
                        if record in expected] == expected, "the broker's statistics")
    flow = warren.write_flow({"queue": queue, "management-url": managed.management_url + "/api/"})
    table = warren.run("queues", flow)
    assert table.lines[0].split() == b"NAME TYPE MESSAGES CONSUMERS FAILED".split()
    assert [queue.encode(), b"quorum", b"0", b"1", b"3"] in [line.split() for line in table.lines]
    assert b"\x1b" not in table.out


@pytest.mark.long
def test_queues_are_read_in_pages(warren, managed):
    url = managed.add_vhost("many/queues")
    names = [f"q-{number:04}" for number in range(1100)]
    with closing(AmqpClient(managed.port, vhost="many/queues")) as amqp:
        for name in names:
            amqp.channel.queue_declare(name, exclusive=True)
        listed = run_with_api(warren, managed, "queues", "--json", url=url)
    assert [record["name"] for record in listed.records] == names


def test_queues_names_what_is_wrong(warren, managed):
    assert "--management-url: is required" in warren.run("queues", "--url", warren.url,
                                                         status=2).err
    managed.call("PUT", "users", "untagged", password="untagged", tags="")
    refused = run_with_api(warren, managed, "queues", "--login", "untagged", "--password",
                           "untagged", status=1)
    assert "needs the tag management" in refused.err
    assert "no response from" in warren.run("queues", "--management-url",
                                            f"http://127.0.0.1:{reserve_port()}", status=1).err


def test_login_of_a_tls_connection_is_sent_only_over_verified_tls(warren, managed, broker):
    def list_queues(url, authority, status):
        return warren.run("queues", "--tls", "--truststore", f"{broker.files}/{authority}",
                          "--management-url", url, status=status)
    https_url = f"https://127.0.0.1:{managed.https_port}"
    list_queues(https_url, "ca.der", 0)
    assert "certificate" in list_queues(https_url, "other-ca.pem", 1).err
    assert "must start with https://" in list_queues(managed.management_url, "ca.pem", 2).err


def test_connection_test_reports_policies_and_unnamed_bindings(warren, managed, amqp, queue):
    managed.set_policy(queue, f"^{queue}$", delivery_limit=3)
    managed.set_policy(queue + "-parked", rf"^{queue}\.failed$", message_ttl=60000)
    topology = "--queue", queue, "--exchange", "amq.topic", "--routing-key", "named.*"
    warren.run("declare", "--url", warren.url, "--queue-type", "quorum", *topology)
    amqp.channel.queue_bind(queue, "amq.topic", "leftover")
    amqp.channel.queue_bind(queue, "amq.match", "", {"region": "eu"})
    report = run_with_api(warren, managed, "test", *topology).out.decode()
    assert f'has the policy {queue}: {{"delivery-limit": 3}}; its delivery limit is 3' in report
    assert f'{queue}.failed has the policy {queue}-parked: {{"message-ttl": 60000}}' in report
    assert '"amq.topic" with the key "leftover"' in report and '{"region": "eu"}' in report
    assert "named.*" not in report and "unverified" not in report


def test_ordered_listener_parks_before_the_limit_of_a_policy(warren, managed, amqp, queue):
    managed.set_policy(queue, f"^{queue}$", delivery_limit=3)
    amqp.fill_queue(queue, b"poison", kind="quorum")
    for _ in range(6):
        listener = warren.listen(queue, "--order-by", "queue", "--management-url",
                                 managed.management_url,
                                 script=f"echo started; {block_until_file('never')}")
        listener.wait_until(lambda: listener.lines or listener.get_metrics("parked_total") == [1])
        if not listener.lines:
            break
        listener.kill()
    listener.stop()
    assert [run["message"]["body"] for run in warren.list_failures(queue)] == ["poison"]


def test_flow_runs_while_the_api_is_down(warren, amqp, queue):
    amqp.fill_queue(queue, b"work", kind="quorum")
    flags = "--management-url", f"http://127.0.0.1:{reserve_port()}"
    assert b"unverified policy" in warren.run("test", "--url", warren.url, "--queue", queue,
                                              *flags).out
    listener = warren.listen(queue, *flags, "--count", 1).wait()
    assert listener.lines == [b"work"] and "the true delivery limit" in listener.err


def test_plugin_links_no_http_library():
    libraries = subprocess.check_output(["ldd", BUILD / "rabbitmq.so"], text=True)
    assert "librabbitmq" in libraries and "curl" not in libraries and "glib" not in libraries


def test_console_offers_existing_names(warren, managed, amqp, queue, console, page):
    amqp.declare(queue)
    file = warren.write_flow({"queue": "new", "management-url": managed.management_url})

    def wait_for_suggestion(label, value):
        page.click_selector(page.get_field_xpath(label) + "[self::input]")
        page.wait_until(lambda: value in page.driver.execute_script(
            "return [...document.activeElement.list.options].map((option) => option.value)"), value)
    page.navigate(f"edit/{file}")
    page.click("Queue")
    wait_for_suggestion("Queue", queue)
    page.click("Exchange")
    page.select_option("Exchange type", "An existing exchange of any type")
    wait_for_suggestion("Exchange", "amq.topic")
    page.fill("Exchange", "hashed")
    page.select_option("Exchange type", "Other: x-*")
    page.type_keys("Exchange type", "consistent-hash")
    page.click("Save")
    page.wait_until(lambda: "<exchange-type>x-consistent-hash<" in
                    (warren.directory / file).read_text(), "the saved type")
