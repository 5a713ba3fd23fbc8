"""A target forgets each cast's id in the end, and none that its sender's disk may yet resend."""

import json

from supervisor._serving import forgetting
from supervisor._serving.journal import Journal
from tests.simulation import oracle


def seams(world, kernel):
    append = Journal.append

    def watched_append(journal, call_id, draft):
        for cast_id in draft.fields.get("forgotten", ()):
            sender = oracle.first_path(journal.bookkeeping.receipts.remembered[cast_id][0])
            for path in sender, oracle.moved_path(sender):
                log = world.directory / f"{path}.jsonl"
                if log.exists() and _is_undelivered(world.disk.surely_holds(log), cast_id):
                    kernel.fail(oracle.Violation(f"no_id_is_forgotten_early: {cast_id}"))
        append(journal, call_id, draft)
        world.work["forgotten_ids"] += len(draft.fields.get("forgotten", ()))

    return {
        forgetting: {"FEW": 1, "MANY": 4, "_LONGEST_RUSH": 0.5},
        Journal: {"append": watched_append},
    }


def remembering(directory):
    """The servers whose logs still call for some cast's id."""
    found = []
    for log in sorted(directory.rglob("*.jsonl")):
        kept = set()
        for record in _records(log.read_bytes()):
            if "base" in record:
                kept = set(record["base"]["bookkeeping"][4][0])
            if "from" in record:
                kept.add(record["call"])
            for field in "forgotten", "sent", "cancelled":
                kept.difference_update(record.get(field, ()))
        if kept:
            found.append(oracle.first_path(str(log.relative_to(directory).with_suffix(""))))
    return found


def _is_undelivered(log, cast_id):
    is_open = False
    for record in _records(log, cast_id.encode()):
        casts = record["base"]["bookkeeping"][1] if "base" in record else record.get("casts", ())
        is_open |= any(cast["id"] == cast_id for cast in casts)
        is_open &= cast_id not in [*record.get("sent", ()), *record.get("cancelled", ())]
    return is_open


def _records(log, mark=b""):
    return [json.loads(line) for line in log.split(b"\n")[:-1] if mark in line]
