"""A minimal worker. It fails a message whose body starts with "!", and no other."""
import json
import sys

for line in sys.stdin:
    message = json.loads(line)
    verdict = "failed" if message["body"].startswith("!") else "done"
    print(f'{{"id": {message["id"]}, "verdict": "{verdict}"}}', flush=True)
