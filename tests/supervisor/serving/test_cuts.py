import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import timedelta
from unittest.mock import patch

import pytest

from supervisor import logs, repair
from supervisor._calling.proxy import link_of
from supervisor._commands.follow import Follower
from supervisor._core import ages
from supervisor._core.messages import Mode
from supervisor._store import backup
from supervisor._store.pending import Intent, Pending, PendingFile
from supervisor.calls import once
from supervisor.errors import LogDamaged, NotRunning, StartError, SupervisorError, Unanswered
from supervisor.server import formerly
from supervisor.testing.processes import wait_until
from supervisor.tree import Child, Family, Supervisor
from tests.keeping import Forgetful, Old, Slow, Till, Unfit
from tests.servers import Rogue

KEEP = timedelta(hours=1)


@pytest.fixture
def spec():
    return Supervisor([Child("a", Till, keep=KEEP), Child("b", Till), Child("c", Till, keep=KEEP)])


@pytest.fixture
def age(faults):
    return lambda tree: faults.skip_time(tree, 2 * KEEP.total_seconds())


@pytest.fixture
def slow(supervised, tmp_path, age):
    """A tree, and the file that holds its next cut up."""
    tree = supervised(Supervisor([Child("a", Slow, (str(hold := tmp_path / "hold"),), keep=KEEP)]))
    tree.proxy("a").add(1)
    age(tree)
    hold.touch()
    return tree, hold


def numbers(log):
    return [record.seq for record in logs.Reader(log)]


def is_cut(log):
    return "base" in next(iter(logs.Reader(log))).fields


@pytest.mark.parametrize(
    ("target", "keep", "advice"),
    [
        (Till, 3600, "timedelta"),
        (Till, timedelta(seconds=59), "at least a minute"),
        (Rogue, KEEP, "snapshot"),
        (print, KEEP, "no log"),
    ],
)
def test_a_keep_that_cannot_work_is_refused(target, keep, advice):
    with pytest.raises((TypeError, ValueError), match=advice):
        Child("a", target, keep=keep)


def test_a_base_stands_for_the_old_records_and_the_young_keep_their_numbers(
    tree, a, log, faults, age
):
    for cents in 1, 2, 4:
        a.add(cents)
    tree.proxy("b").add(1)
    assert tree.compact() == []
    age(tree)
    a.add(8)
    assert tree.compact() == ["a"]
    header, base, _ = map(json.loads, log.read_bytes().splitlines())
    assert (header["format"], base["base"]["state"]) == (3, 7)
    assert not is_cut(tree.directory / "b.jsonl")
    assert (a.add(16), a.recent(), numbers(log)) == (31, [16, 8], [3, 4, 5])
    faults.assert_replays(a)
    age(tree)
    assert tree.compact("a") == ["a"]
    logs.companion(log, "snapshot").unlink()
    faults.kill(a)
    assert (a.add(32), numbers(log), repair.check(tree.directory)) == (63, [5, 6], [])


def test_a_long_log_is_cut_by_itself_once_that_halves_it(tree, a, log, age):
    for _ in range(12):
        a.add(1, "x" * 100_000)
    age(tree)
    wait_until(lambda: is_cut(log))
    assert (log.stat().st_size < 1000, a.total()) == (True, 12)


def test_sleeping_members_are_cut_and_sleep_on(supervised, age):
    tree = supervised(Supervisor([Family("tills", Till, keep=KEEP)]))
    tree.proxy("tills/ann").add(5)
    tree.sleep_child("tills/ann")
    age(tree)
    tree.proxy("tills/bo").add(1)
    assert tree.compact("tills") == ["tills/ann"]
    assert [child.path for child in tree.which_children("tills")] == ["tills/bo"]
    assert tree.proxy("tills/ann").total() == 5


def test_a_snapshot_that_leaves_something_out_cuts_nothing(supervised, age):
    tree = supervised(Supervisor([Child("a", Forgetful, keep=KEEP)]))
    tree.proxy("a").add(1)
    age(tree)
    with pytest.raises(SupervisorError, match="bring back last"):
        tree.compact()
    assert not is_cut(tree.directory / "a.jsonl")
    wait_until(lambda: "bring back last" in (tree.directory / "supervisor.log").read_text())


