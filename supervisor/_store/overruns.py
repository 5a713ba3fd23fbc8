"""The ids of a server's latest calls that ran out of time.

Its supervisor notes one before it kills the process, so that neither the caller nor the next
process runs that call again, whoever else dies meanwhile.
"""

from contextlib import suppress
from pathlib import Path
from zlib import crc32

from supervisor._os import system
from supervisor._store import paths

_KEPT = 24  # As many as fit in a link everywhere.


def read(directory: Path, path: str) -> list[str]:
    return (system.read_link(_link(directory, path)) or "").split()


def add(directory: Path, path: str, call_id: str) -> None:
    with suppress(OSError):
        latest = [*read(directory, path), call_id][-_KEPT:]
        system.write_link(_link(directory, path), " ".join(latest))


def _link(directory: Path, path: str) -> Path:
    # Two servers may share a link, since no two calls share an id.
    return paths.run_folder(directory) / f"overruns-{crc32(path.encode()):08x}"
