"""Whether servers that are being retired have work in flight, which nobody would finish."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from supervisor._core.bookkeeping import AT_ONCE, Bookkeeping
from supervisor._core.places import Place
from supervisor._core.spec import join
from supervisor._store import paths, scanning
from supervisor._store.index import Index
from supervisor._store.layout import Layout
from supervisor._store.pending import PendingFile
from supervisor.errors import LogDamaged, StartError


def check_idle(directory: Path, before: Layout, after: Layout) -> None:
    """Raises `StartError`. Timers are dropped on purpose, and so do not count."""
    for place in after.places:
        if place.path in after.retired and place.path not in before.retired:
            for path, log in _logs(directory, place):
                if work := _in_flight(log):
                    raise StartError(
                        f"{place.path!r} cannot be retired yet: {path!r} has {work}; keep it "
                        "listed, with its targets running, until that has ended"
                    )


def _logs(directory: Path, place: Place) -> Iterator[tuple[str, str]]:
    index = Index(directory, place.at)
    if place.kind != "family":
        yield place.path, f"{directory}/{place.at}"
    elif index.is_complete():
        busy = (entry for entry in index.each() if entry.due == AT_ONCE or entry.waits_for)
        yield from ((join(place.path, entry.name), index.log_of(entry.name)) for entry in busy)
    else:
        yield from ((join(place.path, name), log) for name, log in scanning.members(index.logs))


def _in_flight(log: str) -> str | None:
    with suppress(LogDamaged, OSError):  # To retire a server is one way to be rid of a bad log.
        for _ in scanning.read_bookkeeping(log, bookkeeping := Bookkeeping()):
            pass
        for call in PendingFile(paths.companion(log, "pending")).read():
            return f"a call of {call.intent.method}() that is half done"
        for cast in bookkeeping.outbox.values():
            if "due" not in cast:
                return f"an undelivered cast of {cast['method']}() to {cast['to']!r}"
    return None
