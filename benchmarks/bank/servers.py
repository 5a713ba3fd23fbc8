"""The bank. No server has a guard of its own against a call that comes twice, or out of turn."""

import time
from pathlib import Path
from typing import Any

from benchmarks.bank.notes import note
from supervisor.server import Refusal, Server, cast
from supervisor.tree import Family, Supervisor, Tree

NAMES = [f"m{number}" for number in range(100)]
BUSY = NAMES[:6]  # Transfers are among these few, so that a trouble is soon met.
TELLERS = ["t0", "t1", "t2"]
BRANCHES = ["b0", "b1"]
OPENING = 1000  # Cents in each account.
MAX_LIVE = 10
NO_MONEY = "not enough money"


class Bug(Exception):
    pass


def bug_switch(directory: Path, place: str) -> Path:
    return directory.with_name(f"{place}.bug")


def meet_bug(server: Server, whose: str, place: str) -> None:
    if bug_switch(server.tree.directory, place).exists():
        raise Bug(f"a {whose}'s bug")


class Account(Server):
    def __init__(self, name: str) -> None:
        self.name, self.cents = name, OPENING

    def pay(self, payee: str, cents: int, key: str) -> float:
        """Returns the time, by which a caller can tell a first reply that it gets again."""
        if cents > self.cents:
            raise Refusal(NO_MONEY)
        cast(self.tree.proxy(f"accounts/{payee}").receive, self.name, cents, key)
        self.emit({"did": "paid", "from": self.name, "to": payee, "cents": -cents, "key": key})
        return time.time()

    def receive(self, payer: str, cents: int, key: str) -> None:
        self.emit({"did": "arrived", "from": payer, "to": self.name, "cents": cents, "key": key})

    def withdraw(self, cents: int, key: str) -> None:
        if cents > self.cents:
            raise Refusal(NO_MONEY)
        self.emit({"did": "withdrawn", "cents": -cents, "key": key})

    def deposit(self, cents: int, key: str) -> None:
        meet_bug(self, "payee", self.name)
        self.emit({"did": "deposited", "cents": cents, "key": key})

    def balance(self) -> int:
        return self.cents

    def apply(self, event: Any) -> None:
        self.cents += event["cents"]

    def snapshot(self) -> int:
        return self.cents

    def restore(self, state: int) -> None:
        self.cents = state

    def on_stop(self) -> None:
        note(self.tree.directory, "sleeps", self.name)


class Clerk(Server):
    """It has no state. Its events are for the audit."""

    def __init__(self, name: str) -> None:
        self.name = name

    def apply(self, event: Any) -> None:
        pass


class Teller(Clerk):
    def move(self, payer: str, payee: str, cents: int, key: str) -> float:
        self.tree.proxy(f"accounts/{payer}", Account).withdraw(cents, key)
        meet_bug(self, "teller", f"{self.name}.midway")
        self.tree.proxy(f"accounts/{payee}", Account).deposit(cents, key)
        meet_bug(self, "teller", f"{self.name}.late")
        self.emit({"did": "moved", "key": key})
        return time.time()


class Branch(Clerk):
    def relay(self, teller: str, payer: str, payee: str, cents: int, key: str) -> float:
        self.tree.proxy(f"tellers/{teller}", Teller).move(payer, payee, cents, key)
        self.emit({"did": "relayed", "key": key})
        return time.time()

    def order(self, teller: str, payer: str, payee: str, cents: int, key: str) -> float:
        cast(self.tree.proxy(f"tellers/{teller}", Teller).move, payer, payee, cents, key)
        self.emit({"did": "ordered", "key": key})
        return time.time()


def open_bank(directory: Path) -> Tree:
    families = Family("accounts", Account), Family("tellers", Teller), Family("branches", Branch)
    return Supervisor(families).start(directory, max_live=MAX_LIVE)


def members(tree: Tree, family: str) -> dict[str, int]:
    """The PID of each that is awake, by its path."""
    return {child.path: child.pid for child in tree.which_children(family) if child.pid}
