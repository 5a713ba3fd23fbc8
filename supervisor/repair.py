"""Check a log, and rescue what is sound from a damaged one."""

import os
import time
from pathlib import Path
from typing import NamedTuple

from supervisor import logs
from supervisor._core import records
from supervisor._os import system
from supervisor._store import paths
from supervisor.errors import LogDamaged, LogTooNew

__all__ = ["Rescue", "carry_out", "plan"]


class Rescue(NamedTuple):
    """What repairing a log would do."""

    path: Path
    original: bytes
    kept: list[bytes]  # The header, then the records.
    dropped: list[tuple[int, bytes]]  # Each with its line number.


def plan(path: str | Path) -> Rescue:
    """Keep each sound record that is next in sequence. All that follows a gap is dropped."""
    path = Path(path)
    original = path.read_bytes()
    try:
        log_id = logs.read_id(path)
    except LogTooNew:
        raise
    except LogDamaged:
        log_id = None
    kept, dropped = [], []
    if log_id is None:
        kept.append(records.encode_header(os.urandom(16).hex(), time.time()))
    for number, line in enumerate(original.split(b"\n"), 1):
        fields = records.unseal(line)
        if fields is not None and fields.get("seq") == len(kept):
            kept.append(line.strip() + b"\n")
        elif line.strip():
            dropped.append((number, line))
    return Rescue(path, original, kept, dropped)


def carry_out(rescue: Rescue) -> Path:
    """Replace the log with its sound records. Returns where the damaged one is kept."""
    path = rescue.path
    draft = paths.beside(path, "repaired")
    copy = paths.beside(path, f"damaged-{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}")
    with open(draft, "wb", opener=system.private) as file:
        file.writelines(rescue.kept)
        file.flush()
        system.sync(file.fileno())
    if path.read_bytes() != rescue.original:
        draft.unlink()
        raise LogDamaged(f"{path} has changed since it was examined; nothing was repaired")
    os.link(path, copy)
    draft.replace(path)
    system.sync_folder(path.parent)
    return copy
