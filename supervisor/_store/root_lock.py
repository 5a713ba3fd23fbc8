"""The lock file, by which a directory has one root, and programs find out about that root.

A process loses a `lockf` lock as soon as it closes any descriptor of the file. That is why a root
locks another file while it preloads: a module that called `running_pid` would unlock this one.
"""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from supervisor._os import files, ids
from supervisor._store import paths


class RootLock:
    """The root's side. The file holds its timeout and PID, until it has ended in order."""

    def __init__(self, directory: Path) -> None:
        self._path = paths.lock_file(directory)
        self._fd = files.private(self._path, os.O_RDWR | os.O_CREAT)

    def take(self) -> bool:
        return files.try_lockf(self._fd)

    def dead_root(self) -> str | None:
        """Before `sign`: the PID of the last root, if that did not end in order."""
        with suppress(OSError, IndexError):
            return os.pread(self._fd, 64, 0).decode(errors="replace").split()[1]
        return None

    def sign(self, timeout: float) -> None:
        with suppress(OSError):
            files.write(self._fd, f"{timeout:<30} {ids.pid():<20}\n".encode(), 0)

    def sign_off(self) -> None:
        with suppress(OSError):
            os.ftruncate(self._fd, 0)

    def is_in_place(self) -> bool:
        with suppress(OSError):
            return os.path.samestat(os.fstat(self._fd), os.stat(self._path))
        return False


@contextmanager
def preloading(directory: Path) -> Iterator[None]:
    """Meanwhile, programs that wait for a root can see that one is on its way."""
    with ExitStack() as stack:
        with suppress(OSError):  # The directory may have moved.
            path = paths.preload_file(directory)
            file = stack.enter_context(open(path, "ab", opener=files.private))
            files.try_lockf(file.fileno())
        yield


def is_preloading(directory: Path) -> bool:
    return files.lock_holder(paths.preload_file(directory)) is not None


def holder(directory: Path) -> int | None:
    """The root's PID."""
    return files.lock_holder(paths.lock_file(directory))


def timeout(directory: Path) -> float | None:
    """The root's own. Programs go by it, so that one with a shorter timeout kills no sound root."""
    with suppress(OSError, ValueError):
        return float(paths.lock_file(directory).read_text().partition(" ")[0])
    return None
