"""Remembers what was read from files until they change. It may be deleted at any time."""

import json
import os
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any
from zlib import crc32

from scorecards.progress import Progress

_SETTLED = 2 * 10**9  # A file could change again within the same step of its clock, unseen.


def read_through(
    file: Path,
    root: str,
    names: Iterable[str],
    read: Callable[[str], Any],
    fields: Iterable[str],
    progress: Progress | None = None,
) -> list[Any]:
    """`read(name)` for each name under `root`, from the cache where possible. None is left out.

    `fields` names the parts of a value. A cache that was written with others is ignored.
    """
    seed = crc32(" ".join(fields).encode())
    known, settled = _load(file, seed), time.time_ns() - _SETTLED
    entries, unread, unfit = {}, [], set()  # An entry is a file's stamp and its value.
    for name in names:
        try:
            status = os.stat(f"{root}/{name}")
        except FileNotFoundError:
            continue
        stamp = status.st_ctime_ns + status.st_size
        if (entry := known.get(name)) is None or entry[0] != stamp:
            entry = [stamp, None]
            unread.append(name)
            if status.st_ctime_ns >= settled:
                unfit.add(name)
        entries[name] = entry
    for done, name in enumerate(unread, 1):
        entries[name][1] = read(name)
        if entries[name][1] is None:
            unfit.add(name)
        if progress:
            progress(done / len(unread))
    # Reading a few logs again is cheaper than writing a large cache again.
    fit = len(entries) - len(unfit)
    if max(len(unread) - len(unfit), len(known) - fit) > fit // 200:
        _save(file, seed, {name: entry for name, entry in entries.items() if name not in unfit})
    return [value for _, value in entries.values() if value is not None]


def _load(file: Path, seed: int) -> dict[str, list[Any]]:
    """The file holds a checksum on one line, and JSON on the next."""
    with suppress(OSError, ValueError):
        checksum, _, body = file.read_bytes().partition(b"\n")
        if int(checksum) == crc32(body, seed):
            entries: dict[str, list[Any]] = json.loads(body)
            return entries
    return {}


def _save(file: Path, seed: int, entries: dict[str, list[Any]]) -> None:
    body = json.dumps(entries, separators=(",", ":")).encode()
    # In place, with no lock: a reader that meets half of it finds the checksum wrong.
    with suppress(OSError):
        file.parent.mkdir(mode=0o700, exist_ok=True)
        file.touch(mode=0o600)
        file.write_bytes(b"%d\n%b" % (crc32(body, seed), body))
