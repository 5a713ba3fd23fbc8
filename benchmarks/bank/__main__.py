"""Rounds of kills and troubles. Each ends with the death of everything at once, and an audit."""

import multiprocessing
import random
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, closing, suppress
from multiprocessing.process import BaseProcess
from pathlib import Path

import click
import psutil
from rich.progress import track

from benchmarks.bank.audit import audit, close_books
from benchmarks.bank.callers import caller
from benchmarks.bank.evidence import evidence
from benchmarks.bank.letters import operator
from benchmarks.bank.notes import notes
from benchmarks.bank.servers import members, open_bank
from benchmarks.bank.troubles import TROUBLES, now_and_then
from supervisor.testing.processes import Census
from supervisor.tree import Tree

ROUND = 200  # Kills between two deaths of everything.


def strike(tree: Tree, programs: list[BaseProcess], chance: random.Random) -> str:
    [kind] = chance.choices(["members", "programs", "families", "roots"], [92, 6, 1, 1])
    while True:
        [family] = chance.choices(["accounts", "tellers", "branches"], [20, 2, 1])
        with suppress(psutil.NoSuchProcess, IndexError):
            if kind == "members":
                pids = list(members(tree, family).values())
            elif kind == "programs":
                pids = [program.pid for program in programs if program.pid]
            elif kind == "families":
                pids = [tree.pid(family)]
            else:
                pids = [tree.pid()]
            psutil.Process(chance.choice(pids)).kill()
            return kind
        if any(program.exitcode is not None for program in programs):
            return "nobody"  # It may have been the last that could wake a member.
        time.sleep(0.01)


@click.command()
@click.option("--kills", default=2000)
@click.option("--callers", default=8, help="Half of them pay, and half transfer.")
@click.option("--seed", default=1)
def bank(kills: int, callers: int, seed: int) -> None:
    """Every third round is calm: it has only kills, and no payment may meet an error."""
    census, chance = Census(), random.Random(seed)
    forks = multiprocessing.get_context("forkserver")  # Or programs would mostly die importing.
    forks.set_forkserver_preload(["benchmarks.bank.callers", "benchmarks.bank.letters"])
    killed, began = Counter[str](), time.monotonic()
    problems: list[str] = []

    def start(number: int, is_calm: bool, count: int = sys.maxsize) -> BaseProcess:
        if number == callers:
            program = forks.Process(target=operator, args=(directory, is_calm), daemon=True)
        else:
            args = directory, number, seed, count, is_calm
            program = forks.Process(target=caller, args=args, daemon=True)
        program.start()
        return program

    def play_round(strikes: int, is_calm: bool) -> None:
        programs = [start(number, is_calm) for number in range(callers + 1)]
        with ExitStack() as mending:
            troubles = [
                mending.enter_context(closing(now_and_then(trouble, tree, chance)))
                for trouble in ([] if is_calm else TROUBLES)
            ]
            mending.callback(kill_everything, programs)  # While the troubles last.
            for _ in range(strikes):
                killed[strike(tree, programs, chance)] += 1
                for trouble in troubles:
                    next(trouble)
                time.sleep(chance.uniform(0, 0.05))
                for number, program in enumerate(programs):
                    if program.exitcode == -9:
                        programs[number] = start(number, is_calm)
                    elif program.exitcode is not None:
                        sys.exit("a calling program failed")

    def kill_everything(programs: list[BaseProcess]) -> None:
        everything: list[psutil.Process | BaseProcess] = [*census.newcomers(), *programs]
        for process in everything:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        killed["everything"] += 1
        for program in programs:
            program.join()

    with tempfile.TemporaryDirectory() as folder:
        census.directories.add(directory := Path(folder).resolve() / "tree")
        with open_bank(directory) as tree:
            for done in track(range(0, kills, ROUND), description="kill -9"):
                is_calm = done // ROUND % 3 == 2
                play_round(min(ROUND, kills - done), is_calm)
                if problems := audit(tree, is_calm):
                    break
            for number in range(callers):  # Each learns what became of its last call.
                (program := start(number, is_calm=True, count=1)).join(60)
                problems += ["a calling program failed"] * (program.exitcode != 0)
            diaries = [notes(directory, f"caller{number}") for number in range(callers)]
            told = dict(line.split() for diary in diaries for line in diary)
            problems = problems or audit(tree, is_calm=True)
            met = evidence(directory, told)  # Before the last check puts more members to sleep.
            problems += close_books(tree, told)
        problems += [f"left behind: {process}" for process in census.sweep()]
    print(f"Killed {dict(killed)} in {time.monotonic() - began:.0f} s, seed {seed}.")
    print(f"Callers were told {dict(Counter(told.values()))}.")
    for what, count in met.items():
        print(f"{count:7,} {what}")
        problems += [f"this proves too little: 0 {what}"] * (count == 0)
    if problems:
        sys.exit("\n".join(problems))
    print("The sum held. Each payment arrived once and in order, and each transfer was made once")
    print("or not at all, as its caller was told. No dead letter is left, and no orphan.")


if __name__ == "__main__":
    bank()
