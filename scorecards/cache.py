"""Remembers what was read from files until they change. It may be deleted at any time."""

import json
import os
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any
from zlib import crc32

_SETTLED = 2 * 10**9  # A file could change again within the same step of its clock, unseen.


def read_through(
    file: Path, root: str, names: Iterable[str], read: Callable[[str], Any], fields: Iterable[str]
) -> list[Any]:
    """`read(name)` for each name under `root`, from the cache where possible. None is left out.

    `fields` names the parts of a value. A cache that was written with others is ignored.
    """
    seed = crc32(" ".join(fields).encode())
    known = _load(file, seed)
    current, values, changes, now = {}, [], 0, time.time_ns()
    for name in names:
        try:
            status = os.stat(f"{root}/{name}")
        except FileNotFoundError:
            continue
        stamp = status.st_ctime_ns + status.st_size
        entry = known.get(name)
        if entry is not None and entry[0] == stamp:
            current[name], value = entry, entry[1]
        else:
            value = read(name)
            if value is not None and now - status.st_ctime_ns > _SETTLED:
                current[name] = [stamp, value]
                changes += 1
        if value is not None:
            values.append(value)
    # Reading a few logs again is cheaper than writing a large cache again.
    if max(changes, len(known) - len(current)) > len(current) // 200:
        _save(file, seed, current)
    return values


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
