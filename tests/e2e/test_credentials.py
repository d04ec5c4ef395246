"""The Credentials Manager, and the other sources of credentials."""
import os
import pty
import stat
from pathlib import Path

import pytest


def add_credential(warren, name="shop", login="bob", password=b"secret-of-bob\n", *words,
                   **options):
    return warren.run("credentials", "add", name, "--login", login, *words, input=password,
                      **options)


def get_login(warren, name="shop", **options):
    out = warren.run("test", "--url", warren.url, "--credential", name, **options).out.decode()
    return out.split(" as ")[1].split(",")[0]


def test_credential_is_added_listed_used_and_removed(warren):
    add_credential(warren, "shop", "bob", b"secret-of-bob\r\n", "--description", "the web shop")
    add_credential(warren, "other", "guest", b"guest")
    assert warren.run("credentials", "list").lines[1].split(None, 3) == [
        b"shop", b"bob", b"no", b"the web shop"]
    assert warren.run("credentials", "list", "--json").records[0] == {
        "name": "shop", "login": "bob", "description": "the web shop", "file": False}
    assert get_login(warren) == "bob"
    warren.run("credentials", "remove", "shop")
    assert [row["name"] for row in warren.run("credentials", "list", "--json").records] == ["other"]
    assert 'no credential "shop"' in warren.run("credentials", "remove", "shop", status=1).err


def test_credential_files_are_private_and_encrypted(warren):
    add_credential(warren, umask=0)
    assert stat.S_IMODE(warren.home.stat().st_mode) == 0o700
    for path in warren.home.iterdir():
        assert stat.S_IMODE(path.stat().st_mode) == 0o600
        assert b"bob" not in path.read_bytes() and b"shop" not in path.read_bytes()


def test_prompt_does_not_echo(warren):
    terminal, line = pty.openpty()
    adding = warren.start("credentials", "add", "shop", "--login", "bob", stdin=line)
    for prompt in "Password: ", "Again: ":
        adding.wait_for_log(prompt)
        os.write(terminal, b"secret-of-bob\n")
    adding.wait()
    assert os.read(terminal, 100).strip() == b""
    assert get_login(warren) == "bob"


@pytest.mark.parametrize("password", [b"", b"two\nlines\n", "utf-16".encode("utf-16")])
def test_malformed_password_is_not_stored(warren, password):
    add_credential(warren, password=password, status=2)
    assert not warren.run("credentials", "list").out


@pytest.mark.parametrize("damage, words", [
    (lambda home: (home / "credentials.key").write_text("ab" * 32), "is the wrong key"),
    (lambda home: (home / "credentials.key").write_text("junk"), "is not a key"),
    (lambda home: (home / "credentials.key").unlink(), "cannot read the credentials' key"),
    (lambda home: os.truncate(home / "credentials", 70), "is damaged"),
    (lambda home: os.truncate(home / "credentials", 0), "is damaged"),
])
def test_wrong_key_or_damaged_file_is_reported_and_not_modified(warren, damage, words):
    add_credential(warren)
    damage(warren.home)
    before = {path: path.read_bytes() for path in warren.home.iterdir()}
    assert words in add_credential(warren, "other", status=1).err
    assert words.encode() in warren.run("test", "--url", warren.url, "--credential", "shop",
                                        status=1).out
    assert {path: path.read_bytes() for path in warren.home.iterdir()} == before


def test_key_file_can_be_outside_state_directory(warren):
    environment = {"WARREN_KEY_FILE": str(warren.directory / "my.key")}
    add_credential(warren, env=environment)
    assert [path.name for path in warren.home.iterdir()] == ["credentials"]
    assert get_login(warren, env=environment) == "bob"


def test_concurrent_additions_are_all_stored(warren):
    for process in [warren.start("credentials", "add", f"n{n}", input=b"x") for n in range(12)]:
        process.wait()
    assert len(warren.run("credentials", "list", "--json").records) == 12


@pytest.mark.parametrize("variable", ["CREDENTIALS_DIRECTORY", "WARREN_SECRETS"])
@pytest.mark.parametrize("files", [
    {"shop": "bob:secret-of-bob\n"}, {"shop": "bob\r\nsecret-of-bob\r\n"},
    {"shop/username": "bob", "shop/password": "secret-of-bob"},
    {"shop.username": "bob\n", "shop.password": "secret-of-bob\n"},
])
def test_systemd_and_mounted_secrets_are_found(warren, variable, files):
    for name, content in files.items():
        path = warren.directory / "mounted" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content)
    environment = {variable: str(warren.directory / "mounted")}
    assert get_login(warren, env=environment) == "bob"
    warren.run("test", "--url", warren.url, "--credential", "../mounted/shop", env=environment,
               status=1)


@pytest.mark.parametrize("name, content, expected", [
    ("shop.password", "secret-of-bob\r\n".encode("utf-16"), "shop.password is UTF-16"),
    ("shop.password", "secret-of-bob".encode("utf-16-be"), "shop.password is UTF-16"),
    ("shop.password", "密码".encode("utf-16"), "shop.password is UTF-16"),
    ("shop.username", "bob".encode("utf-16-le"), "shop.username is UTF-16"),
    ("shop.password", b"secret-of-bob\n# rotated in May\n", "shop.password must hold one line"),
    ("shop", "bob:secret-of-bob".encode("utf-16"), "shop is UTF-16"),
    ("shop.password", "secret-of-bob\r\n\r\n".encode("utf-8-sig"), None),
])
def test_mounted_secret_is_accepted_or_rejected_with_its_file_name(warren, name, content, expected):
    directory = warren.directory / "secrets"
    directory.mkdir()
    if name != "shop":
        (directory / "shop.username").write_text("bob")
        (directory / "shop.password").write_text("secret-of-bob")
    (directory / name).write_bytes(content)
    result = warren.run("test", "--url", warren.url, "--credential", "shop",
                        status=1 if expected else 0)
    assert (expected or " as bob") in result.out.decode()


@pytest.mark.threads
def test_changed_password_is_used_on_next_connect(warren, amqp, proxy, queue):
    add_credential(warren)
    listener = warren.listen(queue, "--credential", "shop", "--attempts", 1, url=proxy.url,
                             script="false").wait_until_ready()
    add_credential(warren, password=b"outdated")
    proxy.cut()
    listener.wait_for_health(503, "refused the login of bob")
    add_credential(warren)
    amqp.publish(queue, b"work")
    listener.wait_for_metric("parked_total").stop()
    assert warren.run_failed("restore", queue, "--all",
                             "--credential", "shop").lines == [b"restored 1"]


@pytest.mark.long
def test_password_is_erased_from_memory_after_login(warren, queue):
    add_credential(warren)
    listener = warren.listen(queue, "--credential", "shop").wait_until_ready()
    content = b""
    with open(f"/proc/{listener.pid}/mem", "rb", buffering=0) as memory:
        for line in Path(f"/proc/{listener.pid}/maps").read_text().splitlines():
            if line.split()[1].startswith("rw"):
                start, end = (int(part, 16) for part in line.split()[0].split("-"))
                content += os.pread(memory.fileno(), end - start, start)
    assert queue.encode() in content and b"secret-of-bob" not in content