def test_a_failed_cut_leaves_a_mark_and_is_tried_again(tree, a, log, faults, age):
    for _ in range(12):
        a.add(1, "x" * 100_000)
    with faults.disk_full(a):
        age(tree)
        wait_until(logs.companion(log, "uncut").exists)
        assert (a.total(), is_cut(log)) == (12, False)
    age(tree)
    wait_until(lambda: is_cut(log) and not logs.companion(log, "uncut").exists())


def test_a_server_outlives_the_process_of_its_cut(slow):
    tree, hold = slow
    hold.write_text("die")
    pid = tree.pid("a")
    with pytest.raises(SupervisorError, match="died"):
        tree.compact()
    assert (tree.proxy("a").add(1), tree.pid("a")) == (2, pid)


def test_calls_and_a_kill_during_a_cut_lose_nothing(slow, faults):
    tree, hold = slow
    with ThreadPoolExecutor(1) as pool:
        cut = pool.submit(tree.compact)
        try:
            wait_until(hold.with_suffix(".reached").exists)
            assert tree.proxy("a").add(2) == 3
            faults.kill(tree, "a")
            assert tree.proxy("a").add(4) == 7
        finally:
            hold.unlink()
        assert cut.result() == ["a"]
    assert (tree.proxy("a").recent(), tree.proxy("a").total()) == ([4, 2], 7)


def test_a_cut_waits_for_a_backup(tree, a, log, age, tmp_path, monkeypatch):
    def blocks(*args):
        if not cuts:
            cuts.append(pool.submit(tree.compact))
            wait_until(logs.companion(log, "cut").exists)
            assert (a.add(2), is_cut(log)) == (3, False)
        return real(*args)

    a.add(1)
    age(tree)
    cuts, real = [], backup._blocks
    monkeypatch.setattr(backup, "_blocks", blocks)
    with ThreadPoolExecutor(1) as pool:
        backup.back_up(tree.directory, tmp_path / "copy")
        assert cuts[0].result() == ["a"]
    assert [event for _, event in logs.read_events(tmp_path / "copy/a.jsonl")] == [[1, ""]]


def test_followers_miss_no_record_without_meeting_the_base(tree, a, log, age):
    up_to_date, behind, public = (
        Follower(log, pytest.fail),
        Follower(log, pytest.fail),
        logs.Follower(log),
    )
    a.add(1)
    assert len(behind.read()) == len(public.read()[0]) == 1
    a.add(2)
    assert len(up_to_date.read()) == 2
    age(tree)
    a.add(4)
    tree.compact()
    assert [record.seq for record in up_to_date.read()] == [3]
    assert ["base" in record.fields for record in behind.read()] == [True, False]
    found, is_all = public.read()
    assert (is_all, ["base" in record.fields for record in found]) == (True, [True, False])


@pytest.mark.parametrize("mode", [Mode.RUN, Mode.LOOK_UP])
def test_what_was_first_sent_before_a_cut_is_never_taken_for_new(tree, a, age, mode):
    call = (link := link_of(a)).new_call("add", (1,), {})
    link.send_from(None, call, None)
    age(tree)
    tree.compact()
    reply = link.send_from(None, call._replace(since=0, mode=mode), None)
    assert (type(reply.exception()), reply.took_effect, a.total()) == (Unanswered, None, 1)


def test_a_proxy_that_was_idle_over_a_cut_still_rides_out_a_crash(tree, a, faults, age):
    a.total()
    tree.proxy("a").add(1)
    age(tree)
    tree.compact()
    with faults.crash_at(a, "before_append"):
        assert a.add(2) == 3


@pytest.mark.parametrize("by_thread", [False, True])
def test_a_young_inner_call_to_a_cut_log_outlives_its_caller(tree, a, age, tmp_path, by_thread):
    a.spread("c")  # Its link then lies idle.
    tree.proxy("c").add(10)
    age(tree)
    assert tree.compact() == ["a", "c"]
    assert a.spread_and_die_once(str(tmp_path / "flag"), "c", by_thread) == -2
    assert tree.proxy("c").total() == 12


def test_a_thread_of_a_call_that_was_parked_may_call_a_cut_log(tree, a, age, tmp_path):
    tree.proxy("c").add(10)
    age(tree)
    tree.compact()
    with ThreadPoolExecutor(1) as pool:
        parked = pool.submit(a.spread_once_there_is, str(flag := tmp_path / "flag"), "c")
        wait_until(flag.exists)
        tree.proxy("a").add(5)
        assert (parked.result(), tree.proxy("c").total()) == (4, 11)


