"""Casts, timers and letters as the operator sees them, in JSON and in words. No I/O."""

from collections.abc import Iterator

from supervisor._commands.output import local, to_json
from supervisor._core import methods
from supervisor._core.bookkeeping import Bookkeeping, due_of
from supervisor._core.records import Fields, Record

_LONGEST = 60  # Characters of a call's arguments, in words.


def due_at(cast: Fields) -> float:
    """When it could first be delivered. A timer may have been set for a time that was past."""
    return max(float(cast["made"]), due_of(cast))


def outgoing(cast: Fields, letters: dict[str, Fields]) -> tuple[str, Fields]:
    """Its kind and its row. The timer of a delivery's next try stands for that delivery."""
    row = _call(cast) | {"made": cast["made"], "due": due_at(cast)}
    if cast["method"] == methods.RETRY and (kept := letters.get(cast["arguments"][0][0])):
        tried = {"tries": kept.get("tries", 1), "cause": kept["cause"], "letter": kept["id"]}
        return "retry", row | _call(kept) | {"id": cast["id"]} | tried
    if "due" in cast:
        return "timer", row | {"every": cast.get("every")}
    return "cast", row


def letter(kept: Fields) -> Fields:
    return _call(kept) | {name: kept[name] for name in ("from", "cause", "time")}


class Changes:
    """What each record of a log, in turn, does to casts, timers and letters."""

    def __init__(self) -> None:
        self._bookkeeping = Bookkeeping()

    def of(self, record: Record) -> Iterator[tuple[str, Fields]]:
        fields, books = record.fields, self._bookkeeping
        ended = [
            (kind, _brief(cast_id, books.outbox.get(cast_id)))
            for kind in ("sent", "cancelled")
            for cast_id in fields.get(kind, ())
        ]
        if (gone := fields.get("discarded")) is not None:
            ended.append(("cleared", _brief(gone, books.letters.get(gone))))
        books.read(record)
        books.keys.clear()  # They are not shown, and `--follow` may run for months.
        new = fields.get("letter", {})
        for kind, row in ended:  # A try's own timer ends with it, which is no news.
            if row["id"] != new.get("id") and row["method"] != methods.RETRY:
                yield kind, row
        for cast in fields.get("casts", ()):
            yield outgoing(cast, books.letters)
        if new and new.get("timer") not in books.outbox:
            yield "letter", letter(new)


def spell(kind: str, row: Fields) -> str:
    if "arguments" not in row:
        return f"{kind} {row['id']}" + (f": {row['method']}()" if row["method"] else "")
    text = f"{kind} {row['id']}: {_spell_call(row)} to {row['to']!r}"
    if kind in ("timer", "retry"):
        text += f", due {local(row['due'])}"
    if row.get("every"):
        text += f", every {row['every']}"
    if kind == "retry":
        text += f", after {row['tries']} {'try' if row['tries'] == 1 else 'tries'}"
    return f"{text}: {row['cause']}" if "cause" in row else text


def _call(fields: Fields) -> Fields:
    return {name: fields[name] for name in ("id", "to", "method", "arguments")}


def _brief(its_id: str, known: Fields | None) -> Fields:
    return {"id": its_id, "method": known and known["method"]}


def _spell_call(row: Fields) -> str:
    match row["arguments"]:
        case [list(args), dict(kwargs)]:
            named = (f"{name}={to_json(value)}" for name, value in kwargs.items())
            text = ", ".join([*map(to_json, args), *named])
        case other:  # They could not be stored, or are tagged as a whole.
            text = "?" if other is None else to_json(other)
    return f"{row['method']}({text if len(text) <= _LONGEST else text[: _LONGEST - 3] + '...'})"
