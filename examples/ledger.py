"""Two accounts and a bank, moving money while all three are killed. No cent is lost or doubled.

python examples/ledger.py
"""

import os
import random
import signal
import tempfile
import threading
import time
from contextlib import suppress
from typing import Any

from supervisor.server import Refusal, Server
from supervisor.tree import Child, Supervisor, Tree


class Account(Server):
    def __init__(self) -> None:
        self.cents = 0

    def deposit(self, cents: int) -> None:
        self._change(cents, +1)

    def withdraw(self, cents: int) -> None:
        if cents > self.cents:
            raise Refusal(f"cannot withdraw {cents}: the balance is {self.cents}")
        self._change(cents, -1)

    def balance(self) -> int:
        return self.cents

    def apply(self, event: dict[str, Any]) -> None:
        self.cents += event["change"]

    def _change(self, cents: int, sign: int) -> None:
        if cents <= 0:
            raise Refusal("an amount must be positive")
        self.emit({"change": sign * cents})


class Bank(Server):
    def transfer(self, source: str, target: str, cents: int) -> None:
        """If the bank dies between the two steps, the call is sent again.

        The withdrawal is then recognised by its id and not repeated, and the deposit follows.
        """
        payer, payee = self.tree.proxy(source, Account), self.tree.proxy(target, Account)
        payer.withdraw(cents)
        payee.deposit(cents)


SPEC = Supervisor(
    [Child("ann", Account), Child("bob", Account), Child("bank", Bank)], name="ledger"
)


def kill_some(tree: Tree, kills: int) -> None:
    for _ in range(kills):
        time.sleep(0.03)
        with suppress(ProcessLookupError):
            os.kill(tree.pid(random.choice(["ann", "bob", "bank"])), signal.SIGKILL)


def main() -> None:
    with tempfile.TemporaryDirectory() as directory, SPEC.start(directory) as tree:
        ann, bob = tree.proxy("ann", Account), tree.proxy("bob", Account)
        bank = tree.proxy("bank", Bank)
        ann.deposit(1_000_000)
        killer = threading.Thread(target=kill_some, args=(tree, 30))
        killer.start()
        transfers = 0
        while killer.is_alive():
            bank.transfer("ann", "bob", 1)
            transfers += 1
        print(f"{transfers} transfers of one cent, through 30 kills.")
        print(f"Ann has {ann.balance()} and Bob has {bob.balance()}.")
        assert (ann.balance(), bob.balance()) == (1_000_000 - transfers, transfers)


if __name__ == "__main__":
    main()
