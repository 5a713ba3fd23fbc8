"""Which children were stopped or deleted on purpose, kept for a supervisor's successor."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import cast

from supervisor._core.spec import Settings, Spec, Status
from supervisor._os import files
from supervisor._store import paths
from supervisor._store.directory import is_in_place

# The identity of a listed child or a member, whose code may change while it stays itself.
LISTED = "listed"


class Statuses:
    """A link for each child, in folders that mirror the tree: its status, then its identity."""

    def __init__(self, folder: Path, settings: Settings) -> None:
        self._folder, self._settings = folder, settings

    def get(self, path: str, identity: str) -> Status | None:
        """A child whose name has since passed to another is gone."""
        status, owner = self._read(path)
        return status if owner in (identity, None) else "gone"

    def is_taken(self, path: str) -> bool:
        return self._read(path)[0] in ("running", "stopped")

    def is_anothers(self, path: str, identity: str) -> bool:
        """Whether the name is kept for another child, which some program may yet bring back."""
        status, owner = self._read(path)
        return status in ("running", "stopped") and owner not in (identity, LISTED)

    def set(self, path: str, identity: str, status: Status) -> None:
        with suppress(OSError):
            if is_in_place(self._settings):  # Or this would make a directory under the old name.
                files.make_folder((link := self._link(path)).parent)
                files.write_link(link, f"{status} {identity}")

    def clear(self, paths: Iterable[str]) -> None:
        """These names have passed to newly listed children."""
        for path in paths:
            with suppress(OSError):
                self._link(path).unlink()

    def folder_of(self, path: str) -> str:
        """Where those of a supervisor's children lie."""
        return str(self._link(path).with_suffix(""))

    def follow(self, root: Spec) -> None:
        """Listed children may have new paths. A family takes its members along."""
        for path, spec in root.workers().items():
            for old in spec.formerly:
                self._move(old, path)

    def _move(self, old: str, new: str) -> None:
        for suffix in ".status", "":
            if os.path.lexists(source := self._link(old).with_suffix(suffix)):
                with suppress(OSError):
                    files.make_folder((target := self._link(new).with_suffix(suffix)).parent)
                    source.rename(target)

    def forget_descendants(self, path: str, keep_free: Iterable[str]) -> None:
        """A new child takes this name, and must inherit none of the old one's descendants."""
        with suppress(OSError):
            for link in list(self._link(path).with_suffix("").rglob("*.status")):
                if os.readlink(link).endswith(f" {LISTED}"):
                    link.unlink()
                else:  # Some program may still hold its spec.
                    files.write_link(link, "gone -")
            for below in keep_free:
                self._link(below).unlink(missing_ok=True)

    def _read(self, path: str) -> tuple[Status, str] | tuple[None, None]:
        # Most trees have no folder, and then no name need be worked out.
        if os.path.isdir(self._folder) and (text := files.read_link(self._link(path))):
            status, _, owner = text.partition(" ")
            return cast(Status, status), owner
        return None, None

    def _link(self, path: str) -> Path:
        return self._folder.joinpath(*map(paths.file_name, path.split("/"))).with_suffix(".status")
