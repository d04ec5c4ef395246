"""The nodes' dialogs, in Node-RED's editor in Chromium."""
import json

import pytest

from node_red import Flow, run_node_red

pytestmark = pytest.mark.long


@pytest.fixture
def red(tmp_path_factory):
    with run_node_red(tmp_path_factory) as red:
        yield red


class Editor:
    def __init__(self, browser, red):
        self.browser, self.red = browser, red

    def load(self):
        self.browser.driver.get(f"http://127.0.0.1:{self.red.port}/?access_token=all")
        self.wait_for_script(
            "window.$ && $('.red-ui-flow-node-group').length && "
            "!$('#red-ui-loading-progress').is(':visible')"
        )

    def execute_script(self, code, *arguments):
        return self.browser.driver.execute_script(code, *arguments)

    def wait_for_script(self, condition):
        self.browser.wait_until(
            lambda: self.execute_script(f"return Boolean({condition})"), condition
        )

    def wait_for_dialog(self, kind):
        """The editor raises a dialog's z-index after its animation, once it has the focus."""
        self.wait_for_script(
            f"$('#warren-{kind} .wf-form').length && $('#red-ui-editor-stack').css('z-index') == 13"
        )

    def edit_node(self, node, kind="input"):
        self.execute_script("RED.editor.edit(RED.nodes.node(arguments[0]))", node)
        self.wait_for_dialog(kind)

    def edit_connection(self):
        self.browser.click_selector("#node-input-btn-connection-edit")
        self.wait_for_dialog("connection")

    def close_connection(self):
        self.browser.click_selector("#node-config-dialog-ok")
        self.wait_for_dialog("input")

    def wait_for_form_text(self, text):
        self.wait_for_script(f"$('.wf-form')[0].innerText.includes({json.dumps(text)})")

    def run_connection_test(self, expected_result):
        self.browser.click("Test connection")
        self.wait_for_form_text(f"The test {expected_result}.")

    def close_and_deploy(self):
        self.browser.click_selector("#node-dialog-ok")
        self.wait_for_script("!$('.red-ui-tray').length")
        self.red.reset_log()
        self.browser.click_selector("#red-ui-header-button-deploy")
        self.red.wait_for_log("Started ")
        self.wait_for_script("!RED.nodes.dirty() && !$('#red-ui-header-shade').is(':visible')")


def test_editor_configures_nodes_without_exposing_secrets(
        red, browser, broker, amqp, queue, exchange):
    flow = Flow(broker.url)
    output = flow.add_output(
        flow.add_logger("msg.payload", flow.add_finish()), queue=queue + ".out"
    )
    source = flow.add_input([], output)
    red.deploy(flow)
    editor = Editor(browser, red)
    editor.load()
    browser.wait_for_text("queue: is required")

    editor.edit_node(source)
    editor.edit_connection()
    browser.fill("Login", "bob")
    browser.fill("Password", "wrong")
    editor.run_connection_test("failed")
    editor.wait_for_form_text("the broker refused the login of bob")
    browser.fill("Password", "secret-of-bob")
    editor.run_connection_test("passed")
    editor.close_connection()

    browser.select_option("Exchange type", "Topic: by routing key pattern")
    browser.fill("Exchange", exchange)
    browser.fill("Routing keys 1", "order.*")
    browser.click("Execution")
    assert not browser.find_visible("[data-setting=synchronous]")
    assert browser.find_visible("[data-setting=concurrency] [placeholder='100']")
    assert browser.find_visible("[data-setting=timeout] [placeholder='30s']")
    browser.fill("Runs at once", "many")
    editor.wait_for_form_text("is not a whole number")
    browser.fill("Runs at once", "")
    browser.click("Queue")
    browser.fill("Queue", queue)
    editor.run_connection_test("passed")
    editor.wait_for_form_text("as bob")
    editor.close_and_deploy()
    red.wait_for_status(source, "green")
    amqp.publish("order.new", b"hello", exchange=exchange)
    assert red.wait_for_values(1) == ["hello"]

    # A reloaded editor lacks the secret, but can test with it and keeps it on save.
    editor.load()
    editor.edit_node(source)
    editor.edit_connection()
    editor.run_connection_test("passed")
    editor.wait_for_form_text("as bob")
    exposed_texts = [
        editor.execute_script(
            "return JSON.stringify([RED.nodes.node(arguments[0]).credentials, "
            "$('input').map((_, input) => input.value).get()])",
            flow.connection,
        )
    ]
    browser.fill("Heartbeat", "20s")
    editor.close_connection()
    editor.close_and_deploy()
    red.wait_for_status(source, "green")

    # A login inside the URI is a secret too, and reuses the slot of the cleared password.
    editor.edit_node(source)
    editor.edit_connection()
    browser.fill("Login", "")
    browser.click("Clear Password")
    browser.fill("Broker 1", broker.url.replace("//", "//certified:secret-of-certified@"))
    editor.close_connection()
    editor.close_and_deploy()
    red.wait_for_status(source, "green")

    # An output, with a typed header.
    editor.edit_node(output, "output")
    browser.click("Add to Headers")
    browser.fill("Headers 1: name", "level")
    browser.select_option("Headers 1: type", "Number")
    browser.fill("Headers 1: value", "5")
    editor.close_and_deploy()
    amqp.publish("order.new", b"again", exchange=exchange)
    assert [
        (message.body, message.properties.headers) for message in amqp.consume(queue + ".out", 2)
    ] == [(b"hello", None), (b"again", {"level": 5})]

    exposed_texts += [red.request("/flows")[1], red.log, *(
        path.read_text() for path in red.directory.glob("*flows*"))]
    assert not [text for text in exposed_texts if "secret-of" in text]
    assert json.loads(red.request(f"/credentials/warren-connection/{flow.connection}")[1]) == {
        f"has_secret{slot}": slot == 1 for slot in range(1, 17)}
    assert browser.get_script_errors() == []
