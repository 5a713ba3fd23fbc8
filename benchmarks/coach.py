"""The coach: building its table beside `yatzy-solver`, and advice from it."""

import os
import subprocess
import sys
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import NamedTuple
from unittest.mock import patch

from benchmarks.timing import interleave, spell, timed
from scorecards import Scorekeeper

# The same rules, by its names.
RIVALS = {"yatzy": "yatzy-scandinavian", "yahtzee": "american+forced-joker"}
ROUNDS = 3

# Each build has an interpreter of its own. Ours also imports NumPy and saves its table.
_OURS = """
from scorecards.coach.tables import strategy_for
from scorecards.coach.variant import Variant
from scorecards.games import GAMES
from scorecards.games.box_card import Boxes
game = GAMES[{!r}]
variant = Variant(game, True, next(iter(game.jokers), None))
print(strategy_for(variant).expected(Boxes(*variant).sheet()))
"""
_THEIRS = """
from yatzy_solver import Solver, Variant
print(Solver.build(Variant({!r})).state_value("upper 0 | filled -"))
"""
# `ru_maxrss` would count this process too, from before the child's `exec`.
_PEAK = "print(open('/proc/self/status').read().partition('VmHWM:')[2].split()[0])"


class Build(NamedTuple):
    seconds: float
    peak_mib: float
    average: float


def coach(folder: Path) -> str:
    """Its tables, as Markdown."""
    builds = [
        "| Build | scorecards | yatzy-solver | Target | Measured | Peak, of 500 MiB | Theirs |",
        "|---|--:|--:|--:|--:|--:|--:|",
    ]
    calls = ["| Work | Median | p99 |", "|---|--:|--:|"]
    for game, rival in RIVALS.items():
        caches = [folder.absolute() / f"{game}{number}" for number in range(ROUNDS)]
        rounds = [
            [_build(p, c) for p in (_OURS.format(game), _THEIRS.format(rival))] for c in caches
        ]
        ours, theirs = (_typical(side) for side in zip(*rounds, strict=True))
        assert abs(ours.average - theirs.average) < 1e-6, "they solved different games"
        ratio = ours.seconds / theirs.seconds
        builds.append(
            f"| {game} | {spell(ours.seconds)} | {spell(theirs.seconds)} | 0.5× "
            f"| {ratio:.2f}×{' (missed)' * (ratio > 0.5)} "
            f"| {ours.peak_mib:.0f} MiB | {theirs.peak_mib:.0f} MiB |"
        )
        with patch.dict(os.environ, XDG_CACHE_HOME=str(caches[0])):
            calls += _advice(folder / "cards", game)
    return "\n".join([*builds, "", *calls])


def _build(program: str, cache: Path) -> Build:
    env, began = os.environ | {"XDG_CACHE_HOME": str(cache)}, perf_counter()
    printed = subprocess.check_output([sys.executable, "-c", program + _PEAK], env=env)
    average, peak_kib = map(float, printed.split())
    return Build(perf_counter() - began, peak_kib / 1024, average)


def _typical(builds: tuple[Build, ...]) -> Build:
    seconds, peaks, averages = zip(*builds, strict=True)
    return Build(median(seconds), max(peaks), averages[0])


def _advice(folder: Path, game: str) -> list[str]:
    """On an empty card, with five different dice and two rolls left, there is most to weigh."""
    with Scorekeeper(folder) as keeper:
        card = keeper.new_card("ann", game, table=game)
        advice = timed(lambda: card.advice("12346", 2))
        first = advice()
        later = interleave({game: advice}, rounds=1000)[game]
    return [
        f"| {game}: a program's first advice, which loads the table | {spell(first)} | |",
        f"| {game}: advice | {later} |",
    ]
