"""Runs the warren command as a subprocess, and captures its output."""
import http.client
import json
import os
import re
import shutil
import signal
import subprocess
import time
from contextlib import closing
from pathlib import Path
from xml.sax.saxutils import escape

from broker import release_port, reserve_port, wait_until

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ.get("WARREN_BUILD", ROOT / "build/release"))
# The system's programs, preceded by the compiler that built warren.
SYSTEM_PATH = f"{Path(shutil.which('cc')).parent}:/usr/bin:/bin"
METRICS_POLL_INTERVAL = 0.05  # seconds; a request costs both processes CPU time


def make_bodies(count):
    return [b"%d" % number for number in range(count)]


def join_lines(bodies):
    return b"".join(body + b"\n" for body in bodies)


def format_element(tag, attributes={}, **settings):
    """Returns a connector's XML. An _ in a setting's name is a -, and a list repeats it."""
    children = "".join("<{0}>{1}</{0}>".format(name.replace("_", "-"), escape(str(value)))
                       for name, values in settings.items()
                       for value in (values if isinstance(values, list) else [values]))
    start_tag = " ".join([tag, *(f'{name}="{value}"' for name, value in attributes.items())])
    return f"<{start_tag}>{children}</{tag}>"


def http_get(port, path):
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        connection.request("GET", path)
        response = connection.getresponse()
        return response.status, response.read().decode()


class Process:
    def __init__(self, command, stem, **options):
        self.metrics_port = None
        self._out, self._err = stem.with_suffix(".out"), stem.with_suffix(".err")
        with open(self._out, "wb") as out, open(self._err, "wb") as err:
            streams = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": err}
            self.popen = subprocess.Popen(command, **{**streams, **options})
        self.pid = self.popen.pid

    @property
    def out(self):
        return self._out.read_bytes()

    @property
    def err(self):
        return self._err.read_text(errors="replace")

    @property
    def lines(self):
        return self.out.split(b"\n")[:-1]

    @property
    def records(self):
        return [json.loads(line) for line in self.lines]

    def wait_until(self, condition, description="a condition", timeout=60):
        def is_met():
            has_exited = self.popen.poll() is not None
            result = condition()
            assert result or not has_exited, f"exited before {description}:\n{self.err}"
            return result
        try:
            return wait_until(is_met, description, timeout)
        except TimeoutError as error:
            raise AssertionError(f"{error}; stderr:\n{self.err[-3000:]}") from None

    def wait_for_log(self, text, times=1, timeout=60):
        """For a test of the message itself, or an event that no state shows."""
        self.wait_until(lambda: self.err.count(text) >= times, f"{text!r} in stderr", timeout)
        return self

    def wait_for_lines(self, count, timeout=60):
        self.wait_until(lambda: len(self.lines) >= count, f"{count} lines on stdout", timeout)
        return self.lines

    def get_metrics(self, name, labels='side="input"'):
        """Returns each value of `warren_NAME` whose last labels match the pattern `labels`.

        Returns [] while the metrics port is not open.
        """
        assert self.metrics_port, "the process was started without --metrics"
        try:
            _, text = http_get(self.metrics_port, "/metrics")
        except ConnectionError:
            return []
        return [float(value)
                for value in re.findall(rf"^warren_{name}{{.*{labels}}} (\S+)$", text, re.M)]

    def _poll_metrics(self, condition, description, timeout):
        def poll():
            if condition():
                return True
            time.sleep(METRICS_POLL_INTERVAL)
            return False
        self.wait_until(poll, description, timeout)
        return self

    def wait_for_metric(self, name, minimum=1, side="input", timeout=60):
        """Waits until the sum of `warren_NAME` over all flows is at least `minimum`.

        The process must stay alive. The log line of an event can follow its counter, so assert
        on `err` only after stop() or wait_for_log().
        """
        def is_reached():
            values = self.get_metrics(name, f'side="{side}"')
            return values and sum(values) >= minimum
        return self._poll_metrics(is_reached, f"{side} {name} >= {minimum}", timeout)

    def wait_for_state(self, state, side="input", timeout=60):
        """Waits until `side` of every flow is in `state`, or in one of "a|b".

        Polling can miss a transient state, so the test must keep its cause in effect.
        """
        def is_reached():
            values = self.get_metrics("state", f'side="{side}",state="(?:{state})"')
            return values and sum(values) * len(state.split("|")) == len(values)
        return self._poll_metrics(is_reached, f"{side} state {state}", timeout)

    def wait_until_ready(self, timeout=60):
        """Waits until every input has subscribed. The process must not exit by itself.

        The state "paused" counts too, since it can replace "ready" between two polls.
        """
        return self.wait_for_state("ready|paused", timeout=timeout)

    def wait_for_reconnect(self, count=1):
        return self.wait_for_metric("reconnects_total", count).wait_until_ready()

    def wait_for_health(self, status, text=""):
        """Waits until /healthz returns `status` and a body that contains `text`."""
        def is_reached():
            try:
                actual_status, body = http_get(self.metrics_port, "/healthz")
            except ConnectionError:
                return False
            return actual_status == status and text in body
        return self._poll_metrics(is_reached, f"/healthz to return {status} with {text!r}", 60)

    def wait(self, status=0, timeout=120):
        self.wait_until(lambda: self.popen.poll() is not None, "the exit", timeout)
        assert self.popen.returncode == status, f"exit {self.popen.returncode}:\n{self.err[-3000:]}"
        return self

    def stop(self, status=0):
        self.popen.send_signal(signal.SIGTERM)
        return self.wait(status)

    def kill(self):
        self.popen.kill()
        self.popen.wait()

    def read_status_field(self, name):
        lines = Path(f"/proc/{self.pid}/status").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith(name + ":"))

    def count_wakeups(self):
        """Returns the voluntary context switches of all threads."""
        return sum(int(line.split()[1]) for task in Path(f"/proc/{self.pid}/task").iterdir()
                   for line in (task / "status").read_text().splitlines()
                   if line.startswith("voluntary_ctxt_switches"))


