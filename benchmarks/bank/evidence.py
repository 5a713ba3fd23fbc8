"""What a run has really met. One that has met none of some kind proves too little."""

from collections import Counter
from pathlib import Path

from benchmarks.bank.audit import STEPS, Books, way_of
from benchmarks.bank.callers import WAYS
from benchmarks.bank.notes import notes


def evidence(directory: Path, told: dict[str, str]) -> dict[str, int]:
    books, outcomes = Books(directory), Counter(told.values())
    made = Counter(way_of(key) for key in told if books.is_made(key))
    retries = [line.split(",") for line in notes(directory, "retries")]
    found = {f"made by {way}": made[way] for way in STEPS}
    for trouble in "a stop", "a teller's bug", "a payee's bug":
        found[f"left half done by {trouble}"] = len({k for k, by, _ in retries if by == trouble})
    for way in WAYS:
        found[f"half-done {way}s retried"] = len({k for k, _, _ in retries if way_of(k) == way})
    for when in "amid the kills", "in an audit":
        found[f"retried {when}"] = len({key for key, _, at in retries if at == when})
    return found | {
        "held up halfway by a full disk": len(set(notes(directory, "delays"))),
        "resumed by their callers' keys": outcomes["resumed"],
        "repeats that got the first reply": outcomes["repeated"],
        "members put to sleep": len(notes(directory, "sleeps")),
    }
