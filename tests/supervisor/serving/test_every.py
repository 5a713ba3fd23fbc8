from datetime import UTC, datetime, timedelta
from importlib import import_module
from zoneinfo import ZoneInfo

import pytest

from supervisor._core import schedule
from supervisor._core.methods import scheduled_methods
from supervisor._store import scanning
from supervisor._store.armed_faults import skip_time
from supervisor.errors import StartError
from supervisor.server import every, formerly
from supervisor.tree import Child, Family, Supervisor
from tests.cases import in_one_test
from tests.helpers import log_lines
from tests.supervisor.serving.outsiders import Nightly, Payer

DAY = 86400
STOCKHOLM = ZoneInfo("Europe/Stockholm")


@pytest.fixture
def spec():
    return Supervisor([Child("a", Nightly)])


@pytest.fixture
def tree(supervised, spec, tmp_path):
    """At noon, so that no run comes due while a test takes its time."""
    skip_time(tmp_path / "tree", (DAY / 2 - datetime.now(UTC).timestamp()) % DAY)
    return supervised(spec, tmp_path / "tree")


@pytest.fixture
def skip(tree, faults):
    def skip_and_settle(days):
        faults.skip_time(tree, days * DAY)
        faults.settle(tree)

    return skip_and_settle


def timers(log):
    [bookkeeping] = scanning.all_bookkeeping(log.parent, lambda _: True)
    return sorted((cast["method"], cast["every"]) for cast in bookkeeping.outbox.values())


BOTH = [("audit", "400 days, 0:00:00"), ("report", "0 3 * * * in UTC")]


def test_the_first_timer_is_on_disk_at_the_start_and_a_restart_adds_none(tree, a, log, faults):
    assert timers(log) == BOTH
    assert log_lines(log)[1]["casts"][0]["due"] % DAY == 3 * 3600
    faults.kill(a)
    assert (a.events(), len(log_lines(log))) == ([], 2)


def test_it_runs_each_day_and_once_after_a_long_stop(tree, a, skip, faults):
    skip(1), skip(1)
    tree.terminate_child("a")
    faults.skip_time(tree, 30 * DAY)
    tree.restart_child("a")
    skip(0), skip(0.5)
    assert len(a.events()) == 3
    skip(0.5)
    assert len(a.events()) == 4


def test_a_failure_does_not_end_it(tree, a, log, skip):
    a.add("new card")
    skip(1), skip(400), skip(0.001)
    assert sorted(letter.method for letter in tree.dead_letters()) == ["audit", "report", "report"]
    assert timers(log) == BOTH


@pytest.mark.parametrize("point", ["before_delivery", "mid_append", "after_sync", "after_delivery"])
def test_a_kill_neither_loses_nor_doubles_a_run(a, log, faults, skip, point):
    with faults.crash_at(a, point):
        skip(1)
    assert (len(a.events()), timers(log)) == (1, BOTH)


def test_a_stop_between_a_run_and_its_next_timer_still_gives_a_late_run(tree, a, log, skip, faults):
    skip(1)
    tree.terminate_child("a")
    log.write_text("".join(log.read_text().splitlines(keepends=True)[:3]))
    faults.skip_time(tree, 5 * DAY)
    tree.restart_child("a")
    skip(0)
    assert len(a.events()) == 2


def test_a_start_mends_a_schedule_that_ran_under_a_clock_far_ahead(tree, a, faults, skip):
    skip(300)
    skip_time(tree.directory, -300 * DAY)
    faults.kill(a)
    assert len(a.events()) == 1
    skip(1)
    assert len(a.events()) == 2


def test_a_restart_refuses_a_schedule_in_a_family(supervised, tmp_path, monkeypatch):
    code = "from supervisor.server import *\nclass M(Server):\n {}\n def run(self): pass\n"
    (file := tmp_path / "gets_a_schedule.py").write_text(code.format(""))
    monkeypatch.syspath_prepend(tmp_path)
    tree = supervised(Supervisor([Family("all", import_module(file.stem).M)]))
    file.write_text(code.format("@every('0 3 * * *')"))
    with pytest.raises(StartError, match="has @every"):
        tree.restart()


