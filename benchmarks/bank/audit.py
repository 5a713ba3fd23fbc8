"""The checks. They read the logs, and so wake no member."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Collection
from pathlib import Path

from benchmarks.bank.letters import tend
from benchmarks.bank.notes import notes
from benchmarks.bank.servers import NAMES, OPENING, Account
from supervisor import logs
from supervisor.tree import Tree

TOTAL = OPENING * len(NAMES)
PATIENCE = 30  # Seconds.
TRANSFER = ["withdrawn", "deposited", "moved"]
# The events that each way of sending money leaves. A key begins with its way.
STEPS = {
    "payment": ["paid", "arrived"],
    "call": TRANSFER,
    "cast": ["ordered", *TRANSFER],
    "chain": [*TRANSFER, "relayed"],
}


def way_of(key: str) -> str:
    return key.partition("-")[0]


class Books:
    def __init__(self, directory: Path) -> None:
        self.total, self.discarded = TOTAL, set(notes(directory, "discards"))
        self.steps: dict[str, Counter[str]] = defaultdict(Counter)  # By key.
        # For each payer and payee: the keys that were paid, and those that arrived, in order.
        self.pairs: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
        for log in logs.find(directory):
            for _, event in logs.read_events(directory / log):
                self.total += event.get("cents", 0)
                self.steps[event["key"]][event["did"]] += 1
                if "from" in event:
                    sides = self.pairs[f"{event['from']} to {event['to']}"]
                    sides[event["did"] == "arrived"].append(event["key"])

    def is_made(self, key: str) -> bool:
        return self.steps[key] == dict.fromkeys(STEPS[way_of(key)], 1)

    def is_unmade(self, key: str) -> bool:
        return not self.steps[key] or (self.steps[key] == {"ordered": 1} and key in self.discarded)

    def uneven(self, but_for: Collection[str] = ()) -> list[str]:
        return [
            f"{key} is neither made once nor unmade: {dict(steps)}"
            for key, steps in self.steps.items()
            if not (self.is_made(key) or self.is_unmade(key) or key in but_for)
        ]


def lasting(check: Callable[[], list[str]]) -> list[str]:
    """The problems that do not pass in time."""
    end = time.monotonic() + PATIENCE
    while (problems := check()) and time.monotonic() < end:
        time.sleep(0.05)
    return problems


def audit(tree: Tree, is_calm: bool) -> list[str]:
    """With no caller alive and every trouble mended."""

    def unaided() -> list[str]:
        """What is under way must end by itself, or be in a letter."""
        kept = {letter.args[-1] for letter in tree.dead_letters() if letter.args}
        return Books(tree.directory).uneven(but_for=kept)

    def after_retries() -> list[str]:
        tend(tree, "in an audit", is_calm)
        books = Books(tree.directory)
        problems = [f"the sum is {books.total:,}"] * (books.total != TOTAL) + books.uneven()
        for pair, (paid, arrived) in books.pairs.items():
            if paid != arrived:
                problems.append(f"{pair}: paid {paid}, arrived {arrived}")
        return problems + [f"a dead letter: {letter}" for letter in tree.dead_letters()]

    tree.pid()  # A root comes back only when it is wanted.
    return lasting(unaided) + lasting(after_retries)


def close_books(tree: Tree, told: dict[str, str]) -> list[str]:
    """The logs must agree with what the callers were told, and the members with the logs."""
    books = Books(tree.directory)

    def agrees(key: str) -> bool:
        if told.get(key) in (None, "refused", "failed"):
            return not books.steps[key]
        if told[key] == "unsure":
            return books.is_made(key) or books.is_unmade(key)
        if key in books.discarded and (told[key] == "promised" or way_of(key) == "cast"):
            return books.is_unmade(key)
        return books.is_made(key)

    problems = [
        f"{key} has {dict(books.steps[key])}, and its caller was told {told.get(key)}"
        for key in sorted({*books.steps, *told})
        if not agrees(key)
    ]
    total = sum(tree.proxy(f"accounts/{name}", Account).balance() for name in NAMES)
    return problems + [f"the balances add up to {total:,}"] * (total != TOTAL)
