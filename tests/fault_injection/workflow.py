"""The workflow under test: `workflow.py DELAY` is a worker, and COMMAND_SCRIPT a plain command.

Both echo a number. They defer it while OUTAGE_FILE exists, and fail a multiple of FAILURE_INTERVAL
unless REPAIRED_FILE exists. The worker takes DELAY seconds for each message, so that a fault finds
a backlog.
"""
import json
import os
import sys
import time

FAILURE_INTERVAL = 50
OUTAGE_FILE, REPAIRED_FILE = "outage", "repaired"
MIN_SLEEP = 0.005

COMMAND_SCRIPT = f"""
read -r number
if [ -e {OUTAGE_FILE} ]; then exit 75; fi
if [ $((number % {FAILURE_INTERVAL})) = 0 ] && [ ! -e {REPAIRED_FILE} ]; then exit 1; fi
printf %s "$number"
"""


def is_failing(number):
    return number % FAILURE_INTERVAL == 0


def process_body(body):
    if os.access(OUTAGE_FILE, os.F_OK):
        return {"verdict": "later", "reason": "injected outage"}
    if is_failing(int(body)) and not os.access(REPAIRED_FILE, os.F_OK):
        return {"verdict": "failed", "reason": "injected failure"}
    return {"verdict": "done", "body": body}


def run_worker(delay):
    pending_delay = 0
    for line in sys.stdin:
        request = json.loads(line)
        print(json.dumps({"id": request["id"], **process_body(request["body"])}), flush=True)
        pending_delay += delay
        if pending_delay >= MIN_SLEEP:
            time.sleep(pending_delay)
            pending_delay = 0


if __name__ == "__main__":
    run_worker(float(sys.argv[1]))
