"""Snapshots: a cache of a server's state at one place in its log. Any doubt discards one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple
from zlib import crc32

from supervisor._core import context, records
from supervisor._core.codec import describe
from supervisor._core.messages import Assignment
from supervisor._core.spec import Spec
from supervisor._core.values import Values
from supervisor._os import files, ids
from supervisor._os.heartbeat import SNAPSHOT, Heartbeat
from supervisor._serving import loaded_code
from supervisor._store import operator_log, overruns, paths
from supervisor._store.log import Log
from supervisor._store.reader import Cursor, Position
from supervisor.server import Server

_INTERVAL = 8 << 10  # Bytes of log between two snapshots, at the least.


class Snapshot(NamedTuple):
    state: Any
    bookkeeping: Any
    cursor: Cursor


def has_hooks(cls: type[Server]) -> bool:
    return cls.snapshot is not Server.snapshot and cls.restore is not Server.restore


def is_worth_one(log_size: int) -> bool:
    return log_size >= _INTERVAL


def save_for_launch(spec: Spec, place: Position, bookkeeping: Any, state: str) -> None:
    """In the gate: save one where only the new processes look. `state` is JSON already."""
    target = _target_of(spec)
    if file := _saved_by_gate(place[0], target):
        files.prepare_folder_of(file)
        _write(file, place, target, loaded_code.loaded_for_servers(), bookkeeping, state)


def _saved_by_gate(log_id: str, target: int) -> str | None:
    """By the log's id, since the log may move before its server starts."""
    if not ((launch := context.launch) and launch.gate_id):
        return None
    folder = paths.gate_folder(launch.settings.directory, launch.gate_id)
    return f"{folder}/{paths.file_name(log_id)}-{target:x}.snapshot"


def _target_of(spec: Spec) -> int:
    """A spec holds the arguments, and the code that came by value."""
    return crc32(spec.code + spec.name.encode() * spec.is_member)


def _write(
    path: str, place: Position, target: int, modules: object, bookkeeping: Any, state: str
) -> int:
    """Returns its size."""
    # The place comes first, where `losses` looks for it.
    fields = {"place": place, "target": target, "modules": modules, "bookkeeping": bookkeeping}
    line = records.seal(f'{records.to_json(fields)[:-1]},"state":{state}')
    # In place, because renaming over a file makes ext4 flush it. A torn one is ignored.
    fd = files.private(path, os.O_WRONLY | os.O_CREAT)
    with open(fd, "wb", buffering=0) as file:
        files.write(fd, line)
        file.truncate()
    return len(line)


class Snapshots:
    """No method fails: without a snapshot a restart is slower, and nothing worse."""

    def __init__(
        self,
        log: Log,
        assignment: Assignment,
        cls: type[Server],
        values: Values,
        heartbeat: Heartbeat,
        directory: Path,
    ) -> None:
        self._log, self._values, self._heartbeat = log, values, heartbeat
        self._directory, self._path = directory, assignment.path
        self._target, self.enabled = _target_of(assignment.spec), has_hooks(cls)
        self.due: float = _INTERVAL if self.enabled else float("inf")  # A size of the log.

    def load(self, verified: bool) -> Snapshot | None:
        """`verified` says that this tree has checked the log before."""
        try:
            if not self.enabled or not is_worth_one(os.fstat(self._log.fd).st_size):
                return None
            verified = verified or self._adopt()  # The gate has just checked the log.
            with open(paths.companion(self._log.path, "snapshot"), "rb", buffering=0) as file:
                line = file.read()
        except OSError:
            return None
        if self._is_barred():
            return None
        try:
            saved = records.unseal(line) or {}
            if not (why := self._why_void(saved)):
                if cursor := self._log.reader.resume(saved["place"], quick=verified):
                    self._plan(cursor.size, len(line))
                    state = self._values.decode(saved["state"])
                    return Snapshot(state, saved["bookkeeping"], cursor)
                why = "it does not match the log"
        except Exception as error:
            why = describe(error)
        self.discard(why)
        return None

    def restore(self, server: Server, state: Any) -> None:
        with self._in_hook():
            server.restore(state)

    def save(self, server: Server, bookkeeping: Any) -> None:
        """`bookkeeping` is plain JSON data, which `load` returns beside the state."""
        log, cursor = self._log, self._log.cursor
        if cursor.torn or cursor.unterminated:
            return self.postpone(cursor.size + 1)  # The next write mends the log's end.
        if self._is_barred():
            why = "snapshot() or restore() ran out of time, or ended its process"
            operator_log.note(f"no snapshot of {self._path}: {why}")
            return self.postpone(float("inf"))
        try:
            with self._in_hook():
                text = self._values.encode_exact(server.snapshot(), unshared=True)
            file, place = paths.companion(log.path, "snapshot"), log.reader.position(cursor)
            size = _write(file, place, self._target, loaded_code.loaded(), bookkeeping, text)
            self._plan(cursor.size, size)
        except Exception as error:
            operator_log.note(f"no snapshot of {log.path}: {describe(error)}")
            self.postpone(2 * cursor.size)

    def postpone(self, log_size: float) -> None:
        """Save none before the log has this size.

        `due` never falls. Undoing a failed call loads the last snapshot again, and that must not
        bring forward a save that was put off because it failed.
        """
        self.due = max(self.due, log_size)

    def discard(self, why: str) -> None:
        operator_log.note(f"ignored the snapshot of {self._log.path}: {why}")
        with suppress(OSError):
            paths.beside(self._log.path, "snapshot").unlink()

    def _adopt(self) -> bool:
        """Put the gate's snapshot, if it has saved one, in the place of the old code's."""
        saved = _saved_by_gate(self._log.reader.header.log_id, self._target)
        if saved is None or not os.access(saved, os.F_OK):
            return False
        own = paths.companion(self._log.path, "snapshot")
        with suppress(FileNotFoundError):
            os.unlink(own)  # Or the rename would make ext4 flush the new one.
        try:
            os.rename(saved, own)
        except OSError:  # The log's folder may be a link to another disk.
            import shutil

            shutil.move(saved, own)
        return True

    @property
    def _task(self) -> str:
        return f"{SNAPSHOT}{crc32(self._path.encode()):x}-{ids.parent_pid()}"

    def _is_barred(self) -> bool:
        """Hooks that hang or end their process are not run again under this supervisor."""
        return self._task in overruns.read(self._directory, self._path)

    @contextmanager
    def _in_hook(self) -> Iterator[None]:
        """Tell the supervisor that a hook runs, so that it can bar one that hangs or kills."""
        self._heartbeat.begin(self._task)
        try:
            yield
        except Exception:
            self._heartbeat.begin("")
            raise
        self._heartbeat.begin("")

    def _plan(self, log_size: int, snapshot_size: int) -> None:
        # A large state is saved less often, so that snapshots never outweigh the log's own writes.
        self.postpone(log_size + max(_INTERVAL, snapshot_size))

    def _why_void(self, saved: dict[str, Any]) -> str:
        if "modules" not in saved:
            return "it is damaged, or from another version"
        if saved["target"] != self._target:
            return "the server's class, its arguments or the code that came by value has changed"
        if module := loaded_code.changed(saved["modules"]):
            return f"the module {module} has changed"
        return ""
