"""Accounts pay each other by casts while every kind of process is killed. The books must agree."""

import multiprocessing
import random
import sys
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import suppress
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

import click
import psutil
from rich.progress import track

from supervisor import logs
from supervisor.calls import once
from supervisor.server import Refusal, Server, cast
from supervisor.testing.processes import Census, wait_until
from supervisor.tree import Family, Supervisor, Tree

NAMES = [f"m{number}" for number in range(100)]
OPENING = 1000  # Cents in each account.
MAX_LIVE = 10
ROUND = 200  # Kills between two deaths of everything.

Payments = dict[tuple[str, str], list[str]]  # The keys for each payer and payee, in order.


class Account(Server):
    """It has no guard of its own against a payment that comes twice, or out of turn."""

    def __init__(self, name: str) -> None:
        self.name, self.cents = name, OPENING

    def pay(self, payee: str, cents: int, key: str) -> float:
        """Returns the time, by which a caller can tell a first reply that it gets again."""
        if cents > self.cents:
            raise Refusal("not enough money")
        cast(self.tree.proxy(f"accounts/{payee}").receive, self.name, cents, key)
        self.emit({"from": self.name, "to": payee, "cents": -cents, "key": key})
        return time.time()

    def receive(self, payer: str, cents: int, key: str) -> None:
        self.emit({"from": payer, "to": self.name, "cents": cents, "key": key})

    def balance(self) -> int:
        return self.cents

    def apply(self, event: Any) -> None:
        self.cents += event["cents"]

    def snapshot(self) -> int:
        return self.cents

    def restore(self, state: int) -> None:
        self.cents = state

    def on_stop(self) -> None:
        note(self.tree.directory / "sleeps.txt", self.name)


def note(file: Path, line: str) -> None:
    with file.open("a") as out:
        out.write(f"{line}\n")


def notes(file: Path) -> list[str]:
    return file.read_text().splitlines() if file.exists() else []


def open_bank(directory: Path) -> Tree:
    return Supervisor([Family("accounts", Account)]).start(directory, max_live=MAX_LIVE)


def caller(directory: Path, number: int, seed: int, payments: int) -> None:
    """Begins with the first payment that its diary lacks, under the same key. Any error ends it."""
    diary = directory / f"caller{number}.txt"
    first = len(notes(diary))
    with open_bank(directory) as tree:
        for index in range(first, first + payments):
            # Five in a row between one pair, so that one could overtake another.
            payer, payee = random.Random(f"{seed} {number} {index // 5}").sample(NAMES, 2)
            key, began = f"{number}-{index}", time.time()
            cents = random.Random(f"{seed} {key}").randrange(1, 50)
            try:
                with once(key):
                    paid_at = tree.proxy(f"accounts/{payer}", Account).pay(payee, cents, key)
                outcome = "repeated" if paid_at < began else "paid"
            except Refusal as refusal:
                if type(refusal) is not Refusal:
                    raise
                outcome = "refused"
            if index % 5 == 4:
                time.sleep(0.05)  # A death here leaves a payment made, and its caller unaware.
            note(diary, f"{key} {outcome}")


def books(directory: Path) -> tuple[Payments, Payments, int]:
    """What was paid, what arrived, and the sum. It reads the logs, and so wakes no member."""
    paid: Payments = defaultdict(list)
    arrived: Payments = defaultdict(list)
    total = OPENING * len(NAMES)
    for log in logs.find(directory):
        for _, event in logs.read_events(directory / log):
            side = paid if event["cents"] < 0 else arrived
            side[event["from"], event["to"]].append(event["key"])
            total += event["cents"]
    return paid, arrived, total


def audit(tree: Tree) -> list[str]:
    """With no caller alive: what is under way must arrive by itself."""

    def has_all_arrived() -> bool:
        paid, arrived, _ = books(tree.directory)
        return all(set(keys) <= set(arrived[pair]) for pair, keys in paid.items())

    tree.pid()  # A root comes back only when it is wanted.
    with suppress(AssertionError):
        wait_until(has_all_arrived)
    paid, arrived, total = books(tree.directory)
    problems = [f"the sum is {total:,}"] * (total != OPENING * len(NAMES))
    for pair in sorted({*paid, *arrived}):
        if paid[pair] != arrived[pair]:
            problems.append(f"{' to '.join(pair)}: paid {paid[pair]}, arrived {arrived[pair]}")
    return problems + [f"a dead letter: {letter}" for letter in tree.dead_letters()]


