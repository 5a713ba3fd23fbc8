"""The servers that the service workloads call. Their tree imports nothing else."""

import time

from supervisor.server import NotYet, Server, cast, cast_after, step


def _do_nothing(*_: object) -> int:
    return 0


class Account(Server):
    def __init__(self, name: str = "") -> None:
        self.cents = self.deposits = 0

    def add(self, cents: int) -> int:
        self.emit(cents)
        return self.cents

    def balance(self, after_deposits: int = 0) -> int:
        if self.deposits < after_deposits:
            raise NotYet(60)
        return self.cents

    def transfer(self, payer: str, payee: str, cents: int) -> None:
        self.tree.proxy(payer).add(-cents)
        self.tree.proxy(payee).add(cents)

    def take_steps(self, count: int) -> None:
        for _ in range(count):
            step(_do_nothing, "a", 1)

    def send(self, payee: str, cents: int) -> None:
        cast(self.tree.proxy(payee).add, cents)

    def remind(self, seconds: float) -> None:
        cast_after(seconds, self.add_lateness, time.time() + seconds)

    def add_lateness(self, due: float) -> None:
        self.emit(round((time.time() - due) * 1e6))

    def apply(self, event: int) -> None:
        self.cents += event
        self.deposits += 1


class SavedAccount(Account):
    def snapshot(self) -> tuple[int, int]:
        return self.cents, self.deposits

    def restore(self, state: tuple[int, int]) -> None:
        self.cents, self.deposits = state
