"""The lease: the one authority on whether a directory's tree is open, and on why it ended.

Each program that has the tree open holds a shared lock on one file, which the kernel drops for a
program that is killed. The lease outlives any one root. It is over once nobody holds it, or once
someone has written into it why the tree ends. The next program then makes a new one.
"""

import json
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from io import FileIO
from pathlib import Path
from typing import Any

from supervisor._core.spec import PYTHON
from supervisor._os import files, forks, ids
from supervisor._os.deadline import Deadline
from supervisor._store import paths
from supervisor.errors import GaveUp, NotRunning, StartError, StartOnDamagedLog, SupervisorError

_ENDINGS = {error.__name__: error for error in (NotRunning, GaveUp, StartError, StartOnDamagedLog)}
_TURN_WAIT = 5.0


class Lease:
    def __init__(self, directory: Path, lease_id: str) -> None:
        self.id = lease_id
        self._folder = paths.run_folder(directory)
        self._file = self._open()  # A program never locks this one, so its forks may keep it.
        self._held: FileIO | None = None

    @classmethod
    def take(cls, directory: Path) -> "Lease":
        """Hold the open tree's lease, or a new one if there is none."""
        current = paths.run_folder(directory) / "lease"
        with _taking_turns(current.parent):
            if lease_id := files.read_link(current):
                lease = cls(directory, lease_id)
                if lease._hold(only_with_others=True) and not lease.why_ended():
                    return lease
                lease.close()
            lease = cls(directory, f"lease-{ids.random_hex(8)}")
            lease._hold(only_with_others=False)
            files.write_link(current, lease.id)
            return lease

    @classmethod
    def find(cls, directory: Path) -> "Lease | None":
        """The open tree's lease, if there is one, without holding it."""
        current = paths.run_folder(directory) / "lease"
        with suppress(FileNotFoundError, NotADirectoryError), _taking_turns(current.parent):
            if lease_id := files.read_link(current):
                lease = cls(directory, lease_id)
                with lease._open() as probe:
                    is_open = _join_holders(probe) and not lease.why_ended()
                    files.drop_flock(probe.fileno())
                if is_open:
                    return lease
                lease.close()
        return None

    @property
    def is_locked(self) -> bool:
        """Whether this very process holds it."""
        return self._held is not None and not self._held.closed

    @property
    def is_held(self) -> bool:
        """Whether this very process holds it, and it is still the directory's lease."""
        return self.is_locked and files.read_link(self._folder / "lease") == self.id

    def release(self) -> bool:
        """Let go and close. Returns whether the tree ends, with this or for another reason."""
        try:
            is_over = self.why_ended() is not None
            if self._held is not None and not self._held.closed:
                with ExitStack() as turn:
                    with suppress(OSError, StartError):  # The folder may have been moved.
                        turn.enter_context(_taking_turns(self._folder))
                    files.drop_flock(self._held.fileno())
                    is_over |= not _join_holders(self._held)
                    files.drop_flock(self._held.fileno())
            return is_over
        finally:
            self.close()

    def close(self) -> None:
        if self._held is not None and not self._held.closed:
            files.drop_flock(self._held.fileno())
            self._held.close()
        self._file.close()

    def why_ended(self) -> SupervisorError | None:
        if not (text := os.pread(self._file.fileno(), 1 << 16, 0)):
            return None
        kind, _, why = text.decode(errors="replace").partition(" ")
        return _ENDINGS[kind](why) if kind in _ENDINGS else NotRunning("the tree has ended")

    def is_over(self) -> bool:
        """For the root. If no program holds the lease, this locks it, so none can join it late."""
        return files.try_flock(self._file.fileno()) or self.why_ended() is not None

    def end(self, why: SupervisorError) -> None:
        if self.why_ended() is None:
            kind = next((name for name, cls in _ENDINGS.items() if type(why) is cls), "StartError")
            try:
                files.write(self._file.fileno(), f"{kind} {why}".encode(errors="replace"))
            except OSError:
                self._file.truncate(1)  # This needs no room on the disk.

    def beside(self, kind: str) -> Path:
        """A file or folder that matters only as long as this lease does."""
        return self._folder / f"{self.id}.{kind}"

    def remove_earlier_leases(self) -> None:
        keep = self.id, files.read_link(self._folder / "lease")
        with suppress(OSError):
            # Listed before `is_over` is asked: while this lease lasts, no later one can exist.
            earlier = [
                path
                for path in self._folder.glob("lease-*")
                if path.name.partition(".")[0] not in keep
            ]
            for path in earlier if not self.is_over() else ():
                _remove(path)

    def remove_beside(self) -> None:
        """Remove an ended lease's files: some are dangling links, which upset tools that copy."""
        with suppress(OSError):
            for path in list(self._folder.glob(f"{self.id}.*")):
                _remove(path)

    def outline(self) -> dict[str, str] | None:
        """What a newcomer must match, even while no root runs. None until the first start."""
        return self._tree().get("outline")

    def python(self) -> str | None:
        """The Python that the tree runs on, and so all its programs. None until the first start."""
        return self._tree().get("python")

    def record_outline(self, outline: dict[str, str]) -> None:
        with suppress(OSError):
            tree = {"python": PYTHON, "outline": outline}
            files.replace(self.beside("tree"), json.dumps(tree).encode())

    def allows(self, code_id: str) -> bool:
        """After a restart, no root may be launched with any code but the newest."""
        return files.read_link(self.beside("code")) in (None, code_id)

    def was_restarted(self) -> bool:
        return files.read_link(self.beside("code")) is not None

    def allow_only(self, code_id: str) -> None:
        files.write_link(self.beside("code"), code_id)

    def is_settled_for(self, code_id: str) -> bool:
        """Whether a root with this code has found the directory's files where it wants them."""
        with suppress(OSError):
            return self.beside("settled").read_bytes() == code_id.encode()
        return False

    def note_settled(self, code_id: str | None) -> None:
        with suppress(OSError):
            if code_id is None:
                self.beside("settled").unlink()
            else:
                files.replace(self.beside("settled"), code_id.encode())

    def _tree(self) -> dict[str, Any]:
        with suppress(OSError, ValueError):
            return dict(json.loads(self.beside("tree").read_bytes()))
        return {}

    def _open(self) -> FileIO:
        return FileIO(self._folder / self.id, "a+", opener=files.private)

    def _hold(self, only_with_others: bool) -> bool:
        self._held = forks.without_forks(lambda: forks.close_in_forks(self._open()))
        if only_with_others:
            return _join_holders(self._held)
        return files.try_flock(self._held.fileno(), shared=True)


def _join_holders(file: FileIO) -> bool:
    """Whether others hold the lease. If so, this file now does too."""
    return not files.try_flock(file.fileno()) and files.try_flock(file.fileno(), shared=True)


@contextmanager
def _taking_turns(folder: Path) -> Iterator[None]:
    """One program at a time takes or releases a lease, so that exactly one is first and last."""
    fd = os.open(folder, os.O_RDONLY)
    try:
        if not any(files.try_flock(fd) for _ in Deadline(_TURN_WAIT).tries(0.001)):
            raise StartError(f"a program that is stopped has {folder} locked")
        yield
    finally:
        files.drop_flock(fd)
        os.close(fd)


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        for inner in path.iterdir():
            _remove(inner)
        path.rmdir()
    else:
        path.unlink()