def close_books(tree: Tree, told: dict[str, str]) -> list[str]:
    """The logs must agree with what the callers were told, and the members with the logs."""
    made = Counter(key for keys in books(tree.directory)[0].values() for key in keys)
    problems = [
        f"payment {key} was made {made[key]} times, and its caller was told {told.get(key)}"
        for key in sorted({*made, *told})
        if made[key] != (told.get(key) in ("paid", "repeated"))
    ]
    total = sum(tree.proxy(f"accounts/{name}", Account).balance() for name in NAMES)
    return problems + [f"the balances add up to {total:,}"] * (total != OPENING * len(NAMES))


def strike(tree: Tree, programs: list[BaseProcess], chance: random.Random) -> str:
    [kind] = chance.choices(["members", "callers", "families", "roots"], [92, 6, 1, 1])
    while True:
        with suppress(psutil.NoSuchProcess, IndexError):
            if kind == "members":
                pids = [child.pid for child in tree.which_children("accounts") if child.pid]
            elif kind == "callers":
                pids = [program.pid for program in programs if program.pid]
            else:
                pids = [tree.pid("accounts" if kind == "families" else "")]
            psutil.Process(chance.choice(pids)).kill()
            return kind
        if all(program.exitcode is not None for program in programs):
            return "nobody"  # So no member will wake.
        time.sleep(0.01)


@click.command()
@click.option("--kills", default=2000)
@click.option("--callers", default=4)
@click.option("--seed", default=1)
def bank(kills: int, callers: int, seed: int) -> None:
    """Each round ends with the death of everything at once, and an audit."""
    census, chance = Census(), random.Random(seed)
    forks = multiprocessing.get_context("forkserver")  # Or callers would mostly die importing.
    forks.set_forkserver_preload(["click", "psutil", "rich.progress", "supervisor.tree"])
    killed, began = Counter[str](), time.monotonic()
    problems: list[str] = []

    def start(number: int, payments: int = sys.maxsize) -> BaseProcess:
        args = directory, number, seed, payments
        (program := forks.Process(target=caller, args=args, daemon=True)).start()
        return program

    def play_round(strikes: int) -> None:
        programs = [start(number) for number in range(callers)]
        for _ in range(strikes):
            killed[strike(tree, programs, chance)] += 1
            time.sleep(chance.uniform(0, 0.05))
            for number, program in enumerate(programs):
                if program.exitcode == -9:
                    programs[number] = start(number)
                elif program.exitcode is not None:
                    sys.exit("a calling program failed")
        everything: list[psutil.Process | BaseProcess] = [*census.newcomers(), *programs]
        for process in everything:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        killed["everything"] += 1
        for program in programs:
            program.join()

    with tempfile.TemporaryDirectory() as folder:
        census.directories.add(directory := Path(folder).resolve())
        with open_bank(directory) as tree:
            for done in track(range(0, kills, ROUND), description="kill -9"):
                play_round(min(ROUND, kills - done))
                if problems := audit(tree):
                    break
            for number in range(callers):  # Each learns what became of its last payment.
                (program := start(number, payments=1)).join(60)
                problems += ["a calling program failed"] * (program.exitcode != 0)
            diaries = [notes(directory / f"caller{number}.txt") for number in range(callers)]
            told = dict(line.split() for diary in diaries for line in diary)
            sleeps = len(notes(directory / "sleeps.txt"))
            problems = (problems or audit(tree)) + close_books(tree, told)
        problems += [f"left behind: {process}" for process in census.sweep()]
    outcomes = Counter(told.values())
    print(f"Killed {dict(killed)} in {time.monotonic() - began:.0f} s, seed {seed}.")
    print(f"{outcomes['paid'] + outcomes['repeated']:,} payments, {outcomes['refused']:,} refused.")
    print(f"{outcomes['repeated']:,} retries got the first reply. Members slept {sleeps:,} times.")
    if not (outcomes["repeated"] and sleeps):
        problems.append("this proves too little: it takes both such a retry and a sleep")
    if problems:
        sys.exit("\n".join(problems))
    print("The sum held. Each payment arrived once and in order. No dead letter, no orphan.")


if __name__ == "__main__":
    bank()
