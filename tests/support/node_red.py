"""A real Node-RED, with the nodes installed from their packed tarball."""
import fcntl
import json
import os
import shutil
import subprocess
import urllib.error
import urllib.request
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from broker import reserve_port
from command import BUILD, ROOT, Process

PACKAGE = "node-red-contrib-warren"
LONG_TIMEOUT = "10m"  # never expires in a test, however slow the machine is

# Each access token equals its user name. Node status events are logged for wait_for_status().
SETTINGS = """
require("@node-red/util").events.on("node-status", ({ id, status }) =>
  console.log(`status of ${id}: ${status?.fill} ${status?.text}`));
const users = { "all": "*", "read": "read" };
module.exports = {
  uiHost: "127.0.0.1", flowFile: "flows.json", credentialSecret: "for the tests",
  adminAuth: {
    tokens: async (username) => users[username] && { username, permissions: users[username] },
  },
  telemetry: { enabled: false, updateNotification: false },
  externalModules: { palette: { allowInstall: false } },
  editorTheme: { tours: false, palette: { catalogues: [] }, codeEditor: { lib: "ace" } },
  nodeCloseTimeout: 270000,
  ...%s,
};
"""


def install_package(tmp_path_factory):
    """Installs the package offline, once for all workers. Returns the node_modules directory."""
    base = tmp_path_factory.getbasetemp()
    directory = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "node-red-package"
    directory.mkdir(exist_ok=True)
    modules = directory / "user/node_modules"
    with open(directory / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (modules / PACKAGE / "addon/warren.node").exists():
            # Packing writes into the package directory, so pack a copy.
            for part in "hosts/node-red", "web/form", "include", "lib":
                shutil.copytree(ROOT / part, directory / part, dirs_exist_ok=True)
            shutil.copy(ROOT / "LICENSE", directory)
            run_npm(directory, "pack", "./hosts/node-red")
            run_npm(directory, "install", "--prefix", "user", *directory.glob("*.tgz"))
    return modules


def run_npm(directory, *arguments):
    flags = "-O2 -Wall -Wextra -Wconversion -Wshadow -Werror"
    subprocess.run(["npm", *arguments, "--offline", "--no-audit", "--no-update-notifier", "--cache",
                    directory / "cache"], cwd=directory, check=True,
                   env={**os.environ, "CFLAGS": flags})


def make_settings(values_by_name):
    """Converts a dictionary to settings: _ in a name becomes -, and a list repeats its setting."""
    return [
        {"name": name.replace("_", "-"), "value": str(value)}
        for name, values in values_by_name.items()
        for value in (values if isinstance(values, list) else [values])
    ]


class Flow:
    """Builds a flow from its last node: methods take the ids to wire to, and return the new id."""

    def __init__(self, url, **settings):
        self.nodes = []
        self.tab = self.add("tab", z=None, label="test")
        self.connection = self.add_connection(url, **settings)

    def add(self, kind, *to, **definition):
        node = {"id": uuid.uuid4().hex[:16], "type": kind, "z": getattr(self, "tab", None),
                "name": "", "x": 200, "y": 60 * len(self.nodes), "wires": [list(to)], **definition}
        if node["z"] is None:
            node = {key: node[key] for key in node.keys() - {"z", "x", "y", "wires"}}
        self.nodes.append(node)
        return node["id"]

    def __getitem__(self, id):
        return next(node for node in self.nodes if node["id"] == id)

    @contextmanager
    def use_container(self, container):
        """Nodes that the `with` block adds belong to `container`, a tab or a subflow."""
        outer, self.tab = self.tab, container
        yield
        self.tab = outer

    def add_tab(self):
        return self.add("tab", z=None, label="other")

    def add_link_to(self, node):
        """Adds a link out node that leads to `node`, which may be on another tab."""
        with self.use_container(self[node]["z"]):
            link_in = self.add("link in", node, links=[])
        return self.add("link out", links=[link_in])

    def wrap_in_subflow(self, add_node, *to):
        """Adds an instance of a subflow whose only node is created by `add_node()`."""
        subflow = self.add("subflow", z=None, name="subflow")
        with self.use_container(subflow):
            inner = add_node()
        self[subflow].update({"in": [{"wires": [{"id": inner}]}],
                              "out": [{"wires": [{"id": inner, "port": 0}]}]})
        return self.add(f"subflow:{subflow}", *to)

    def wrap_in_link_call(self, add_node, tab, *to):
        """Adds a link call to a node on `tab` that is created by `add_node(return_node)`."""
        with self.use_container(tab):
            inner = add_node(self.add("link out", mode="return", links=[]))
            link_in = self.add("link in", inner, links=[])
        return self.add("link call", *to, links=[link_in], timeout="600")

    def add_delay(self, milliseconds, *to):
        return self.add("delay", *to, pauseType="delay", timeout=milliseconds,
                        timeoutUnits="milliseconds")

    def add_rate_limit(self, per_second, *to):
        return self.add("delay", *to, pauseType="rate", rate=per_second, rateUnits="second",
                        nbRateUnits=1, drop=False)

    def add_join(self, count, *to, timeout=0):
        return self.add("join", *to, mode="custom", build="array", count=str(count),
                        timeout=timeout)

    def add_connection(self, url, **settings):
        return self.add("warren-connection", z=None, settings=make_settings(
            {"url": url, "connect_timeout": LONG_TIMEOUT, **settings}))

    def _add_connector(self, kind, to, format="auto", connection=None, **settings):
        return self.add(kind, *to, connection=connection or self.connection, format=format,
                        settings=make_settings(settings))

    def add_input(self, queue, *to, timeout=LONG_TIMEOUT, **settings):
        return self._add_connector("warren-in", to, queue=queue, timeout=timeout, **settings)

    def add_output(self, *to, **settings):
        return self._add_connector("warren-out", to, **settings)

    def add_finish(self, verdict="done"):
        return self.add("warren-finish", verdict=verdict, wires=[])

    def add_function(self, code, *to, **definition):
        return self.add("function", *to, func=code, outputs=1, **definition)

    def add_logger(self, expression, *to):
        """Adds a node that logs `expression` for NodeRed.wait_for_values()."""
        return self.add_function(
            f"node.log('value ' + JSON.stringify({expression})); return msg", *to
        )

    def add_gate(self, *to):
        """Adds a node that logs each message and blocks it until the gate opener is injected."""
        return self.add_function("""
            node.log("blocked at gate " + msg.payload);
            while (!flow.get("open")) await new Promise((resolve) => setTimeout(resolve, 20));
            return msg""", *to)

    def add_gate_opener(self):
        return self.add("inject", self.add_function("flow.set('open', true)"))


class NodeRed:
    def __init__(self, directory, modules, env, settings):
        self.directory, self.port, self.start_count, self.log_offset = (
            directory,
            reserve_port(),
            0,
            0,
        )
        self.environment = {"PATH": "/usr/bin:/bin", "HOME": str(directory),
                            "NODE_PATH": os.environ["NODE_PATH"], "WARREN_PLUGIN_PATH": str(BUILD),
                            **env}
        (directory / "node_modules").mkdir()
        (directory / "node_modules" / PACKAGE).symlink_to(modules / PACKAGE)
        (directory / "settings.js").write_text(SETTINGS % json.dumps(settings))
        # On a slow page load, the editor throws when it shows a tip before the tip box exists.
        (directory / ".config.users.json").write_text(
            json.dumps({"all": {"editor": {"view": {"view-show-tips": False}}}}))

    def start(self):
        self.start_count, self.log_offset = self.start_count + 1, 0
        program = Path(os.environ["NODE_PATH"]) / "node-red/red.js"
        self.process = Process(
            [shutil.which("node"), program, "--userDir", self.directory, "--port", str(self.port)],
            self.directory / f"start-{self.start_count}",
            env=self.environment,
            stderr=subprocess.STDOUT,
        )
        self.wait_for_log("Server now running", timeout=240)
        return self.wait_for_log("Started flows")

    @property
    def log(self):
        """The log since the last deploy."""
        return self.process.out[self.log_offset:].decode(errors="replace")

    @property
    def full_log(self):
        """The log of every start."""
        return "".join(path.read_text(errors="replace")
                       for path in sorted(self.directory.glob("start-*.out")))

    def wait_until(self, condition, description, timeout=120):
        try:
            return self.process.wait_until(condition, description, timeout)
        except AssertionError as error:
            raise AssertionError(f"{error}{self.log[-4000:]}") from None

    def wait_for_log(self, text, times=1, timeout=120):
        self.wait_until(lambda: self.log.count(text) >= times, f"the log text {text!r}", timeout)
        return self

    def wait_for_status(self, node, prefix):
        """Waits until the latest status of `node`, as "COLOUR TEXT", starts with `prefix`."""
        self.wait_until(lambda: self.log.rpartition(f"status of {node}: ")[2].startswith(prefix),
                        f"the status {prefix!r}")

    def wait_for_values(self, count, prefix="] value "):
        def read_values():
            return [json.loads(line.partition(prefix)[2]) for line in self.log.split("\n")[:-1]
                    if prefix in line]
        self.wait_until(lambda: len(read_values()) >= count, f"{count} logged values")
        return read_values()

    def request(self, path, body=None, token="all", **headers):
        request = urllib.request.Request(
            f"http://127.0.0.1:{self.port}{path}",
            None if body is None else json.dumps(body).encode(),
            {"Content-Type": "application/json", "Authorization": f"Bearer {token}", **headers})
        try:
            response = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                request, timeout=120)
        except urllib.error.HTTPError as error:
            response = error
        with response:
            return response.status, response.read().decode()

    def reset_log(self):
        self.log_offset = len(self.process.out)

    @contextmanager
    def deploying(self, flow, kind="full"):
        """Takes a Flow or a list of nodes. The deploy runs concurrently with the `with` block."""
        self.reset_log()
        with ThreadPoolExecutor() as pool:
            response = pool.submit(
                self.request,
                "/flows",
                getattr(flow, "nodes", flow),
                **{"Node-RED-Deployment-Type": kind},
            )
            yield
        assert response.result() == (204, "")
        self.wait_for_log("Started ")

    @contextmanager
    def restarting(self):
        """Node-RED stops concurrently with the `with` block, and then starts again."""
        self.reset_log()
        self.process.popen.terminate()
        yield
        self.process.wait()
        self.start()

    def deploy(self, flow, kind="full"):
        with self.deploying(flow, kind):
            return self

    def inject(self, node):
        assert self.request(f"/inject/{node}", {})[0] == 200


@contextmanager
def run_node_red(tmp_path_factory, env={}, user_files=None, **settings):
    """The user directory gets a copy of `user_files`. The other keywords go to settings.js."""
    red = NodeRed(
        tmp_path_factory.mktemp("node-red"), install_package(tmp_path_factory), env, settings
    )
    if user_files:
        shutil.copytree(user_files, red.directory, dirs_exist_ok=True)
    try:
        yield red.start()
    finally:
        red.process.kill()


def assert_all_acknowledged(red, amqp, queue):
    red.deploy([])
    amqp.wait_for_idle_queue(queue, 0)
    assert not amqp.exists(queue + ".failed") or amqp.get_depth(queue + ".failed") == 0
