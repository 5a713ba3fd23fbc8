"""Has every writer of a tree wait, while a backup notes how long the logs are.

A writer looks for one file before each write, and waits while that is locked. One that looked
just too early may still write. That does no harm: all that led to its write was written before
the pause, and all that follows from it has to wait.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from supervisor._os import files, ids
from supervisor._os.deadline import Deadline
from supervisor._store import paths

_LONGEST = 10.0  # A backup that is suspended must not stop the tree.


class Gate:
    """The writer's side."""

    def __init__(self, directory: Path, progress: Callable[[], None]) -> None:
        self._file, self._progress = os.fsencode(f"{directory}/{paths.PAUSE}"), progress

    def wait(self) -> None:
        while os.access(self._file, os.F_OK):
            with suppress(FileNotFoundError), open(self._file, "rb") as file:
                for _ in Deadline(_LONGEST).tries(0.001):
                    if files.try_flock(file.fileno(), shared=True):
                        break
                    self._progress()
                if os.path.samestat(os.fstat(file.fileno()), os.stat(self._file)):
                    os.unlink(self._file)  # Its backup is dead, or has taken too long.


@contextmanager
def paused(directory: Path) -> Iterator[Callable[[], bool]]:
    """Gives a function that tells whether the pause has held so far."""
    path = directory / paths.PAUSE
    if not path.parent.exists():  # No tree has run here, and a backup must not make its folder.
        yield lambda: not path.parent.exists()
        return
    draft = path.with_name(f"pause-{ids.random_hex(4)}")
    with open(draft, "wb", opener=files.private) as file:

        def has_held() -> bool:
            return os.fstat(file.fileno()).st_nlink > 0

        files.try_flock(file.fileno())
        draft.replace(path)  # Another backup then finds that its pause has not held.
        try:
            yield has_held
        finally:
            if has_held():
                path.unlink(missing_ok=True)
