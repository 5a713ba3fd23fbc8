"""What was done to children on purpose, kept where a supervisor's successor finds it."""

from contextlib import suppress
from pathlib import Path
from typing import Literal

from supervisor import layout, system

State = Literal["wanted", "stopped", "deleted"]


class Marks:
    def __init__(self, directory: Path) -> None:
        self._folder = layout.run_folder(directory) / "marks"

    def get(self, path: str, identity: str) -> str | None:
        """A child whose name has since gone to another counts as deleted."""
        with suppress(OSError):
            self._folder.stat()  # Most trees have none, and then no name need be worked out.
            state, _, owner = str(self._link(path).readlink()).partition(" ")
            return state if owner == identity else "deleted"
        return None

    def set(self, path: str, identity: str, state: State) -> None:
        # A short symbolic link is written whole or not at all, and needs no free block.
        link = self._link(path)
        with suppress(OSError):
            system.make_folder(self._folder)
            (draft := link.with_suffix(".new")).unlink(missing_ok=True)
            draft.symlink_to(f"{state} {identity}")
            draft.replace(link)

    def clear(self) -> None:
        with suppress(OSError):
            for link in self._folder.iterdir():
                link.unlink()

    def _link(self, path: str) -> Path:
        return self._folder / layout.file_name(path)