def test_notes_that_could_not_be_cleared_do_not_outlive_their_record(tmp_path):
    notes = PendingFile(path := str(tmp_path / "a.pending"))
    call = Pending(Intent("x-1", "", 0, "spread", None, [], False, "a", Mode.RUN, None, None, ""))
    notes.note(call, None, sync=True)
    with patch.object(notes, "write_at", side_effect=OSError), pytest.raises(OSError):
        notes.end(call, sync=False)
    assert len(PendingFile(path).read()) == 1
    notes.settle()
    notes.close()
    assert PendingFile(path).read() == []


def test_keys_go_but_dead_letters_timers_and_casts_stay(tree, a, faults, age):
    with once("old"):
        a.add(10)
    a.add_later(3 * KEEP.total_seconds(), 100)
    tree.terminate_child("c")
    a.send("c", 5)
    with once("unfinished"), pytest.raises(NotRunning):
        a.spread("b", "c")
    age(tree)
    assert tree.compact("a") == ["a"]
    with once("old"):
        assert a.add(10) == 20
    age(tree)
    wait_until(lambda: a.total() == 120)
    assert tree.compact("a") == ["a"]  # One base after another.
    faults.kill(a)
    tree.restart_child("c")
    assert [letter.method for letter in tree.dead_letters()] == ["spread"]
    with once("unfinished"):
        assert a.spread("b", "c") == 118
    faults.settle(tree)
    assert (tree.proxy("b").total(), tree.proxy("c").total(), tree.dead_letters()) == (1, 6, [])


def test_a_cast_whose_record_is_cut_is_still_a_repeat(tree, a, faults, age):
    link = link_of(a)
    cast = link.new_call("add", (1,), {})._replace(
        id="x-1", key="x-1", mode=Mode.DELIVER, sender="b"
    )
    link.send_from(None, cast, None)
    age(tree)
    assert tree.compact() == ["a"]
    faults.kill(a)
    assert link.send_from(None, cast._replace(since=0), None).failure is None
    assert a.total() == 1


@formerly("Sum")
@dataclass
class Balance:
    amount: int

    @staticmethod
    def __upgrade__(fields):
        return {"amount": fields["cents"]}


def test_a_base_is_read_as_events_are_and_one_that_does_not_fit_fails(supervised, faults, age):
    class New(Till):
        def restore(self, state: Balance):
            self.cents = state.amount

    with supervised(Supervisor([Child("a", Old, keep=KEEP)])) as tree:
        tree.proxy("a").add(7)
        age(tree)
        tree.compact()
    unfit = Supervisor([Child("a", Unfit)])
    with pytest.raises(AssertionError, match="base"):
        faults.assert_opens(unfit, tree.directory)
    with pytest.raises(StartError, match="base"):
        supervised(unfit, tree.directory)
    assert supervised(Supervisor([Child("a", New)]), tree.directory).proxy("a").total() == 7


def test_no_repair_papers_over_a_lost_base(supervised, spec, tree, a, log, age):
    a.add(1)
    a.add(2)
    age(tree)
    a.add(4)
    tree.compact()
    tree.close()
    header, base, young = log.read_bytes().splitlines(keepends=True)
    broken = base.replace(b'"state":3', b'"state":4')
    for lines in [header, young], [header, broken, young], [broken, young], [header, base[:50]]:
        log.write_bytes(b"".join(lines))
        assert repair.check(tree.directory)[0].kind == "damaged"
        with pytest.raises(LogDamaged, match="backup"):
            repair.plan(log)
    with pytest.raises(SupervisorError, match="base"):
        supervised(spec, tree.directory)
    log.write_bytes(base + young)
    repair.carry_out(repair.plan(log))
    assert (supervised(spec, tree.directory).proxy("a").total(), numbers(log)) == (7, [2, 3])


def test_a_record_of_a_clock_that_was_set_back_goes_only_with_a_later_one():
    assert ages.count_old([50, 3, 4, 200], 100) == 1
    assert ages.count_old([50, 3, 4, 60, 200, 70], 100) == 4


def test_a_step_forward_ages_nothing_until_it_has_stood_for_all_of_keep():
    horizon = ages.Horizon(60, now=1000, monotonic=0)
    assert [horizon.at(9000 + seconds, seconds) for seconds in (10, 69, 70)] == [950, 1009, 9010]
    assert horizon.at(500, 80) == 440
