"""Assigns a setup, a fault, an operator action and policies to each round, from a seed."""
import random
from collections import Counter
from dataclasses import dataclass

from .actions import ACTIONS, RESTARTING_ACTIONS
from .faults import FAULTS

MODES = ["synchronous", "asynchronous"]
# A process for each message is slow, so only one round in this many has a plain command.
COMMAND_INTERVAL = 11


@dataclass(frozen=True)
class Setup:
    mode: str
    queue_type: str
    node_count: int


@dataclass(frozen=True)
class FaultRound:
    setup: Setup
    fault: str
    action: str
    uses_worker: bool
    message_count: int
    source_policy: dict
    parking_policy: dict

    def __str__(self):
        return (f"{self.fault} with {self.action} ({self.setup.mode}, {self.setup.queue_type}, "
                f"{'worker' if self.uses_worker else 'command'}, policy {self.parking_policy})")


def list_cases(generator):
    """Every fault in every setup that it applies to. Each half of the list has every fault."""
    setups = [Setup(mode, queue_type, 1) for mode in MODES for queue_type in ("classic", "quorum")]
    generator.shuffle(setups)
    single_node_faults = [fault for fault in FAULTS if fault != "leader killed"]
    cases = []
    for half, mode in enumerate(MODES):
        cases += [(setups[(offset + index) % len(setups)], fault)
                  for offset in (2 * half, 2 * half + 1)
                  for index, fault in enumerate(single_node_faults)]
        cases.append((Setup(mode, "quorum", 3), "leader killed"))
    return cases


def list_parking_rules(setup, fault, action):
    """The policy keys under which the broker itself loses nothing in this round."""
    rules = [None]
    # Only a quorum queue that rejects on overflow dead-letters with confirms. Any other queue can
    # lose a message that it is dead-lettering when its node crashes.
    crashes_node = fault in ("broker killed", "leader killed")
    # On RabbitMQ 3.10, that dead-lettering can stall for good when the target's leader is killed.
    if not crashes_node or (setup.queue_type == "quorum" and fault != "leader killed"):
        rules.append("message-ttl")
    if not crashes_node:
        rules.append("max-length")
    # Only a connected listener can keep a queue from expiring.
    if (fault in ("connections cut", "memory alarm", "queues deleted")
            and action not in RESTARTING_ACTIONS):
        rules.append("expires")
    return rules


def generate_policies(generator, setup, parking_rule):
    """Returns the definitions for the input queue and for its parking queue."""
    source_policy = {}
    if setup.queue_type == "quorum":
        source_policy["delivery-limit"] = generator.choice([2, 2, 3, 5, 20])
    definitions = {
        None: {},
        "message-ttl": {"message-ttl": generator.choice([0, 100, 1000])},
        "max-length": {"max-length": generator.randint(1, 5), "overflow": "drop-head"},
        "expires": {"expires": generator.randint(5000, 10_000)},
    }
    return source_policy, source_policy | definitions[parking_rule]


def plan_rounds(round_count, message_count, seed):
    generator = random.Random(seed)
    cases = list_cases(generator)
    actions = generator.sample(list(ACTIONS), len(ACTIONS))
    rule_counts = Counter()
    rounds = []
    for index in range(round_count):
        setup, fault = cases[index % len(cases)]
        action = actions[index % len(actions)]
        # The rule that this mode has used least, so that a short run has all of them.
        rule = min(list_parking_rules(setup, fault, action),
                   key=lambda rule: (rule_counts[setup.mode, rule], rule != "expires",
                                     generator.random()))
        rule_counts[setup.mode, rule] += 1
        rounds.append(FaultRound(setup, fault, action, index % COMMAND_INTERVAL != 0,
                                 -(-message_count // round_count),
                                 *generate_policies(generator, setup, rule)))
    return rounds
