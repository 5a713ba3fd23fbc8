import pytest

from supervisor import logs, repair
from supervisor._core import records
from supervisor._store.log import Log
from supervisor._store.reader import reading


def record(seq):
    return records.encode(seq, 0.0, f"call-{seq}", [str(seq)], "0")


def write(path, numbers):
    path.write_bytes(records.encode_header("id", 0.0) + b"".join(map(record, numbers)))
    return path


def test_only_the_header_says_where_the_numbers_begin(tmp_path, monkeypatch):
    real = records.to_header
    monkeypatch.setattr(records, "to_header", lambda fields: real(fields)._replace(first_seq=50))
    path = write(tmp_path / "a.jsonl", [50, 51])
    log = Log(str(path), create=False)
    assert [found.seq for found in log.replay(log.beginning())] == [50, 51]
    log.append(record(52))
    assert [log.decode(line).seq for line in log.newer_than(0)] == [52, 51, 50]
    assert log.record(50).call == "call-50"
    log.close()
    assert logs.read_events(path, in_bulk=True) == [(0.0, 50), (0.0, 51), (0.0, 52)]
    rescue = repair.plan(write(path, [50, 52]))
    repair.carry_out(rescue)
    assert rescue.gaps == [range(51, 52)] and [r.seq for r in logs.Reader(path)] == [50, 51]
    with reading(write(path, [])) as reader:
        assert reader.last()[0] == 49


@pytest.mark.parametrize("quick", [False, True])
def test_a_position_holds_only_while_the_records_before_it_do(tmp_path, quick):
    with reading(path := write(tmp_path / "a.jsonl", [1, 2])) as reader:
        list(reader.read(cursor := reader.beginning()))
        position = reader.position(cursor)
    with reading(write(path, [1, 2, 3])) as reader:
        for known in position, position[:5]:  # The second is as earlier releases stored it.
            assert [found.seq for found in reader.read(reader.resume(known, quick=quick))] == [3]
    for numbers in [1], [1, 3]:
        with reading(write(path, numbers)) as reader:
            assert reader.resume(position, quick=quick) is None
