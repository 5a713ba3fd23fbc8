"""The ids of a server's latest calls that ran out of time.

Its supervisor notes one before it kills the process, so that neither the caller nor the next
process runs that call again, whoever else dies meanwhile. A snapshot's task is noted likewise, and
also if the server keeps dying in it.
"""

import os
from contextlib import suppress
from pathlib import Path
from zlib import crc32

from supervisor._os import files
from supervisor._store import paths

_KEPT = 64


def read(directory: Path, path: str) -> list[str]:
    if os.access(name := _file(directory, path), os.F_OK):  # Cheaper than a failed `open`.
        with suppress(OSError), open(name, "rb", buffering=0) as file:
            return file.read().decode(errors="replace").split()
    return []


def add(directory: Path, path: str, call_id: str) -> None:
    latest = [*read(directory, path), call_id][-_KEPT:]
    with suppress(OSError):
        files.replace(_file(directory, path), "\n".join(latest).encode())


def remove(directory: Path, path: str) -> None:
    with suppress(FileNotFoundError):
        os.unlink(_file(directory, path))


def _file(directory: Path, path: str) -> str:
    # If two servers' checksums collide, no harm is done: no two calls share an id.
    return f"{directory}/{paths.OVERRUNS}-{crc32(path.encode()):08x}"
