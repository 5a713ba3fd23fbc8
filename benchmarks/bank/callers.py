"""The calling programs. One that is killed goes on where its diary ends, under the same key."""

import random
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.bank.notes import note, notes
from benchmarks.bank.servers import BRANCHES, BUSY, NAMES, TELLERS, Bug, open_bank
from benchmarks.bank.troubles import trouble_in
from supervisor.calls import once
from supervisor.errors import DiskError, SupervisorError, Unanswered
from supervisor.server import Refusal
from supervisor.tree import Tree

WAYS = ["call", "cast", "chain"]


def caller(directory: Path, number: int, seed: int, count: int, is_calm: bool) -> None:
    """Even numbers pay, odd ones transfer. An error that no trouble explains ends the program."""
    first = len(notes(directory, f"caller{number}"))
    with open_bank(directory) as tree:
        for index in range(first, first + count):
            chance = random.Random(f"{seed} {number}-{index}")
            way = chance.choice(WAYS) if number % 2 else "payment"
            key, cents = f"{way}-{number}-{index}", chance.randrange(1, 50)
            if way == "payment":
                # Five in a row between one pair, so that one could overtake another.
                payer, payee = random.Random(f"{seed} {number} {index // 5}").sample(NAMES, 2)
                call = partial(tree.proxy(f"accounts/{payer}").pay, payee)
            else:
                call = transfer(tree, way, chance)
            insists = way == "payment" or chance.random() < 0.3
            outcome = ask(directory, partial(call, cents, key), key, insists, is_calm)
            if index % 5 == 4:
                time.sleep(0.05)  # A death here leaves a payment made, and its caller unaware.
            note(directory, f"caller{number}", f"{key} {outcome}")


def transfer(tree: Tree, way: str, chance: random.Random) -> partial[float]:
    teller, pair = chance.choice(TELLERS), chance.sample(BUSY, 2)
    if way == "call":
        return partial(tree.proxy(f"tellers/{teller}").move, *pair)
    branch = tree.proxy(f"branches/{chance.choice(BRANCHES)}")
    return partial(branch.order if way == "cast" else branch.relay, teller, *pair)


def ask(directory: Path, call: Callable[[], float], key: str, insists: bool, is_calm: bool) -> str:
    """What the caller was told in the end."""
    began, has_letter = time.time(), False
    while True:
        tried = time.time()
        try:
            with once(key):
                ran_at = call()
            if has_letter and ran_at > tried:
                return "resumed"
            return "repeated" if ran_at < began else "made"
        except (Refusal, SupervisorError, Bug) as error:
            if type(error) is Refusal:
                return "refused"
            trouble = trouble_in(f"{type(error).__name__}: {error}", is_calm)
            if not trouble or (is_calm and key.startswith("payment")):
                raise
            has_letter = any("letter" in line for line in getattr(error, "__notes__", ()))
            is_delayed = isinstance(error, DiskError) and error.maybe_applied
            if is_delayed:
                note(directory, "delays", key)
            if not insists:
                if isinstance(error, Unanswered) and not has_letter:
                    return "unsure"
                return "promised" if has_letter or is_delayed else "failed"
        time.sleep(0.05)
