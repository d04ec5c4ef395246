"""The console's pages, in Chromium."""
import json

import pytest
from selenium.webdriver import ActionChains, Keys

from command import make_bodies
from console import create_failed_runs, page_fixture  # noqa: F401
from web_service import start_service  # noqa: F401

pytestmark = [pytest.mark.long, pytest.mark.xdist_group("console")]

MARKUP = "<script>document.title = 'owned'</script><img src=x onerror=\"document.title='owned'\">"

# Returns accessibility errors: controls without an accessible name, and horizontal overflow.
ACCESSIBILITY_AUDIT = """
const shown = [...document.querySelectorAll('input, select, textarea, button, a')]
    .filter((node) => node.offsetParent);
const unnamed = shown.filter((node) => !(node.ariaLabel || node.labels?.[0]?.textContent ||
    (node.matches('button, a') && node.textContent)));
const wide = document.documentElement.scrollWidth > document.documentElement.clientWidth;
return [...unnamed.map((node) => node.outerHTML), ...wide ? ['the page is too wide'] : []];
"""


def wait_for_field_error(page, setting, error):
    page.wait_for_texts(f'[data-setting="{setting}"] .wf-error p', error)


def wait_for_count(page, label, count):
    page.wait_for_texts(f'[data-count="{label}"]', str(count))


def test_flow_is_created_tested_started_and_its_failed_run_restored(
    warren, page, broker, queue, exchange
):
    (warren.directory / "check.sh").write_text(
        'read -r count; [ "$count" = 4 ] || { echo "$count is not a number" >&2; exit 1; }\n'
        "echo $WARREN_ROUTING_KEY >>done")
    page.navigate("flows")
    page.click("Create the first flow")
    page.fill("Name", "orders")
    page.fill("Broker 1", f"127.0.0.1:{broker.port}")
    page.fill("Login", "bob")
    page.fill("Password", "wrong")
    page.click("Exchange")
    assert not page.find_visible('[data-setting="routing-key"]')
    page.select_option("Exchange type", "Topic: by routing key pattern")
    page.fill("Exchange", exchange)
    page.fill("Routing keys 1", "order.*")
    page.click("Add to Routing keys")
    page.fill("Routing keys 2", "refund.#")
    page.click("Queue")
    page.fill("Queue", queue)
    page.click("Execution")
    page.fill("Attempts", "once")
    wait_for_field_error(page, "attempts", '"once" is not a whole number')
    page.fill("Attempts", 1)
    page.fill("Command", "sh check.sh")

    page.click("Test connection")
    page.wait_for_text("The test failed.")
    assert "login" in page.get_texts('li[data-result="failed"]')[0]
    page.click("Change Password")
    page.fill("Password", "secret-of-bob")
    page.click("Test connection")
    page.wait_for_text("The test passed.")
    page.click("Save and start")
    page.wait_until(lambda: page.find_visible('.badge[data-state="running"]'), "the flow to run")
    assert (warren.directory / "orders.xml").read_text() == f"""\
<flow>
  <input>
    <url>127.0.0.1:{broker.port}</url>
    <login>bob</login>
    <password>secret-of-bob</password>
    <exchange-type>topic</exchange-type>
    <exchange>{exchange}</exchange>
    <routing-key>order.*</routing-key>
    <routing-key>refund.#</routing-key>
    <queue>{queue}</queue>
    <attempts>1</attempts>
  </input>
  <run>sh check.sh</run>
</flow>
"""
    page.wait_for_texts(".diagram strong", exchange, queue, "sh check.sh", "terminal")

    page.click("Send a test message")
    page.fill("Body", "four")
    page.click("Send")
    wait_for_count(page, "Failed", 1)
    page.wait_until(lambda: "four is not a number" in page.get_texts(".flow .note")[0], "the error")
    page.click("Failed runs")
    page.click("exit 1: four is not a number")
    page.click("Edit the body")
    page.fill("Body", "4")
    page.click("Restore")
    page.wait_for_text("No failed runs")
    page.click("Flows")
    wait_for_count(page, "Done", 1)
    assert warren.read_words("done") == ["order.test"]
    page.click("Stop")
    page.wait_until(lambda: page.find_visible('.badge[data-state="stopped"]'), "the flow to stop")


