"""Parks messages as a listener does, and reads them as an operator does."""


def park(warren, amqp, queue, bodies, kind="classic", **properties):
    """Returns the listener, which is still running. It prints `ran BODY` for each run."""
    amqp.fill_queue(queue, *bodies, kind=kind, **properties)
    listener = warren.listen(queue, "--attempts", 1,
                             script='echo "ran $(cat)"; [ -e repaired ]')
    return listener.wait_for_metric("parked_total", len(bodies))


def list_parked(warren, queue):
    """Returns the id and the body of each failed run."""
    return [(run["id"], run["message"]["body"].encode()) for run in warren.list_failures(queue)]


def list_parked_bodies(warren, queue):
    return [body for _, body in list_parked(warren, queue)]


def get_parking_arguments(queue, kind, dead_letters=True):
    """For AmqpClient.declare. Without `dead_letters`, they are those of version 0.1.0."""
    arguments = {"overflow": "reject-publish"}
    if kind == "quorum":
        arguments["delivery_limit"] = 2**31 - 1
    if dead_letters:
        arguments |= {"dead_letter_exchange": "", "dead_letter_routing_key": queue}
    if dead_letters and kind == "quorum":
        arguments["dead_letter_strategy"] = "at-least-once"
    return arguments
