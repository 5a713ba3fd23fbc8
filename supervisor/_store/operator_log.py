"""The supervisor's own log: the standard output and error of every process in a tree."""

import os
import time
from contextlib import suppress
from pathlib import Path

from supervisor._os import system
from supervisor._store import paths

LIMIT = 1 << 20


def note(text: str) -> None:
    now = time.time()
    stamp = f"{time.strftime('%Y-%m-%d %H:%M:%S', time.localtime(now))}.{int(now % 1 * 1000):03}"
    indented = text.replace("\n", "\n    ")
    with suppress(OSError):  # A full disk must not take the supervisor down.
        os.write(2, f"{stamp} {indented}\n".encode(errors="backslashreplace"))


def trim(directory: Path) -> None:
    """Past the limit, move the end to `supervisor.log.1`. In place, as children hold it open."""
    size = os.fstat(2).st_size
    if size > LIMIT:
        older = f"{paths.operator_log_file(directory)}.1"
        with suppress(OSError):
            end = os.pread(2, 2 * LIMIT, size - LIMIT)[-LIMIT:]
            os.ftruncate(2, 0)
            with open(older, "wb", opener=system.private) as file:
                file.write(end)


def tail(directory: Path, lines: int = 30) -> str:
    with suppress(OSError):
        text = paths.operator_log_file(directory).read_text(encoding="utf-8", errors="replace")
        return "\n".join(text.splitlines()[-lines:])
    return ""
