"""How a test reaches a server's faults: through files, which outlive the server's processes."""

import os
from contextlib import suppress
from pathlib import Path

from supervisor._core.spec import Settings
from supervisor._os import clock, files
from supervisor._store import paths


class ArmedFaults:
    """A fault is armed while it has a file. That is empty until the fault has fired."""

    def __init__(self, directory: Path, path: str) -> None:
        self._folder = _folder(directory) / paths.digest(path)

    def arm(self, fault: str) -> None:
        files.make_folder(self._folder)
        (self._folder / fault).write_bytes(b"")

    def disarm(self, fault: str) -> bool:
        """Returns whether the fault has fired."""
        with suppress(FileNotFoundError), open(self._folder / fault, "rb") as file:
            os.unlink(file.name)
            return bool(file.read())
        return False

    def fire(self, fault: str, *, once: bool = True) -> bool:
        """In the server: whether the fault is armed, and so must now happen."""
        file = self._folder / fault
        with suppress(FileNotFoundError):
            if not (once and file.stat().st_size):
                os.truncate(file, 1)  # Unlike a write, this cannot bring a disarmed one back.
                return True
        return False

    def note_synced(self, size: int) -> None:
        _store(self._folder / "synced", size)

    def synced(self) -> int:
        """How many bytes of the log would survive a power cut."""
        return int((self._folder / "synced").read_text())


def is_armed_anywhere(directory: Path, fault: str) -> bool:
    return any(_folder(directory).glob(f"*/{fault}"))


def skipped_time(directory: Path) -> float:
    """How far a test has set the clock of timers forward."""
    try:
        return float((_folder(directory) / "clock").read_text())
    except FileNotFoundError:
        return 0.0


def tree_time(settings: Settings) -> float:
    """What the clock of a tree's timers says, for a process outside that tree."""
    return clock.now() + (skipped_time(settings.directory) if settings.testing else 0)


def skip_time(directory: Path, seconds: float) -> None:
    _store(_folder(directory) / "clock", skipped_time(directory) + seconds)


def _store(file: Path, number: float) -> None:
    files.make_folder(file.parent)
    files.replace(file, repr(number).encode())


def _folder(directory: Path) -> Path:
    return paths.run_folder(directory) / "faults"
