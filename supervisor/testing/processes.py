"""Waiting for conditions, and finding the processes that a test left behind."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import psutil

from supervisor._os.deadline import Deadline

T = TypeVar("T")

# `multiprocessing` keeps these for the life of the program, by design.
_HELPERS = ("multiprocessing.resource_tracker", "multiprocessing.forkserver")


def wait_until(condition: Callable[[], T], seconds: float = 30.0) -> T:
    """The condition's first true value. Fails if there is none in time."""
    for _ in Deadline(seconds).tries(0.002):
        if value := condition():
            return value
    raise AssertionError(f"the condition did not come true within {seconds:g} s")


class Census:
    """Tells the processes that a test started from all others, other tests' included."""

    def __init__(self) -> None:
        self.directories: set[Path] = set()  # Where the test's trees are.
        self._before = set(psutil.pids())

    def newcomers(self) -> list[psutil.Process]:
        found = []
        for pid in set(psutil.pids()) - self._before:
            with suppress(psutil.Error):
                if self._is_ours(process := psutil.Process(pid)):
                    found.append(process)
        return found

    def sweep(self, seconds: float = 3.0) -> list[str]:
        """Give dying processes a moment. Then kill and describe those that remain."""
        with suppress(AssertionError):
            wait_until(lambda: not self.newcomers(), seconds)
            return []
        left = []
        for process in self.newcomers():
            with suppress(psutil.Error):
                is_zombie = process.status() == psutil.STATUS_ZOMBIE
                left.append(
                    f"{process.pid} {'zombie' if is_zombie else ' '.join(process.cmdline())}"
                )
                process.kill()
                process.wait(1)
        return left

    def _is_ours(self, process: psutil.Process) -> bool:
        if os.getpid() in (parent.pid for parent in process.parents()):
            is_zombie = process.status() == psutil.STATUS_ZOMBIE
            return is_zombie or not any(name in " ".join(process.cmdline()) for name in _HELPERS)
        # An orphan has no parent to tell by, but it still writes to its tree's own log.
        return any(
            file.fd == 2 and any(Path(file.path).is_relative_to(d) for d in self.directories)
            for file in process.open_files()
        )
