"""The same durable work, done by libraries that promise something like it."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from dbos import DBOS
from eventsourcing.application import Application
from eventsourcing.domain import Aggregate, event

Work = Callable[[], object]


class Counter(Aggregate):  # type: ignore[misc]
    def __init__(self) -> None:
        self.count = 0

    @event("Added")  # type: ignore[untyped-decorator]
    def add(self, amount: int) -> None:
        self.count += amount


@contextmanager
def eventsourcing_increment(folder: Path) -> Iterator[Work]:
    """At its fastest: the aggregate stays in memory, and is not read back for each call."""
    env = {"PERSISTENCE_MODULE": "eventsourcing.sqlite", "SQLITE_DBNAME": f"{folder}/events.db"}
    with closing(Application(env)) as application:
        application.save(counter := Counter())

        def increment() -> None:
            counter.add(1)
            application.save(counter)

        yield increment


@contextmanager
def dbos_increment_and_transfer(folder: Path) -> Iterator[tuple[Work, Work]]:
    """Its steps change only memory, so all that is timed is its own record of them."""
    with closing(sqlite3.connect(file := folder.absolute() / "dbos.db")) as database:
        database.execute("PRAGMA journal_mode=WAL")
    DBOS(config={"name": "bench", "system_database_url": f"sqlite:///{file}", "log_level": "ERROR"})
    cents = {"a": 0, "b": 0}

    def add(account: str, amount: int) -> int:
        cents[account] += amount
        return cents[account]

    step = DBOS.step()(add)

    def increment() -> None:
        step("a", 1)

    def transfer() -> None:
        step("a", -1)
        step("b", 1)

    workflows = DBOS.workflow()(increment), DBOS.workflow()(transfer)
    DBOS.launch()
    try:
        yield workflows
    finally:
        DBOS.destroy()
