"""How text, numbers, bytes, times, `Decimal`s and `UUID`s are stored.

Every fork pays for what the root imports, so a type's module is imported only when it is needed.
"""

import sys
from contextlib import suppress
from typing import Any

from supervisor._core.records import from_json, to_json

MAX_DIGITS = 4300  # What a default interpreter reads back, whatever limit the writer lifted.
_INT_LIMIT = 10**MAX_DIGITS


class Unstorable(Exception):
    def __init__(self, problem: str) -> None:
        super().__init__(problem)
        self.steps: list[str] = []  # The way to the part, innermost first.


def expect(kind: type, body: Any, tag: str) -> Any:
    if type(body) is not kind:
        raise ValueError(f"${tag} needs a {kind.__name__}, not {body!r:.80}")
    return body


def check_text(value: str) -> str:
    if from_json(to_json(value)) != value:
        raise Unstorable("JSON would join two surrogates in this text; store it as bytes")
    return value


def check_int(value: int) -> int:
    if abs(value) < _INT_LIMIT:
        try:
            repr(value)
            return value
        except ValueError:  # The server has lowered the limit.
            pass
    raise Unstorable(
        f"Python reads no int of so many digits ({MAX_DIGITS:,} by default); store hex() of it"
    )


def spell(value: Any) -> tuple[str, Any]:
    cls = type(value)

    def is_a(module: str, name: str) -> bool:
        return cls is getattr(sys.modules.get(module), name, None)

    if cls is bytes:
        from binascii import b2a_base64

        return "bytes", b2a_base64(value, newline=False).decode()
    if is_a("decimal", "Decimal"):
        if value.is_nan():
            raise Unstorable("NaN equals nothing, not even itself; use None")
        return "decimal", str(value).replace("e", "E")  # The thread's context chooses the case.
    if is_a("uuid", "UUID"):
        return "uuid", str(value)
    if is_a("datetime", "date"):
        return "date", value.isoformat()
    if is_a("datetime", "timedelta"):
        return "timedelta", [value.days, value.seconds, value.microseconds]
    if is_a("datetime", "datetime"):
        return "datetime", _spell_datetime(value)
    for base in dict, list, tuple, set, frozenset, str, int, float, bytes:
        if isinstance(value, base):
            raise Unstorable(
                f"a {cls.__qualname__} would come back as a plain {base.__name__}; convert it"
            )
    cure = "use plain data or a dataclass"
    if cls.__module__.partition(".")[0] in ("pydantic", "pydantic_core"):
        cure = "declare the field as str, or as other plain data"
    elif hasattr(cls, "__fields_set__"):
        cure = "extend the BaseModel of pydantic 2, not that of pydantic 1"
    raise Unstorable(f"a {cls.__qualname__} has no stored form; {cure}")


def _spell_datetime(value: Any) -> Any:
    from datetime import timezone

    zone = value.tzinfo
    more: dict[str, Any] = {"fold": 1} if value.fold else {}
    if type(zone) is timezone:
        if zone.utcoffset(None).microseconds:
            raise Unstorable("its offset has a fraction of a second; convert it to UTC")
        if zone.tzname(None) != timezone(zone.utcoffset(None)).tzname(None):
            more["name"] = zone.tzname(None)
    elif type(zone) is getattr(sys.modules.get("pydantic_core"), "TzInfo", None):
        more["pydantic"] = True  # The fixed offset of a time that pydantic has parsed.
    elif zone is not None:
        from zoneinfo import ZoneInfo

        try:
            known = type(zone) is ZoneInfo and ZoneInfo(zone.key) is zone
        except Exception:  # It was read from a file, and has no key or a made-up one.
            known = False
        if not known:
            raise Unstorable(f"{zone!r} cannot be found again; use timezone() or ZoneInfo(key)")
        more["zone"], value = zone.key, value.replace(tzinfo=None)
    return {"at": value.isoformat(), **more} if more else value.isoformat()


def read(tag: str, body: Any) -> Any:
    if tag == "bytes":
        from binascii import a2b_base64

        return a2b_base64(body, strict_mode=True)
    if tag == "decimal":
        from decimal import Decimal

        if (number := Decimal(expect(str, body, tag))).is_nan():
            raise ValueError("not a number")
        return number
    if tag == "uuid":
        from uuid import UUID

        return UUID(body)
    from datetime import date, datetime, timedelta, timezone

    if tag == "date":
        return date.fromisoformat(body)
    if tag == "timedelta":
        days, seconds, microseconds = body
        return timedelta(days, seconds, microseconds)
    if type(body) is str:
        return datetime.fromisoformat(body)
    value: Any = datetime.fromisoformat(body["at"]).replace(fold=body.get("fold", 0))
    if "zone" in body:
        from zoneinfo import ZoneInfo

        return value.replace(tzinfo=ZoneInfo(body["zone"]))
    if "pydantic" in body:
        with suppress(ImportError):  # The log outlasts pydantic, with an equal `timezone`.
            from pydantic_core import TzInfo

            return value.replace(tzinfo=TzInfo(value.utcoffset().total_seconds()))
    if "name" in body:
        return value.replace(tzinfo=timezone(value.utcoffset(), body["name"]))
    return value
