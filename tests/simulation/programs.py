"""Those who use the tree: callers and an operator. They know only its public methods."""

import re
from collections import defaultdict
from contextlib import nullcontext, suppress
from itertools import count
from typing import NamedTuple

from supervisor._calling import tree as trees
from supervisor._os import clock, ids
from supervisor.calls import once
from supervisor.errors import (
    ChildExists,
    Deadlock,
    DiskError,
    Diverged,
    Erased,
    NotRunning,
    Refusal,
    StartError,
    Unanswered,
)
from tests.simulation import forgetting, oracle
from tests.simulation.bank import ACCOUNTS, LISTED, MEMBERS, TELLERS, Bug

# What the faults may do to a call. Any other error fails the run.
MISHAPS = (Bug, Deadlock, DiskError, Diverged, Erased, NotRunning, Refusal, StartError, Unanswered)


class Work(NamedTuple):
    tag: str
    path: str
    method: str
    args: tuple
    is_keyed: bool = False


class Callers:
    def __init__(self, world):
        self._world, self._random = world, world.kernel.random
        self._weights = defaultdict(lambda: self._random.choice([0.1, 1, 4]))  # By method.
        self._pause = self._random.choice([0.001, 0.005, 0.02])
        # Calls meet more often if they are to the same servers as the last.
        self._parties, self._habit = None, self._random.choice([0, 0.8, 0.95])
        self._numbers = count()
        self._keyed = []  # Any caller may make these again, whatever came of them.

    def run(self):
        tree, proxies = trees.this_tree(), {}
        while self._world.faults.are_on:
            is_repeat = self._keyed and self._random.random() < 0.15
            work = self._random.choice(self._keyed[-4:]) if is_repeat else self._new_work()
            with suppress(*MISHAPS):
                proxies[work.path] = proxies.get(work.path) or tree.proxy(work.path)
                self.call(proxies[work.path], work)
            clock.sleep(self._random.expovariate(1 / self._pause))

    def call(self, proxy, work):
        history, note = self._world.history, self._world.kernel.note
        is_first = work not in self._keyed
        if is_first and work.is_keyed and not self._world.has_cuts:
            self._keyed = [*self._keyed[-3:], work]
        self._world.work["calls"] += 1
        note("calls", work.path, work.method, work.args, "under a key" * work.is_keyed)
        try:
            with once(work.tag) if work.is_keyed else nullcontext():
                receipt = getattr(proxy, work.method)(*work.args)
        except MISHAPS as error:
            note("is told of", work.tag, repr(error), getattr(error, "maybe_applied", ""))
            if not work.is_keyed and _denies_effect(error):
                history.denied.add(work.tag)
        else:
            note("is told of", work.tag, receipt)
            self._world.hear(receipt)
            self._world.work["answers"] += 1

    def _new_work(self):
        random, tag = self._random, f"t{next(self._numbers)}"
        if self._parties is None or random.random() > self._habit:
            anyone = random.choice(LISTED + MEMBERS)
            self._parties = *random.sample(ACCOUNTS, 2), *random.sample(TELLERS, 2), anyone
        (payer, payee, teller, other_teller, anyone), amount = self._parties, random.randint(1, 99)
        calls = {
            "add": (anyone, tag, 0),
            "audit": (teller, tag, payer),
            "buy": (payer, tag, payee),
            "claim": (payer, tag),
            "delegate": (payer, tag, random.choice([payer, payee]), anyone),
            "forget": (payer, tag),
            "move": (teller, tag, payer, payee, amount),
            "order": (anyone, tag, teller, payer, payee),
            "pay": (payer, tag, payee, amount),
            "ponder": (payer,),
            "read": (anyone,),
            "relay": (teller, tag, other_teller, payer, payee, amount),
            "remind": (payer, tag, anyone, random.choice([0, 0.002, 0.02, 0.3, 3600])),
            "scatter": (payer, tag, payee, anyone, payer),
            "send": (payer, tag, anyone, random.choice([1, 1, 2, 6])),
            "set_closed": (payer, tag, random.random() < 0.3),
            "subscribe": (anyone, tag, teller, payee),
        }
        (method,) = random.choices(list(calls), [self._weights[name] for name in calls])
        path, *args = calls[method]
        return Work(tag, path, method, tuple(args), is_keyed=random.random() < 0.4)


def _denies_effect(error):
    if isinstance(error, Bug | Refusal):
        return "refunded" not in str(error) and not hasattr(error, "__notes__")  # Of a letter.
    return error.maybe_applied is False


def operate(world):
    """Now and then, retry some of the dead letters."""
    while world.faults.are_on:
        clock.sleep(world.kernel.random.uniform(0, 0.4))
        retry_letters(world, at_most=3)


def retry_letters(world, at_most=None):
    """In any order. Returns whether there were any."""
    tree = trees.this_tree()
    world.kernel.random.shuffle(letters := sorted(tree.dead_letters(), key=lambda own: own.id))
    for letter in letters[:at_most]:
        # It would only fail again.
        is_settled = re.search(f"refunded|^Erased|{oracle.CUT_OFF}", letter.cause)
        world.kernel.note("discards" if is_settled else "retries", letter.id, letter.args)
        with suppress(*MISHAPS):
            (tree.discard if is_settled else tree.retry)(letter)
    return bool(letters)


def stop_for(world, path, seconds):
    tree = trees.this_tree()
    with suppress(*MISHAPS):
        tree.terminate_child(path)
        world.faults.count("stop", path, seconds)
    clock.sleep(seconds)
    with suppress(ChildExists):  # It was not stopped after all.
        _insist(tree.restart_child, path)


def put_to_sleep(world, path):
    with suppress(*MISHAPS):
        trees.this_tree().sleep_child(path)
        world.faults.count("sleep", path)


def close_the_books(world):
    """Once the faults have ended. It returns when all work has."""
    while any(map(world.kernel.living, ["caller", "operator", "helper", "backup"])):
        clock.sleep(0.05)
    _insist(trees.this_tree().pid)
    _await_end_of_work(world)  # A member that has work must wake with no call.
    for path in LISTED + MEMBERS:
        _insist(_call, path, "read")
    _await_end_of_work(world)
    while paths := forgetting.remembering(world.directory):  # Only one that is awake forgets.
        for path in paths:
            _insist(_call, path, "read")
        clock.sleep(0.3)


def _await_end_of_work(world):
    while True:
        books = oracle.Books(world.directory, world.history.graves, world.archive)
        for path in books.closed():
            _insist(_call, path, "set_closed", f"opening-{ids.random_hex(4)}", False)
        if not retry_letters(world) and not oracle.is_work_left(books, world.history):
            return
        clock.sleep(0.3)


def _call(path, method, *args):
    getattr(trees.this_tree().proxy(path), method)(*args)


def _insist(act, *args):
    while True:
        with suppress(*MISHAPS):
            return act(*args)
        clock.sleep(0.1)
