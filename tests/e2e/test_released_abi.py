"""The example host and plugin of version 0.1.0, compiled against its header, still work."""
import pytest

from command import BUILD, ROOT, make_bodies

RELEASED = ROOT / "tests/fixtures/0.1.0"


def compile_released_example(warren, name, *flags):
    warren.spawn("cc", "-I", RELEASED / "include", RELEASED / "examples" / name, *flags).wait()


@pytest.fixture
def released_plugin(warren):
    """Installs the plugin "ticker", an input whose messages are 1, 2, 3 and so on."""
    compile_released_example(warren, "ticker.c", "-shared", "-fPIC", "-o", "ticker.so")
    warren.environment["WARREN_PLUGIN_PATH"] = str(warren.directory)


def test_released_plugin_passes_check(warren, released_plugin):
    check = warren.run("plugins", "check", "ticker", "pause=1")
    results = {line.split()[1]: line.split()[0] for line in check.lines}
    assert results[b"table"] == b"passed" and b"failed" not in results.values()


def test_released_plugin_runs_in_flow(warren, amqp, queue, released_plugin):
    (warren.directory / "ticks.xml").write_text(f"""<flow>
        <input plugin="ticker"><pause>10</pause></input>
        <output><url>{warren.url}</url><queue>{queue}</queue></output>
    </flow>""")
    host = warren.start_flows("ticks.xml")
    assert amqp.consume_bodies(queue, 3) == [b"1", b"2", b"3"]
    host.wait_for_metric("done_total", 3).stop()


# A host without a sanitizer cannot load a sanitizer's build of the plugin.
@pytest.mark.long
def test_released_host_consumes_and_acknowledges(warren, amqp, queue):
    compile_released_example(warren, "host.c", "-o", "host", "-ldl")
    amqp.fill_queue(queue, *make_bodies(4))
    host = warren.spawn("./host", BUILD / "rabbitmq.so", warren.url, queue)
    assert host.wait().lines == make_bodies(3)
    amqp.wait_for_idle_queue(queue, 1)
