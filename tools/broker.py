"""A private, temporary RabbitMQ node on free loopback ports.

The tests, the benchmark and the demo all use this module. WARREN_RABBITMQ names the prefix
of another installation, such as a conda environment; the default is Debian's.
"""
from __future__ import annotations

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Optional, TypeVar

T = TypeVar("T")

# Without these, idle schedulers spin and starve the programs under test on a small machine.
ERLANG_FLAGS = "+sbwt none +sbwtdcpu none +sbwtdio none"
COOKIE = os.urandom(16).hex()

_reservations: dict[int, socket.socket] = {}


def reserve_port() -> int:
    """Returns a loopback port that stays reserved until release_port() or process exit."""
    holder = socket.socket()
    # A bound socket that never listens keeps the port, yet lets a server bind it too.
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    port = int(holder.getsockname()[1])
    _reservations[port] = holder
    return port


def release_port(port: int) -> None:
    _reservations.pop(port).close()


def wait_until(condition: Callable[[], Optional[T]], description: str, timeout: float = 60) -> T:
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:g} s for {description}")
        time.sleep(0.02)
    return result


def is_port_open(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Broker:
    def __init__(self, config: str = "", advanced: str = "", plugins: str = "") -> None:
        self.prefix = Path(os.environ.get("WARREN_RABBITMQ") or "/usr")
        directories = [self.prefix / "lib/rabbitmq" / name for name in ("sbin", "bin")]
        found = [directory for directory in directories if (directory / "rabbitmq-server").exists()]
        if not found:
            raise FileNotFoundError(f"no RabbitMQ under {self.prefix}: install rabbitmq-server")
        self.scripts = found[0]
        self.home = Path(tempfile.mkdtemp(prefix="warren-broker-"))
        self.port, self.epmd_port, self.cluster_port = (reserve_port(), reserve_port(),
                                                        reserve_port())
        self.node = f"warren{self.port}@localhost"
        self.url = f"amqp://127.0.0.1:{self.port}"
        self.epmd: Optional[subprocess.Popen[bytes]] = None
        self.server: Optional[subprocess.Popen[bytes]] = None
        (self.home / "rabbitmq.conf").write_text(
            f"listeners.tcp.1 = 127.0.0.1:{self.port}\n"
            "distribution.listener.interface = 127.0.0.1\n" + config)
        (self.home / "advanced.config").write_text(f"[{advanced}].\n")
        (self.home / "plugins").write_text(f"[{plugins}].\n")
        (self.home / ".erlang.cookie").touch(0o600)
        (self.home / ".erlang.cookie").write_text(COOKIE)

    def get_environment(self) -> dict[str, str]:
        loopback = "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}"
        return {
            "PATH": f"{self.prefix}/bin:/usr/bin:/bin",
            "LANG": "C.UTF-8",
            "HOME": str(self.home),
            "ERL_EPMD_PORT": str(self.epmd_port),
            "RABBITMQ_NODENAME": self.node,
            "RABBITMQ_DIST_PORT": str(self.cluster_port),
            "RABBITMQ_CONF_ENV_FILE": str(self.home / "absent"),
            "RABBITMQ_CONFIG_FILE": str(self.home / "rabbitmq.conf"),
            "RABBITMQ_ADVANCED_CONFIG_FILE": str(self.home / "advanced.config"),
            "RABBITMQ_ENABLED_PLUGINS_FILE": str(self.home / "plugins"),
            "RABBITMQ_MNESIA_BASE": str(self.home / "data"),
            "RABBITMQ_LOG_BASE": str(self.home / "log"),
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": f"{ERLANG_FLAGS} {loopback}",
            "RABBITMQ_CTL_ERL_ARGS": f"{ERLANG_FLAGS} {loopback}",
        }

    def _spawn(self, *command: str) -> subprocess.Popen[bytes]:
        with open(self.home / "output", "ab") as output:
            return subprocess.Popen(command, env=self.get_environment(), cwd=self.home,
                                    stdin=subprocess.DEVNULL, stdout=output, stderr=output,
                                    start_new_session=True)

    def start(self) -> None:
        if not is_port_open(self.epmd_port):
            self.epmd = self._spawn("epmd", "-address", "127.0.0.1", "-port", str(self.epmd_port))
            wait_until(lambda: is_port_open(self.epmd_port), "epmd to listen")
        server = self.server = self._spawn(str(self.scripts / "rabbitmq-server"))
        wait_until(lambda: is_port_open(self.port) or server.poll() is not None, "RabbitMQ", 120)
        if server.poll() is not None:
            raise RuntimeError("RabbitMQ did not start:\n" + (self.home / "output").read_text())

    def kill(self) -> None:
        """Sends SIGKILL to the node. Its data stays for the next start()."""
        if self.server is not None and self.server.poll() is None:
            os.killpg(self.server.pid, signal.SIGKILL)
            self.server.wait()
            wait_until(lambda: not is_port_open(self.port) and not is_port_open(self.cluster_port),
                       "RabbitMQ to close its ports")

    def ctl(self, *arguments: str) -> str:
        return subprocess.run([str(self.scripts / "rabbitmqctl"), "-q", *arguments],
                              env=self.get_environment(), cwd=self.home, check=True, text=True,
                              stdin=subprocess.DEVNULL, stdout=subprocess.PIPE).stdout

    def remove(self) -> None:
        self.kill()
        if self.epmd is not None:
            self.epmd.kill()
            self.epmd.wait()
        shutil.rmtree(self.home, ignore_errors=True)


@contextmanager
def run_broker(config: str = "", advanced: str = "", plugins: str = "") -> Iterator[Broker]:
    broker = Broker(config, advanced, plugins)
    try:
        broker.start()
        yield broker
    finally:
        broker.remove()


@contextmanager
def run_cluster(size: int) -> Iterator[list[Broker]]:
    """Runs `size` nodes, which discover each other through the epmd of the first."""
    nodes = [Broker() for _ in range(size)]
    try:
        for count, node in enumerate(nodes, 1):
            node.epmd_port = nodes[0].epmd_port
            # Joining at boot avoids the restart that join_cluster needs.
            with open(node.home / "rabbitmq.conf", "a") as config:
                config.writelines(f"cluster_formation.classic_config.nodes.{n} = {member.node}\n"
                                  for n, member in enumerate(nodes[:count], 1))
            node.start()
        # A node that finds no peer starts as a single-node cluster.
        joined = nodes[0].ctl("eval", "length(rabbit_nodes:all_running()).")
        if int(joined) != size:
            raise RuntimeError(f"{int(joined)} of {size} nodes joined the cluster")
        yield nodes
    finally:
        for node in reversed(nodes):
            node.remove()
