"""What was done to children on purpose, kept where a supervisor's successor finds it."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Literal

from supervisor._os import system
from supervisor._store import paths

State = Literal["wanted", "stopped", "deleted"]


class Marks:
    """Each is a short symbolic link, which is written whole or not at all, and needs no block."""

    def __init__(self, directory: Path) -> None:
        self._folder = paths.run_folder(directory) / "marks"

    def get(self, path: str, identity: str) -> str | None:
        """A child whose name has since gone to another counts as deleted."""
        state, owner = self._read(path)
        return state if owner in (identity, None) else "deleted"

    def is_taken(self, path: str) -> bool:
        return self._read(path)[0] in ("wanted", "stopped")

    def set(self, path: str, identity: str, state: State) -> None:
        with suppress(OSError):
            _write(self._link(path), f"{state} {identity}")

    def retire(self, path: str, keep_free: Iterable[str]) -> None:
        """A new child takes this name, and must inherit none of the old one's descendants."""
        with suppress(OSError):
            for link in list(self._link(path).with_suffix("").rglob("*.mark")):
                if os.readlink(link).endswith(" listed"):
                    link.unlink()
                else:  # Some program may still hold its spec.
                    _write(link, "deleted -")
            for below in keep_free:
                self._link(below).unlink(missing_ok=True)

    def clear(self) -> None:
        with suppress(OSError):
            for folder, _, links in os.walk(self._folder, topdown=False):
                for link in links:
                    os.unlink(f"{folder}/{link}")
                os.rmdir(folder)

    def _read(self, path: str) -> tuple[str, str] | tuple[None, None]:
        with suppress(OSError):
            os.stat(self._folder)  # Most trees have none, and then no name need be worked out.
            state, _, owner = os.readlink(self._link(path)).partition(" ")
            return state, owner
        return None, None

    def _link(self, path: str) -> Path:
        return self._folder.joinpath(*map(paths.file_name, path.split("/"))).with_suffix(".mark")


def _write(link: Path, text: str) -> None:
    system.make_folder(link.parent)
    (draft := link.with_suffix(".new")).unlink(missing_ok=True)
    draft.symlink_to(text)
    draft.replace(link)
