"""The file beside a log that holds each call under way that has called another server.

It is written over from its start for each such call, so that a sync seldom has to grow it. An
empty line marks the end. Each line before that begins a call, or is one of its steps or reruns.
"""

import os
from contextlib import suppress
from typing import Any, NamedTuple

from supervisor._core import records
from supervisor._core.records import Fields
from supervisor._core.steps import Step, Steps
from supervisor._os import files

_ROOMY = 1 << 16


class Intent(NamedTuple):
    """A call, as far as it can be stored."""

    id: str
    log_id: str
    seq: int  # Its record, if it has one, comes after this.
    method: str
    arguments: Any  # Its args and kwargs as tagged JSON, or None if they cannot be stored.
    waiting: list[tuple[str, str]]
    startup: bool
    name: str  # The server's, by which an index is rebuilt.
    mode: int
    key: str | None
    key_field: list[Any] | None  # For its record.
    cast_prefix: str
    sender: str | None = None
    attempt: str = ""
    unheard: bool = False
    time: float = 0.0  # What `now()` gives.

    @property
    def task(self) -> str:
        return self.attempt or self.id


class Pending:
    def __init__(self, intent: Intent, steps: Steps | None = None) -> None:
        self.intent, self.steps = intent, steps or Steps()
        self.reruns: list[float] = []  # When each began, since a step last took effect.
        self.is_in_file = False  # At all,
        self.is_up_to_date = False  # and with all that is known of it.
        self.put_off = 0  # How often it has had to wait, in this process.
        self.has_died = False  # It was read back by a later process.

    def put(self, at: int, step: Step) -> Fields:
        """Returns the line that tells the file."""
        self.steps.put(at, step)
        if step.took_effect:
            self.reruns.clear()
        return {"at": at, "step": step}

    def count_rerun(self, time: float) -> Fields:
        self.reruns.append(time)
        return {"rerun": time}


class PendingFile:
    """Each write raises `OSError` if the disk is full."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._fd: int | None = None
        self._end = self._synced_end = 0
        self._open_calls: dict[str, Pending] = {}
        self._has_failed = False  # Then it may hold a call that has ended.

    def read(self) -> list[Pending]:
        """The calls that did not end, oldest first."""
        if not os.access(self._path, os.F_OK):
            return []
        with suppress(FileNotFoundError), open(self._path, "rb") as file:
            for line in file:
                fields = records.unseal(line) or {}
                if not line.endswith(b"\n") or not _fold(self._open_calls, fields):
                    break
                self._end += len(line)
        self._end = self._synced_end = self._end * bool(self._open_calls)
        return list(self._open_calls.values())

    def take_over(self) -> list[Pending]:
        """`read` for the next writer. The last may have died between a write and its sync."""
        calls = self.read()
        if os.access(self._path, os.F_OK):  # Cheaper than a failed `open`.
            with suppress(FileNotFoundError), open(self._path, "r+b", buffering=0) as file:
                files.sync_or_write_again(file.fileno())
        return calls

    def note(self, call: Pending, news: Fields | None, *, sync: bool) -> None:
        """Write what is new about a call, or if the file lacks more than that, all of it."""
        self._open_calls[call.intent.task] = call
        if call.is_up_to_date:
            self._write({"call": call.intent.task, **news} if news else None)
        else:  # On one line, since half of it must not count.
            self._write({"begin": call.intent, "steps": call.steps.save(), "reruns": call.reruns})
        call.is_in_file = call.is_up_to_date = True
        if sync:
            self._sync()

    def end(self, call: Pending, *, sync: bool) -> None:
        """`sync` is for a call that left no record, by which a restart could tell that it ended."""
        if self._open_calls.pop(call.intent.task, None) is None:
            return
        was_large = self._end > _ROOMY
        if not self._open_calls:
            self._end = self._synced_end = 0
            self._has_failed = False
        is_needed = call.is_in_file and bool(self._open_calls)
        self._write({"call": call.intent.task, "end": True} if is_needed else None)
        if sync:
            self._sync()
        if was_large and not self._open_calls:
            os.ftruncate(self._open(), _ROOMY)

    def settle(self) -> None:
        """Before a cut, which may take the record that alone shows that a call has ended.

        What ended calls have left past the mark goes too: it may name a member that is erased.
        """
        if self._open_calls and self._has_failed:
            raise OSError(f"a write to {self._path} has failed, and a call is still under way")
        if os.access(self._path, os.F_OK):
            self._write(None)
            os.ftruncate(self._open(), self._end + 1)
            self._sync()

    def remove_if_empty(self) -> None:
        if not self._open_calls:
            with suppress(OSError):
                os.unlink(self._path)
            self.close()

    def close(self) -> None:
        if self._fd is not None:
            with suppress(OSError):
                files.close(self._fd)
        self._fd = None

    def _write(self, line: Fields | None) -> None:
        """The line, if any, and the mark of the end."""
        data = records.seal(records.to_json(line)[:-1]) if line else b""
        try:
            self.write_at(self._open(), data + b"\n", self._end)
        except OSError:
            self._rewind()
            raise
        self._end += len(data)

    def _sync(self) -> None:
        try:
            files.sync_or_write_again(self._open())
        except OSError:
            self._rewind()
            raise
        self._synced_end = self._end

    def _rewind(self) -> None:
        """After a failure, all since the last sync is in doubt: the kernel may have dropped it."""
        self._end, self._has_failed = self._synced_end, True
        for call in self._open_calls.values():
            call.is_up_to_date = False

    def _open(self) -> int:
        if self._fd is None:
            files.prepare_folder_of(self._path)
            os.close(files.private(self._path, os.O_WRONLY | os.O_CREAT))
            files.sync_folder(os.path.dirname(self._path))
            self._fd = files.keep_open(self._path, os.O_RDWR)
        return self._fd

    def write_at(self, fd: int, data: bytes, offset: int) -> None:
        files.write(fd, data, offset)


def _fold(calls: dict[str, Pending], line: Fields) -> bool:
    """False for a line that is torn, or left over from an earlier call."""
    match line:
        case {"begin": fields}:
            call = Pending(Intent(*fields), Steps(line["steps"]) if "steps" in line else None)
            call.reruns, calls[call.intent.task] = line.get("reruns", []), call
            call.is_in_file = call.is_up_to_date = call.has_died = True
        case {"call": call_id, "at": at, "step": step} if call_id in calls:
            calls[call_id].put(at, Step.from_json(step))
        case {"call": call_id, "rerun": time} if call_id in calls:
            calls[call_id].count_rerun(time)
        case {"call": call_id, "end": True} if call_id in calls:
            del calls[call_id]
        case _:
            return False
    return True
