"""A server object joined to its log: replay, and one call from arguments to record."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice
from threading import get_ident
from typing import Any

from supervisor._core import codec, records
from supervisor._core.context import Address
from supervisor._core.fingerprint import spell
from supervisor._core.messages import Call, Reply
from supervisor._core.methods import check_method
from supervisor._core.records import Record, from_json, to_json
from supervisor._serving.class_state import ClassState
from supervisor._serving.snapshots import Snapshot, Snapshots
from supervisor._store import paths
from supervisor._store.log import Log
from supervisor.errors import Deadlock, DiskError, Diverged, SupervisorError
from supervisor.server import Server, encode_event

_DIVERGED = (
    "the caller died and ran again, and now gives {}() on {!r} other arguments than in record {}: "
    "a method must make the same inner calls each time"
)


class Declined(Exception):
    """Wraps an exception that is no `Refusal`, and yet no reason to restart."""

    def __init__(self, error: Exception) -> None:
        self.error = error


class Host:
    def __init__(
        self,
        address: Address,
        cls: type[Server],
        args: tuple[Any, ...],
        log: Log,
        snapshots: Snapshots,
        beat: Callable[[], None],
        on_wait: Callable[[str | None], None],
    ) -> None:
        self.address, self.path, self.log, self.snapshots = address, address.path, log, snapshots
        self.beat = beat  # Shows progress.
        self.on_wait = on_wait  # Told which server this one waits for.
        self.thread = get_ident()
        self.started = False
        self._waits_abroad = False  # For another tree, where a ring of waits cannot be seen.
        self.reached_others = False  # Whether the current call may have changed another server.
        self.events: list[str] = []  # Those of the current call.
        self._cls, self._args = cls, args
        self.class_state = ClassState(cls)
        self._server: Server | None = None
        self._methods: dict[str, Callable[..., Any]] = {}
        self._call: Call | None = None
        self._applying = False
        self._apply_error: BaseException | None = None
        self._inner_calls: Counter[str] | None = None

    @property
    def server(self) -> Server:
        assert self._server is not None
        return self._server

    def runs(self, server: Server) -> bool:
        """Whether this is the hosted object, or the one being built, and not a plain one."""
        return server is self._server or (self._server is None and type(server) is self._cls)

    def start(self, verified: bool) -> None:
        """Build the state from the log. It also undoes a call that emitted and then failed."""
        if (saved := self.snapshots.load(verified)) is not None:
            try:
                return self._build(saved)
            except Exception as error:
                self.snapshots.discard(codec.describe(error))
        self._build(None)

    def _build(self, saved: Snapshot | None) -> None:
        self.events, self._methods, self._apply_error = [], {}, None
        self._applying = True
        server, cursor = self.blank(), saved.cursor if saved else self.log.beginning()
        if saved:
            server.restore(saved.state)
        self._server = server
        self.replay(server, self.log.replay(cursor))
        self._applying = False
        self.save_if_due()
        self.run_start_hook()
        self.started = True

    def run_start_hook(self) -> None:
        self.server.on_start()

    def blank(self) -> Server:
        hosted, self._server = self._server, None
        try:
            return self.class_state.new(self._args)
        finally:
            self._server = hosted

    def replay(self, server: Server, found: Iterator[Record]) -> None:
        for record in found:
            self.beat()
            try:
                for event in record.events:
                    server.apply(event)
            except Exception as error:
                raise RuntimeError(
                    f"apply() failed on record {record.seq} of {self.log.path}: "
                    + codec.describe(error)
                ) from error

    def save_if_due(self) -> None:
        if self.log.cursor.size >= self.snapshots.due:
            self.snapshots.save(self.server, ledger=None)

    def run(self, call: Call) -> bytes:
        """The reply to a call, run now or before. What it emits is appended, not yet synced."""
        seq = self.log.cursor.seq
        call_id, since, name, args, kwargs = (
            call.id,
            call.since,
            call.method,
            call.args,
            call.kwargs,
        )
        self.reached_others = False
        if since is not None and (record := self._find(call_id, since, name)):
            return _encode_reply(name, seq, record.reply)
        method = self._methods.get(name) or self.look_up(name)
        self._call, self._inner_calls = call, None
        try:
            reply = method(*args, **kwargs)
        except TypeError as error:
            _check_arguments(error, method, name, args, kwargs)
            raise
        finally:
            self._call = None
        if not self.events:
            return _encode_reply(name, seq, reply)
        if self._apply_error:  # The method caught it, but the state may be half changed.
            raise self._apply_error
        text, reply = _through_json(name, reply)
        line = records.encode(seq + 1, time.time(), call_id, self.events, text)
        codec.check_size(line, "the call's record")
        message = _encode_reply(name, seq + 1, reply)
        try:
            self.log.append(line)
        except DiskError as error:
            raise Declined(error) from None
        self.events = []
        return message

    def emit(self, event: Any) -> None:
        if get_ident() != self.thread:
            raise RuntimeError("emit() must be called on the thread that runs the call")
        if self._call is None or self._applying:
            raise RuntimeError("emit() belongs in a call: not in __init__, apply() or a hook")
        text = encode_event(event)
        self.events.append(text)
        self._applying = True
        try:
            self.server.apply(from_json(text))  # As replay will see it.
        except BaseException as error:
            self._apply_error = error
            raise
        finally:
            self._applying = False

    def logged_events(self) -> Iterator[tuple[float, Any]]:
        if self._applying:
            raise RuntimeError("apply() must depend on nothing but the state and the event")
        for text in self.events[::-1]:
            yield time.time(), from_json(text)
        for line in self.log.newest_first():
            self.beat()
            record = self.log.decode(line)
            for event in reversed(record.events):
                yield record.time, event

    def call_out(self, target: Address, call: Call, send: Callable[[Call], Reply]) -> Reply:
        """It takes its id from the outer call, so it is not doubled with it."""
        if self._applying:
            raise RuntimeError("__init__ and apply() must not call servers: replay would repeat it")
        outer = self._call
        call = call._replace(waiting=(*(outer.waiting if outer else ()), self.address))
        if target in call.waiting:
            ring = " -> ".join(path for _, path in (*call.waiting, target))
            cycle = Deadlock(f"a cycle of calls: {ring}")
            cycle.maybe_applied = False
            raise cycle
        if outer is not None:
            self._inner_calls = counts = self._inner_calls or Counter()
            counts[what := f"{target} {call.method}"] += 1
            place = paths.digest(f"{outer.id} {what} {counts[what]}")
            arguments = paths.digest(spell((call.args, call.kwargs)))[:12]
            # Whatever the first attempt knew of the log died with its process.
            call = call._replace(id=f"{place}.{arguments}", since=outer.since and 0)
        self.on_wait(None)
        self._waits_abroad, reached = target.directory != self.address.directory, True
        try:
            return send(call)
        except SupervisorError as error:
            reached = bool(error.maybe_applied)
            raise
        finally:
            self.note_wait()  # However short the wait: a call may make thousands.
            self.reached_others |= reached
            self._waits_abroad = False
            self.on_wait(None)

    def note_wait(self, target: str | None = None) -> None:
        if self.started and not self._waits_abroad:
            self.beat()
        if target is not None:
            self.on_wait(target)

    def _find(self, call_id: str, since: int, name: str) -> Record | None:
        # An inner call's id is its place in the outer call, a dot, and a digest of its arguments.
        place = call_id.partition(".")[0]
        mark = f'"call":"{place}'.encode()
        for line in islice(self.log.newest_first(), max(0, self.log.cursor.seq - since)):
            self.beat()
            if mark in line and (record := self.log.decode(line)).call.partition(".")[0] == place:
                if record.call == call_id:
                    return record
                raise Declined(Diverged(_DIVERGED.format(name, self.path, record.seq)))
        return None

    def look_up(self, name: str) -> Callable[..., Any]:
        try:
            check_method(self._cls, name, Server)
        except AttributeError as error:
            raise Declined(error) from None
        self._methods[name] = getattr(self.server, name)
        return self._methods[name]


def _through_json(name: str, reply: Any) -> tuple[str, Any]:
    """A reply as it is logged, and as a resent call would get it back."""
    if type(reply) is int:
        return str(reply), reply
    try:
        return (text := to_json(reply)), from_json(text)
    except (TypeError, ValueError, RecursionError) as error:
        raise TypeError(f"{name}() emits, so its reply must be JSON: {error}") from None


def _encode_reply(name: str, seq: int, value: Any) -> bytes:
    try:
        message = Reply.encode_value(seq, value)
    except Exception as error:
        raise Declined(TypeError(f"the reply of {name}() cannot be pickled: {error}")) from None
    codec.check_size(message, "the reply")
    return message


def _check_arguments(
    raised: TypeError,
    method: Callable[..., Any],
    name: str,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
) -> None:
    """Tell the caller's mistake from the server's, once a call has raised `TypeError`."""
    import inspect
    from traceback import walk_tb

    body = getattr(inspect.unwrap(method), "__code__", None)
    if any(frame.f_code is body for frame, _ in walk_tb(raised.__traceback__)):
        return
    signature = inspect.signature(method)
    try:
        signature.bind(*args, **kwargs)
    except TypeError as error:
        raise Declined(TypeError(f"{name}{signature}: {error}")) from None
