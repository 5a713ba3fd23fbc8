"""What goes wrong besides the kills. Each trouble comes and goes by itself."""

import random
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from itertools import repeat

import psutil

from benchmarks.bank.servers import BRANCHES, BUSY, TELLERS, bug_switch, members
from supervisor.tree import Tree

# It takes a step after each kill, and is mended when it is closed.
Spell = Generator[None, None, None]

# What each trouble puts into an error, or into a letter's cause.
SIGNS = {
    "a stop": "NotRunning",
    "a teller's bug": "a teller's bug",
    "a payee's bug": "a payee's bug",
    "a full disk": "DiskError",
}


def trouble_in(cause: str, is_calm: bool) -> str | None:
    if "Unanswered" in cause:  # On a slow machine, kills alone can keep a transfer from its end.
        return "deaths in a row"
    return next((trouble for trouble, sign in SIGNS.items() if sign in cause and not is_calm), None)


def stop(tree: Tree, chance: random.Random) -> Spell:
    tree.terminate_child(path := f"accounts/{chance.choice(BUSY)}")
    try:
        yield from repeat(None)
    finally:
        tree.restart_child(path)


def bug(tree: Tree, place: str) -> Spell:
    (switch := bug_switch(tree.directory, place)).touch()
    try:
        yield from repeat(None)
    finally:
        switch.unlink()


def tellers_bug(tree: Tree, chance: random.Random) -> Spell:
    return bug(tree, f"{chance.choice(TELLERS)}.{chance.choice(['midway', 'late'])}")


def payees_bug(tree: Tree, chance: random.Random) -> Spell:
    return bug(tree, chance.choice(BUSY))


def full_disk(tree: Tree, chance: random.Random) -> Spell:
    """The kernel refuses one server's writes: all, or those past a point within its next record."""
    family, names = chance.choice(
        [("accounts", BUSY), ("tellers", TELLERS), ("branches", BRANCHES)]
    )
    path = f"{family}/{chance.choice(names)}"
    log = tree.directory / f"{path}.jsonl"
    size = log.stat().st_size if log.exists() else 0
    limit, limited = chance.choice([0, size + chance.randrange(200)]), set()
    usual, most = psutil.Process().rlimit(psutil.RLIMIT_FSIZE)
    try:
        while True:  # A limit dies with its process.
            with suppress(psutil.NoSuchProcess, KeyError):
                limited.add(process := psutil.Process(members(tree, family)[path]))
                process.rlimit(psutil.RLIMIT_FSIZE, (limit, most))
            yield
    finally:
        for process in limited:
            with suppress(psutil.NoSuchProcess):
                process.rlimit(psutil.RLIMIT_FSIZE, (usual, most))


TROUBLES = [stop, tellers_bug, payees_bug, full_disk]


def now_and_then(
    trouble: Callable[[Tree, random.Random], Spell], tree: Tree, chance: random.Random
) -> Spell:
    while True:
        yield from for_a_while(repeat(None), chance.uniform(0.5, 3))
        with closing(trouble(tree, chance)) as spell:
            yield from for_a_while(spell, chance.uniform(0.2, 0.8))


def for_a_while(steps: Iterator[None], seconds: float) -> Spell:
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        yield next(steps)
