"""What a log's files show to have gone from it, and the note that keeps that until a repair."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from supervisor._core import records, salvage
from supervisor._os import files
from supervisor._store import lines, operator_log, paths
from supervisor._store.reader import LogReader, reading
from supervisor.errors import LogDamaged

_BLOCK = 1 << 10
_PLACE = b'{"place":'


class Loss(NamedTuple):
    text: str
    serious: bool  # More than the one record that a crash may tear.


def unreported(log: str | Path) -> tuple[Loss | None, Loss | None]:
    """What the next start will report: a torn last line, and records that only the snapshot saw."""
    with suppress(FileNotFoundError, LogDamaged), reading(log) as reader:
        torn = lines.torn(reader.fd)
        return in_torn_line(reader, torn) if torn else None, under_snapshot(reader)
    return None, None


def under_snapshot(reader: LogReader) -> Loss | None:
    """The records that the snapshot has seen and the log lacks. It reads little of either."""
    file, log_id = paths.companion(str(reader.path), "snapshot"), reader.header.log_id
    if not os.access(file, os.F_OK):
        return None
    try:
        with open(file, "rb", buffering=0) as snapshot:
            head = snapshot.read(_BLOCK)
            if head.startswith(_PLACE):  # Then a large state need not be read to see no loss.
                place = records.from_json(head[len(_PLACE) :].decode("latin-1"))
                if place[0] != log_id or place[1] <= reader.last()[0]:
                    return None
            saved_id, seen, *_ = (records.unseal(head + snapshot.readall()) or {})["place"]
        last = reader.last()[0]
        if saved_id != log_id or seen <= last:
            return None
    except (OSError, ValueError, LookupError, TypeError):  # A bad snapshot shows nothing.
        return None
    text = f"{records.span(last + 1, seen)} went from its end, as its snapshot shows"
    return Loss(text, seen - last > 1)


def in_torn_line(reader: LogReader, torn: bytes) -> Loss:
    """A kill leaves the beginning of one record. More than that was damaged on the disk."""
    last, usual_size = reader.last()
    count = len(salvage.pieces(torn))
    if not (torn.isascii() and torn.decode().strip().isprintable()):
        count = max(count, round(len(torn) / usual_size))
    text = f"its last line is torn, after record {last}: {len(torn)} bytes"
    return Loss(text + f", the room of about {count} records" * (count > 1), count > 1)


def report(log: str | Path, loss: Loss) -> None:
    """Tell the operator. Call it before the evidence goes."""
    operator_log.note(f"{log}: {loss.text}")
    if loss.serious:
        with (
            suppress(OSError),
            open(paths.beside(log, "lost"), "ab", 0, opener=files.private) as f,
        ):
            files.sync_folder(os.path.dirname(log))
            files.write(f.fileno(), f"{loss.text}\n".encode())
            files.sync(f.fileno())


def reported(log: str | Path) -> list[Loss]:
    try:
        texts = paths.beside(log, "lost").read_text("utf-8", "replace").splitlines()
    except FileNotFoundError:
        return []
    texts = texts or ["records went, and the disk was too full to note which"]
    return [Loss(text, True) for text in dict.fromkeys(texts)]  # A kill may repeat a report.