def test_message_is_rendered_as_text_with_exact_numbers_and_bytes(warren, page, amqp, queue):
    json_body = '{"a":[9007199254740993,1.10,{}],"b":%s}' % json.dumps(MARKUP)
    create_failed_runs(
        warren,
        amqp,
        queue,
        MARKUP.encode(),
        json_body.encode(),
        b"\xff\x00",
        b"a\r\nb",
        type=MARKUP,
        headers={MARKUP: MARKUP},
    )
    amqp.publish(queue, MARKUP.encode())
    file = warren.write_flow({"queue": queue})

    def assert_markup_not_parsed():
        assert not page.driver.find_elements("css selector", "body script, main img, dialog img")
        assert "owned" not in page.driver.title

    def open_row(number):
        page.click_selector(f"tbody tr:nth-child({number}) .wf-link")
        return page.get_texts("dialog pre")[0]

    page.navigate(f"flow/{file}")
    page.click("Peek at the queue")
    page.wait_for_text("1 message waiting, and 0 consumers.")
    page.click("Show the first 10")
    page.wait_for_text("1. " + MARKUP)
    assert_markup_not_parsed()

    page.navigate(f"failed/{file}")
    assert open_row(1) == MARKUP
    assert page.get_texts("dialog")[0].count("<script>") == 5
    assert_markup_not_parsed()
    page.click("Close")
    assert open_row(2) == ('{\n  "a": [\n    9007199254740993,\n    1.10,\n    {}\n  ],\n'
                           '  "b": %s\n}' % json.dumps(MARKUP))
    page.click("Close")
    assert open_row(3).split() == ["000000", "ff", "00", "··"]
    page.click("Edit the body")
    page.fill("Body, in hex", "fe 0")
    page.click("Restore")
    page.wait_for_text("pairs of hexadecimal digits")
    page.fill("Body, in hex", "fe 01")
    page.click("Restore")
    page.wait_for_text("3 failed runs")
    open_row(3)
    page.click("Edit the body")
    page.fill("Body", "a\nc")
    page.click("Restore")
    assert amqp.consume_bodies(queue, 3) == [MARKUP.encode(), b"\xfe\x01", b"a\r\nc"]


def test_failed_runs_are_paged_filtered_and_deleted_after_confirmation(warren, page, amqp, queue):
    create_failed_runs(warren, amqp, queue, *make_bodies(20), mode="--no-synchronous")
    create_failed_runs(warren, amqp, queue, *make_bodies(30)[20:])
    page.navigate("failed/" + warren.write_flow({"queue": queue}))
    page.wait_for_text("1 to 25 of 30")
    page.click("Next")
    page.wait_for_text("26 to 30 of 30")
    page.toggle("Select this page")
    page.click("Restore selected")
    page.wait_for_text("1 to 25 of 25")
    assert amqp.consume_bodies(queue, 5) == make_bodies(30)[25:]

    page.fill("Reason contains", "exit 1: 2" + Keys.ENTER)
    page.wait_for_text("1 to 6 of 6")
    page.click("Delete all")
    page.wait_for_text("Delete 6 failed runs?")
    page.click("Cancel")
    assert len(warren.list_failures(queue)) == 25
    page.click("Delete all")
    page.click("Delete permanently")
    page.wait_for_text("No run matches the filter.")
    page.fill("Reason contains", Keys.ENTER)
    page.wait_for_text("1 to 19 of 19")
    page.click("Restore all")
    page.wait_for_text("Restored 19 runs.")
    assert warren.list_failures(queue) == []


def test_editor_saves_credentials_truststores_tables_and_variables(
    warren, page, broker, queue, exchange
):
    page.navigate("credentials")
    page.click("Add a credential")
    for label, text in ("Name", "shop"), ("Login", "bob"), ("Password", "secret-of-bob\n"):
        page.fill(label, text)
    page.click("Change shop")
    assert "secret-of" not in page.driver.page_source
    page.fill("Description", "The shop\n")
    page.wait_for_text("password The shop")

    (warren.directory / "edited.xml").write_text(f"""<flow>
  <input>
    <url>amqps://localhost:{broker.tls_port}</url> <!-- kept -->
    <login>nobody</login>
    <queue>{queue}</queue>
    <colour>red</colour>
  </input>
</flow>
""")
    page.navigate("edit/edited.xml")
    page.click("Remove colour")
    page.select_option("Log in with", "A stored credential")
    page.wait_for_text("Saving removes the settings that no longer apply: Login.")
    page.select_option("Credential", "shop")
    page.driver.find_element("css selector", '[data-setting="truststore"] [type="file"]').send_keys(
        f"{broker.files}/ca.pem")
    page.wait_until(lambda: page.find_visible('[data-setting="truststore-password"]'),
                    "the file to be added")
    page.click("Exchange")
    page.select_option("Exchange type", "Headers: by header values")
    page.fill("Exchange", exchange)
    for number, (name, kind, value) in enumerate(
            [("level", "Number", "5"), ("spare", "Text", "x"), ("urgent", "Boolean", "true")], 1):
        page.click("Add to Header filter")
        page.fill(f"Header filter {number}: name", name)
        page.select_option(f"Header filter {number}: type", kind)
        page.fill(f"Header filter {number}: value", value)
    page.fill("Search Header filter", "SPA")
    assert len(page.find_visible('[data-setting="header"] .wf-row')) == 1
    page.click("Delete Header filter 2")
    page.click("Test connection")
    page.wait_for_text("The test passed.")

    page.select_option("Send with", "rabbitmq")
    page.click("Exchange")
    page.click("Message properties")
    page.select_option("Variable for Type", "routing-key")
    page.click("Save")
    page.wait_for_text("This flow cannot start here")
    page.click("Cancel")
    wait_for_field_error(page, "queue", "is required")
    page.fill("Queue", "results")
    page.click("Save")
    page.wait_for_text("Saved edited.xml.")
    assert (warren.directory / "edited.xml").read_text() == f"""<flow>
  <input>
    <url>amqps://localhost:{broker.tls_port}</url> <!-- kept -->
    <truststore>ca.pem</truststore>
    <auth>credential</auth>
    <credential>shop</credential>
    <exchange-type>headers</exchange-type>
    <exchange>{exchange}</exchange>
    <header>level:=5</header>
    <header>urgent:=true</header>
    <queue>{queue}</queue>
  </input>
  <output>
    <type>${{routing-key}}</type>
    <queue>results</queue>
  </output>
</flow>
"""