def test_a_class_may_be_defined_again_after_a_bad_line():
    def define(line):
        class Mended(Payer):
            @every("0 3 * * *")
            def one(self):
                pass

            @every(line)
            def other(self):
                pass

        return Mended

    with pytest.raises(ValueError, match="bad hour"):
        define("0 25 * * *")
    assert list(scheduled_methods(define("0 5 * * *"))) == ["one", "other"]


def test_a_decorator_that_hides_a_schedule_is_an_error():
    with pytest.raises(TypeError, match="put @every above it"):

        class Hidden(Payer):
            @(lambda method: lambda self: method(self))
            @every("0 3 * * *")
            def report(self):
                pass


class Renamed(Payer):
    @formerly("report")
    @every(timedelta(hours=1))
    def summary(self):
        self.emit("summary")


def test_a_deploy_changes_and_removes_schedules(tree, log, faults, supervised):
    faults.assert_opens(Supervisor([Child("a", Payer)]), tree.directory)
    tree.close()
    with supervised(Supervisor([Child("a", Renamed)]), tree.directory):
        assert timers(log) == [("summary", "1:00:00")]
    with supervised(Supervisor([Child("a", Payer)]), tree.directory) as plain:
        assert (timers(log), plain.dead_letters()) == ([], [])


def test_a_run_that_is_owed_outlasts_a_change(tree, log, faults, supervised):
    tree.close()
    skip_time(tree.directory, DAY)
    faults.settle(new := supervised(Supervisor([Child("a", Renamed)]), tree.directory))
    assert (new.proxy("a").events(), timers(log)) == (["summary"], [("summary", "1:00:00")])


@pytest.mark.parametrize("lateness", [0, 1, 1900, 3599])
def test_summer_time_neither_skips_nor_doubles_a_daily_run(lateness):
    due = datetime(2026, 12, 31, 12, tzinfo=UTC).timestamp()
    cron, runs = schedule.read("30 2 * * *", STOCKHOLM, due), []
    for _ in range(365):
        due = cron.next_after(due + lateness, due)
        runs.append(datetime.fromtimestamp(due, STOCKHOLM))
    assert [run.timetuple().tm_yday for run in runs] == [*range(1, 366)]
    assert [str(run) for run in runs if run.hour != 2] == ["2027-03-28 03:00:00+02:00"]


def test_an_interval_keeps_in_step_even_if_the_clock_is_set_back():
    minutely = schedule.read(timedelta(minutes=1), None, 0)
    assert [minutely.next_after(time, 600) for time in (0, 600, 659, 1000)] == [660, 660, 660, 1020]


def test_only_a_listed_server_has_a_schedule(tree):
    for misuse in (
        lambda: Family("all", Nightly),
        lambda: tree.on_demand(Child("b", Nightly)),
        lambda: tree.start_child(Supervisor([Child("b", Nightly)], name="added")),
    ):
        with pytest.raises(TypeError, match=r"has @every.*listed Child"):
            misuse()


@in_one_test(
    ("misuse", "says"),
    [
        (lambda: every(60), r"write @every\(timedelta"),
        (lambda: every(Payer.events), r"write @every\(timedelta"),
        (lambda: every(timedelta(0)), "above zero"),
        (lambda: every(timedelta(1), zone="UTC"), "leave zone= out"),
        (lambda: every("@daily"), "five fields"),
        (lambda: every("0 0 3 * * *"), "five fields"),
        (lambda: every("0 24 * * *"), "bad hour"),
        (lambda: every("0 3 30 2 *"), "bad day"),
        (lambda: every("0 3 * * *", zone="Stockholm"), "Europe/Stockholm"),
        (lambda: every("0 3 * * *", zone="../x"), "no time zone"),
        (lambda: every("0 3 * * *", zone=2), "no time zone"),
        (lambda: every(timedelta(1))(Payer.add), "no arguments"),
        (lambda: every(timedelta(1))(Nightly.report), "twice"),
    ],
)
def test_misuse_says_what_to_write(misuse, says):
    with pytest.raises((TypeError, ValueError), match=says):
        misuse()
