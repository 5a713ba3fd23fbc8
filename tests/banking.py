"""Servers that call each other, for the tests of calls between servers."""

import os
import random
import signal
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from supervisor.server import Refusal, Server
from tests.servers import note, notes


class Frozen(Refusal):
    pass


@dataclass
class Memo:
    text: object = field(repr=False)


class Account(Server):
    def __init__(self):
        self.cents, self.frozen = 0, False

    def deposit(self, cents):
        if self.frozen:
            raise Frozen("the account is frozen")
        self.emit({"cents": cents})
        return self.cents

    def withdraw(self, cents):
        if cents > self.cents:
            raise Refusal("not enough money")
        self.emit({"cents": -cents})

    def freeze(self, frozen):
        self.emit({"frozen": frozen})

    def attach(self, memo):
        self.emit({"memo": memo})

    def balance(self):
        return self.cents

    def statement(self):
        """An answer that cannot be stored."""
        return complex(self.cents)

    def apply(self, event):
        self.cents += event.get("cents", 0)
        self.frozen = event.get("frozen", self.frozen)


def die_once(file):
    if not Path(file).exists():
        Path(file).touch()
        os.kill(os.getpid(), signal.SIGKILL)


def pause(file):
    """Says that it has got here, then waits for the test's word."""
    note(file, "paused")
    while "go" not in notes(file):
        time.sleep(0.002)


class Bank(Server):
    def __init__(self):
        self.transfers = 0

    def transfer(self, cents, pause_at=None, unstorable=None):
        ann, bob = self.tree.proxy("ann"), self.tree.proxy("bob")
        if ann.balance() < cents:
            raise Refusal("not enough money")
        ann.withdraw(cents)
        if pause_at:
            pause(pause_at)
        bob.deposit(cents)
        self.emit("transferred")
        return self.transfers

    def run(self, function, *args):
        """Its first argument cannot be stored, so after a death it waits for the resend."""
        return function(self.tree.proxy("ann"), self.tree.proxy("bob"), *args)

    def count(self):
        return self.transfers

    def apply(self, event):
        self.transfers += 1


NAMES = ["ann", "bob", "cy"]


class Journal(Server):
    def write(self, seed):
        self.emit(seed)

    def apply(self, event):
        pass


class Teller(Server):
    """Branches on its own state, on reads and on refusals, and may call the next teller."""

    def __init__(self, deputy):
        self.deputy, self.served = deputy, 0

    def serve(self, seed):
        if self.deputy:  # The order of the calls is the one thing that kills may change.
            self.tree.proxy("journal").write(seed)
        chance, story = random.Random(seed), []
        for _ in range(chance.randrange(1, 4)):
            payer = self.tree.proxy(NAMES[(self.served + len(story)) % 3])
            payee, cents = self.tree.proxy(chance.choice(NAMES)), chance.randrange(1, 60)
            try:
                story.append(self._act(chance, payer, payee, cents))
            except Refusal as refusal:
                story.append(repr(refusal))
        if chance.random() < 0.7:
            self.emit(story)
        if chance.random() < 0.2:
            raise Refusal(f"refused after {story}")
        return story

    def apply(self, event):
        self.served += 1

    def _act(self, chance, payer, payee, cents):
        if self.deputy and chance.random() < 0.3:
            return self.tree.proxy(self.deputy).serve(chance.random())
        if (balance := payer.balance()) % 4 == 0:
            payee.freeze(chance.random() < 0.4)
        payer.withdraw(cents)
        try:
            return balance + payee.deposit(cents)
        except Frozen:
            payer.freeze(False)
            return payer.deposit(cents)


def some_names():
    """A set that has been larger, and so has another order than a copy of it."""
    names = {f"name {number}" for number in range(200)}
    names.difference_update([f"name {number}" for number in range(18, 200)])
    return names


class Payroll(Account):
    def names(self):
        return some_names()

    def pay_all(self, diary, names=None):
        names = names or self.tree.proxy("ann").names()
        note(f"{diary}.orders", list(names))
        self.tree.proxy("bob").deposit(1), pause(diary)

    def tally(self):
        return Counter(cents=complex(self.cents))  # An answer that cannot be stored.

    def look_twice(self, diary):
        first = self.tree.proxy("ann").tally()
        return first, self.tree.proxy("bob").wait(diary)

    def wait(self, diary):
        pause(diary)