def test_save_keeps_secrets_and_detects_concurrent_file_change(warren, page, queue):
    path = warren.directory / warren.write_flow({"password": "hunter2", "queue": queue})
    page.navigate("edit/flow.xml")
    page.select_option("Send with", "sql")
    for label, text in ("Database", "plant"), ("Login", "writer"):
        page.fill(label, text)
    page.click("Rows")
    page.fill("Table", "readings")
    page.fill("Column for the body", "reading")
    assert "hunter2" not in page.driver.page_source
    page.click("Flows")
    page.wait_for_text("Leave without saving?")
    page.apply_action(
        "dialog button", lambda _: ActionChains(page.driver).send_keys(Keys.ESCAPE).perform()
    )

    original = path.read_text()
    path.write_text(original + "<!-- meanwhile -->")
    page.click("Save")
    page.wait_for_text("Nothing was saved")
    path.write_text(original)
    page.click("Save")
    page.wait_for_text("Saved flow.xml.")
    assert path.read_text() == original.replace("</flow>", """  <output plugin="sql">
    <database>plant</database>
    <login>writer</login>
    <table>readings</table>
    <body-column>reading</body-column>
  </output>
</flow>""")


def test_pages_are_labelled_responsive_and_keyboard_accessible(warren, console, page, amqp, queue):
    create_failed_runs(warren, amqp, queue, b"x" * 300)
    console.call("credential/save", name="shop", login="bob", secret="one")
    file = warren.write_flow({"queue": queue}, "true", {"queue": queue + ".out"})
    page.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
        "width": 360, "height": 740, "deviceScaleFactor": 1, "mobile": False})
    for route, expected_text in [
        ("flows", queue),
        (f"flow/{file}", "Log"),
        ("credentials", "shop"),
        (f"failed/{file}", "1 to 1"),
        (f"edit/{file}", "Save and start"),
    ]:
        page.navigate(route)
        page.wait_for_text(expected_text)
        assert page.driver.execute_script(ACCESSIBILITY_AUDIT) == [], route
    page.driver.execute_script("document.querySelectorAll('details').forEach((d) => d.open = true)")
    for tab in page.find_visible('[role="tab"]'):
        page.driver.execute_script("arguments[0].click()", tab)
        assert page.driver.execute_script(ACCESSIBILITY_AUDIT) == [], tab.text

    page.navigate("new")
    page.wait_for_text("New flow")
    ActionChains(page.driver).send_keys(Keys.TAB, "typed", Keys.TAB, Keys.RIGHT, Keys.RIGHT,
                                        Keys.TAB, Keys.TAB, Keys.SPACE).perform()
    page.apply_action('//button[.="Save"]', lambda save: save.send_keys(Keys.ENTER))
    page.wait_for_text("Saved typed.xml.")
    assert "<temporary>true</temporary>" in (warren.directory / "typed.xml").read_text()
    page.click("Start")
    page.wait_for_text("Start a flow that only prints?")
    assert "status" not in console.get_flow_entry("typed.xml")


def test_call_and_several_outputs_are_edited_and_drawn(warren, page, amqp, queue, service):
    outputs = [warren.format_output(name, queue=f"{queue}.{name}") for name in ("old", "events")]
    file = warren.write_flow_parts({"queue": queue, "deduplicate-by": "body"},
                                   '<run format="json">cat</run>', *outputs)
    page.navigate(f"edit/{file}")
    page.wait_for_text("Whole messages")
    page.select_option("Process with", "http")
    assert "Whole messages" not in page.text
    page.fill("URL", service.url + "/bill")
    page.select_option("Send with", "None: print on the terminal of warren ui")
    page.click("Add an output")
    page.select_option("Send with", "http")
    page.fill("Output name", "audit")
    page.fill("URL", "localhost")
    page.click("Save")
    page.wait_for_text("output3: url: ")
    page.click("Cancel")
    page.fill("URL", service.url + "/audit")
    page.click("Test connection")
    page.wait_for_text("The test passed.")
    assert page.driver.execute_script(ACCESSIBILITY_AUDIT) == []
    amqp.fill_queue(queue, b"order", b"order")
    page.click("Save and start")
    page.wait_for_text("1 duplicate acknowledged without a run.")
    wait_for_count(page, "Sent", 2)
    page.wait_for_texts(".diagram strong", "default", queue, f"POST {service.url}/bill",
                        queue + ".events", f"POST {service.url}/audit")
    assert [request.path for request in service.requests] == ["/bill", "/audit"]
    text = (warren.directory / file).read_text()
    assert outputs[1] in text and "old" not in text and "<run" not in text
