"""A short, seeded run of the fault suite."""
import pytest

from fault_injection.actions import ACTIONS, PEEK_COUNT
from fault_injection.faults import FAULTS
from fault_injection.runner import parse_options, run_suite
from fault_injection.workflow import FAILURE_INTERVAL

PREFETCH = 20
ROUND_COUNT, ROUND_SIZE = 13, 600
FAILING_COUNT = ROUND_SIZE // FAILURE_INTERVAL


@pytest.mark.long
def test_no_fault_or_operator_action_loses_message():
    results = run_suite(parse_options([
        f"--messages={ROUND_COUNT * ROUND_SIZE}", f"--faults={ROUND_COUNT}",
        f"--prefetch={PREFETCH}"]))
    rounds = [result.round for result in results]
    assert {fault_round.fault for fault_round in rounds} == set(FAULTS)
    assert {fault_round.action for fault_round in rounds} == set(ACTIONS)
    assert {fault_round.uses_worker for fault_round in rounds} == {False, True}
    assert {key for fault_round in rounds for key in fault_round.parking_policy} >= {
        "delivery-limit", "message-ttl", "max-length", "expires"}

    assert [result for result in results if result.lost_numbers] == []
    assert min(result.restorable_count + result.queued_count + result.withheld_count
               for result in results) >= FAILING_COUNT
    # Each message that the host or one of two subcommands has in flight can be published again,
    # and delivered again. A killed broker also loses the acks that it had not yet written.
    max_duplicates = 2 * (PREFETCH + 2 * max(PEEK_COUNT, FAILING_COUNT))
    assert [result for result in results
            if result.was_always_synchronous and result.round.fault != "broker killed"
            and result.duplicate_count > max_duplicates] == []
