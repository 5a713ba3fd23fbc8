"""The log format: one line of JSON for each record, ending in a checksum of the rest."""

import json
import re
from typing import Any, NamedTuple
from zlib import crc32

Fields = dict[str, Any]  # A JSON object.

FORMAT = 3  # The newest. A log stays in format 1 until a record needs more.
FIELDS = ("seq", "time", "call", "events", "reply")  # Those that every record has.
SEAL_SIZE = len(',"crc":"00000000"}')
BOM = b"\xef\xbb\xbf"

to_json = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode
_scan = json.JSONDecoder().raw_decode


class Header(NamedTuple):
    """What a log's first line says."""

    log_id: str = ""
    format: int = 0
    member: str = ""
    renumbered: int = 0  # The most by which repairs have lowered a record's number.
    first_seq: int = 1  # The number of the first record. Nothing else assumes that it is 1.
    is_cut: bool = False  # Its first record is a base.
    cut_at: float = 0.0  # When its last cut began, by the monotonic clock.


class Record(NamedTuple):
    """All that one call did."""

    seq: int
    time: float
    call: str
    events: list[Any]
    reply: Any
    fields: dict[str, Any]  # The whole line, with whatever later formats add.


def from_json(text: str) -> Any:
    """Decode what `to_json` made; twice as fast as `json.loads`, which allows for spaces."""
    return _scan(text)[0]


def _seal_of(body: bytes) -> bytes:
    return f',"crc":"{crc32(body).to_bytes(4).hex()}"}}'.encode()  # `%08x` is slower.


def seal(unclosed: str) -> bytes:
    """Make a line of a JSON object that lacks its closing brace."""
    body = unclosed.encode()
    return body + _seal_of(body) + b"\n"


def unseal(line: bytes) -> dict[str, Any] | None:
    """The object on a line, or None if its checksum is wrong."""
    line = line.removeprefix(BOM).strip()
    if line[-SEAL_SIZE:] != _seal_of(line[:-SEAL_SIZE]):
        return None
    try:
        fields = from_json(line.decode())
    except (ValueError, RecursionError):
        return None
    return fields if isinstance(fields, dict) else None


def are_sealed(lines: list[bytes]) -> bool:
    """Whether each of these lines, given without its newline, is just as `seal` made it."""
    return all(line.endswith(_seal_of(line[:-SEAL_SIZE])) for line in lines)


def encode_header(log_id: str, time: float, member: str | None = None) -> bytes:
    """It names a family's `member`, as the file's name may hold only a digest of that name."""
    more = "" if member is None else f',"member":{to_json(member)}'
    return seal(f'{{"seq":0,"time":{time:.6f},"format":1,"id":"{log_id}"{more}')


def upgrade_header(line: bytes, version: int = FORMAT) -> bytes:
    """A header's line in a later format, at the same length, to be written over the old."""
    sealed = line.removeprefix(BOM).strip()
    body = re.sub(rb'"format":\d,', b'"format":%d,' % version, sealed[:-SEAL_SIZE], count=1)
    return line.replace(sealed, body + _seal_of(body))


def cut_header(line: bytes, first_seq: int, at: float) -> bytes:
    """A header's line for the same log, once a base has that number."""
    fields = unseal(line) or {}
    del fields["crc"]
    return seal(to_json(fields | {"format": FORMAT, "first_seq": first_seq, "cut_at": at})[:-1])


def is_base(fields: Fields) -> bool:
    base = fields.get("base")
    return type(base) is dict and base.keys() >= {"state", "bookkeeping", "answers"}


def encode(
    seq: int, time: float, call: str, events: list[str], reply: str, more: str = ""
) -> bytes:
    """A record's line. All is JSON already; `more` is further fields, each after a comma."""
    return seal(
        f'{{"seq":{seq},"time":{time:.6f},"call":"{call}",'
        f'"events":[{",".join(events)}],"reply":{reply}{more}'
    )


def to_header(fields: Fields) -> Header:
    return Header(
        fields["id"],
        fields["format"],
        fields.get("member", ""),
        fields.get("renumbered", 0),
        fields.get("first_seq", 1),
        "first_seq" in fields,
        fields.get("cut_at", 0.0),
    )


def to_record(fields: dict[str, Any]) -> Record:
    return Record(
        fields["seq"], fields["time"], fields["call"], fields["events"], fields["reply"], fields
    )


def span(first: int, last: int) -> str:
    return f"record {first}" if first == last else f"records {first} to {last}"
