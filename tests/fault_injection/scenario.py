"""The system under test: a broker or cluster, a proxy, and a host that runs one flow."""
import json
import random
import shlex
import sys
from contextlib import contextmanager
from dataclasses import dataclass

import pika

from amqp_client import AmqpClient
from broker import wait_until
from command import Warren
from proxy import Proxy

from . import workflow

INPUT_QUEUE, OUTPUT_QUEUE = "in", "out"
FLOW_FILE = "flow.xml"
TIMEOUT = 120
# The worker spreads the messages of a round over this many seconds.
WORKER_DURATION = 2


@dataclass(frozen=True)
class FlowSettings:
    is_synchronous: bool
    uses_worker: bool
    hostname: str = "127.0.0.1"
    concurrency: int = 1


class Scenario:
    def __init__(self, setup, nodes, directory, options):
        self.setup, self.nodes, self.directory, self.options = setup, nodes, directory, options
        self.random = random.Random(f"{options.seed} {setup}")
        self.proxy = Proxy(nodes[0].port)
        self.amqp = AmqpClient(nodes[0].port)
        self.warren = Warren(directory, self.proxy.url)
        self.host = self.settings = None
        self.published_count = 0
        self.received_numbers, self.highest_received = set(), -1
        (directory / "command.sh").write_text(workflow.COMMAND_SCRIPT)

    def close(self):
        self.warren.finish()
        self.proxy.close()

    # ---- The host ----

    def write_flow(self, settings):
        self.settings = settings
        ports = [node.port for node in self.nodes] if self.nodes[1:] else [self.proxy.port]
        # The short heartbeat and timeouts only shorten the detection of a silent link.
        common = {"url": [f"amqp://{settings.hostname}:{port}" for port in ports],
                  "queue-type": self.setup.queue_type, "heartbeat": "2s", "connect-timeout": "3s",
                  "confirm-timeout": "10s"}
        self.warren.write_flow(
            {**common, "queue": INPUT_QUEUE, "synchronous": settings.is_synchronous, "attempts": 2,
             "retry-delay": "10ms", "max-retry-delay": "1s", "concurrency": settings.concurrency,
             "prefetch": self.options.prefetch,
             "deduplicate-by": "body" if self.options.deduplicate else "none"},
            output={**common, "queue": OUTPUT_QUEUE})
        run_element = "<run>sh command.sh</run>"
        if settings.uses_worker:
            delay = WORKER_DURATION * self.options.faults / self.options.messages
            command = shlex.join([sys.executable, workflow.__file__, str(delay)])
            run_element = f'<run worker="true">{command}</run>'
        path = self.directory / FLOW_FILE
        path.write_text(path.read_text().replace("</input>", "</input>" + run_element))

    def start_host(self):
        self.host = self.warren.start_flows(FLOW_FILE).wait_until_ready(TIMEOUT)

    def apply_settings(self, settings):
        """Edits the flow file and restarts the host, unless it already runs with `settings`."""
        if settings == self.settings:
            return
        self.write_flow(settings)
        if self.host:
            self.host.stop()
        self.start_host()

    def get_log_tail(self):
        lines = self.host.err.splitlines() if self.host else []
        return "\n".join(lines[-30:])

    @contextmanager
    def expect_log(self, text):
        """After the block, waits until the host has logged `text` once more."""
        previous_count = self.host.err.count(text)
        yield
        self.host.wait_for_log(text, previous_count + 1, TIMEOUT)

    def run_until_success(self, *arguments, process=None):
        """Repeats a subcommand that a fault made exit 1. `process` is its first try, if started."""
        def try_command():
            nonlocal process
            current, process = process or self.warren.start(*arguments), None
            status = current.popen.wait(TIMEOUT)
            assert status in (0, 1), f"{arguments} exited with status {status}:\n{current.err}"
            errors.append(current.err)
            return current if status == 0 else None
        errors = []
        try:
            return wait_until(try_command, f"{arguments} to exit with status 0", TIMEOUT)
        except TimeoutError as error:
            error.add_note(f"its last stderr:\n{errors[-1]}")
            raise

    # ---- The broker ----

    def set_policies(self, source_policy, parking_policy):
        """Replaces both policies with one call, since rabbitmqctl is slow to start."""
        definitions = {f"^{INPUT_QUEUE}$": source_policy,
                       rf"^{INPUT_QUEUE}\.failed$": parking_policy}
        # A definition cannot be empty, so an unused policy gets a pattern that matches no queue.
        policies = [{"vhost": "/", "name": f"policy-{index}", "apply-to": "queues", "priority": 0,
                     "pattern": pattern if definition else "^unused$",
                     "definition": definition or {"max-length": 1}}
                    for index, (pattern, definition) in enumerate(definitions.items())]
        path = self.directory / "policies.json"
        path.write_text(json.dumps({"policies": policies}))
        self.nodes[0].ctl("import_definitions", str(path))

    def publish_numbers(self, count):
        numbers = range(self.published_count, self.published_count + count)
        self.amqp.publish(INPUT_QUEUE, *[b"%d" % number for number in numbers])
        self.published_count += count

    def get_output_depth(self):
        """Returns 0 while the queue is unavailable."""
        try:
            return self.amqp.get_depth(OUTPUT_QUEUE)
        except pika.exceptions.AMQPError:
            self.amqp.close()
            self.amqp.discard_connection()
            return 0

    def wait_for_output_depth(self, depth):
        self.host.wait_until(lambda: self.get_output_depth() >= depth,
                             f"an output depth of {depth}", TIMEOUT)
