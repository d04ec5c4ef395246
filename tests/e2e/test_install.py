"""Installs from a clone and from a tarball as the manual describes, and tests the installation."""
import re
import shlex
import shutil
import subprocess
import xml.etree.ElementTree as ET
from types import SimpleNamespace

import pytest

import manual
from command import ROOT, SYSTEM_PATH, Warren

# The tests share two installations.
pytestmark = pytest.mark.xdist_group("install")

BUILD_TIME = 1500


def run_command(*command, **options):
    result = subprocess.run(command, text=True, capture_output=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def install_warren(home, section, **variables):
    manual.run_page(Warren(home, None),
                    manual.read_page("installing.md", section), timeout=BUILD_TIME,
                    env={"HOME": str(home), "PATH": SYSTEM_PATH, "CFLAGS": "-O0", **variables})
    return home / ".local"


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """Installs from a clone of the work tree, including its uncommitted changes."""
    origin, home = tmp_path_factory.mktemp("origin"), tmp_path_factory.mktemp("clone")
    environment = {"PATH": SYSTEM_PATH, "HOME": str(home)}
    git = ["git", "--git-dir", origin, "--work-tree", ROOT]
    run_command("git", "init", "--bare", origin, env=environment)
    run_command(*git, "add", "--all", cwd=ROOT, env=environment)
    run_command(*git, "-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-m",
                "All", cwd=ROOT, env=environment)
    prefix = install_warren(home, "From a clone", REPOSITORY=origin.as_uri())
    files = run_command("git", "ls-files", cwd=home / "warren", env=environment).splitlines()
    run_command("make", "dist", cwd=home / "warren", env=environment)
    [tarball] = home.glob("warren/warren-*.tar.gz")
    tarball = shutil.move(tarball, home)
    shutil.rmtree(home / "warren")
    return SimpleNamespace(prefix=prefix, files=files, tarball=tarball)


@pytest.fixture(scope="module")
def tarball(clone, tmp_path_factory):
    home = tmp_path_factory.mktemp("tarball")
    shutil.copy(clone.tarball, home)
    prefix = install_warren(home, "From a tarball")
    shutil.rmtree(next(home.glob("warren-*/configure")).parent)
    return SimpleNamespace(prefix=prefix)


@pytest.fixture
def prefix(request, warren):
    """The prefix of the "tarball" (default) or "clone" installation. Puts it on PATH."""
    prefix = request.getfixturevalue(getattr(request, "param", "tarball")).prefix
    warren.environment.update(PATH=f"{prefix}/bin:{SYSTEM_PATH}",
                              PKG_CONFIG_PATH=f"{prefix}/lib/pkgconfig")
    return prefix


def read_stdout(warren, *command):
    return warren.spawn(*command).wait().out.decode()


def list_subcommands(warren):
    names = re.findall(r"^  warren (\w+)", read_stdout(warren, "warren", "--help"), re.M)
    assert "listen" in names
    return names


def list_flags(warren, subcommand):
    headings = re.findall(r"^  (--\S+(?: --no-\S+)?)",
                          read_stdout(warren, "warren", subcommand, "--help"), re.M)
    return set(re.findall(r"--[\w-]+", " ".join(headings)))


@pytest.mark.parametrize("prefix", ["clone", "tarball"], indirect=True)
def test_installation_runs_flow_and_restores_its_failure(warren, prefix):
    manual.run_page(warren, manual.read_page("getting-started.md"))


@pytest.mark.parametrize("name", ["embedding.md", "plugins.md"])
def test_hosts_and_plugins_build_against_installation(warren, prefix, name):
    (warren.directory / "examples").symlink_to(prefix / "share/doc/warren/examples")
    manual.run_page(warren, manual.read_page(name))


def test_tarball_contains_every_source_file(clone):
    packed = {name.partition("/")[2]
              for name in run_command("tar", "tf", clone.tarball).splitlines()}
    assert [name for name in clone.files
            if "/" in name and not name.startswith(".") and name not in packed] == []


def test_every_documented_file_is_installed(prefix):
    rows = re.findall(r"^\| (`.*?) \|", manual.read_page("installing.md", "What is installed"),
                      re.M)
    patterns = re.findall(r"`(.*?)`", " ".join(rows))
    assert patterns and [pattern for pattern in patterns if not any(prefix.glob(pattern))] == []


def test_man_page_is_valid_and_lists_every_command_and_flag(warren, prefix):
    man = warren.spawn("groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=2000n",
                       prefix / "share/man/man1/warren.1").wait()
    text = man.out.decode()
    assert man.err == ""
    for name in list_subcommands(warren):
        assert f"warren {name}" in text
        assert list_flags(warren, name) <= set(re.findall(r"--[\w-]+", text))
    for path in ROOT.glob("ui-descriptors/*.xml"):
        assert all(each.text in text for each in ET.parse(path).iter("help"))


def test_bash_completes_commands_verbs_flags_and_choices(warren, prefix):
    script = prefix / "share/bash-completion/completions/warren"

    def get_completions(*words):
        return set(read_stdout(warren, "bash", "-c", """
            . "$0"; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
            $(complete -p warren | sed 's/.*-F //; s/ .*//'); echo "${COMPREPLY[*]}"
            """, script, "warren", *words).split())

    assert get_completions("") == {*list_subcommands(warren), "--help", "--version"}
    for name in list_subcommands(warren):
        assert list_flags(warren, name) <= get_completions(name, "--")
    assert get_completions("failed", "") == {
        "list", "summary", "history", "show", "restore", "delete", "reassign"}
    assert get_completions("credentials", "") == {"add", "list", "remove"}
    assert get_completions("plugins", "") == {"list", "check"}
    assert get_completions("listen", "--queue-type", "") == {
        "default", "classic", "quorum", "stream"}
    assert get_completions("listen", "--queue-type", "=", "q") == {"quorum"}
    assert get_completions("send", "--no-p") == {"--no-persistent"}
    assert get_completions("send", "--attem") == get_completions("listen", "--", "--") == set()


def test_systemd_unit_is_valid_and_its_command_runs_flow(warren, amqp, queue, prefix):
    unit = prefix / "lib/systemd/system/warren@.service"
    verify = warren.spawn("systemd-analyze", "verify", "--man=no", unit).wait()
    assert "warren@" not in verify.err
    assert "warren.service" not in warren.spawn(
        "systemd-analyze", "verify", "--man=no", unit.with_name("warren.service")).wait().err

    directory = prefix / "etc/warren"
    directory.mkdir(parents=True)
    shutil.copy(warren.directory / warren.write_flow({"queue": queue}), directory / "shop.xml")
    amqp.fill_queue(queue, b"served")
    [command] = re.findall(r"^ExecStart=(.*)", unit.read_text(), re.M)
    service = warren.spawn(*shlex.split(command.replace("%i", "shop")))
    assert service.wait_for_lines(1) == [b"served"]
    service.stop()
