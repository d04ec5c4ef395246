"""The program behind ./dev demo."""
import os
import pty
import re
import select
import signal
import sys
from urllib.parse import urlsplit

import pytest

from command import BUILD, ROOT, http_get


def start_demo(warren, **options):
    return warren.spawn(sys.executable, "-B", ROOT / "tools/demo.py", BUILD,
                        env={"WARREN_RABBITMQ": os.environ.get("WARREN_RABBITMQ", "")}, **options)


def test_demo_shows_retry_and_restore(warren):
    demo = start_demo(warren).wait()
    assert "attempt 1 of 2 failed, next in 1s: exit 1: the price list did not answer" in demo.err
    assert b"exit 1: four is not a number" in demo.out
    assert [line for line in demo.lines if line.startswith(b"invoice for")] == [
        b"invoice for 2 desks", b"invoice for 5 lamps", b"invoice for 4 chairs"]


@pytest.mark.long
def test_demo_offers_console_on_terminal(warren):
    terminal, line = pty.openpty()
    demo = start_demo(warren, stdin=line, stdout=line, start_new_session=True)
    screen = bytearray()

    def search_screen(pattern):
        while select.select([terminal], [], [], 0)[0]:
            screen.extend(os.read(terminal, 65536))
        return re.search(pattern, screen.decode())

    demo.wait_until(lambda: search_screen("The web console"), "the offer", timeout=180)
    os.write(terminal, b"\n")
    link = urlsplit(demo.wait_until(lambda: search_screen(r"(http://\S+)\r"), "the link")[1])
    assert "<title>warren</title>" in http_get(link.port, link.path)[1]
    os.killpg(demo.pid, signal.SIGINT)
    demo.wait()
