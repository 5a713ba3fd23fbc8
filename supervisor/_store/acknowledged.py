"""Which of its casts a sender will never send again, as read from its log beside its writer."""

import os
from collections.abc import Callable, Collection
from typing import NamedTuple

from supervisor._core import records
from supervisor._core.bookkeeping import Bookkeeping
from supervisor._store import lines


class Acknowledged(NamedTuple):
    cast_ids: set[str]
    read_to: int = 0  # Up to this record, the log need not be read for the rest again.
    last: int = 0  # The newest record whose `sent` has one of them.


def acknowledged(
    log: str, cast_ids: Collection[str], after: int, beat: Callable[[], object]
) -> Acknowledged:
    """Those of the ids that it has on disk as delivered, or no longer has.

    A line may be seen before it is synced. So `sent` counts only once a later record says, by
    `synced`, that it is on disk. A cast that the log lacks was cut from it, or erased with it.
    """
    unseen, found, synced, last = set(cast_ids), set[str](), 0, 0
    try:
        fd = os.open(log, os.O_RDONLY)
    except (FileNotFoundError, NotADirectoryError):
        return Acknowledged(unseen)
    try:
        for count, line in enumerate(lines.backward(fd, os.fstat(fd).st_size)):
            beat()
            if (fields := records.unseal(line)) is None:
                if count and line.strip():  # It is damaged, and its repair may undo anything.
                    return Acknowledged(set())
                continue
            if 0 < fields["seq"] <= after <= synced:
                return Acknowledged(found, synced, last)
            if "base" in fields:  # It stands for all that is undelivered or a dead letter.
                kept = Bookkeeping(fields["base"]["bookkeeping"])
                unseen -= kept.outbox.keys() | kept.letters.keys()
                continue
            # The newest word on each cast counts.
            unseen.difference_update(cast["id"] for cast in fields.get("casts", ()))
            if (letter := fields.get("letter")) and "resume" not in letter:
                unseen.discard(letter["id"])  # It may be retried.
            ended = unseen.intersection([*fields.get("sent", ()), *fields.get("cancelled", ())])
            if fields["seq"] <= synced:
                found |= ended
                if not (last or ended.isdisjoint(fields.get("sent", ()))):
                    last = fields["seq"]
            found |= unseen.intersection([fields.get("discarded")])
            unseen.difference_update(ended, [fields.get("discarded")])
            synced = max(synced, fields.get("synced", 0))
            if not unseen:
                break
    finally:
        os.close(fd)
    return Acknowledged(found | unseen, synced, last)
