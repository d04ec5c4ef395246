"""A worker that returns two whole messages for each."""
import json
import sys

for line in sys.stdin:
    request = json.loads(line)
    messages = [{"type": kind, "headers": {"part": kind}, "body": request["body"]} for kind in "ab"]
    print(json.dumps({"id": request["id"], "verdict": "done", "messages": messages}), flush=True)
