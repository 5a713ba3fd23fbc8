"""Which members of a family have something due, so that nobody need read all their logs.

It is a cache. An entry is written before the record that calls for it, so it may say too much and
never too little. Without its mark of completeness, the index is built again from the logs.
"""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from supervisor._core.bookkeeping import AT_ONCE
from supervisor._os import files, ids
from supervisor._store import paths

_SUFFIX, _MARK = ".due", ".complete"


class Entry(NamedTuple):
    name: str
    due: float | None = None  # When the member must next be awake, apart from what it waits for.
    has_letters: bool = False
    waits_for: tuple[str, ...] = ()  # The paths of the targets that its due casts could not reach.

    def merged(self, other: "Entry") -> "Entry":
        """An entry that covers both. With new work, the casts that waited are simply due again."""
        has_letters = self.has_letters or other.has_letters
        if other.due is None and not other.waits_for:
            return self._replace(has_letters=has_letters)
        dues = [AT_ONCE if entry.waits_for else entry.due for entry in (self, other)]
        return Entry(self.name, min(due for due in dues if due is not None), has_letters)


class Index:
    def __init__(self, directory: Path, folder: str) -> None:
        """`folder` holds the family's logs, and is relative to the directory."""
        self.logs = f"{directory}/{folder}"
        self.folder = f"{_root(directory)}/{folder}"
        self._mark = f"{self.folder}/{_MARK}"

    @classmethod
    def of_family(cls, directory: Path, path: str) -> "Index":
        return cls(directory, "/".join(map(paths.file_name, path.split("/"))))

    def log_of(self, name: str) -> str:
        return f"{self.logs}/{paths.log_name([name])}"

    def is_complete(self) -> bool:
        with suppress(OSError):
            return os.path.getsize(self._mark) == 0
        return False

    def begin_building(self) -> None:
        """The mark is made now and emptied at the end, so a deletion in between takes it along."""
        self._write(self._mark, b"not yet")

    def finish_building(self) -> None:
        """Raises `FileNotFoundError` if the index was deleted or found wanting meanwhile."""
        os.truncate(self._mark, 0)

    def get(self, name: str) -> Entry:
        return self._read(paths.file_name(name) + _SUFFIX) or Entry(name)

    def entries(self) -> list[Entry]:
        return list(self.each())

    def each(self) -> Iterator[Entry]:
        """`entries`, each read only when it is asked for."""
        with suppress(FileNotFoundError), os.scandir(self.folder) as found:
            names = (file.name for file in found if file.name.endswith(_SUFFIX))
            yield from filter(None, map(self._read, names))

    def put(self, entry: Entry) -> None:
        file = f"{self.folder}/{paths.file_name(entry.name)}{_SUFFIX}"
        if entry == Entry(entry.name):
            with suppress(FileNotFoundError):
                os.unlink(file)
        else:
            self._write(file, json.dumps(entry).encode())

    def _write(self, file: str, content: bytes) -> None:
        files.make_folder(self.folder)
        new = f"{file}.{ids.pid()}"  # A member and its supervisor may write at once.
        with open(new, "wb", 0, opener=files.private) as draft:
            files.write(draft.fileno(), content)
            files.sync(draft.fileno())
        os.replace(new, file)
        files.sync_folder(self.folder)

    def _read(self, file: str) -> Entry | None:
        try:
            with open(f"{self.folder}/{file}", "rb", 0) as opened:
                entry = Entry(*json.loads(opened.read()))
            return entry._replace(waits_for=tuple(entry.waits_for))
        except FileNotFoundError:
            return None
        except (ValueError, TypeError):
            for doubted in self._mark, f"{self.folder}/{file}":  # Or it would spoil each rebuild.
                with suppress(OSError):
                    os.unlink(doubted)
            return None


def invalidate(directory: Path) -> None:
    """Have each index built again, as after a log was changed by other hands than its server's."""
    for folder, _, names in os.walk(_root(directory)):
        if _MARK in names:
            Path(folder, _MARK).unlink(missing_ok=True)


def _root(directory: Path) -> str:
    return f"{paths.run_folder(directory)}/index"
