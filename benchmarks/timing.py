"""Interleaved timing, so that a slow moment of the machine hits every contender alike."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from statistics import median
from time import perf_counter
from typing import NamedTuple

Trial = Callable[[], float]  # Does the work once, and returns the seconds that count.


class Timing(NamedTuple):
    median: float
    p99: float

    def __str__(self) -> str:
        return f"{spell(self.median)} | {spell(self.p99)}"


def spell(seconds: float) -> str:
    scale, unit = (
        (1e6, "µs") if seconds < 0.9995e-3 else (1e3, "ms") if seconds < 0.9995 else (1, "s")
    )
    return f"{seconds * scale:.3g} {unit}"


def timed(work: Callable[[], object]) -> Trial:
    def trial() -> float:
        began = perf_counter()
        work()
        return perf_counter() - began

    return trial


def interleave(trials: dict[str, Trial], rounds: int, each: int = 1) -> dict[str, Timing]:
    """Take turns, `each` times in a turn. A first round warms up and is not counted."""
    samples: dict[str, list[float]] = {name: [] for name in trials}
    for _ in range(rounds + 1):
        for name, trial in trials.items():
            samples[name] += [trial() for _ in range(each)]
    counted = {name: sorted(found[each:]) for name, found in samples.items()}
    return {name: Timing(median(s), s[int(len(s) * 0.99)]) for name, s in counted.items()}


@contextmanager
def one_core() -> Iterator[None]:
    """Pins this process, and so all that it starts."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def ratio_row(work: str, against: str, target: float, ratio: float) -> str:
    return f"| {work} | {against} | {target}× | {ratio:.3g}×{' (missed)' * (ratio > target)} |"
