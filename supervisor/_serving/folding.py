"""The long part of a cut: it folds old records into a base, and drafts the new log."""

import re
from collections.abc import Callable, Iterator
from itertools import islice, zip_longest
from typing import NamedTuple

from supervisor._core import ages, base, compare, context, records
from supervisor._core.bookkeeping import Bookkeeping
from supervisor._core.records import Record
from supervisor._serving.replay import Replayer
from supervisor._store import cutting, tombstones
from supervisor._store.cutting import NewLog
from supervisor._store.reader import Cursor, LogReader


class Order(NamedTuple):
    end: Cursor  # All before it is on disk.
    horizon: float
    began: float  # By the monotonic clock.
    must_halve: bool


class Folded(NamedTuple):
    new: NewLog | None = None  # None if no cut is worth making.
    base_size: int = 0
    letters_keys: frozenset[str] = frozenset()  # The callers' keys that outlive their records.
    erased: frozenset[str] = frozenset()  # The senders of whom the base keeps no trace.


def fold(
    reader: LogReader, replayer: Replayer, order: Order, progress: Callable[[], None]
) -> Folded:
    """It makes new server objects, and so resets their class. The log is only read."""
    count = ages.count_old(_showing(cutting.times(reader, order.end), progress), order.horizon)
    if count <= (reader.header.is_cut and order.must_halve):  # If asked, it renews a lone base too.
        return Folded()
    cut, bookkeeping = reader.beginning(), Bookkeeping()
    letters: dict[str, int] = {}  # The newest record of each unfinished call.
    answers: dict[int, Record] = {}

    def noting() -> Iterator[Record]:
        for record in islice(reader.read(cut), count):
            bookkeeping.read(record)
            if "base" in record.fields:
                answers.update((own.seq, own) for own in reader.answers())
                letters.update((own.call, own.seq) for own in answers.values())
            elif "letter" in record.fields:
                letters[record.call] = record.seq
            yield record

    state = _state_after(noting(), replayer, progress)
    wanted = {seq for call, seq in letters.items() if call in bookkeeping.letters}
    kept = frozenset(name for name, seq in bookkeeping.keys.items() if seq in wanted)
    launch = context.launch
    assert launch is not None
    # Or their names would pass from base to base.
    senders = bookkeeping.receipts.senders()
    erased = tombstones.erased_among(senders, launch.spec, launch.settings.directory)
    drop_keys(bookkeeping, cut.seq, kept, erased)
    wanted |= set(bookkeeping.keys.values())
    answers |= {own.seq: own for own in cutting.pick(reader, cut, wanted - answers.keys())}
    line = base.encode(
        reader.decode(next(reader.newest_first(cut))),
        state,
        bookkeeping.save(),
        [base.answer_of(answers[seq]) for seq in sorted(wanted)],
    )
    if order.must_halve and len(line) + order.end.size - cut.size > order.end.size // 2:
        return Folded(None, len(line))
    new = cutting.write_draft(reader, cut, line, order.began, progress)
    return Folded(new, len(line), kept, erased)


def drop_keys(
    bookkeeping: Bookkeeping, last_cut: int, but: frozenset[str], erased: frozenset[str]
) -> None:
    """For the base, and then alike for the running server, which must agree with its log.

    A cast's id, which has no space, is never forgotten by age.
    """
    old = {name for name, seq in bookkeeping.keys.items() if seq <= last_cut}
    for cast_id in bookkeeping.receipts.drop(erased, among=old):
        del bookkeeping.keys[cast_id]
    bookkeeping.keys = {
        name: seq
        for name, seq in bookkeeping.keys.items()
        if name not in old or " " not in name or name in but
    }


def _state_after(found: Iterator[Record], replayer: Replayer, progress: Callable[[], None]) -> str:
    """As JSON. Raises unless it brings back all that the replay has built."""

    def leaves(server: object) -> list[str]:
        return list(compare.flatten(server, set(), replayer.class_state.containers()))

    replayer.replay(server := replayer.blank(), found, progress)
    replayed = leaves(server)  # Before there is a twin, which shares the class's attributes.
    state = replayer.values.encode_exact(server.snapshot(), unshared=True)
    progress()
    (twin := replayer.blank()).restore(replayer.values.decode(records.from_json(state)))
    if (restored := leaves(twin)) != replayed:
        # With no odd line out, only their order differs.
        odd = set(restored) ^ set(replayed) or {
            one for one, other in zip_longest(replayed, restored, fillvalue="") if one != other
        }
        names = ", ".join(sorted({re.split(r"\W", line)[0] for line in odd}))
        raise ValueError(
            f"snapshot() and restore() do not bring back {names} as a replay leaves it: have them "
            "cover it, or set it in on_start() if it is not state"
        )
    return state


def _showing(times: Iterator[float], progress: Callable[[], None]) -> Iterator[float]:
    for time in times:
        progress()
        yield time
