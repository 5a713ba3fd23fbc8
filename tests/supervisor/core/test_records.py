import json
import tempfile
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from supervisor._core import records
from supervisor._store.reader import Cursor, LogReader
from supervisor.errors import LogDamaged, LogTooNew

LINES = [records.encode_header("abc", 1.0)] + [
    records.encode(n, 1.0, f"call-{n}", [f'{{"n":{n}}}'], "null") for n in (1, 2, 3)
]
LOG = b"".join(LINES)


def read(data):
    with tempfile.TemporaryFile(buffering=0) as file:
        file.write(data)
        (reader := LogReader("x.jsonl", file.fileno())).read_header()
        cursor = reader.beginning()
        return [record.events[0]["n"] for record in reader.read(cursor)], cursor.torn


def test_a_line_is_json_with_a_crc32_of_what_comes_before_it():
    body = LINES[1].rpartition(b',"crc"')[0]
    assert json.loads(LINES[1]) == {
        "seq": 1,
        "time": 1.0,
        "call": "call-1",
        "events": [{"n": 1}],
        "reply": None,
        "crc": f"{zlib.crc32(body):08x}",
    }


@pytest.mark.parametrize(
    "saved",
    [
        LOG.replace(b"\n", b"\r\n"),
        LOG.replace(b"\n", b"\n\n"),
        LOG.replace(b"\n", b" \n"),
        LOG.rstrip(),
        b"\xef\xbb\xbf" + LOG,
        b"\n" + LOG + b"\r\n\r\n",
    ],
)
def test_a_log_that_went_through_an_editor_reads_the_same(saved):
    assert read(saved) == ([1, 2, 3], b"")


def test_a_torn_last_record_is_set_apart():
    assert read(LOG[:-10]) == ([1, 2], LINES[3][:-10])


@pytest.mark.parametrize(
    ("order", "line"), [([0, 1, 3], 3), ([0, 1, 1, 2], 3), ([0, 2, 1], 2), ([1, 2], 1), ([0, 0], 2)]
)
def test_a_missing_or_repeated_line_is_named(order, line):
    with pytest.raises(LogDamaged, match=f"x.jsonl, line {line}:"):
        read(b"".join(LINES[n] for n in order))


def test_no_flipped_bit_goes_unnoticed():
    for at in range(len(LOG) - 1):
        for bit in range(8):
            with pytest.raises(LogDamaged):
                read(LOG[:at] + bytes([LOG[at] ^ 1 << bit]) + LOG[at + 1 :])


def test_a_newer_format_is_refused_by_name():
    with pytest.raises(LogTooNew, match="format 4"):
        read(b'{"format":4,"checksum":"of a new kind"}\n')


@given(st.integers(0, len(LOG)), st.integers(0, 40), st.binary())
def test_arbitrary_bytes_give_a_true_prefix_or_an_error(at, cut, junk):
    try:
        found, _ = read(LOG[:at] + junk + LOG[at + cut :])
    except LogDamaged as error:
        assert "x.jsonl" in str(error)
    else:
        assert found == [1, 2, 3][: len(found)]


@given(
    st.dictionaries(st.sampled_from(["seq", "time", "id"]), st.integers() | st.text(), min_size=1)
)
def test_a_sealed_line_that_is_no_record_is_damage(fields):
    with pytest.raises(LogDamaged, match="line 2"):
        read(LINES[0] + records.seal(json.dumps(fields)[:-1]))


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False),
    lambda inner: st.lists(inner) | st.dictionaries(st.text() | st.integers(), inner) | st.text(),
    max_leaves=10,
)


@given(JSON)
def test_to_json_writes_what_the_json_module_does(value):
    assert records.to_json(value) == json.dumps(value, separators=(",", ":"))


@pytest.mark.parametrize("value", [float("nan"), [float("inf")], {1}, {(1,): 2}])
def test_to_json_refuses_what_is_no_json(value):
    with pytest.raises((TypeError, ValueError)):
        records.to_json(value)


def test_a_copy_of_a_cursor_has_every_field():
    cursor = Cursor()
    for name in Cursor.__slots__:
        setattr(cursor, name, object())
    assert all(getattr(cursor.copy(), name) is getattr(cursor, name) for name in Cursor.__slots__)
