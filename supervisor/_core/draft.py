"""A call's outcome as a record's fields, and back."""

import re
from contextlib import suppress
from typing import Any

from supervisor._core import codec, records
from supervisor._core.records import Record, from_json, to_json
from supervisor._core.values import Values
from supervisor.errors import Unanswered

# The kinds of dict, a pydantic model, and pydantic's time zone.
_NEW_VALUES = re.compile(rb'{"\$(Counter|OrderedDict|defaultdict)\(|"\$unset":|"pydantic":true')


class Draft:
    """A record before it is written. Events and the reply are JSON already."""

    __slots__ = ("events", "fields", "reply", "tagged")

    def __init__(self) -> None:
        self.events: list[str] = []
        self.reply = "null"
        self.tagged: set[str] = set()  # Those of them that are in the tagged form.
        self.fields: dict[str, Any] = {}  # What later formats add.

    @property
    def has_effect(self) -> bool:
        return bool(self.events) or any(self.fields.values())

    def format_for(self, line: bytes) -> int:
        """The oldest log format that can hold it, given that the first cannot."""
        fields = self.fields
        keeps_arguments = "key" in fields and type(fields["key"][-1]) is list
        is_new = keeps_arguments or "resume" in fields.get("letter", ())
        is_new = is_new or "from" in fields or "synced" in fields or "forgotten" in fields
        is_new = is_new or any("every" in cast for cast in fields.get("casts", ()))
        return 3 if is_new or _NEW_VALUES.search(line) else 2

    def set_reply(self, values: Values, value: Any) -> None:
        """Exactly, or not at all."""
        try:
            self.reply = values.encode_exact(value)
        except TypeError as error:
            self.fields["lost"] = f"its reply could not be stored: {error}"
        else:
            if '"$' in self.reply:
                self.tagged.add(self.reply)

    def set_error(self, values: Values, error: BaseException) -> None:
        self.fields["lost"] = f"it raised {codec.describe(error)}, which could not be stored"
        with suppress(TypeError):
            if isinstance(error, Exception):
                self.fields["error"] = values.tag_error(error)
                del self.fields["lost"]

    def line(self, values: Values, seq: int, time: float, call_id: str) -> bytes:
        events, reply, fields = self.events, self.reply, self.fields
        if self.tagged:  # Then all of the record is read as tagged, so all must be written so.
            *events, reply = (
                text if text in self.tagged else values.encode_exact(from_json(text))
                for text in (*events, reply)
            )
            fields = {"typed": True} | fields
        more = f",{to_json(fields)[1:-1]}" if fields else ""
        return records.encode(seq, time, call_id, events, reply, more)


def events_of(record: Record, values: Values) -> list[Any]:
    if "typed" in record.fields:
        return [values.decode(event) for event in record.events]
    return record.events


def outcome_of(record: Record, values: Values) -> Any:
    """Return what the recorded call returned, or raise what it raised."""
    fields = record.fields
    try:
        if "error" not in fields and "lost" not in fields:
            return values.decode(record.reply) if "typed" in fields else record.reply
        error = values.decode_error(fields["error"]) if "error" in fields else None
        why = fields.get("lost")
    except ValueError as problem:
        error, why = None, f"its outcome cannot be read back: {problem}"
    if error is None:
        error = Unanswered(f"the call has run, as record {record.seq}, but {why}")
        error.maybe_applied = True
    raise error
