"""The CUnit tests of the ABI that need a broker."""
import pytest

from command import BUILD


@pytest.mark.threads
def test_abi_unit_tests_pass_against_broker(warren):
    units = warren.spawn(BUILD / "tests/units", warren.url, cwd=BUILD)
    units.wait_until(lambda: units.popen.poll() is not None, "the exit", 300)
    assert units.popen.returncode == 0, units.out.decode()
