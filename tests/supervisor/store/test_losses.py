"""Whatever goes from a log is told to the operator, and reported until a repair clears it."""

import shutil

import pytest

from supervisor import logs, repair
from supervisor._core import records
from supervisor._store import operator_log
from supervisor._store.log import Log, LogUnsafe
from supervisor._store.witnesses import Witnesses


def record(seq, call="call"):
    return records.encode(seq, 0.0, f"{call}-{seq}", ['{"added":1}'], "0")


def reopen(log, create=False):
    writer = Log(str(log), create, log.parent)
    list(writer.replay(writer.beginning()))
    return writer


def found(directory):
    return [(finding.kind, finding.serious) for finding in repair.check(directory)]


@pytest.fixture
def path(tmp_path):
    """A log of 200 records, with a snapshot at the last."""
    writer = reopen(path := tmp_path / "a.jsonl", create=True)
    for seq in range(1, 201):
        writer.append(record(seq))
    place = [getattr(writer.cursor, name) for name in ("log_id", "seq", "lines", "size", "crc")]
    logs.companion(path, "snapshot").write_bytes(
        records.seal(f'{{"place":{records.to_json(place)}')
    )
    writer.close()
    return path


@pytest.mark.parametrize("count", [1, 2, 200])
@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_records_cut_from_under_a_snapshot_are_reported(path, capfd, count, newline):
    path.write_bytes(b"".join(line + newline for line in path.read_bytes().splitlines()[:-count]))
    assert found(path.parent) == [("lost", count > 1)]
    reopen(path).close()
    assert "200 went from its end" in capfd.readouterr().err
    assert found(path.parent) == [("lost", True)] * (count > 1)
    repair.clear(path)
    assert found(path.parent) == []


def test_a_log_that_only_lost_its_carriage_returns_or_a_checksum_has_lost_no_record(path):
    assert found(path.parent) == []
    path.write_bytes(path.read_bytes().replace(b"call-200", b"x").replace(b"call-199", b"x"))
    assert found(path.parent) == [("damaged", True)]


@pytest.mark.parametrize(("zeros", "serious"), [(20, False), (150, True), (4096, True)])
def test_a_zeroed_end_is_reported_also_after_a_start(path, capfd, zeros, serious):
    logs.companion(path, "snapshot").unlink()
    path.write_bytes(path.read_bytes()[:-zeros] + bytes(zeros))
    assert found(path.parent) == [("torn", serious)]
    reopen(path).close()
    assert "set aside" in capfd.readouterr().err
    assert found(path.parent) == [("lost", True)] * serious


def test_the_beginning_of_one_large_record_is_only_torn(path):
    path.write_bytes(path.read_bytes() + record(201, "x" * 5000)[:-30])
    assert found(path.parent) == [("torn", False)]


def test_a_listed_childs_deleted_log_is_reported_before_and_after_it_is_made_anew(spec, tmp_path):
    with spec.start(tmp_path) as tree:
        tree.proxy("a").add()
    (tmp_path / "a.jsonl").unlink()
    assert found(tmp_path) == [("missing", True)]
    spec.start(tmp_path).close()
    assert "a.jsonl: it was missing, and is made anew" in operator_log.tail(tmp_path)
    assert found(tmp_path) == [("lost", True)]
    repair.clear(tmp_path / "a.jsonl")
    assert found(tmp_path) == []


def test_a_witness_outlasts_a_deletion_and_a_copy_but_not_a_move(path, tmp_path):
    witnesses, inner = Witnesses(tmp_path), tmp_path / "shop" / "carts" / "b.jsonl"
    Log(str(inner), True, tmp_path).close()
    shutil.copytree(tmp_path, tmp_path / "copy")
    logs.move(tmp_path / "shop", tmp_path / "trash" / "shop")
    logs.move(path, tmp_path / "trash" / "a.jsonl")
    assert not witnesses.has_existed(path) and witnesses.missing() == []
    (copied := tmp_path / "copy" / "a.jsonl").unlink()
    assert logs.is_missing(copied) and Witnesses(tmp_path / "copy").missing() == [copied]
    repair.clear(copied)
    assert not logs.is_missing(copied)


def test_a_write_into_a_log_that_has_moved_is_taken_back(path, tmp_path):
    writer = reopen(path)
    writer.append(record(201))
    logs.move(path, tmp_path / "moved.jsonl")
    with pytest.raises(LogUnsafe):
        writer.sync()
    writer.close()
    assert len(list(logs.Reader(tmp_path / "moved.jsonl"))) == 200


@pytest.mark.parametrize("synced", [False, True])
def test_a_diverged_copy_of_the_same_size_gets_no_write(path, synced):
    writer, before = reopen(path), path.read_bytes()
    writer.append(record(201, "ours"))
    if synced:
        writer.sync()
    path.write_bytes(copy := before + record(201, "copy"))
    with pytest.raises(LogUnsafe):
        writer.append(record(202))
    writer.close()
    assert path.read_bytes() == copy


def test_a_resend_still_finds_its_record_after_two_repairs(path):
    for lost in b"call-7", b"call-90":
        path.write_bytes(path.read_bytes().replace(lost + b'"', b'x"'))
        repair.carry_out(repair.plan(path))
    writer = reopen(path)
    assert writer.cursor.seq == 198 and found(path.parent) == []
    assert any(b"call-200" in line for line in writer.newer_than(199))
    writer.close()


def test_repair_keeps_the_format_the_id_and_further_fields(path):
    writer = reopen(path)
    writer.upgrade(2)
    writer.append(records.encode(201, 0.0, "last", [], "0", more := ',"key":{"seq":1.50}'))
    writer.close()
    path.write_bytes(path.read_bytes().replace(b'call-1"', b'x"'))
    repair.carry_out(rescue := repair.plan(path))
    assert rescue.gaps == [range(1, 2)] and "record 1 lost" in operator_log.tail(path.parent)
    assert path.read_bytes().endswith(records.encode(200, 0.0, "last", [], "0", more))
    header = records.unseal(rescue.kept[0])
    assert (header["format"], header["id"]) == (2, writer.cursor.log_id)


def test_no_changed_byte_costs_more_than_its_own_record(path):
    whole = b"".join(path.read_bytes().splitlines(True)[:4])
    for at in range(len(whole)):
        path.write_bytes(whole[:at] + b"#" + whole[at + 1 :])
        assert len(repair.plan(path).kept) >= 3 + (whole[at] == ord("\n"))


def test_a_directory_may_lie_in_a_folder_that_cannot_be_read(run, tmp_path):
    source = """
        import os
        from supervisor._store.log import Log
        os.makedirs("parent/tree")
        os.chmod("parent/tree", 0o777), os.chmod("parent", 0o111), os.chmod(".", 0o711)
        if os.getuid() == 0:
            os.setuid(65534)
        Log("parent/tree/a.jsonl", True, "parent/tree")
    """
    try:
        run(source)
    finally:
        (tmp_path / "parent").chmod(0o700)
