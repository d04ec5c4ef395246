"""URLs, logins, TLS and the connection test."""
import shutil
import socket
import ssl
import subprocess
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from broker import reserve_port
from certificates import PASSPHRASE

STEPS = ["resolve", "connect", "TLS", "login", "virtual host", "exchange", "queue", "parking"]


def parse_steps(process):
    """Maps each step to its result and detail, and "change" to the setting to change."""
    steps = {}
    for line in process.out.decode().splitlines():
        if "setting to change: " in line:
            steps["change"] = line.split(": ")[1]
        else:
            result, name = line[:22].strip().split(maxsplit=1)
            steps[name] = result, line[23:]
    return steps


def get_failed_step(process):
    steps = parse_steps(process)
    (step, detail), = [(name, steps[name][1]) for name in STEPS if steps[name][0] == "failed"]
    assert all(steps[name][0] == "skipped" for name in STEPS[STEPS.index(step) + 1:])
    return step, steps["change"], detail


@contextmanager
def run_server(serve, host="127.0.0.1"):
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with socket.create_server((host, 0), family=family) as listener:
        def accept():
            with suppress(OSError), listener.accept()[0] as client:
                serve(client)
        threading.Thread(target=accept, daemon=True).start()
        yield listener.getsockname()[1]


@pytest.fixture
def tls(warren, broker):
    for path in Path(broker.files).iterdir():
        if path.suffix in (".pem", ".der", ".p12"):
            shutil.copy(path, warren.directory)
    return "--url", f"amqps://localhost:{broker.tls_port}"


def test_connection_test_reports_each_step_and_changes_nothing(warren, amqp, queue, exchange):
    flags = ("--url", warren.url, "--queue", queue, "--exchange-type", "fanout",
             "--exchange", exchange)
    for role in [], ["--output"]:
        steps = parse_steps(warren.run("test", *flags, *role))
        assert list(steps) == STEPS[:len(STEPS) - len(role)]
        assert f"RabbitMQ {amqp.version[0]}." in steps["login"][1]
        assert "does not exist yet" in steps["queue"][1] and steps["TLS"][0] == "skipped"
    assert not (amqp.exists(queue) or amqp.exists(queue + ".failed")
                or amqp.exists(exchange=exchange))

    amqp.fill_queue(queue, b"untouched")
    amqp.channel.exchange_declare(exchange, "fanout", durable=True)
    assert "messages: 1" in parse_steps(warren.run("test", *flags))["queue"][1]
    warren.run("test", "--output", "--url", warren.url, "--routing-key", queue)
    amqp.publish("", b"finds no binding", exchange=exchange)
    assert [(m.body, m.redelivered) for m in amqp.consume(queue)] == [(b"untouched", False)]


def test_connection_test_covers_input_and_output_of_flow(warren, queue):
    flow = warren.write_flow({"queue": queue}, output={"queue": queue, "vhost": "absent"})
    first, second = warren.run("test", flow, status=1).out.split(b"\noutput\n")
    assert b"\nfailed" not in first and b"\nfailed   virtual host" in second


@pytest.mark.parametrize("url, vhost", [
    ("localhost:{}", "/"), ("amqp://localhost:{}", "/"), ("AMQP://localhost:{}/", "/"),
    ("amqp://localhost:{}/%2F", "/"), ("amqp://localhost:{}/a%2Fb", "a/b"),
    ("amqp://bob:secret%2Dof-bob@localhost:{}?heartbeat=5&connection_timeout=9000", "/"),
])
def test_connection_test_shows_virtual_host_of_url(warren, broker, url, vhost):
    steps = parse_steps(warren.run("test", "--url", url.format(broker.port)))
    assert steps["virtual host"] == ("passed", vhost)


@pytest.mark.parametrize("query", ["frame_max=131072", "frame_max=4096&channel_max=1",
                                   "frame_max=0&channel_max=0&auth_mechanism=plain"])
