"""The commands, transcripts and links of the manual are correct."""
import re

import pytest

import certificates
import manual
from command import BUILD, ROOT

PAGES = sorted(path.name for path in ROOT.glob("docs/*.md"))

# The pages whose commands run here, with shell code that sets up their preconditions.
PAGE_SETUP = {
    "getting-started.md": "",
    "pipelines.md": f"ln -s '{ROOT}/examples' .",
    "security.md": f"""
        cp "$FILES"/ca.pem "$FILES"/client.p12 .
        echo {certificates.PASSPHRASE} >passphrase.txt
        exec <<<secret-of-bob""",
    "failures.md": """
        echo '<flow><input><url>${BROKER_URL}</url><queue>orders</queue></input></flow>' >orders.xml
        echo {} >corrected.json
        printf 'bad\\ngood\\n' | warren send --url "$BROKER_URL" --queue orders --lines
        warren listen --url "$BROKER_URL" --queue orders --attempts 1 --order-by queue --count 1 \\
            -- grep good
        ID=$(warren failed list orders.xml | awk 'NR == 2 { print $1 }')""",
}
NEED_INSTALLATION = {"installing.md", "embedding.md", "plugins.md"}  # see test_install.py
# These show a browser, Node-RED, a web service or ./dev. An entry in PAGE_SETUP would run their
# commands too.
NOT_RUN = {"console.md", "http.md", "node-red.md", "performance.md", "architecture.md"}


@pytest.mark.long
@pytest.mark.parametrize("name", PAGE_SETUP)
def test_page_commands_produce_documented_output(warren, broker, name):
    manual.run_page(warren, manual.read_page(name), PAGE_SETUP[name], env={
        "FILES": broker.files, "AMQPS_URL": f"amqps://127.0.0.1:{broker.tls_port}"})


def test_commands_of_readme_work(warren):
    manual.run_page(warren, manual.read_page("../README.md", "Use"))


@pytest.mark.parametrize("block", [
    "sh\nfalse\ntrue", "sh\nfalse && true\ntrue", "sh\nfalse | true", "console\n$ echo a\nb",
    "console\n$ echo a", "console\n$ seq 2\n1"])
def test_incorrect_page_fails(warren, block):
    with pytest.raises(AssertionError, match="exit 1|printed"):
        manual.run_page(warren, f"```{block}\n```")


def test_every_page_with_commands_is_classified():
    pages_with_commands = {name for name in PAGES
                           if any(manual.parse_commands(manual.read_page(name)))}
    assert pages_with_commands - NOT_RUN == PAGE_SETUP.keys() - NOT_RUN | NEED_INSTALLATION


def test_settings_page_is_current(warren):
    generated = warren.spawn(BUILD / "warren-reference", "markdown", BUILD / "rabbitmq.so",
                             BUILD / "sql.so", BUILD / "http.so").wait().out.decode()
    assert manual.read_page("settings.md") == generated, "run: make -C build/release settings-page"


def list_anchors(path):
    headings = re.findall(r"^#+ (.*)", manual.BLOCK.sub("", path.read_text()), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_has_target():
    broken = []
    for path in ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("examples/**/*.md"):
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", path.read_text()):
            target = path.parent / file if file else path
            if not target.exists() or (anchor and anchor not in list_anchors(target)):
                broken.append(f"{path.name}: {file}#{anchor}")
    assert broken == []
