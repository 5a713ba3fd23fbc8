"""A log's writer locks the log. Whoever moves or replaces logs first locks writers out."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from supervisor._os import files
from supervisor._os.deadline import Deadline
from supervisor._store import paths
from supervisor.errors import StartError, SupervisorError

_WRITER_WAIT = 2.0  # A predecessor killed with its supervisor may take a moment to die.
_FOLDER_WAIT = 30.0  # Its holder may be waiting for a frozen server to be killed.


def lock_log(fd: int, path: str | Path) -> None:
    # `flock`, because a server that merely read its own log would drop a `lockf`.
    _lock(fd, False, _WRITER_WAIT, f"{path} is locked by another writer")


@contextmanager
def lock_folder(folder: str | Path, *, shared: bool) -> Iterator[None]:
    """Writers share this lock while they open a log, so none can while another has it alone."""
    while True:
        fd = os.open(folder, os.O_RDONLY)
        try:
            _lock(fd, shared, _FOLDER_WAIT, f"{folder} is locked by another program")
            if os.path.samestat(os.fstat(fd), os.stat(folder)):  # Or it has moved meanwhile.
                yield
                return
        finally:
            files.drop_flock(fd)
            os.close(fd)


def join_processes(directory: Path) -> int:
    """For a root: a descriptor with a shared lock, which every process of its tree inherits."""
    fd = files.private(directory / paths.PROCESSES, os.O_RDWR | os.O_CREAT)
    files.try_flock(fd, shared=True)
    return fd


def await_other_processes(fd: int, directory: Path) -> None:
    """Until no process of an earlier root is left. It costs the same for any number of logs."""
    try:
        if not any(files.try_flock(fd) for _ in Deadline(_WRITER_WAIT).tries(0.002)):
            raise StartError(
                f"a process of the last tree still has {directory / paths.PROCESSES} open, so no "
                "log can move; end it, and start again"
            )
    finally:
        files.try_flock(fd, shared=True)


def await_writers(logs: Iterable[str | Path]) -> None:
    for log in logs:
        with suppress(FileNotFoundError), open(log, "rb") as file:
            lock_log(file.fileno(), log)
            files.drop_flock(file.fileno())


@contextmanager
def without_writer(log: Path, stop: Callable[[], object] | None) -> Iterator[None]:
    """No writer opens the log meanwhile. One that has it open is ended by `stop`, if given."""
    with lock_folder(log.parent, shared=False):
        if stop is not None:
            stop()
            await_writers([log])
        yield


def _lock(fd: int, shared: bool, seconds: float, problem: str) -> None:
    if files.try_flock(fd, shared=shared):
        return
    for _ in Deadline(seconds).tries(0.002):
        if files.try_flock(fd, shared=shared):
            return
    raise SupervisorError(problem)
