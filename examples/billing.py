"""Subscriptions that renew each month through a flaky payment provider, and charge once each time.

python examples/billing.py

That runs a year in a few seconds, under kills, with the clock that tests use.
"""

import calendar
import random
import sqlite3
import tempfile
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime

from supervisor.server import Refusal, Server, cast, cast_at, every, now, retried, step
from supervisor.tree import Child, Family, Supervisor


@dataclass(frozen=True)
class Provider:
    """Stands for a payment provider's API. Like a real one, it knows a repeat by its key."""

    file: str

    def charge(self, key: str, customer: str, cents: int) -> str:
        with closing(self._connect()) as books, books:
            insert = "INSERT OR IGNORE INTO charges VALUES (?, ?, ?)"
            is_new = books.execute(insert, (key, customer, cents)).rowcount
        if is_new and random.random() < 0.3:  # The worst moment: the money has been taken.
            raise ConnectionError("the provider hung up")
        return f"receipt for {key}"

    def charges(self) -> dict[str, int]:
        with closing(self._connect()) as books:
            return dict(books.execute("SELECT customer, count(*) FROM charges GROUP BY customer"))

    def _connect(self) -> sqlite3.Connection:
        books = sqlite3.connect(self.file, timeout=30)
        books.execute("PRAGMA synchronous=OFF")  # Or a slow disk could outlast every process.
        books.execute("CREATE TABLE IF NOT EXISTS charges (key PRIMARY KEY, customer, cents)")
        return books


@dataclass(frozen=True)
class Subscribed:
    cents: int
    since: datetime


@dataclass(frozen=True)
class Billed:
    month: int  # From 0, as counted from the subscription.


@dataclass(frozen=True)
class Paid:
    month: int
    receipt: str


class Customer(Server):
    def __init__(self, name: str, provider: Provider) -> None:
        self.name, self.provider = name, provider
        self.plan: Subscribed | None = None
        self.unpaid: set[int] = set()

    def subscribe(self, cents: int) -> None:
        if self.plan:
            raise Refusal(f"{self.name} has subscribed already")
        self.emit(Subscribed(cents, now()))
        cast(self.renew, 0)

    def renew(self, month: int) -> None:
        """It is apart from the charge, so that a month that is never paid ends no subscription."""
        assert self.plan
        self.emit(Billed(month))
        cast(self.charge, month)
        cast_at(months_after(self.plan.since, month + 1), self.renew, month + 1)

    @retried(times=10, on=ConnectionError)
    def charge(self, month: int) -> None:
        assert self.plan
        # Made from the data, so it is the same in every try, and even after a backup is restored.
        key = f"{self.name}/{self.plan.since:%F}/{month}"
        receipt = step(self.provider.charge, key, self.name, self.plan.cents)
        self.emit(Paid(month, receipt))

    def owes(self) -> int:
        return len(self.unpaid) * self.plan.cents if self.plan else 0

    def apply(self, event: Subscribed | Billed | Paid) -> None:
        match event:
            case Subscribed():
                self.plan = event
            case Billed(month):
                self.unpaid.add(month)
            case Paid(month):
                self.unpaid.remove(month)


class Office(Server):
    """It keeps only sums. A name in its log would outlast that customer's erasure."""

    def __init__(self) -> None:
        self.owed: dict[str, int] = {}

    @every("0 3 1 1,7 *", zone="UTC")
    def close_half_year(self) -> None:
        total = sum(cents for _, cents in self.tree.scan("customers", "owes"))  # It wakes nobody.
        self.emit({f"{now():%Y-%m}": total})

    def reports(self) -> dict[str, int]:
        return self.owed

    def apply(self, event: dict[str, int]) -> None:
        self.owed |= event


def months_after(start: datetime, months: int) -> datetime:
    """One who subscribed on the 31st renews on the last day of a shorter month."""
    year, month = divmod(12 * start.year + start.month - 1 + months, 12)
    last_day = calendar.monthrange(year, month + 1)[1]
    return start.replace(year, month + 1, min(start.day, last_day))


def billing(provider: Provider) -> Supervisor:
    return Supervisor([Family("customers", Customer, (provider,)), Child("office", Office)])


def main() -> None:
    from supervisor.testing.faults import Faults

    faults, names = Faults(), ["ann", "bo", "cy"]
    with (
        tempfile.TemporaryDirectory() as folder,
        billing(provider := Provider(f"{folder}/provider.db")).start(
            f"{folder}/data", testing=True
        ) as tree,
    ):
        customers = [tree.proxy(f"customers/{name}", Customer) for name in names]
        for customer in customers:
            customer.subscribe(900)
        with faults.storm(*customers) as storm:
            for days in [30] * 12 + [1]:  # The last day is for the last retries.
                faults.skip_time(tree, days * 86400)
                faults.settle(tree)
        print(f"Charges in a year, through {storm.kills} kills: {provider.charges()}")
        print("Owed now:", dict(sorted(tree.scan("customers", "owes"))))
        print("Owed at each half-year:", tree.proxy("office", Office).reports())
        tree.erase("customers/cy")  # Her timer goes with her.
        faults.skip_time(tree, 10 * 86400)
        faults.settle(tree)
        print(f"After the next renewal, with Cy erased: {provider.charges()}")


if __name__ == "__main__":
    main()
