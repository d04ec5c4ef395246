"""A private, temporary PostgreSQL on a free loopback port, from Debian's package.

    with postgres.run_server() as server:
        server.sql("CREATE TABLE readings (body jsonb)")

Over TCP, log in to DATABASE as LOGIN with PASSWORD. `sql` runs as that user, who is the superuser.
"""
from __future__ import annotations

import os
import pwd
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Optional

from broker import reserve_port, wait_until

DATABASE, LOGIN, PASSWORD = "postgres", "warren", "secret-of-warren"
# The caller's variables, such as PGHOST, must not redirect these programs.
ENVIRONMENT = {"LC_ALL": "C"}


def find_newest_bin_directory() -> Path:
    found = [path.parent for path in Path("/usr/lib/postgresql").glob("*/bin/initdb")]
    if not found:
        raise FileNotFoundError("no PostgreSQL under /usr/lib/postgresql: install postgresql")
    return max(found, key=lambda directory: float(directory.parent.name))


class Postgres:
    def __init__(self, config: str = "", certificate: Optional[Path] = None) -> None:
        """`certificate` is a PEM file with a certificate and its key, and turns TLS on."""
        self.programs = find_newest_bin_directory()
        self.home = Path(tempfile.mkdtemp(prefix="warren-postgres-"))
        self.data = self.home / "data"
        self.port = reserve_port()
        self.server: Optional[subprocess.Popen[bytes]] = None
        self.config = (f"listen_addresses = '127.0.0.1'\nport = {self.port}\n"
                       f"unix_socket_directories = '{self.home}'\n{config}\n")
        (self.home / "password").write_text(PASSWORD)
        if certificate:
            pem = self.home / "server.pem"
            pem.touch(0o600)
            pem.write_bytes(certificate.read_bytes())
            self.config += f"ssl = on\nssl_cert_file = '{pem}'\nssl_key_file = '{pem}'\n"

        # PostgreSQL refuses to run as root.
        self.user: Optional[int] = None
        self.group: Optional[int] = None
        if os.geteuid() == 0:
            account = pwd.getpwnam("postgres")
            self.user, self.group = account.pw_uid, account.pw_gid
            for path in self.home, *self.home.iterdir():
                os.chown(path, account.pw_uid, account.pw_gid)

    def _spawn(self, program: str, *arguments: str) -> subprocess.Popen[bytes]:
        with open(self.home / "output", "ab") as output:
            return subprocess.Popen(
                [str(self.programs / program), "-D", str(self.data), *arguments], env=ENVIRONMENT,
                cwd=self.home, stdin=subprocess.DEVNULL, stdout=output, stderr=output,
                start_new_session=True, user=self.user, group=self.group,
                extra_groups=None if self.user is None else [])

    def _make_error(self, message: str) -> RuntimeError:
        return RuntimeError(f"{message}:\n" + (self.home / "output").read_text(errors="replace"))

    def _create(self) -> None:
        if self._spawn("initdb", "--no-sync", "--no-locale", "--encoding=UTF8",
                       f"--username={LOGIN}", "--pwfile=password", "--auth-local=trust",
                       "--auth-host=scram-sha-256").wait():
            raise self._make_error("initdb failed")
        with open(self.data / "postgresql.conf", "a") as config:
            config.write(self.config)

    def _get_client_command(self, program: str) -> list[str]:
        return [str(self.programs / program), "-h", str(self.home), "-p", str(self.port),
                "-U", LOGIN, "-d", DATABASE]

    def start(self) -> None:
        if not self.data.exists():
            self._create()
        server = self.server = self._spawn("postgres")
        probe = [*self._get_client_command("pg_isready"), "--quiet"]
        wait_until(lambda: server.poll() is not None
                   or subprocess.call(probe, env=ENVIRONMENT) == 0, "PostgreSQL", 120)
        if server.poll() is not None:
            raise self._make_error("PostgreSQL did not start")

    def stop(self, crash: bool = False) -> None:
        """Ends every session and the server. What was committed stays for the next start()."""
        if self.server is not None and self.server.poll() is None:
            self.server.send_signal(signal.SIGQUIT if crash else signal.SIGINT)
            self.server.wait()

    def psql(self) -> list[str]:
        """Returns the command for a session that reads statements from stdin."""
        return [*self._get_client_command("psql"), "--no-psqlrc", "--quiet", "--no-align",
                "--tuples-only", "--set=ON_ERROR_STOP=1"]

    def sql(self, statements: str) -> list[str]:
        """Returns the result's rows, with | between columns."""
        result = subprocess.run(self.psql(), input=statements, env={"PGCLIENTENCODING": "UTF8"},
                                encoding="utf-8", capture_output=True)
        if result.returncode:
            raise RuntimeError(f"psql failed: {result.stderr}")
        return result.stdout.splitlines()

    def count(self, rows: str) -> int:
        """Counts the rows of the FROM clause `rows`."""
        return int(self.sql(f"SELECT count(*) FROM {rows}")[0])

    def remove(self) -> None:
        self.stop(crash=True)
        shutil.rmtree(self.home, ignore_errors=True)


@contextmanager
def run_server(config: str = "", certificate: Optional[Path] = None) -> Iterator[Postgres]:
    server = Postgres(config, certificate)
    try:
        server.start()
        yield server
    finally:
        server.remove()
