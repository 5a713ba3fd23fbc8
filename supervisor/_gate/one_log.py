"""What the gate does with one log: replay it, and read all else that a server may yet read."""

import json
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

from supervisor._core import base, codec
from supervisor._core.bookkeeping import Bookkeeping
from supervisor._core.draft import events_of
from supervisor._core.fit import why_unfit
from supervisor._core.methods import RETRY, renamed_methods
from supervisor._core.misfits import Misfit, Tally
from supervisor._core.records import FIELDS, Fields, Record, to_record
from supervisor._core.steps import Steps
from supervisor._core.values import Values
from supervisor._gate.calls import LETTER, STEP, Call
from supervisor._replaying.apart import Subject
from supervisor._store import paths
from supervisor._store.pending import Pending, PendingFile
from supervisor._store.reader import LogReader, Position
from supervisor.errors import LogDamaged, LogTooNew
from supervisor.server import Server

_PLAIN = len(FIELDS) + 1  # Those of a record with no more than events, and its checksum.
_LONG = 64 << 10  # Bytes of log. To replay less takes about as long as any start.


class Findings(NamedTuple):
    misfits: dict[object, Misfit]
    calls: list[tuple[Call, int | None]]  # Each with its record.


class OneLog:
    def __init__(self, subject: Subject, cls: type[Server], is_member: bool) -> None:
        self._subject, self._is_member = subject, is_member
        self._cls: type = cls
        self._values = subject.values
        self.misfits, self.bookkeeping = Tally(), Bookkeeping()
        self.calls: list[tuple[Call, int | None]] = []
        self.server: Server | None = None  # Until it has failed: what follows is only read.
        self.place: Position | None = None  # Of the log's end, if a snapshot was wanted.
        self.is_long = False
        self.last = 0  # The number of the last record that was read.
        self._made_in: dict[str, int] = {}  # The record of each open cast and letter.
        self._interrupted: dict[str, Pending] = {}

    def examine(self, wants_place: bool, until: int | None = None) -> None:
        """`until` is the last record to read, in a log that may have grown."""
        log = self._subject.source.log
        try:
            self.server = self._subject.new()
        except Exception as error:
            self._note_raised(error, None, "mend __init__, or the arguments that the spec gives it")
        try:
            # First, so that a call which ends meanwhile is seen to have its record.
            for pending in PendingFile(paths.companion(log, "pending")).read():
                self._interrupted[pending.intent.id] = pending
            with suppress(FileNotFoundError), open(log, "rb", buffering=0) as file:
                self._read(LogReader(log, file.fileno()), wants_place, until)
        except (LogDamaged, OSError) as error:
            return self._note_unreadable(error)
        for cast in self.bookkeeping.outbox.values():
            if cast["method"] == RETRY:
                if letter := self.bookkeeping.letters.get(cast["arguments"][0][0]):
                    self._note_call("cast to retry", letter)
                    self._note_steps(
                        Steps(letter["resume"]["steps"]), self._made_in.get(cast["id"])
                    )
            elif "every" not in cast:  # A schedule is as the new code says.
                self._note_call("timer" if "due" in cast else "cast", cast)
        for letter in self.bookkeeping.dead_letters():
            self._note_call(LETTER, letter)
        for pending in self._interrupted.values():
            intent = pending.intent
            call = {"id": "", "to": self._subject.source.path, "method": intent.method}
            self._note_call("interrupted call", call | {"arguments": intent.arguments})
            self._note_steps(pending.steps, None)

    def _note_steps(self, steps: Steps, record: int | None) -> None:
        """A call that is half done must meet its inner calls, and its functions' results, again."""
        for step in steps.to_meet_again():
            noted = json.loads(step.arguments) if step.arguments.startswith("[") else None
            call = {"id": "", "to": step.path, "method": step.method}
            self._note_call(STEP, call | {"arguments": noted})
        for step in steps.steps:
            if step.is_function and step.answer and step.answer.kind == "value":
                try:
                    self._values.decode(step.answer.data)
                except ValueError as error:
                    self._note(f"could not finish a call that has run {step}: {error}", record)

    def _read(self, reader: LogReader, wants_place: bool, until: int | None) -> None:
        reader.read_header()
        cursor, beat = reader.beginning(), self._subject.beat
        if self._interrupted:
            own = "", reader.header.log_id
            calls = self._interrupted.items()
            self._interrupted = {k: v for k, v in calls if v.intent.log_id in own}
        for record in reader.read(cursor):
            if until is not None and record.seq > until:
                if "base" in record.fields:  # It has been cut meanwhile, and that state is gone.
                    self.server = None
                break
            self.last = record.seq
            beat()
            self._apply(record)
            if len(record.fields) > _PLAIN:
                self.bookkeeping.read(record)
                self._follow(record)
            if self._interrupted:
                self._strike(record)
        self.is_long = cursor.size >= _LONG
        if wants_place and not cursor.unterminated:
            self.place = reader.position(cursor)

    def _restore(self, record: Record) -> None:
        try:
            if self.server is not None:
                base.restore(self.server, record, self._values)
        except Exception as error:
            self.server = None
            self._note_raised(error, record.seq, "restore() must take the base of a cut log")
        for answer in record.fields["base"]["answers"]:
            if "key" in answer:
                self._read_key(to_record(answer))

    def _apply(self, record: Record) -> None:
        if "base" in record.fields:
            return self._restore(record)
        try:
            events = events_of(record, self._values)
        except ValueError:
            self.server = None
            for event in record.events:  # Each may have a cause of its own.
                try:
                    self._values.decode(event)
                except ValueError as error:
                    self._note(f"cannot start: {error}", record.seq)
            return
        if (server := self.server) is not None:
            try:
                for event in events:
                    server.apply(event)
            except Exception as error:
                self.server = None
                self._note_raised(error, record.seq, "apply() must take every stored event")

    def _strike(self, record: Record) -> None:
        if (call := self._interrupted.get(record.call)) and record.seq > call.intent.seq:
            del self._interrupted[record.call]

    def _follow(self, record: Record) -> None:
        fields = record.fields
        for made in *fields.get("casts", ()), *filter(None, [fields.get("letter")]):
            self._made_in[made["id"]] = record.seq
        for gone in *fields.get("sent", ()), *fields.get("cancelled", ()):
            if gone not in self.bookkeeping.letters:
                self._made_in.pop(gone, None)
        if "key" in fields:
            self._read_key(record)

    def _read_key(self, record: Record) -> None:
        """What a call that comes again under this key would need."""
        fields = record.fields
        method, is_users, _ = fields["key"][0].partition(" ")  # A cast's id has no space.
        if not is_users:
            return
        try:
            kept = self._values.decode(fields["key"][-1])  # Its arguments, or their digest.
            if type(kept) is list and (
                why := _why_unbound(self._cls, method, len(kept[0]), *kept[1])
            ):
                # Only named: a key is never forgotten, so a refusal would be for good.
                self._add(why, Misfit(self._subject.source.path, record.seq, why, "", False))
            if "typed" in fields:
                self._values.decode(record.reply)
        except ValueError as error:
            # Without its method, the key raises `KeyReused`, and nothing is read.
            if hasattr(self._cls, method) or method in renamed_methods(self._cls):
                self._note(f"could not answer {method}() again under a key: {error}", record.seq)

    def _note_call(self, kind: str, call: Fields) -> None:
        shape, problem = None, ""
        if call["arguments"] is not None:
            try:
                args, kwargs = self._values.decode(call["arguments"])
                shape = len(args), tuple(sorted(kwargs))
            except ValueError as error:
                problem = f"the arguments of {call['method']}(): {error}"
        found = Call(kind, call["to"], call["method"], shape, problem)
        self.calls.append((found, self._made_in.get(call["id"])))

    def _note_raised(self, error: Exception, record: int | None, cure: str) -> None:
        """Errors of one type from one line are one cause, whatever values they quote."""
        last: Any = error.__traceback__
        while last.tb_next:
            last = last.tb_next
        key = type(error).__name__, last.tb_frame.f_code.co_filename, last.tb_lineno
        cause = f"cannot start: {codec.describe(error)}"
        story = codec.format_traceback(error) if self._subject.is_first else ""
        self._add(key, Misfit(self._subject.source.path, record, cause, cure, traceback=story))

    def _note_unreadable(self, error: LogDamaged | OSError) -> None:
        """A member's damage is no fault of the code, and must not hold up every deploy."""
        is_damage = type(error) is LogDamaged
        if isinstance(error, LogTooNew):
            cure = "use the version of this package that wrote it"
        else:
            cure = "see python -m supervisor repair" if is_damage else "make it readable"
        cause = f"cannot start: {codec.describe(error)}"
        misfit = Misfit(self._subject.source.path, None, cause, cure, is_damage=is_damage)
        refuses = not (is_damage and self._is_member)
        self._add((cure, refuses), misfit._replace(refuses=refuses))
        self.server = None

    def _note(self, cause: str, record: int | None) -> None:
        self._add(cause, Misfit(self._subject.source.path, record, cause, ""))

    def _add(self, key: object, misfit: Misfit) -> None:
        self.misfits.add(key, misfit._replace(servers=int(key not in self.misfits)))


@cache
def _why_unbound(cls: type, method: str, unnamed: int, *named: str) -> str | None:
    """For the arguments under a key. None also if the method is gone."""
    values = Values(cls)
    if why_unfit(cls, values, method, None):
        return None
    why = why_unfit(cls, values, method, [[None] * unnamed, dict.fromkeys(named)])
    return why and f"has a key under which a repeat would raise KeyReused: {why}"
