"""Promise 10: damage is never silent."""

import resource

import psutil
import pytest

from supervisor import logs, repair
from supervisor._core import records
from supervisor._store.log import Log
from supervisor.errors import DiskError, LogDamaged, LogGone, StartError
from tests.helpers import child, log_lines, wait_until


def test_a_log_cut_at_any_byte_keeps_its_whole_records_and_goes_on(tree, a, log, tmp_path):
    for amount in 1, 20, 300:
        a.add(amount)
    whole = log.read_bytes()
    ends = [at for at, byte in enumerate(whole) if byte == ord("\n")]
    for size in range(len(whole) + 1):
        cut = tmp_path / f"{size}.jsonl"
        cut.write_bytes(whole[:size])
        if size < ends[0]:
            with pytest.raises(LogDamaged, match="line 1"):
                Log(str(cut), create=True)
            continue
        writer = Log(str(cut), create=False)
        kept = len(list(writer.replay(writer.beginning())))
        assert kept == sum(end <= size for end in ends[1:])
        writer.append(records.encode(kept + 1, 0.0, "next", ["0"], "0"))
        writer.close()
        assert [line["seq"] for line in log_lines(cut)] == list(range(kept + 2))
        torn = whole[ends[kept] + 1 : size]
        assert not torn or cut.with_suffix(".torn").read_bytes() == torn + b"\n"


def test_a_torn_last_record_is_set_aside_and_the_server_goes_on(a, log, faults):
    a.add()
    with faults.crash_at(a, "mid_append"):
        assert a.add() == 2
    assert log.with_suffix(".torn").read_bytes().startswith(b'{"seq":2,')


def test_a_bad_line_fails_that_server_alone_and_the_file_is_left_as_it_is(tree, a, log, faults):
    a.add(1), a.add(2), a.add(4)
    log.write_bytes(damaged := log.read_bytes().replace(b'"added":2', b'"added":3'))
    faults.kill(a)
    with pytest.raises(StartError, match=r"a\.jsonl, line 3: the checksum is wrong"):
        a.value()
    faults.kill(tree)
    assert tree.proxy("b").add() == 1
    wait_until(lambda: child(tree, "a").status == "failed")
    assert log.read_bytes() == damaged


def test_a_full_disk_refuses_the_call_and_loses_nothing(tree, a, log, faults):
    a.add()
    before, pid = log.read_bytes(), tree.pid("a")
    with faults.disk_full(a):
        with pytest.raises(DiskError, match="No space left on device.*did not take effect"):
            a.add()
        assert (a.value(), log.read_bytes(), tree.pid("a")) == (1, before, pid)
        faults.kill(a)
        assert a.value() == 1
    assert a.add() == 2


def test_the_kernels_own_refusal_of_a_write_loses_nothing(spec, tmp_path):
    with spec.start(tmp_path) as tree:
        a, process = tree.proxy("a"), psutil.Process(tree.pid("a"))
        a.add()
        size = (tmp_path / "a.jsonl").stat().st_size
        process.rlimit(resource.RLIMIT_FSIZE, (size + 10, resource.RLIM_INFINITY))
        with pytest.raises(DiskError, match="File too large"):
            a.add()
        process.rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        assert a.add() == 2
    assert len(log_lines(tmp_path / "a.jsonl")) == 3


@pytest.mark.parametrize(
    ("in_place", "edit"),
    [
        (False, bytes.rstrip),
        (True, bytes.rstrip),
        (True, lambda data: data.replace(b"\n", b"\r\n")),
        (False, bytes),
    ],
)
def test_a_log_saved_by_an_editor_under_a_live_server_loses_no_call(a, log, faults, in_place, edit):
    a.add()
    saved = log if in_place else log.with_suffix(".tmp")
    saved.write_bytes(edit(log.read_bytes()))
    saved.replace(log)
    assert a.add() == 2
    faults.kill(a)
    assert (a.value(), len(a.past())) == (2, 2)


def test_a_deleted_log_is_an_error_and_never_an_empty_server(tree, a, log, faults):
    a.add()
    log.unlink()
    with pytest.raises(LogGone):
        a.add()
    faults.kill(tree)
    for proxy in a, tree.proxy("a"):
        with pytest.raises(LogGone):
            proxy.value()
    assert not log.exists()


def test_a_proxy_refuses_another_log_in_the_place_of_its_own(tree, a, log, faults):
    a.add()
    log.write_bytes((tree.directory / "b.jsonl").read_bytes())
    faults.kill(a)
    with pytest.raises(LogGone):
        a.value()


@pytest.mark.parametrize(
    ("order", "kept", "dropped"),
    [
        ("01x3", 2, [3]),
        ("01123", 3, [3]),
        ("01x23", 3, [3]),
        ("x123", 3, [1]),
        ("023", 2, []),
        ("0312", 3, []),
    ],
)
def test_repair_keeps_every_sound_record_and_a_copy(tree, a, log, order, kept, dropped):
    a.add(), a.add(), a.add()
    tree.close()
    lines = dict(zip("0123x", [*log.read_bytes().splitlines(True), b"junk\n"], strict=True))
    log.write_bytes(damaged := b"".join(map(lines.get, order)))
    rescue = repair.plan(log)
    assert [number for number, _ in rescue.dropped] == dropped
    assert repair.carry_out(rescue).read_bytes() == damaged
    assert len(list(logs.Reader(log))) == kept


def test_repair_leaves_a_log_that_has_changed_since(a, log):
    rescue = repair.plan(log)
    a.add()
    with pytest.raises(LogDamaged, match="has changed"):
        repair.carry_out(rescue)
    assert len(log_lines(log)) == 2
