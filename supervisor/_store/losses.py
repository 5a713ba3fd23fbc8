"""What a log's files show to have gone from it, and the note that keeps that until a repair."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from supervisor._core import records
from supervisor._os import files
from supervisor._store import operator_log, paths

_BLOCK = 1 << 10
_PLACE = b'{"place":'


class Loss(NamedTuple):
    text: str
    serious: bool  # More than the one record that a crash may tear.


def under_snapshot(log: str | Path, fd: int, log_id: str) -> Loss | None:
    """The records that the snapshot has seen and the log lacks. It reads little of either."""
    file = paths.companion(str(log), "snapshot")
    if not os.access(file, os.F_OK):
        return None
    try:
        with open(file, "rb", buffering=0) as snapshot:
            head = snapshot.read(_BLOCK)
            if head.startswith(_PLACE):
                place = records.from_json(head[len(_PLACE) :].decode("latin-1"))
                if place[0] != log_id or place[1] <= _end(fd)[0]:
                    return None
            saved_id, seen, *_ = (records.unseal(head + snapshot.readall()) or {})["place"]
        last = _end(fd)[0]
        if saved_id != log_id or seen <= last:
            return None
    except (OSError, ValueError, LookupError, TypeError):  # A bad snapshot shows nothing.
        return None
    text = f"{records.span(last + 1, seen)} went from its end, as its snapshot shows"
    return Loss(text, seen - last > 1)


def in_torn_line(fd: int, torn: bytes) -> Loss:
    """A kill leaves the beginning of one record. More than that was damaged on the disk."""
    last, usual_size = _end(fd)
    count = len(records.salvage(torn))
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
            f.write(f"{loss.text}\n".encode())
            files.sync(f.fileno())


def reported(log: str | Path) -> list[Loss]:
    try:
        lines = paths.beside(log, "lost").read_text("utf-8", "replace").splitlines()
    except FileNotFoundError:
        return []
    lines = lines or ["records went, and the disk was too full to note which"]
    return [Loss(line, True) for line in dict.fromkeys(lines)]  # A kill may repeat a report.


def _end(fd: int) -> tuple[int, int]:
    """The number of the log's last whole line, sound or not, and the size of its last sound one."""
    size, span = os.fstat(fd).st_size, _BLOCK
    while True:
        *lines, unended = os.pread(fd, span, max(0, size - span)).split(b"\n")
        lines += [unended] if records.unseal(unended) else []
        for later, line in enumerate(filter(bytes.strip, reversed(lines))):
            if type(seq := (records.unseal(line) or {}).get("seq")) is int:
                return seq + later, len(line) + 1
        if span >= size:
            return 0, _BLOCK
        span *= 8
