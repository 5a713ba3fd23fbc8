"""Finds the record of a call that has taken effect: by its id, or by its key."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from supervisor._core.messages import Call
from supervisor._core.records import Record
from supervisor._serving.inner import digest_arguments
from supervisor._serving.instance import Instance
from supervisor._serving.recorder import Recorder
from supervisor.errors import KeyReused


class History:
    def __init__(self, instance: Instance, recorder: Recorder, beat: Callable[[], None]) -> None:
        self._instance, self._recorder, self._beat = instance, recorder, beat
        self._log = instance.log
        self._signatures: dict[str, Any] = {}

    def find(self, call_id: str, since: int) -> Record | None:
        mark = f'"call":"{call_id}"'.encode()
        for line in self._log.newer_than(since):
            self._beat()
            if mark in line and (record := self._log.decode(line)).call == call_id:
                return record
        return None

    def record_of(self, call: Call) -> Record | None:
        """Of this very call, or of another under its key. Raises `KeyReused`."""
        if call.key is None:
            return self.find(call.id, call.since or 0)
        if (offset := self._recorder.ledger.keys.get(_name_of_key(call))) is None:
            return None
        record = self._log.record_at(offset)
        if record.call != call.id and record.fields["key"] != self.key_field(call):
            raise KeyReused(
                f"the key {call.key!r} was used for {call.method}() with other arguments"
            )
        return record

    def key_field(self, call: Call) -> list[str]:
        """What a record holds of a call's key."""
        if call.key == call.id:
            return [call.id]
        args, kwargs = call.args, call.kwargs
        with suppress(TypeError, ValueError, AttributeError):  # By position or by name is all one.
            args, kwargs = (), self._signature(call.method).bind(*args, **kwargs).arguments
        return [_name_of_key(call), digest_arguments(self._instance.values, args, kwargs)]

    def _signature(self, name: str) -> Any:
        if name not in self._signatures:
            import inspect  # Slow to import, and most servers see no key.

            self._signatures[name] = inspect.signature(getattr(self._instance.server, name))
        return self._signatures[name]


def _name_of_key(call: Call) -> str:
    """A cast's id is its key, and has no space."""
    return call.id if call.key == call.id else f"{call.method} {call.key}"
