"""Fixtures for the Node-RED tests. A module overrides `shared_red` for other runtime settings."""
import pytest

from node_red import Flow, run_node_red


@pytest.fixture(scope="module")
def shared_red(tmp_path_factory):
    with run_node_red(tmp_path_factory) as red:
        yield red


@pytest.fixture
def red(shared_red):
    yield shared_red
    shared_red.deploy([])


@pytest.fixture
def flow(broker):
    return Flow(broker.url)
