"""A running `warren ui`, and a client for its HTTP API."""
import base64
import http.client
import json
import sqlite3
from contextlib import closing
from urllib.parse import urlsplit

import pytest


@pytest.fixture(name="page")
def page_fixture(browser, console):
    browser.navigate = lambda address: browser.driver.get(f"{console.link}#/{address}")
    yield browser
    assert browser.get_script_errors() == []


def create_failed_runs(warren, amqp, queue, *bodies, mode="--synchronous", url=None, **properties):
    """Creates one failed run for each body, with that body in its reason."""
    amqp.fill_queue(queue, *bodies, **properties)
    warren.listen(queue, mode, "--attempts", 1, script="cat >&2; exit 1", url=url).wait_for_metric(
        "parked_total", len(bodies)).stop()


def execute_in_store(warren, statement, *parameters):
    with closing(sqlite3.connect(warren.home / "store.db")) as store, store:
        return store.execute(statement, parameters).fetchall()


def encode_base64(content):
    return base64.b64encode(content).decode()


def make_settings(**values):
    return [{"name": name.replace("_", "-"), "value": str(value)} for name, value in values.items()]


class Console:
    def __init__(self, warren, *arguments, **options):
        self.process = warren.start("ui", *arguments, **options)
        self.link = self.process.wait_for_lines(1)[0].decode()
        self.address = urlsplit(self.link)

    def request(self, method, path, body=None, headers={}):
        connection = http.client.HTTPConnection(self.address.netloc, timeout=120)
        try:
            connection.request(method, path, body, headers)
            response = connection.getresponse()
            response.text = response.read().decode()
            return response
        finally:
            connection.close()

    def call(self, endpoint, /, status=200, **request):
        response = self.request("POST", f"{self.address.path}api/{endpoint}", json.dumps(request))
        assert response.status == status, response.text
        return json.loads(response.text)

    def get_flow_entry(self, file):
        return next(flow for flow in self.call("flows", log=file)["flows"] if flow["file"] == file)

    def get_save_request(self, file):
        """Returns the request that saves `file` unchanged."""
        return {key: self.get_flow_entry(file)[key] for key in ("file", "version", "flow")}

    def list_failed(self, file, **query):
        """Returns the response, and the request fields that identify its listing."""
        response = self.call("failed/list", file=file, **{"limit": 200, **query})
        return response, {"file": file, "listing": response["listing"]}

    def wait_until(self, file, condition):
        def get_matching_status():
            status = self.get_flow_entry(file).get("status")
            return status and condition(status) and status
        return self.process.wait_until(get_matching_status, f"the expected status of {file}")

    def start(self, file):
        self.call("flow/start", file=file)
        self.wait_until(file, lambda status: status.get("input", {}).get("state") == "ready")
