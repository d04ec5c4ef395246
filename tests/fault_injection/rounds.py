"""Runs one round, and accounts for each of its numbers."""
import time
from dataclasses import dataclass, field

from .actions import ACTIONS, LIST_ARGUMENTS, RESTORE_ARGUMENTS
from .faults import FAULTS
from .plan import FaultRound
from .scenario import FLOW_FILE, OUTPUT_QUEUE, TIMEOUT, FlowSettings
from .workflow import REPAIRED_FILE, is_failing

POLL_INTERVAL = 0.05
# How long the output may be idle before a list or a restore is repeated.
RETRY_INTERVAL = 2
# Longer than a typical stall, whose measurement a list would distort.
STALL_LIST_INTERVAL = 8


@dataclass
class RoundResult:
    round: FaultRound
    lost_numbers: set = field(default_factory=set)
    restorable_count: int = 0
    queued_count: int = 0
    withheld_count: int = 0
    duplicate_count: int = 0
    reordered_count: int = 0
    longest_stall: float = 0
    was_always_synchronous: bool = False
    backlog_at_fault: int = 0

    def __str__(self):
        return (f"{self.round}: {len(self.lost_numbers)} lost {sorted(self.lost_numbers)[:20]}, "
                f"{self.withheld_count} withheld, {self.duplicate_count} duplicated, "
                f"a backlog of {self.backlog_at_fault} at the fault, "
                f"a stall of {self.longest_stall:.1f} s")


def select_succeeding(numbers):
    return {number for number in numbers if not is_failing(number)}


def measure_longest_stall(scenario, succeeding):
    """The longest time without output, until the numbers in `succeeding` are done or restorable.

    Runs in flight can hide a stall at first. A run fails if the broker nacks its output.
    """
    longest_stall = highest_depth = restorable_count = 0
    last_growth = last_listing = time.monotonic()
    while highest_depth + restorable_count < len(succeeding):
        depth, now = scenario.get_output_depth(), time.monotonic()
        if depth > highest_depth:
            longest_stall = max(longest_stall, now - last_growth)
            highest_depth, last_growth = depth, now
        elif now > last_growth + TIMEOUT:
            return TIMEOUT
        elif now > max(last_growth, last_listing) + STALL_LIST_INTERVAL:
            restorable_count = len(succeeding & list_restorable_numbers(scenario))
            last_listing = time.monotonic()
        time.sleep(POLL_INTERVAL)
    return longest_stall


def record_output(scenario, result, numbers, message):
    number = int(message.body)
    if number in scenario.received_numbers:
        # A killed broker can redeliver what this program acknowledged in an earlier round.
        result.duplicate_count += number in numbers or not message.redelivered
    elif not is_failing(number):
        result.reordered_count += number < scenario.highest_received
        scenario.highest_received = max(scenario.highest_received, number)
    scenario.received_numbers.add(number)


def collect_output(scenario, result, numbers, expected, idle_timeout):
    """Consumes the output until it has had `expected`, or is idle for `idle_timeout` seconds."""
    deadline = time.monotonic() + idle_timeout
    while not expected <= scenario.received_numbers and time.monotonic() < deadline:
        if depth := scenario.get_output_depth():
            for message in scenario.amqp.consume(OUTPUT_QUEUE, depth):
                record_output(scenario, result, numbers, message)
            deadline = time.monotonic() + idle_timeout
        else:
            time.sleep(POLL_INTERVAL)


def list_restorable_numbers(scenario):
    records = scenario.run_until_success(*LIST_ARGUMENTS).records
    return {int(record["message"]["body"]) for record in records}


def list_queued_numbers(scenario):
    records = scenario.run_until_success(
        "peek", FLOW_FILE, "--json", "--messages", scenario.published_count).records
    return {int(record["body"]) for record in records if "body" in record}


def check_done_queued_or_restorable(scenario, result, numbers):
    """Lets the flow process its queue. One snapshot must then have each number not in the output.

    A message stays queued if a policy's max-length makes the parking queue reject it. The host
    holds it unacknowledged, so peek sees it only while the host is stopped.
    """
    deadline = time.monotonic() + TIMEOUT
    while True:
        collect_output(scenario, result, numbers, select_succeeding(numbers), RETRY_INTERVAL)
        pending = numbers - scenario.received_numbers
        restorable, queued = list_restorable_numbers(scenario), set()
        if not pending <= restorable and "max-length" in result.round.parking_policy:
            scenario.host.stop()
            restorable, queued = list_restorable_numbers(scenario), list_queued_numbers(scenario)
            scenario.start_host()
        # A missing number may be between two attempts, or between two queues.
        if pending <= restorable | queued or time.monotonic() > deadline:
            break
        time.sleep(5 * POLL_INTERVAL)
    result.restorable_count = len(pending & restorable)
    result.queued_count = len(pending & queued - restorable)
    result.lost_numbers = pending - restorable - queued


def restore_and_drain(scenario, result, numbers):
    """Repairs the workflow. Every queued or restorable number must then reach the output."""
    scenario.warren.touch(REPAIRED_FILE)
    expected = numbers - result.lost_numbers
    deadline = time.monotonic() + TIMEOUT
    while not expected <= scenario.received_numbers and time.monotonic() < deadline:
        scenario.run_until_success(*RESTORE_ARGUMENTS)
        collect_output(scenario, result, numbers, expected, RETRY_INTERVAL)
    result.lost_numbers |= expected - scenario.received_numbers
    (scenario.directory / REPAIRED_FILE).unlink()


def run_round(scenario, fault_round):
    result = RoundResult(fault_round)
    count = fault_round.message_count
    numbers = set(range(scenario.published_count, scenario.published_count + count))
    succeeding = select_succeeding(numbers)
    is_synchronous = fault_round.setup.mode == "synchronous"
    scenario.apply_settings(FlowSettings(is_synchronous, fault_round.uses_worker))
    scenario.set_policies(fault_round.source_policy, fault_round.parking_policy)

    with FAULTS[fault_round.fault](scenario) as inject_fault:
        # The first part is the backlog of the action, and the second that of the fault.
        first_count = count // 3
        scenario.publish_numbers(first_count)
        scenario.wait_for_output_depth(scenario.random.randrange(1, first_count // 2))
        with ACTIONS[fault_round.action](
                scenario, lambda: scenario.publish_numbers(count - first_count)):
            # A random delay varies how far a concurrent subcommand has got.
            time.sleep(scenario.random.uniform(0, 0.1))
            result.backlog_at_fault = max(0, len(succeeding) - scenario.get_output_depth())
            inject_fault()
            result.longest_stall = measure_longest_stall(scenario, succeeding)
        result.was_always_synchronous = is_synchronous and scenario.settings.is_synchronous
        check_done_queued_or_restorable(scenario, result, numbers)
        restore_and_drain(scenario, result, numbers)
    # A quorum queue can withhold a replaced consumer's messages until the killed node is back.
    if fault_round.fault == "leader killed" and result.lost_numbers:
        missing, result.lost_numbers = result.lost_numbers, set()
        restore_and_drain(scenario, result, missing)
        result.withheld_count = len(missing - result.lost_numbers)
    return result
