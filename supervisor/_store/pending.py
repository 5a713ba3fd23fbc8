"""The file beside a log that holds each call under way that has called another server.

It is written over from its start for each such call, so that a sync seldom has to grow it. An
empty line marks the end. Each line before that begins a call, or is one of its steps or reruns.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from supervisor._core import records
from supervisor._core.steps import Outcome, Step, Steps
from supervisor._os import system
from supervisor._store.pause import Gate

_ROOMY = 1 << 16


class Intent(NamedTuple):
    """A call, as far as it can be stored."""

    id: str
    log_id: str
    seq: int  # Where the log ended when it began.
    method: str
    arguments: Any  # Its args and kwargs as tagged JSON, or None if they cannot be stored.
    waiting: list[tuple[str, str]]
    startup: bool
    name: str  # The server's, by which an index is rebuilt.
    mode: int
    key: str | None
    key_field: list[str] | None  # For its record.
    cast_prefix: str


class Pending:
    def __init__(self, intent: Intent) -> None:
        self.intent, self.steps = intent, Steps()
        self.reruns: list[float] = []  # When each began, since a step last took effect.
        self.is_written = False
        self.is_resumed = False  # It was read back, after a death.

    def note(self, step: Step) -> None:
        if step.outcome and step.outcome.took_effect:
            self.reruns.clear()


class PendingFile:
    """Each write raises `OSError` if the disk is full."""

    def __init__(self, path: str, gate: Gate | None = None) -> None:
        self._path, self._gate = path, gate
        self._fd: int | None = None
        self.before_writing: Callable[[], object] = object
        self._end = 0
        self._open_calls: set[str] = set()

    def read(self) -> list[Pending]:
        """The calls that did not end, oldest first."""
        if not os.access(self._path, os.F_OK):
            return []
        with suppress(FileNotFoundError), open(self._path, "rb") as file:
            return self._take_in(file.readlines())
        return []

    def _take_in(self, lines: list[bytes]) -> list[Pending]:
        calls: dict[str, Pending] = {}
        for line in lines:
            if not line.endswith(b"\n") or not _fold(calls, records.unseal(line)):
                break
            self._end += len(line)
        self._open_calls = set(calls)
        self._end *= bool(calls)
        return list(calls.values())

    def put_step(self, call: Pending, at: int, step: Step, *, sync: bool) -> None:
        self.begin(call, {"call": call.intent.id, "at": at, "step": step}, sync=sync)
        call.note(step)

    def begin(self, call: Pending, *lines: dict[str, Any], sync: bool = False) -> None:
        self._open_calls.add(call.intent.id)
        if not call.is_written:
            self.before_writing()
        self._write([*[{"begin": call.intent}] * (not call.is_written), *lines], sync)
        call.is_written = True

    def note_rerun(self, call: Pending, time: float) -> None:
        call.reruns.append(time)
        self._write([{"call": call.intent.id, "rerun": time}], sync=False)

    def end(self, call: Pending, *, sync: bool) -> None:
        """`sync` is for a call that left no record, by which a restart could tell that it ended."""
        if call.intent.id not in self._open_calls:
            return
        self._open_calls.remove(call.intent.id)
        if self._open_calls:
            return self._write([{"call": call.intent.id, "end": True}] * call.is_written, sync)
        was_large, self._end = self._end > _ROOMY, 0
        self._write([], sync)
        if was_large and self._fd is not None:
            os.ftruncate(self._fd, _ROOMY)

    def remove_if_empty(self) -> None:
        if not self._open_calls:
            with suppress(OSError):
                os.unlink(self._path)
            self.close()

    def close(self) -> None:
        if self._fd is not None:
            with suppress(OSError):
                os.close(self._fd)
        self._fd = None

    def _write(self, lines: list[dict[str, Any]], sync: bool) -> None:
        if self._gate:
            self._gate.wait()
        if self._fd is None:
            system.make_folder(os.path.dirname(self._path))
            self._fd = system.private(self._path, os.O_WRONLY | os.O_CREAT)
            system.sync_folder(os.path.dirname(self._path))
        data = b"".join(records.seal(records.to_json(line)[:-1]) for line in lines)
        self.write_at(self._fd, data + b"\n", self._end)
        if sync:
            system.sync(self._fd)
        self._end += len(data)

    def write_at(self, fd: int, data: bytes, offset: int) -> None:
        while data:
            written = os.pwrite(fd, data, offset)
            data, offset = data[written:], offset + written


def _fold(calls: dict[str, Pending], line: dict[str, Any] | None) -> bool:
    """False for a line that is torn, or left over from an earlier call."""
    match line:
        case {"begin": fields}:
            call = Pending(Intent(*fields))
            calls[call.intent.id], call.is_written, call.is_resumed = call, True, True
        case {"call": call_id, "at": at, "step": [*fields, outcome]} if call_id in calls:
            step = Step(*fields)._replace(outcome=outcome and Outcome(*outcome))
            calls[call_id].steps.put(at, step)
            calls[call_id].note(step)
        case {"call": call_id, "rerun": time} if call_id in calls:
            calls[call_id].reruns.append(time)
        case {"call": call_id, "end": True} if call_id in calls:
            del calls[call_id]
        case _:
            return False
    return True
