"""Workloads for what a service uses: inner calls, keys, casts, timers, families and asyncio."""

import asyncio
import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from itertools import count
from pathlib import Path
from time import perf_counter

from benchmarks.servers import Account
from benchmarks.timing import Timing, interleave, timed
from supervisor import logs
from supervisor.calls import acall, once
from supervisor.tree import Child, Family, Supervisor

ACCOUNTS = Supervisor([Child(name, Account) for name in ("a", "b", "teller")])
_FAMILY = Supervisor([Family("accounts", Account)])


def peers(folder: Path) -> dict[str, Timing]:
    from benchmarks.peers import dbos_workflows, eventsourcing_increment

    with (
        ACCOUNTS.start(folder / "tree") as tree,
        eventsourcing_increment(folder) as sourced,
        dbos_workflows(folder) as workflows,
    ):
        trials: dict[str, Callable[[], object]] = {
            "increment, supervisor": partial(tree.proxy("a").add, 1),
            "increment, eventsourcing": sourced,
            "transfer, supervisor": partial(tree.proxy("teller").transfer, "a", "b", 1),
            "three steps, supervisor": partial(tree.proxy("teller").take_steps, 3),
            **workflows,
        }
        return interleave({name: timed(work) for name, work in trials.items()}, 20, 25)


def keys(folder: Path) -> dict[str, Timing]:
    with ACCOUNTS.start(folder) as tree:
        account, numbers = tree.proxy("a"), count()

        def keyed() -> None:
            with once(f"order {next(numbers)}"):
                account.add(1)

        for _ in range(100_000):
            keyed()
        plain = partial(account.add, 1)
        trials = {"a key among 100,000": timed(keyed), "no key": timed(plain)}
        return interleave(trials, 50, 50)


def casts(folder: Path) -> dict[str, Timing]:
    with ACCOUNTS.start(folder) as tree:
        payer, payee, clock = map(tree.proxy, ("a", "b", "teller"))
        arrivals, reminders = count(10_000, 10_000), count(1)

        def write() -> None:
            for _ in range(10_000):
                payer.add(1)

        def send() -> None:
            for _ in range(10_000):
                payer.send("b", 1)
            payee.balance(next(arrivals))

        def lateness() -> float:
            before = clock.balance()
            clock.remind(0.02)
            return float(clock.balance(next(reminders)) - before) / 1e6

        found = interleave({"10,000 writes": timed(write), "10,000 casts": timed(send)}, 7)
        return found | interleave({"a timer's lateness": lateness}, 200)


def awaited(folder: Path) -> dict[str, Timing]:
    with ACCOUNTS.start(folder) as tree, asyncio.Runner() as runner:
        read = tree.proxy("a").balance

        async def one(in_thread: bool) -> float:
            began = perf_counter()
            await (asyncio.to_thread(read) if in_thread else acall(read))
            return perf_counter() - began

        async def crowd() -> None:
            await asyncio.gather(*(acall(read) for _ in range(1000)))

        trials = {
            "await, acall": lambda: runner.run(one(False)),
            "await, to_thread": lambda: runner.run(one(True)),
        }
        found = interleave(dict(trials), 50, 100)
        return found | interleave({"1,000 tasks' reads": timed(lambda: runner.run(crowd()))}, 20)


def members(folder: Path) -> dict[str, Timing]:
    def open_and_call(directory: Path) -> None:
        with _FAMILY.start(directory) as tree:
            tree.proxy("accounts/model").balance()

    trials, sizes = {}, (1000, 100_000)
    for size in sizes:
        with _FAMILY.start(directory := folder / str(size)) as tree:
            tree.proxy("accounts/model").add(1)
            for number in range(100):
                tree.proxy(f"accounts/timed{number}").remind(86_400)
        log = (directory / logs.path_of("accounts", "model")).read_bytes()
        for number in range(size - 101):
            (directory / logs.path_of("accounts", f"m{number}")).write_bytes(log)
        trials[f"open, {size:,} members"] = timed(partial(open_and_call, directory))
    os.sync()
    return interleave(trials, 20) | _health(folder, sizes)


def _health(folder: Path, sizes: tuple[int, ...]) -> dict[str, Timing]:
    """The whole command, over the directories that `members` has made."""
    trials = {}
    with ExitStack() as trees:
        for size in sizes:
            trees.enter_context(_FAMILY.start(directory := folder / str(size)))
            command = [sys.executable, "-m", "supervisor", "health", str(directory)]
            trials[f"health, {size:,} members"] = timed(partial(subprocess.check_output, command))
        return interleave(trials, 20)
