"""Accounts that pay each other by casts while they are killed. No cent is lost or doubled.

python examples/ledger.py
"""

import os
import random
import signal
import tempfile
import threading
import time
from collections import Counter
from contextlib import suppress

from supervisor.server import NotYet, Refusal, Server, cast
from supervisor.tree import Family, Supervisor, Tree


class Account(Server):
    def __init__(self, owner: str, opening_cents: int) -> None:
        self.owner, self.cents, self.deposits = owner, opening_cents, 0

    def pay(self, payee: str, cents: int) -> None:
        """The withdrawal and the cast are one record, so there is never one without the other.

        Nobody waits for the payee, so two accounts may pay each other at the same moment.
        """
        if not 0 < cents <= self.cents:
            raise Refusal(f"{self.owner} has {self.cents} cents, and cannot pay {cents}")
        self.emit({"paid": cents})
        cast(self.tree.proxy(f"accounts/{payee}", Account).deposit, cents)

    def deposit(self, cents: int) -> None:
        if cents <= 0:
            raise Refusal("a deposit must be positive")
        self.emit({"deposited": cents})

    def balance(self, after_deposits: int = 0) -> int:
        """A cast arrives a little later, so a caller may say how many deposits to wait for."""
        if self.deposits < after_deposits:
            raise NotYet
        return self.cents

    def apply(self, event: dict[str, int]) -> None:
        match event:
            case {"paid": cents}:
                self.cents -= cents
            case {"deposited": cents}:
                self.cents += cents
                self.deposits += 1


OWNERS, OPENING_CENTS = ["ann", "bob", "cyd"], 1_000_000
SPEC = Supervisor([Family("accounts", Account, args=(OPENING_CENTS,))], name="ledger")


def kill_some(tree: Tree, kills: int) -> None:
    for _ in range(kills):
        time.sleep(0.03)
        with suppress(ProcessLookupError):
            os.kill(tree.pid(f"accounts/{random.choice(OWNERS)}"), signal.SIGKILL)


def main() -> None:
    with tempfile.TemporaryDirectory() as directory, SPEC.start(directory) as tree:
        accounts = {owner: tree.proxy(f"accounts/{owner}", Account) for owner in OWNERS}
        paid, received = Counter[str](), Counter[str]()
        killer = threading.Thread(target=kill_some, args=(tree, 30))
        killer.start()
        while killer.is_alive():
            payer, payee = random.sample(OWNERS, 2)
            accounts[payer].pay(payee, 1)
            paid[payer] += 1
            received[payee] += 1
        print(f"{paid.total()} payments of one cent, through 30 kills.")
        for owner, account in accounts.items():
            cents = account.balance(after_deposits=received[owner])
            print(f"{owner} has {cents}.")
            assert cents == OPENING_CENTS - paid[owner] + received[owner]


if __name__ == "__main__":
    main()
