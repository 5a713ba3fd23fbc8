"""The log format: one line of JSON for each record, ending in a checksum of the rest."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple
from zlib import crc32

from supervisor.errors import LogDamaged, LogTooNew

Fields = dict[str, Any]  # A JSON object.

FORMAT = 3  # The newest. A log stays in format 1 until a record needs more.
FIELDS = ("seq", "time", "call", "events", "reply")  # Those that every record has.
_SEAL_SIZE = len(',"crc":"00000000"}')
_BOM = b"\xef\xbb\xbf"

to_json = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode
_scan = json.JSONDecoder().raw_decode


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
    line = line.removeprefix(_BOM).strip()
    if line[-_SEAL_SIZE:] != _seal_of(line[:-_SEAL_SIZE]):
        return None
    try:
        fields = from_json(line.decode())
    except (ValueError, RecursionError):
        return None
    return fields if isinstance(fields, dict) else None


def are_sealed(lines: list[bytes]) -> bool:
    """Whether each is as `seal` made it, less its newline."""
    return all(line.endswith(_seal_of(line[:-_SEAL_SIZE])) for line in lines)


def encode_header(log_id: str, time: float, member: str | None = None) -> bytes:
    """A member's name is there because its file's name need not spell it."""
    more = "" if member is None else f',"member":{to_json(member)}'
    return seal(f'{{"seq":0,"time":{time:.6f},"format":1,"id":"{log_id}"{more}')


def upgrade_header(line: bytes, version: int = FORMAT) -> bytes:
    """A header's line in a later format, at the same length, to be written over the old."""
    sealed = line.removeprefix(_BOM).strip()
    body = re.sub(rb'"format":\d,', b'"format":%d,' % version, sealed[:-_SEAL_SIZE], count=1)
    return line.replace(sealed, body + _seal_of(body))


def encode(
    seq: int, time: float, call: str, events: list[str], reply: str, more: str = ""
) -> bytes:
    """A record's line. All is JSON already; `more` is further fields, each after a comma."""
    return seal(
        f'{{"seq":{seq},"time":{time:.6f},"call":"{call}",'
        f'"events":[{",".join(events)}],"reply":{reply}{more}'
    )


def to_record(fields: dict[str, Any]) -> Record:
    return Record(
        fields["seq"], fields["time"], fields["call"], fields["events"], fields["reply"], fields
    )


def is_complete(fields: dict[str, Any]) -> bool:
    """Whether a sealed line has all that a header, or else a record, must have."""
    seq = fields.get("seq")
    needed = FIELDS if seq else ("format", "id")
    return type(seq) is int and seq >= 0 and all(name in fields for name in needed)


def salvage(line: bytes) -> list[bytes]:
    """A line in pieces. Where a newline was destroyed, sound records begin or end a bad line."""
    line = line.removeprefix(_BOM).strip()
    if not line or unseal(line):
        return [line] if line else []
    for found in re.finditer(rb',"crc":"\w{8}"}', line):
        if unseal(first := line[: found.end()]):
            return [first, *salvage(line[found.end() + 1 :])]  # That byte was its newline.
    for found in re.finditer(rb'{"seq":', line):
        if unseal(last := line[found.start() :]):
            return [*salvage(line[: found.start()]), last]
    return [line]


def renumber(line: bytes, seq: int) -> bytes:
    """A record's line under another number, and otherwise byte for byte the same."""
    return seal(re.sub(r'(?<="seq":)\d+', str(seq), line.strip()[:-_SEAL_SIZE].decode(), count=1))


def note_renumbering(header: bytes, by: int) -> bytes:
    """A header's line, saying that records' numbers have fallen by up to so much more."""
    if not by:
        return header.strip() + b"\n"
    fields = unseal(header) or {}
    del fields["crc"]
    return seal(to_json(fields | {"renumbered": fields.get("renumbered", 0) + by})[:-1])


def span(first: int, last: int) -> str:
    return f"record {first}" if first == last else f"records {first} to {last}"


class Cursor:
    """A place in a log, all of which has been checked up to here."""

    def __init__(self, path: str | Path) -> None:
        self.path = path
        self.log_id = ""
        self.format = 0
        self.member = ""
        self.renumbered = 0  # The most by which repairs have lowered a record's number.
        self.seq = -1
        self.lines = 0
        self.size = 0
        self.crc = 0  # Of every byte past the header: it ties a snapshot to the log under it.
        self.torn = b""
        self.unterminated = False

    def copy(self) -> "Cursor":
        """Not through `vars`, after which every use of an attribute would be slower."""
        other = Cursor(self.path)
        other.log_id, other.format, other.member = self.log_id, self.format, self.member
        other.renumbered, other.seq, other.lines = self.renumbered, self.seq, self.lines
        other.size, other.crc = self.size, self.crc
        other.torn, other.unterminated = self.torn, self.unterminated
        return other

    def advance(self, line: bytes) -> None:
        self.lines += 1
        self.size += len(line)
        self.crc = crc32(line, self.crc)

    def read_header(self, lines: Iterable[bytes]) -> None:
        for line in lines:
            if line.removeprefix(_BOM).strip():
                self._check_header(line)
                self._accept(line)
                self.crc = 0  # The header changes when the log's format does.
                return
            self.advance(line)
        raise self._damage("the log has no header")

    def read(self, lines: Iterable[bytes]) -> Iterator[Record]:
        """The records on the lines that follow. A torn last line is left in `torn`."""
        for line in lines:
            fields = unseal(line)
            if fields is not None:
                record = self._check_record(fields)
                self._accept(line)
                yield record
            elif not line.endswith(b"\n"):
                self.torn = line
                return
            elif line.isspace():
                self.advance(line)
            else:
                raise self._damage("the checksum is wrong")

    def _accept(self, line: bytes) -> None:
        self.seq += 1
        self.unterminated = not line.endswith(b"\n")
        self.advance(line)

    def _check_header(self, line: bytes) -> None:
        sealed = unseal(line)
        try:  # A later format may compute its checksum differently.
            version = (sealed or json.loads(line))["format"]
        except (ValueError, LookupError, TypeError, RecursionError):
            raise self._damage("this is not a log's header") from None
        if isinstance(version, int) and version > FORMAT:
            raise LogTooNew(
                f"{self.path} is in log format {version}; this version reads up to format {FORMAT}"
            )
        if sealed is None or not isinstance(sealed.get("id"), str):
            raise self._damage("the header's checksum is wrong")
        self.log_id, self.format = sealed["id"], version
        self.renumbered, self.member = sealed.get("renumbered", 0), sealed.get("member", "")

    def _check_record(self, fields: dict[str, Any]) -> Record:
        if fields.get("seq") != self.seq + 1:
            raise self._damage(
                f"expected record {self.seq + 1} but found {fields.get('seq')!r}, "
                "so a line is missing or repeated"
            )
        try:
            return to_record(fields)
        except KeyError as missing:
            raise self._damage(f"the record has no {missing}") from None

    def _damage(self, problem: str) -> LogDamaged:
        return LogDamaged(f"{self.path}, line {self.lines + 1}: {problem}")
