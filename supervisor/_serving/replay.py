"""The server object of a process, and how its state is built from its log."""

from collections.abc import Callable, Iterator
from typing import Any

from supervisor._core import base, codec
from supervisor._core.bookkeeping import Bookkeeping
from supervisor._core.draft import events_of
from supervisor._core.records import Record
from supervisor._core.values import Values
from supervisor._serving.class_state import ClassState
from supervisor._serving.snapshots import Snapshot, Snapshots
from supervisor._store.log import Log
from supervisor._store.reader import Cursor
from supervisor.server import Server


class Replayer:
    def __init__(
        self,
        cls: type[Server],
        args: tuple[Any, ...],
        log: Log,
        snapshots: Snapshots,
        values: Values,
        beat: Callable[[], None],
    ) -> None:
        self.cls, self.log, self.snapshots, self.values = cls, log, snapshots, values
        self.server: Server
        self.bookkeeping: Bookkeeping  # As the last build found it.
        self.is_replaying = False
        self._args, self._beat = args, beat
        self.class_state = ClassState(cls)
        self._is_constructing = False
        self._started: list[str] = []  # The attributes that `on_start` has assigned.

    def is_hosted(self, server: object) -> bool:
        """Whether this is the hosted object, or the one being built, and not a plain one."""
        return type(server) is self.cls if self._is_constructing else server is self.server

    def build(self, verified: bool) -> None:
        """Make a new object from the log. That also undoes a call that emitted and then failed."""
        if snapshot := self.snapshots.load(verified):
            try:
                return self._build_from(snapshot)
            except Exception as error:
                self.snapshots.discard(codec.describe(error))
        self._build_from(None)

    def blank(self) -> Server:
        self._is_constructing = True
        try:
            return self.class_state.new(self._args)
        finally:
            self._is_constructing = False

    def replay(
        self, server: Server, found: Iterator[Record], beat: Callable[[], None] | None = None
    ) -> None:
        beat = beat or self._beat
        for record in found:
            beat()
            try:
                if "base" in record.fields:
                    base.restore(server, record, self.values)
                for event in events_of(record, self.values):
                    server.apply(event)
            except Exception as error:
                what = (
                    "restore() failed on the base,"
                    if "base" in record.fields
                    else "apply() failed on"
                )
                raise RuntimeError(
                    f"{what} record {record.seq} of {self.log.path}: " + codec.describe(error)
                ) from error

    def run_start_hook(self) -> None:
        before = vars(self.server).copy()
        self.server.on_start()
        after = vars(self.server).items()
        self._started = [name for name, value in after if before.get(name, before) is not value]

    def apart_from_state(self) -> dict[str, object]:
        """By name: the server, its arguments, and what `on_start` has assigned."""
        args = {f"args[{number}]": one for number, one in enumerate(self._args)}
        started = {f"self.{name}": vars(self.server).get(name) for name in self._started}
        return {"self": self.server} | args | started

    def _noting(self, cursor: Cursor) -> Iterator[Record]:
        for record in self.log.replay(cursor):
            self.bookkeeping.read(record)
            yield record

    def _build_from(self, snapshot: Snapshot | None) -> None:
        self.is_replaying = True
        self.server = self.blank()
        if snapshot:
            self.snapshots.restore(self.server, snapshot.state)
        cursor = snapshot.cursor if snapshot else self.log.beginning()
        self.bookkeeping = Bookkeeping(snapshot and snapshot.bookkeeping)
        self.replay(self.server, self._noting(cursor))
        self.is_replaying = False
        with self.class_state.keeping_imports():
            self.run_start_hook()
