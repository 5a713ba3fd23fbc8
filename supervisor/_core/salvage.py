"""Finding the sound records in a damaged log's lines, and numbering them anew."""

import re
from typing import Any

from supervisor._core.records import BOM, FIELDS, SEAL_SIZE, seal, to_json, unseal


def is_complete(fields: dict[str, Any]) -> bool:
    """Whether a sealed line has all that a header, or else a record, must have."""
    seq = fields.get("seq")
    needed = FIELDS if seq else ("format", "id")
    return type(seq) is int and seq >= 0 and all(name in fields for name in needed)


def pieces(line: bytes) -> list[bytes]:
    """Split off the sound records that a destroyed newline has joined to a bad line."""
    line = line.removeprefix(BOM).strip()
    if not line or unseal(line):
        return [line] if line else []
    for found in re.finditer(rb',"crc":"\w{8}"}', line):
        if unseal(first := line[: found.end()]):
            return [first, *pieces(line[found.end() + 1 :])]  # That byte was its newline.
    for found in re.finditer(rb'{"seq":', line):
        if unseal(last := line[found.start() :]):
            return [*pieces(line[: found.start()]), last]
    return [line]


def renumber(line: bytes, seq: int) -> bytes:
    """A record's line under another number, and otherwise byte for byte the same."""
    return seal(re.sub(r'(?<="seq":)\d+', str(seq), line.strip()[:-SEAL_SIZE].decode(), count=1))


def note_renumbering(header: bytes, by: int) -> bytes:
    """A header's line, saying that records' numbers have fallen by up to so much more."""
    if not by:
        return header.strip() + b"\n"
    fields = unseal(header) or {}
    del fields["crc"]
    return seal(to_json(fields | {"renumbered": fields.get("renumbered", 0) + by})[:-1])
