"""Which members of a family are erased.

A tombstone is an empty file, named by a digest of its member's file name. It lies in the family's
own folder, since it is no cache and must move with the logs. A new one lies beside them, where it
needs no disk block, and goes into a folder once its member's files are gone.
"""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from supervisor._core.spec import Spec
from supervisor._os import files
from supervisor._store import paths

FOLDER = ".erased"
FLAG = ".erasing"  # There may be new tombstones. Without it, nobody need list the logs to see.
_NEW = f"{FLAG}-"


class Tombstones:
    def __init__(self, folder: str | Path) -> None:
        """`folder` holds the family's logs."""
        self.folder = str(folder)
        self._flag, self._old = f"{folder}/{FLAG}", f"{folder}/{FOLDER}"

    def may_have_new(self) -> bool:
        return os.access(self._flag, os.F_OK)

    def may_have_any(self) -> bool:
        return self.may_have_new() or os.access(self._old, os.F_OK)

    def has(self, stem: str) -> bool:
        """`stem` is the name of a member's log, without its suffix."""
        if not self.may_have_any():  # Then no digest is needed, which would load OpenSSL.
            return False
        digest = paths.digest(stem)
        # In the order in which a tombstone moves, so that it is not missed on its way.
        places = self._new(digest), f"{self._old}/{digest}"
        return any(os.access(place, os.F_OK) for place in places)

    def new(self) -> set[str]:
        """The digests of the members whose files may not all be gone."""
        names = _names(self.folder) if self.may_have_new() else []
        return {name.removeprefix(_NEW) for name in names if name.startswith(_NEW)}

    def all(self) -> set[str]:
        return self.new() | set(_names(self._old))

    def add(self, stem: str) -> None:
        """The step that decides an erasure."""
        files.make_folder(self.folder)
        files.sync_folder(os.path.dirname(self.folder))  # Its maker may have died before that.
        for file in self._flag, self._new(paths.digest(stem)):
            _touch(file)
            files.sync_folder(self.folder)

    def file_away(self, digests: set[str]) -> None:
        """These are all the new ones, and their members' files are gone."""
        if digests:
            files.make_folder(self._old)
            files.sync_folder(self.folder)
            for digest in sorted(digests):
                _touch(f"{self._old}/{digest}")
        with suppress(FileNotFoundError):
            files.sync_folder(self._old)
        for file in *map(self._new, sorted(digests)), self._flag:
            os.unlink(file)
            files.sync_folder(self.folder)

    def remove(self, stem: str) -> None:
        """One that has been filed away."""
        os.unlink(f"{self._old}/{paths.digest(stem)}")
        files.sync_folder(self._old)

    def put_in_copy(self, digests: set[str]) -> None:
        """In a backup, which has none of these members' files."""
        files.make_folder(self._old)
        for digest in sorted(digests):
            _touch(f"{self._old}/{digest}")

    def _new(self, digest: str) -> str:
        return f"{self.folder}/{_NEW}{digest}"


def stem_of(file: str | Path) -> str:
    """What the names of a log and of all its companions and drafts begin with."""
    return os.path.basename(file).partition(".")[0]


def is_erased(file: str | Path) -> bool:
    """Whether a log, or a file beside one, is an erased member's."""
    return Tombstones(os.path.dirname(file) or ".").has(stem_of(file))


def erased_among(servers: Iterable[str], tree: Spec, directory: Path) -> frozenset[str]:
    """Those of these paths, old ones too, whose members are erased."""

    def is_gone(path: str) -> bool:
        spec = tree.find(path := tree.present_path(path)) if path else None
        return bool(spec and spec.is_member and is_erased(directory / paths.log_of(path, spec.log)))

    return frozenset(filter(is_gone, servers))


def _touch(file: str) -> None:
    os.close(files.private(file, os.O_WRONLY | os.O_CREAT))


def _names(folder: str) -> list[str]:
    with suppress(FileNotFoundError, NotADirectoryError):
        return os.listdir(folder)
    return []
