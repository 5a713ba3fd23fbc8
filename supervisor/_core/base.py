"""The base: a cut log's first record, which stands for itself and all that came before it."""

from typing import Any

from supervisor._core import records
from supervisor._core.records import Fields, Record, to_json
from supervisor._core.values import Values

# What the bookkeeping or the state has taken in, and no repeat of a call needs.
_SPENT = ("crc", "casts", "sent", "cancelled")


def encode(last: Record, state: str, bookkeeping: Any, answers: list[Fields]) -> bytes:
    """It has the number and the time of the last record that is cut. `state` is JSON already."""
    rest = to_json({"bookkeeping": bookkeeping, "answers": answers})
    return records.encode(
        last.seq, last.time, "", [], "null", f',"base":{{"state":{state},{rest[1:]}'
    )


def answer_of(record: Record) -> Fields:
    """As much of a record as it takes to answer its call again."""
    kept = {name: value for name, value in record.fields.items() if name not in _SPENT}
    return kept | {"events": []}


def restore(server: Any, record: Record, values: Values) -> None:
    server.restore(values.decode(record.fields["base"]["state"]))
