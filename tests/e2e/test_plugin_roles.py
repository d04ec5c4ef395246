"""`warren plugins check` on a plugin that leaves the functions of its missing role NULL."""
import pytest

from command import BUILD, ROOT


@pytest.mark.parametrize("role, missing_role", [("input", "output"), ("output", "input")])
def test_null_functions_of_missing_role_are_accepted_and_not_called(warren, queue, role,
                                                                    missing_role):
    warren.spawn("cc", "-shared", "-fPIC", "-I", ROOT / "include", "-o", "faulty.so",
                 ROOT / "tests/plugins/faulty.c").wait()
    check = warren.run("plugins", "check", "faulty.so", f"url={warren.url}", f"queue={queue}",
                       "connect-timeout=1m",
                       env={"FAULT": f"{role}-only", "SOUND_PLUGIN": str(BUILD / "rabbitmq.so")})
    rows = [line.decode().split() for line in check.lines]
    assert {row[0] for row in rows} == {"passed"}
    first_words = [row[1] for row in rows]
    assert first_words.count(role) == 5 and missing_role not in first_words
