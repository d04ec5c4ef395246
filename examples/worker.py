"""A worker that squares numbers: warren listen --queue numbers --worker -- python3 worker.py"""
import json
import sys

for line in sys.stdin:
    message = json.loads(line)
    try:
        # A body that is not UTF-8 arrives as "body-base64" instead.
        answer = {"verdict": "done", "body": str(int(message["body"]) ** 2)}
    except KeyError:
        answer = {"verdict": "invalid", "reason": "the body is not UTF-8"}
    except ValueError as error:
        answer = {"verdict": "invalid", "reason": str(error)}
    print(json.dumps({"id": message["id"], **answer}), flush=True)
