"""The fault suite: numbered messages pass through input, workflow and output under faults.

Each round has one fault, one operator action and random policies. Some of its messages fail until
the round ends. A number is lost if it is then not in the output, queued or restorable, or if it
does not reach the output after the restore.
"""
