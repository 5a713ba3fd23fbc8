"""Keeps tables in the user's cache directory. Whatever goes wrong there only costs time."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path
from zlib import crc32

from platformdirs import user_cache_path


def path(name: str) -> Path:
    return user_cache_path("scorecards") / f"{name}.table"


def load(name: str) -> memoryview | None:
    """None unless it is there and whole."""
    with suppress(OSError):
        content = memoryview(path(name).read_bytes())
        if content[:8] == _checksum(name, content[8:]):
            return content[8:]
    return None


def save(name: str, table: memoryview) -> None:
    file = path(name)
    with suppress(OSError):
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Renamed into place, so that of two programs that race, each writes a whole table.
        with tempfile.TemporaryDirectory(dir=file.parent) as folder:
            with open(draft := Path(folder, name), "wb") as out:
                out.writelines([_checksum(name, table), table])
            os.replace(draft, file)


def _checksum(name: str, table: memoryview) -> bytes:
    """Eight bytes, which keep the numbers after them aligned. It covers the name too."""
    return b"%08x" % crc32(table, crc32(name.encode()))
