"""Save in the console's editor writes the values that were edited, and no others."""
from xml.etree import ElementTree

import pytest
from selenium.webdriver import Keys

from console import page_fixture  # noqa: F401

pytestmark = [pytest.mark.long, pytest.mark.xdist_group("console")]

EDGE_CASE_FLOW = """\
<flow>
  <input>
    <url>amqp://bob:in-the-url@localhost</url>
    <password xml:space="preserve"> two  spaces </password>
    <truststore-password>hidden by a condition</truststore-password>
    <exchange-type>Headers</exchange-type>
    <exchange>tab\there</exchange>
    <header>note = first&#13;
second&#13;third
fourth</header>
    <header>padded=\u00a0value</header>
    <header>limits:={
      "max": 9007199254740993
    }</header>
    <queue>
      orders
    </queue>
    <queue-type>${QUEUE_TYPE}</queue-type>
    <exclusive/>
    <queue-durable>YES</queue-durable>
    <attempts>2</attempts>
    <colour>unknown
      setting</colour>
  </input>
  <run><![CDATA[sh -c '# a comment
\tcat >>out && echo "<done>"']]></run>
  <output plugin="sql">
    <database>shop</database>
    <password>stored</password>
    <statement>INSERT INTO t -- a comment&#13;
VALUES ($1, $2, $3)</statement>
    <parameter/>
    <parameter>one
two</parameter>
    <parameter>${body}</parameter>
  </output>
</flow>
"""


def open_editor(warren, page, text):
    path = warren.directory / "flow.xml"
    path.write_text(text)
    page.navigate("edit/flow.xml")
    return path


def save_invalid_flow(page):
    page.click("Save")
    page.click("Save it anyway")
    page.wait_for_text("Saved flow.xml.")


def select_tab(page, section, label):
    page.click_selector(f'//section[@aria-label="{section}"]//*[@role="tab"][.="{label}"]')


def get_values(text):
    return [
        (element.tag, element.text)
        for element in ElementTree.fromstring(text).iter()
        if not len(element)
    ]


def test_unedited_and_reverted_values_are_preserved(warren, page):
    path = open_editor(warren, page, EDGE_CASE_FLOW)

    def type_and_undo(*labels):
        for label in labels:
            page.type_keys(label, "x", Keys.BACKSPACE)

    type_and_undo("Command", "Password")
    select_tab(page, "Output", "Rows")
    type_and_undo("Statement", "Parameters 1", "Parameters 2")
    page.select_option("Send with", "rabbitmq")
    page.select_option("Send with", "None: print on the terminal of warren ui")
    type_and_undo("Broker 1", "Password")
    select_tab(page, "Input", "Exchange")
    type_and_undo("Exchange", "Header filter 1: name", "Header filter 2: value",
                  "Header filter 3: value")
    page.select_option("Exchange type", "Topic: by routing key pattern")
    page.select_option("Exchange type", "Headers: by header values")
    select_tab(page, "Input", "Queue")
    for label in "Durable", "Durable", "Exclusive", "Exclusive":
        page.toggle(label)
    select_tab(page, "Input", "Execution")
    page.fill("Attempts", 3)
    page.select_option("Send with", "sql")
    save_invalid_flow(page)
    assert path.read_text() == EDGE_CASE_FLOW.replace("<attempts>2", "<attempts>3")


def test_edited_values_keep_their_line_breaks_and_passwords_their_spaces(warren, page):
    path = open_editor(warren, page, EDGE_CASE_FLOW)
    page.fill("Password", " ends with a space ")
    page.type_keys("Command", Keys.LEFT, Keys.ENTER, "true")
    select_tab(page, "Output", "Rows")
    page.type_keys("Statement", Keys.ENTER, "-- end")
    page.paste("Parameters 3", "# pasted\nlines")
    page.type_keys("Parameters 1", "a", Keys.SHIFT, Keys.ENTER, Keys.NULL)
    page.type_keys("Parameters 1", "b")
    select_tab(page, "Input", "Exchange")
    page.type_keys("Header filter 1: value", "!", Keys.CONTROL, Keys.HOME, Keys.NULL, "the ")
    page.type_keys("Header filter 2: name", "=2")
    save_invalid_flow(page)
    assert get_values(path.read_text()) == get_values(
        EDGE_CASE_FLOW.replace(">stored<", "> ends with a space <")
        .replace("\"']]>", "\"\ntrue']]>").replace("$3)", "$3)&#13;\n-- end")
        .replace("${body}", "# pasted\nlines")
        .replace("<parameter/>", "<parameter>a\nb</parameter>")
        .replace("note = first", "note=the first").replace("fourth", "fourth!")
        .replace("padded=", "padded2="))
    assert '<password xml:space="preserve"> ends with a space </password>' in path.read_text()


def test_script_with_comment_still_processes_messages_after_save(warren, page, amqp, queue):
    amqp.fill_queue(queue, b"one")
    open_editor(warren, page, f"""<flow>
  <input><url>{warren.url}</url><queue>{queue}</queue></input>
  <run>sh -c '# Records each message.
    cat >>out'</run>
</flow>""")
    page.click("Execution")
    page.fill("Attempts", 3)
    page.click("Save and start")
    page.wait_for_texts('[data-count="Done"]', "1")
    assert warren.read_words("out") == ["one"]


def test_only_clear_removes_stored_password_and_empty_run_is_kept(warren, page):
    text = "<flow><input><password>stored</password><queue>q</queue></input><run/></flow>\n"
    path = open_editor(warren, page, text)
    page.click("Clear Password")
    page.type_keys("Password", "x", Keys.BACKSPACE)
    save_invalid_flow(page)
    assert path.read_text() == text.replace("<password>stored</password>", "")


def test_credential_update_keeps_unedited_fields(console, page):
    console.call("credential/save", name="shop", login=" bob ", secret="one", description="a\nb")
    page.navigate("credentials")
    page.click("Change shop")
    page.fill("Password", "two")
    page.click("Save")
    page.wait_for_text("Saved shop.")
    assert console.call("credentials")["credentials"] == [
        {"name": "shop", "login": " bob ", "description": "a\nb", "file": False}]
