"""Shows a flow on a private broker: a failure and its retry, then a manual restore."""
from __future__ import annotations

import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import broker as brokers

FLOW = """\
<flow name="orders">
  <input plugin="rabbitmq">
    <url>${BROKER_URL}</url>
    <queue>orders</queue>
    <attempts>2</attempts>
  </input>
  <run>sh make-invoice</run>
  <output plugin="rabbitmq">
    <url>${BROKER_URL}</url>
    <queue>invoices</queue>
  </output>
</flow>
"""

WORKFLOW = """\
read -r count item
case $count in *[!0-9]*) echo "$count is not a number" >&2; exit 1 ;; esac
if [ "$item" = lamps ] && [ "$WARREN_ATTEMPT" = 1 ]; then
    echo "the price list did not answer" >&2; exit 1
fi
printf 'invoice for %s %s' "$count" "$item"
"""


def print_comment(text: str) -> None:
    print(f"\n# {text}", flush=True)


def run_shell(command: str) -> None:
    print(f"$ {command}", flush=True)
    subprocess.run(command, shell=True, check=True, timeout=120)


def get_failure_id() -> str:
    listing = subprocess.run(["warren", "failed", "list", "orders.xml"], check=True,
                             capture_output=True, text=True).stdout.splitlines()
    return listing[1].split()[0] if listing[1:] else ""


def show_flow() -> None:
    Path("orders.xml").write_text(FLOW)
    Path("make-invoice").write_text(WORKFLOW)
    print_comment("A flow: orders in, a command, invoices out.")
    run_shell("cat orders.xml")
    run_shell("warren test orders.xml")
    print_comment("Three orders. The lamps will fail once; the chairs can never succeed.")
    run_shell(r"printf '2 desks\n5 lamps\nfour chairs\n' | "
              "warren send --url $BROKER_URL --queue orders --lines")
    print("$ warren run orders.xml &", flush=True)
    with subprocess.Popen(["warren", "run", "orders.xml"]) as flow:
        try:
            failure = brokers.wait_until(get_failure_id, "an order to be parked")
            print_comment("The lamps were retried automatically. The chairs are parked, not lost.")
            run_shell("warren failed list orders.xml")
            run_shell(f"warren failed restore orders.xml {failure} --body '4 chairs'")
            print_comment("Every order now has its invoice.")
            run_shell("warren listen --url $BROKER_URL --queue invoices --count 3")
        finally:
            flow.terminate()
    if flow.returncode:
        sys.exit("the flow did not stop cleanly")


def offer_console() -> None:
    print_comment("The web console shows this flow, edits it, and restores its failed runs.")
    try:
        if input("Open it on this broker? [Y/n] ").strip().lower() not in ("", "y", "yes"):
            return
    except (EOFError, KeyboardInterrupt):
        return
    # Ctrl-C is for the console: the broker must stay until its flows have drained.
    signal.signal(signal.SIGINT, lambda *_: None)
    print("$ warren ui", flush=True)
    subprocess.run(["warren", "ui"], check=True)


def main() -> None:
    build = Path(sys.argv[1]).resolve()
    print_comment("Starting a private RabbitMQ on a free loopback port.")
    with brokers.run_broker() as broker, tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        os.environ.update(PATH=f"{build}:{os.environ['PATH']}", BROKER_URL=broker.url,
                          WARREN_HOME=f"{directory}/state")
        show_flow()
        if sys.stdin.isatty() and sys.stdout.isatty():
            offer_console()
    print_comment(f"The broker has been removed. The command is {build}/warren.")


if __name__ == "__main__":
    main()