def test_documented_query_parameters_work(warren, queue, query):
    warren.url += "?" + query
    warren.send(queue, input=b"x" * 300_000)
    assert warren.listen(queue, "--count", 1).wait().lines == [b"x" * 300_000]


@pytest.mark.parametrize("url",
                         ["amqp://bob:secret-of-bob@{},amqp://bob:secret-of-bob@{}", "{}, {}"])
def test_joined_urls_are_the_nodes_of_a_cluster(warren, amqp, broker, queue, url):
    warren.url = url.format(f"127.0.0.1:{reserve_port()}", f"127.0.0.1:{broker.port}")
    warren.send(queue, input=b"work")
    assert amqp.consume_bodies(queue) == [b"work"]


def split_client_certificate(warren, name):
    certificate, marker, key = (warren.directory / name).read_text().partition(
        "-----END CERTIFICATE-----\n")
    (warren.directory / "certificate.pem").write_text(certificate + marker)
    (warren.directory / "key.pem").write_text(key)


def test_tls_parameters_of_the_url_work(warren, tls):
    split_client_certificate(warren, "client.pem")
    url = (f"{tls[1]}?cacertfile=ca.pem&certfile=certificate.pem&keyfile=key.pem&verify=verify_peer"
           "&auth_mechanism=external&depth=2&server_name_indication=")
    assert "client certificate" in parse_steps(warren.run("test", "--url",
                                                          url + "localhost"))["login"][1]
    assert b"for another name" in warren.run("test", "--url", url + "other.test", status=1).out


def test_private_key_may_be_in_its_own_file(warren, tls):
    split_client_certificate(warren, "client-locked.pem")
    flags = *tls, "--truststore", "ca.pem", "--keystore", "certificate.pem"
    warren.run("test", *flags, "--keystore-key", "key.pem", "--keystore-password", PASSPHRASE)
    assert get_failed_step(warren.run("test", *flags, "--keystore-key", "ca.pem",
                                      status=1))[1] == "keystore-key"
    assert b"key.pem needs a passphrase" in warren.run("test", *flags, "--keystore-key", "key.pem",
                                                       status=1).out


def test_legacy_pkcs12_file_gets_a_conversion_that_works(warren, tls):
    def run_openssl(*words):
        subprocess.run(["/usr/bin/openssl", "pkcs12", *words, "-passin", f"pass:{PASSPHRASE}",
                        "-passout", f"pass:{PASSPHRASE}"], cwd=warren.directory, check=True)
    run_openssl("-export", "-legacy", "-in", "client.pem", "-out", "old.p12")
    flags = *tls, "--truststore", "ca.pem", "--keystore-password", PASSPHRASE, "--keystore"
    detail = get_failed_step(warren.run("test", *flags, "old.p12", status=1))[2]
    assert "RC2" in detail
    run_openssl(*detail.partition("openssl pkcs12 ")[2].replace("FILE", "old.p12").split())
    warren.run("test", *flags, "old.p12.pem")


def test_length_of_a_long_password_is_named(warren):
    tested = warren.run("test", "--url", warren.url, "--password", "p" * 9000, status=1)
    assert "the password has 9000 bytes" in get_failed_step(tested)[2]


def test_url_with_trailing_slash_uses_vhost_setting(warren, broker):
    steps = parse_steps(warren.run("test", "--url", "amqp://localhost/", "--port", broker.port,
                                   "--vhost", "a/b"))
    assert steps["virtual host"] == ("passed", "a/b")


def test_ipv6_address_is_written_in_brackets(warren):
    port = reserve_port()
    steps = parse_steps(warren.run("test", "--url", f"amqp://[::1]:{port}", status=1))
    assert steps["resolve"] == ("passed", "::1 is ::1")
    assert steps["connect"][1].startswith(f"[::1]:{port}: cannot connect")


