"""Seeded programs of calls between servers, run under kills and then again without."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor

from supervisor.server import Refusal
from supervisor.tree import Child, Supervisor
from tests.banking import NAMES, Account, Journal, Teller
from tests.helpers import in_threads, log_lines, wait_until

SPEC = Supervisor(
    [
        Child("teller", Teller, ("deputy",)),
        Child("deputy", Teller, (None,)),
        Child("journal", Journal),
        *(Child(name, Account) for name in NAMES),
    ]
)


def open_bank(supervised):
    tree = supervised(SPEC, preload=["tests.banking", "supervisor.tree"])
    for name in NAMES:
        tree.proxy(name).deposit(100)
    return tree


def outcome(teller, seed):
    try:
        return teller.serve(seed)
    except Refusal as refusal:
        return str(refusal)


def events(tree):
    logs = {
        child.name: log_lines(tree.directory / f"{child.name}.jsonl") for child in SPEC.children
    }
    return {name: [e for line in log[1:] for e in line["events"]] for name, log in logs.items()}


def test_kills_on_all_sides_change_nothing(supervised, faults):
    tree, heard, done = open_bank(supervised), {}, threading.Event()
    teller = tree.proxy("teller")

    def caller(number):
        chance = random.Random(number)
        while not done.is_set():
            own = chance.randrange(1 << 48)
            heard[own] = outcome(teller, own)

    with ThreadPoolExecutor(1) as thread:
        callers = thread.submit(in_threads, 3, caller)
        try:
            with faults.storm(tree, teller, tree.proxy("deputy"), seed=1, interval=0.05) as storm:
                wait_until(lambda: storm.kills >= 30, 120)
        finally:
            done.set()
    callers.result()
    stormy, calm = events(tree), open_bank(supervised)
    teller = calm.proxy("teller")
    assert {own: outcome(teller, own) for own in stormy["journal"]} == heard
    assert events(calm) == stormy