class Warren:
    """Starts warren in `directory`. `words` are arguments; subcommand methods add `self.url`."""

    def __init__(self, directory, url):
        self.directory, self.url, self.processes = directory, url, []
        self.home = directory / "home"
        self.environment = {"PATH": f"{BUILD}:{SYSTEM_PATH}", "WARREN_HOME": str(self.home),
                            "WARREN_SECRETS": str(directory / "secrets"), "BROKER_URL": str(url),
                            "G_SLICE": "always-malloc", "G_DEBUG": "fatal-criticals"}

    def spawn(self, *command, input=None, env={}, **options):
        stem = self.directory / f"process-{len(self.processes)}"
        stem.with_suffix(".in").write_bytes(input or b"")
        with open(stem.with_suffix(".in"), "rb") as stdin:
            process = Process([str(word) for word in command],
                              stem, **{"stdin": stdin, "cwd": self.directory,
                                       "env": {**self.environment, **env}, **options})
        self.processes.append(process)
        return process

    def start(self, *words, **options):
        return self.spawn(BUILD / "warren", *words, **options)

    def run(self, *words, status=0, **options):
        return self.start(*words, **options).wait(status)

    def start_service(self, subcommand, *words, metrics=True, **options):
        """Starts `listen` or `run`. With `metrics`, Process.wait_for_state() and the like work."""
        if not metrics or "--metrics" in words:
            return self.start(subcommand, *words, **options)
        port = reserve_port()
        process = self.start(subcommand, "--metrics", port, *words, **options)
        process.metrics_port = port
        return process

    def start_flows(self, *words, **options):
        return self.start_service("run", *words, **options)

    def listen(self, queue, *words, script=None, url=None, **options):
        command = ["--", "sh", "-c", script] if script else []
        return self.start_service("listen", "--url", url or self.url, "--queue", queue, *words,
                                  *command, **options)

    def send(self, queue, *words, **options):
        return self.run("send", "--url", self.url, "--queue", queue, *words, **options)

    def run_failed(self, verb, queue, *words, **options):
        return self.run("failed", verb, "--url", self.url, "--queue", queue, *words, **options)

    def list_failures(self, queue, *words):
        return self.run_failed("list", queue, "--json", *words).records

    def write_flow(self, source, script=None, output=None, name="flow"):
        """Writes a flow file from dictionaries of settings; a list repeats its setting."""
        def format_settings(settings):
            settings = {"url": self.url, **settings}
            return "".join(f"    <{key}>{value}</{key}>\n" for key, values in settings.items()
                           for value in (values if isinstance(values, list) else [values]))
        text = f"<flow>\n  <input>\n{format_settings(source)}  </input>\n"
        if script:
            (self.directory / f"{name}.sh").write_text(script)
            text += f"  <run>sh {name}.sh</run>\n"
        if output:
            text += f"  <output>\n{format_settings(output)}  </output>\n"
        (self.directory / f"{name}.xml").write_text(text + "</flow>\n")
        return f"{name}.xml"

    def write_flow_parts(self, source, *parts):
        """Writes a flow file with the input `source`, followed by the XML of `parts`."""
        path = self.directory / self.write_flow(source)
        path.write_text(path.read_text().replace("</flow>", "\n".join([*parts, "</flow>"])))
        return path.name

    def format_output(self, name=None, **settings):
        return format_element("output", {"name": name} if name else {}, url=self.url, **settings)

    def touch(self, name):
        (self.directory / name).touch()

    def read_words(self, name):
        path = self.directory / name
        return path.read_text().split() if path.exists() else []

    def finish(self):
        for process in self.processes:
            process.kill()
            if process.metrics_port:
                release_port(process.metrics_port)
        for process in self.processes:
            for report in "Sanitizer", "runtime error:", "CRITICAL":
                assert report not in process.err, process.err[-8000:]


def block_until_file(name):
    """Returns shell code that blocks until the file `name` exists."""
    return f"until [ -e {name} ]; do sleep 0.02; done"