@pytest.mark.parametrize("flags, step, setting, expected", [
    (["--password", "hunter2"], "login", "login or password", "refused the login of guest"),
    (["--vhost", "absent"], "virtual host", "vhost", "does not exist"),
    (["--login", "outsider", "--password", "secret-of-outsider"], "virtual host", "vhost or login",
     "no permission"),
    (["--tls"], "TLS", "tls", "does not speak TLS"),
    (["--credential", "absent"], "login", "credential", 'no credential "absent"'),
    (["--queue", "new", "--login", "read-only", "--password", "secret-of-read-only"], "queue",
     "queue or login", "cannot be created"),
    (["--exchange-type", "topic", "--exchange", "amq.direct"], "exchange", "exchange-type",
     "other settings"),
    (["--exchange-type", "topic", "--exchange", "amq.new"], "exchange", "exchange or login",
     "reserved"),
])
def test_each_failure_names_its_step_and_setting(warren, broker, flags, step, setting, expected):
    tested = warren.run("test", "--url", f"127.0.0.1:{broker.port}", *flags, status=1)
    assert get_failed_step(tested)[:2] == (step, setting) and expected in get_failed_step(tested)[2]
    assert b"hunter2" not in tested.out and b"secret-of" not in tested.out


def test_missing_permissions_on_existing_queue_are_detected(warren, amqp, queue):
    amqp.declare(queue)
    flags = "--url", warren.url, "--queue", queue
    tested = warren.run("test", *flags, "--login", "write-only", "--password",
                        "secret-of-write-only", status=1)
    assert "may not be read" in get_failed_step(tested)[2]
    tested = warren.run("test", *flags, "--output", "--login", "read-only", "--password",
                        "secret-of-read-only", status=1)
    assert b"may not publish" in tested.out


def test_closed_port_and_unknown_host_fail_at_different_steps(warren):
    closed = warren.run("test", "--url", f"127.0.0.1:{reserve_port()}", status=1)
    assert get_failed_step(closed)[:2] == ("connect", "url or port")
    # A name with an empty label fails without a DNS query.
    assert get_failed_step(warren.run("test", "--url", "no..such.invalid",
                                      status=1))[:2] == ("resolve", "url")


def test_plaintext_connection_to_tls_port_suggests_tls(warren, broker):
    tested = warren.run("test", "--url", f"127.0.0.1:{broker.tls_port}", status=1)
    assert get_failed_step(tested)[:2] == ("TLS",
                                           "tls") and "turn tls on" in get_failed_step(tested)[2]


@pytest.mark.parametrize("greeting, flags, expected", [
    (b"", [], "did not answer in time"), (b"", ["--tls"], "timed out"),
    (b"HTTP/1.1 400 Bad Request\r\n\r\n", [], "not an AMQP 0-9-1 broker"),
])
def test_connection_test_terminates_on_non_amqp_server(warren, greeting, flags, expected):
    def serve(client):
        client.sendall(greeting)
        while client.recv(4096):
            pass
    with run_server(serve) as port:
        tested = warren.run("test", "--url", f"127.0.0.1:{port}", "--connect-timeout", "3s", *flags,
                            status=1)
    assert expected in get_failed_step(tested)[2]


def test_refused_login_is_fatal_at_startup(warren, queue):
    listener = warren.listen(queue, "--password", "hunter2").wait(1)
    assert "login or password" in listener.err and "hunter2" not in listener.err


@pytest.mark.parametrize("flags, login", [
    (["--truststore", "ca.pem"], "guest"),
    (["--truststore", "ca.der", "--login", "bob", "--password", "secret-of-bob"], "bob"),
    (["--truststore", "ca.p12", "--truststore-password", PASSPHRASE], "guest"),
    (["--truststore", "ca.pem", "--keystore", "client.pem", "--login", "bob", "--password",
      "secret-of-bob"], "bob"),
    (["--truststore", "ca.pem", "--keystore", "client.pem"], "certified"),
    (["--truststore", "ca.pem", "--keystore", "client.p12", "--keystore-password", PASSPHRASE],
     "certified"),
    (["--truststore", "ca.pem", "--keystore", "client-locked.pem", "--keystore-password",
      PASSPHRASE], "certified"),
])
def test_tls_works_with_each_store_format_and_login(warren, amqp, tls, queue, flags, login):
    # The broker accepts a user-id only from that user.
    warren.run("send", *tls, *flags, "--queue", queue, "--user-id", login, input=b"hello")
    assert amqp.consume_bodies(queue) == [b"hello"]


