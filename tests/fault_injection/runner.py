"""Runs the planned rounds, with one broker or cluster for each setup."""
import argparse
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from broker import run_cluster

from . import __doc__ as description
from .plan import plan_rounds
from .rounds import run_round
from .scenario import Scenario


def parse_options(arguments):
    parser = argparse.ArgumentParser(prog="./dev faults", description=description)
    parser.add_argument("--messages", type=int, default=1_000_000)
    parser.add_argument("--faults", type=int, default=200,
                        help="the number of rounds: 13 inject every fault, 26 in every setup")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--prefetch", default="auto")
    parser.add_argument("--deduplicate", action="store_true", help="set deduplicate-by")
    parser.add_argument("--jobs", type=int, default=2, help="brokers or clusters at a time")
    options = parser.parse_args(arguments)
    if options.faults < 1 or options.messages < 100 * options.faults:
        parser.error("--faults must be at least 1, and --messages at least 100 times --faults")
    return options


def run_scenario(setup, rounds, options):
    results = []
    with run_cluster(setup.node_count) as nodes, tempfile.TemporaryDirectory() as directory, \
            closing(Scenario(setup, nodes, Path(directory), options)) as scenario:
        for fault_round in rounds:
            try:
                results.append(run_round(scenario, fault_round))
            except Exception as error:
                error.add_note(f"in {fault_round}; the host's log ends:\n{scenario.get_log_tail()}")
                raise
            print(results[-1], file=sys.stderr, flush=True)
            if results[-1].lost_numbers:
                print(scenario.get_log_tail(), file=sys.stderr, flush=True)
    return results


def run_suite(options):
    """Returns a RoundResult for each round."""
    rounds_by_setup = {}
    for fault_round in plan_rounds(options.faults, options.messages, options.seed):
        rounds_by_setup.setdefault(fault_round.setup, []).append(fault_round)
    # Clusters are the slowest to start, so they go first.
    setups = sorted(rounds_by_setup, key=lambda setup: -setup.node_count)
    with ThreadPoolExecutor(options.jobs) as pool:
        jobs = [pool.submit(run_scenario, setup, rounds_by_setup[setup], options)
                for setup in setups]
        return [result for job in jobs for result in job.result()]
