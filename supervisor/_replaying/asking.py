"""One member's part in a scan: build its state from its files, and run a method that only reads."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NoReturn

from supervisor._core import base, codec, context
from supervisor._core.codec import Failure
from supervisor._core.draft import events_of
from supervisor._core.messages import Call, Reply
from supervisor._core.spec import Spec
from supervisor._os import clock, files
from supervisor._replaying import offline
from supervisor._replaying.apart import Subject
from supervisor._serving import snapshots
from supervisor._store.armed_faults import tree_time
from supervisor._store.reader import Cursor, LogReader
from supervisor.errors import LogDamaged, LogGone, Refusal, StartError
from supervisor.server import Server

_RECENT = 60.0  # Seconds. The kernel itself has written out what is older.


class _Reading(offline.Runtime):
    """While the method runs. What it may not do fails the scan, even if it catches the error."""

    def __init__(self, subject: Subject, server: Server, reader: LogReader, end: Cursor) -> None:
        assert context.runtime is not None
        super().__init__(context.runtime.address, subject.beat)
        self._values, self._server, self._reader, self._end = subject.values, server, reader, end
        self.doom: Exception | None = None
        self._time = 0.0

    def runs(self, server: Any) -> bool:
        return server is self._server

    def logged_events(self) -> Iterator[tuple[float, Any]]:  # type: ignore[override]
        for record in map(self._reader.decode, self._reader.newest_first(self._end)):
            self.progress()
            for event in reversed(events_of(record, self._values)):
                yield record.time, event

    def now(self) -> float:
        assert context.launch is not None
        self._time = self._time or tree_time(context.launch.settings)
        return self._time

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        self.doom = RuntimeError("a scan only reads, so its method must not emit, cast or call")
        raise self.doom

    emit = step = cast = cancel = call_out = thread_call = _refuse


def ask(family: Spec, request: bytes, subject: Subject) -> None:
    """In a fork. It tells an encoded `Reply`, or nothing if the member has no log."""
    path, log = subject.source
    try:
        with open(log, "rb", buffering=0) as file:
            reader = LogReader(log, file.fileno())
            server, end = _build(family, subject, reader)
            reply = _run(subject, server, request, _Reading(subject, server, reader, end))
    except FileNotFoundError:
        if os.path.isdir(os.path.dirname(log)):
            return  # It was erased just now.
        reply = _failed(LogGone(f"the log of {path!r} was moved during the scan"))
    except LogDamaged as error:
        reply = _failed(type(error)(f"{path!r} cannot be read: {error}"))
    except Exception as error:
        story = codec.format_traceback(error.__cause__ or error)
        cause = codec.describe(error.__cause__ or error)
        reply = _failed(StartError(f"{path!r} cannot be read: {cause}"), story)
    subject.tell(reply)


def _build(family: Spec, subject: Subject, reader: LogReader) -> tuple[Server, Cursor]:
    """All is read through one descriptor, so a cut that replaces the file changes nothing."""
    reader.read_header()
    status = os.fstat(reader.fd)
    size = status.st_size  # Where to stop, or a busy member would keep this going.
    if clock.now() - status.st_mtime < _RECENT:
        files.sync(reader.fd)  # Its writer may not have yet, and what is told must be on disk.
    try:
        server = subject.new()
        if snapshots.is_worth_one(size) and snapshots.has_hooks(type(server)):
            spec = family.member(subject.source.path.rpartition("/")[2])
            with suppress(Exception):  # Any doubt, and the whole log is replayed.
                if found := snapshots.peek(spec, reader):
                    server.restore(subject.values.decode(found[0]))
                    return _replay(server, subject, reader, found[1], size)
            server = subject.new()
        return _replay(server, subject, reader, reader.beginning(), size)
    except FileNotFoundError as error:  # The user's code raised it, and the log is there.
        raise RuntimeError from error


def _replay(
    server: Server, subject: Subject, reader: LogReader, cursor: Cursor, size: int
) -> tuple[Server, Cursor]:
    # What lies past `size` may not be on disk yet.
    for record in reader.read(cursor) if cursor.size < size else ():
        subject.beat()
        if "base" in record.fields:
            base.restore(server, record, subject.values)
        for event in events_of(record, subject.values):
            server.apply(event)
        if cursor.size >= size:
            break
    return server, cursor


def _run(subject: Subject, server: Server, request: bytes, runtime: _Reading) -> bytes:
    context.runtime = runtime
    try:
        call = Call.decode(request)  # Anew, as the last member may have changed its arguments.
        method: Callable[..., Any] = getattr(server, call.method)
        value = method(*call.args, **call.kwargs)
        if runtime.doom:
            raise runtime.doom
    except Exception as raised:
        error = runtime.doom or raised
        return _failed(error, None if isinstance(error, Refusal) else codec.format_traceback(error))
    try:
        reply = Reply(0, value).encode()
    except Exception as error:
        return _failed(TypeError(f"the reply of {call.method}() cannot be pickled: {error}"))
    is_too_large = len(reply) > codec.MAX_MESSAGE - 4096  # Its name goes with it.
    return _failed(codec.too_large("the reply", reply)) if is_too_large else reply


def _failed(error: Exception, traceback: str | None = None) -> bytes:
    return Reply(0, failure=Failure.of(error, traceback)).encode()