def test_system_truststore_and_ip_address_certificate_are_accepted(warren, broker, tls):
    steps = parse_steps(warren.run("test", "--url", f"amqps://127.0.0.1:{broker.tls_port}",
                                   env={"SSL_CERT_FILE": "ca.pem"}))
    assert steps["TLS"][1].startswith("TLSv1.3, certificate CN=the broker, expires 20")
    assert get_failed_step(warren.run("test", *tls, status=1))[:2] == ("TLS", "truststore")


@pytest.mark.threads
def test_large_and_many_messages_pass_through_tls(warren, tls, queue):
    bodies = [b"%d" % n * (300000 if n % 500 == 0 else 1) for n in range(3000)]
    flags = *tls, "--truststore", "ca.pem", "--queue", queue
    warren.run("send", *flags, "--lines", input=b"\n".join(bodies))
    assert warren.run("listen", *flags, "--count", len(bodies)).lines == bodies


def test_stores_and_passphrases_can_be_credentials(warren, tls):
    warren.run("credentials", "add", "ca", "--file", "ca.der")
    warren.run("credentials", "add", "me", "--file", "client.p12", input=PASSPHRASE.encode())
    warren.run("credentials", "add", "phrase", input=PASSPHRASE.encode())
    for keystore in ["me"], ["phrase", "--keystore", "client-locked.pem"]:
        tested = warren.run("test", *tls, "--truststore-credential", "ca", "--keystore-credential",
                            *keystore)
        assert "as the client certificate" in parse_steps(tested)["login"][1]


@pytest.mark.parametrize("flags, setting, expected", [
    (["--truststore", "other-ca.pem"], "truststore", "not trusted"),
    (["--truststore", "absent.pem"], "truststore", "No such file"),
    (["--truststore", "store.jks"], "truststore", "keytool -importkeystore"),
    (["--truststore", "notes.txt"], "truststore", "holds no certificate"),
    (["--truststore", "ca.p12"], "truststore-password", "needs a passphrase"),
    (["--truststore", "ca.pem", "--keystore", "client.p12", "--keystore-password", "wrong"],
     "keystore-password", "passphrase is wrong"),
    (["--truststore", "ca.pem", "--keystore", "ca.pem"], "keystore", "no private key"),
    (["--truststore", "ca.pem", "--keystore", "stranger.pem"], "keystore", "client certificate"),
])
def test_each_invalid_store_has_distinct_error(warren, tls, flags, setting, expected):
    (warren.directory / "store.jks").write_bytes(b"\xfe\xed\xfe\xed\0\0\0\2")
    (warren.directory / "notes.txt").write_text("not a certificate")
    step, reported_setting, detail = get_failed_step(warren.run("test", *tls, *flags, status=1))
    assert (step, reported_setting) == ("TLS", setting) and expected in detail


@pytest.mark.parametrize("certificate, host, expected", [
    ("expired.pem", "localhost", "certificate has expired"),
    ("elsewhere.pem", "localhost", "for another name"),
    ("elsewhere.pem", "127.0.0.1", "for another name"),
])
def test_invalid_certificate_is_fatal_at_startup(warren, tls, certificate, host, expected):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(warren.directory / certificate)
    with run_server(lambda client: context.wrap_socket(client, server_side=True).close()) as port:
        listener = warren.listen("q", "--truststore", "ca.pem", url=f"amqps://{host}:{port}")
        assert expected in listener.wait(1).err
