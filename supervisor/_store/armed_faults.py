"""How a test reaches a server's faults: through files, which outlive the server's processes."""

from pathlib import Path

from supervisor._os import files
from supervisor._store import paths


class ArmedFaults:
    def __init__(self, directory: Path, path: str) -> None:
        self._folder = paths.run_folder(directory) / "faults" / paths.digest(path)

    def arm(self, fault: str) -> None:
        files.make_folder(self._folder)
        self._file(fault, "fired").unlink(missing_ok=True)
        self._file(fault, "armed").touch()

    def disarm(self, fault: str) -> bool:
        """Returns whether the fault has fired."""
        self._file(fault, "armed").unlink(missing_ok=True)
        return self._file(fault, "fired").exists()

    def fire(self, fault: str, *, once: bool = True) -> bool:
        """In the server: whether the fault is armed, and so must now happen."""
        armed = self._file(fault, "armed")
        if not armed.exists():
            return False
        self._file(fault, "fired").touch()
        if once:
            armed.unlink(missing_ok=True)
        return True

    def note_synced(self, size: int) -> None:
        files.make_folder(self._folder)
        (self._folder / "synced.new").write_text(str(size))
        (self._folder / "synced.new").replace(self._folder / "synced")

    def synced(self) -> int:
        """How many bytes of the log would survive a power cut."""
        return int((self._folder / "synced").read_text())

    def _file(self, fault: str, state: str) -> Path:
        return self._folder / f"{fault}.{state}"


def skipped_time(directory: Path) -> float:
    """How far a test has set the clock of timers forward."""
    try:
        return float(_clock_file(directory).read_text())
    except FileNotFoundError:
        return 0.0


def skip_time(directory: Path, seconds: float) -> None:
    files.make_folder((file := _clock_file(directory)).parent)
    (draft := file.with_suffix(".new")).write_text(repr(skipped_time(directory) + seconds))
    draft.replace(file)


def _clock_file(directory: Path) -> Path:
    return paths.run_folder(directory) / "faults" / "clock"
