"""A binding that a flow declared and no longer names is removed, and no other."""
import pytest

REMOVED = "removed the binding"


@pytest.fixture
def write_flow(warren, queue, exchange):
    def write(name="flow", **settings):
        settings = {key.replace("_", "-"): value for key, value in settings.items()}
        return warren.write_flow({"queue": queue, "exchange": exchange, "exchange-type": "topic",
                                  **settings}, name=name)
    return write


@pytest.fixture
def run_once(warren):
    def run(*flows):
        # The host updates the bindings when it logs this line, which the state can precede.
        return warren.start_flows(*flows).wait_for_log("listening", len(flows)).stop().err
    return run


@pytest.fixture
def get_bound_keys(amqp, queue, exchange):
    def get():
        for key in "old", "new", "kept":
            amqp.publish(key, key.encode(), exchange=exchange)
        return {body.decode() for body in amqp.consume_bodies(queue)}
    return get


def test_edited_routing_key_is_unbound_once(write_flow, run_once, get_bound_keys):
    run_once(write_flow(routing_key=["old", "kept"]))
    assert get_bound_keys() == {"old", "kept"}  # stopping unbinds nothing
    flow = write_flow(routing_key=["kept", "new"])
    log = run_once(flow)
    assert log.count(REMOVED) == 1 and '"old"' in log
    assert get_bound_keys() == {"kept", "new"}
    assert REMOVED not in run_once(flow)


def test_binding_is_removed_after_move_and_respelled_url(warren, broker, write_flow, run_once,
                                                         get_bound_keys):
    run_once(write_flow(routing_key="old"))
    (warren.directory / "moved").mkdir()
    flow = write_flow(routing_key="new", url=f"localhost:{broker.port}")
    run_once((warren.directory / flow).rename(warren.directory / "moved" / flow))
    assert get_bound_keys() == {"new"}


def test_removed_exchange_setting_unbinds(warren, queue, write_flow, run_once, get_bound_keys):
    run_once(write_flow(routing_key="old"))
    run_once(warren.write_flow({"queue": queue}))
    assert get_bound_keys() == set()


@pytest.mark.parametrize("before, after, expected", [
    ({"header": "a=1"}, {"header": "b=2"}, [b"b", b"ab"]),
    ({"header": ["a=1", "b=2"], "match": "any"}, {"header": ["a=1", "b=2"], "match": "all"},
     [b"ab"]),
    ({"header": ["a=1", "b=2"]}, {"header": ["b=2", "a=1"]}, [b"ab"]),
], ids=["header", "match", "reordered"])
def test_edited_header_filter_replaces_previous_binding(amqp, queue, exchange, write_flow, run_once,
                                                        before, after, expected):
    for settings in before, after:
        run_once(write_flow(exchange_type="headers", **settings))
    for headers in {"a": "1"}, {"b": "2"}, {"a": "1", "b": "2"}:
        amqp.publish("", "".join(headers).encode(), exchange=exchange, headers=headers)
    assert amqp.consume_bodies(queue) == expected


def test_shared_binding_stays_until_no_flow_names_it(write_flow, run_once, get_bound_keys):
    run_once(write_flow("first", routing_key="old"), write_flow("second", routing_key="old"))
    run_once(write_flow("first", routing_key="new"))
    assert get_bound_keys() == {"old", "new"}
    run_once(write_flow("second", routing_key="kept"))
    assert get_bound_keys() == {"new", "kept"}


def test_binding_that_moves_to_another_flow_of_process_stays(write_flow, run_once, get_bound_keys):
    run_once(write_flow("first", routing_key=["old", "kept"]))
    log = run_once(write_flow("first", routing_key="new"), write_flow("second", routing_key="kept"))
    assert log.count(REMOVED) == 1 and get_bound_keys() == {"new", "kept"}


def test_foreign_binding_stays(amqp, queue, exchange, write_flow, run_once, get_bound_keys):
    run_once(write_flow(routing_key="old"))
    amqp.channel.queue_bind(queue, exchange, "kept")
    run_once(write_flow(routing_key="new"))
    assert get_bound_keys() == {"new", "kept"}


def test_listen_removes_no_binding_and_protects_its_own(
        warren, queue, exchange, write_flow, run_once, get_bound_keys):
    run_once(write_flow(routing_key="old"))
    for key in "old", "kept":
        warren.listen(queue, "--exchange", exchange, "--exchange-type", "topic",
                      "--routing-key", key).wait_for_log("listening").stop()
    run_once(write_flow(routing_key="new"))
    assert get_bound_keys() == {"old", "new", "kept"}


def test_binding_stays_while_old_version_of_flow_runs(warren, write_flow, run_once, get_bound_keys):
    old_version = warren.start_flows(write_flow(routing_key="old")).wait_for_log("listening")
    flow = write_flow(routing_key="new")
    assert REMOVED not in run_once(flow)
    old_version.stop()
    assert REMOVED in run_once(flow) and get_bound_keys() == {"new"}


def test_binding_is_removed_after_start_without_broker(warren, proxy, write_flow, run_once,
                                                       get_bound_keys):
    url = f"127.0.0.1:{proxy.port}"
    run_once(write_flow(routing_key="old", url=url))
    proxy.silence()
    flow = write_flow(routing_key="new", url=url, connect_timeout="100ms")
    warren.start_flows(flow).wait_for_state("disconnected").kill()
    proxy.heal()
    run_once(write_flow(routing_key="new", url=url))
    assert get_bound_keys() == {"new"}


def test_flow_without_bindings_creates_no_store(warren, queue, run_once):
    run_once(warren.write_flow({"queue": queue}))
    assert not list(warren.home.glob("store*"))


def test_unusable_state_directory_does_not_stop_synchronous_flow(warren, write_flow, run_once,
                                                                 get_bound_keys):
    warren.home.write_text("not a directory")
    assert "cannot record the flow's bindings" in run_once(write_flow(routing_key="new"))
    assert get_bound_keys() == {"new"}
