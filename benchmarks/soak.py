"""Kills cards, tables and supervisors under several calling programs, and checks the outcome."""

import multiprocessing
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import click
import psutil
from rich.progress import track

from scorecards import Scorekeeper, Table
from scorecards.games import GAMES
from supervisor import logs
from supervisor.testing.processes import Census

SHARED = [f"shared{number}" for number in range(4)]
TIMEOUT = 2.0


class Report(NamedTuple):
    points: Counter[str]  # What this program wrote on each shared card, and was told stands.
    writes: Counter[str]
    games: int
    calls: int
    slowest: float


def caller(directory: str, number: int, done: Any, reports: Any) -> None:
    """Scores on the shared cards, and plays rolled games of its own. Any error ends it."""
    chance, points, writes = random.Random(number), Counter[str](), Counter[str]()
    games = calls = 0
    slowest = 0.0

    def call(method: Any, *args: Any, **kwargs: Any) -> Any:
        nonlocal calls, slowest
        began = time.monotonic()
        reply = method(*args, **kwargs)
        calls, slowest = calls + 1, max(slowest, time.monotonic() - began)
        return reply

    with Scorekeeper(directory) as keeper:
        shared = [keeper.card(name) for name in SHARED]
        while not done.is_set():
            table = call(
                keeper.new_table, "yatzy", ["me"], name=f"t{number}", upper_bonus=False, rolled=True
            )
            own, written = table.card("me"), 0
            for box in GAMES["yatzy"].boxes:
                dice = call(table.roll, "me") if chance.random() < 0.5 else call(own.roll)
                written += call(table.register, "me", box)
                card, amount = chance.choice(shared), 50 * chance.randrange(20)
                assert call(card.register, points=amount) == amount
                points[card.player] += amount
                writes[card.player] += 1
                if chance.random() < 0.2:
                    assert call(table.undo).dice == dice
                    call(own.register, box)
            assert call(own.total) == written
            assert sum(entry.action == "rolled" for entry in call(own.history)) == 15
            assert table.status().finished and not logs_a_letter(table)
            call(keeper.remove, own.table)
            games += 1
    reports.put(Report(points, writes, games, calls, slowest))


def logs_a_letter(table: Table) -> bool:
    return any("letter" in record.fields for record in logs.Reader(table.log_path))


def usage(processes: list[psutil.Process]) -> list[tuple[int, float]]:
    """The least descriptors and resident MiB of each over a moment, as calls come and go."""
    looks = []
    for _ in range(20):
        looks.append([(p.num_fds(), p.memory_info().rss / 2**20) for p in processes])
        time.sleep(0.02)
    return [(min(n for n, _ in own), min(m for _, m in own)) for own in zip(*looks, strict=True)]


def strike(keeper: Scorekeeper, chance: random.Random, root_too: bool) -> str:
    while True:
        paths = {child.pid: child.path for child in keeper.tree.which_children() if child.pid}
        luck = chance.random()
        is_root = root_too and luck < 0.02
        freeze = chance.random() < 0.002 and (is_root or not root_too)
        with suppress(psutil.NoSuchProcess, IndexError):
            victim = psutil.Process(keeper.supervisor_pid if is_root else chance.choice([*paths]))
            if freeze:
                victim.send_signal(signal.SIGSTOP)
                continue
            victim.kill()
            return (
                "supervisors" if is_root else "tables" if paths[victim.pid][0] == "@" else "cards"
            )


@click.command()
@click.option("--kills", default=10_000)
@click.option("--callers", default=4)
@click.option("--seed", default=1)
def soak(kills: int, callers: int, seed: int) -> None:
    """The first half kills supervisors too. The second spares one, so that a leak would show."""
    census, chance, spawn = Census(), random.Random(seed), multiprocessing.get_context("spawn")
    done, reports, began = spawn.Event(), spawn.Queue(), time.monotonic()
    with tempfile.TemporaryDirectory() as directory:
        census.directories.add(Path(directory))
        with Scorekeeper(directory, timeout=TIMEOUT) as keeper:
            shared = [keeper.new_card(name, "greed") for name in SHARED]
            programs = [
                spawn.Process(target=caller, args=(directory, number, done, reports), daemon=True)
                for number in range(callers)
            ]
            for program in programs:
                program.start()
            killed = Counter[str]()
            for number in track(range(kills), description="kill -9"):
                if any(program.exitcode is not None for program in programs):
                    sys.exit("a calling program failed")
                if number == kills * 6 // 10:
                    pids = [keeper.supervisor_pid, *(program.pid for program in programs)]
                    before = usage(watched := [psutil.Process(pid) for pid in pids])
                killed[strike(keeper, chance, root_too=number < kills // 2)] += 1
                time.sleep(chance.uniform(0, 0.03))
            after = usage(watched)
            done.set()
            heard: list[Report] = [reports.get(timeout=60) for _ in programs]
            for program in programs:
                program.join()
            problems = [
                f"{card.player} differs from what its callers were told"
                for card in shared
                if card.total() != sum(report.points[card.player] for report in heard)
                or len(card.history()) != sum(report.writes[card.player] for report in heard)
            ]
        problems += [f"left behind: {process}" for process in census.sweep()]
    print(f"Killed {dict(killed)} in {time.monotonic() - began:.0f} s, seed {seed}.")
    print(f"{sum(r.calls for r in heard):,} calls, {sum(r.games for r in heard):,} whole games.")
    print(f"The slowest call took {max(report.slowest for report in heard):.2f} s.")
    for name, old, new in zip(["supervisor"] + ["caller"] * callers, before, after, strict=True):
        print(f"{name}: {old[0]} → {new[0]} descriptors, {old[1]:.1f} → {new[1]:.1f} MiB")
        if new[0] > old[0] + 4 * callers or new[1] > old[1] + 2:
            problems.append(f"a {name} grew")
    if problems:
        sys.exit("\n".join(problems))
    print("Nothing was lost, doubled, hung or orphaned.")


if __name__ == "__main__":
    soak()
