"""The same durable work, done by libraries that promise something like it."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import cast

from dbos import DBOS, SQLAlchemyDatasource
from eventsourcing.application import Application
from eventsourcing.domain import Aggregate, event
from sqlalchemy import text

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
def dbos_workflows(folder: Path) -> Iterator[dict[str, Work]]:
    """Those that keep the accounts in a table, and those that keep nothing: its least cost."""
    with closing(sqlite3.connect(file := folder.absolute() / "dbos.db")) as database:
        database.executescript(
            "PRAGMA journal_mode=WAL; CREATE TABLE accounts (name PRIMARY KEY, cents);"
            "INSERT INTO accounts VALUES ('a', 0), ('b', 0)"
        )
    url = f"sqlite:///{file}"
    DBOS(config={"name": "bench", "system_database_url": url, "log_level": "ERROR"})
    accounts = SQLAlchemyDatasource.create(url)
    update = text("UPDATE accounts SET cents = cents + :cents WHERE name = :name RETURNING cents")

    def add(name: str, cents: int) -> object:
        return accounts.sql_session().scalar(update, {"name": name, "cents": cents})

    def workflow(name: str, step: Callable[[str, int], object], amounts: dict[str, int]) -> Work:
        def run() -> None:
            for account, cents in amounts.items():
                step(account, cents)

        return cast(Work, DBOS.workflow(name=name)(run))

    steps = {"DBOS": accounts.transaction(add), "DBOS, empty steps": DBOS.step()(lambda *_: 0)}
    works = {"increment": {"a": 1}, "transfer": {"a": -1, "b": 1}}
    workflows = {
        f"{work}, {kind}": workflow(f"{work}, {kind}", step, amounts)
        for work, amounts in works.items()
        for kind, step in steps.items()
    }
    name, empty = "three steps, DBOS, empty steps", steps["DBOS, empty steps"]
    workflows[name] = workflow(name, empty, dict.fromkeys("abc", 1))
    DBOS.launch()
    try:
        yield workflows
    finally:
        DBOS.destroy()
