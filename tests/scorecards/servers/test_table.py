"""Each of a table's writes takes effect once, whatever happens to its processes and its disk."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import pytest

from scorecards import ScorecardError
from supervisor import logs
from supervisor.calls import once
from supervisor.errors import DiskError
from supervisor.testing import CRASH_POINTS, INNER_CRASH_POINTS
from tests.scorecards.playing import events, greed_after, play


def write_all(keeper, script_dice, make):
    """`make(write, table, card)` makes each. The card is the one that it writes on, if any."""
    table = greed_after(keeper, "Ann 500, Bob 300", name="t")
    ann, bob = table.cards()
    assert make(lambda: table.undo("Ann"), table, ann).points == 500
    assert make(lambda: table.register("Ann", points=600), table, ann) == 600
    assert make(lambda: table.correct("Ann", points=700, turn=1), table, ann) == 700
    assert make(table.undo, table, bob).points == 300
    script_dice(bob, "11123", "23466")
    assert make(lambda: table.roll("Bob"), table, bob) == (1, 1, 1, 2, 3)
    make(lambda: table.leave("Bob"), table, bob)
    make(lambda: table.join_all(["Cy", "Bob"]), table, bob)
    make(lambda: table.join("Di"), table, None)
    make(lambda: table.rename("Ann", "Anna"), table, ann)
    make(table.end, table, bob)
    assert [" ".join(events(card)) for card in table.cards()] == [
        "scored undone scored corrected renamed ended",
        "scored undone rolled left returned ended",
        "ended",
        "ended",
    ]
    assert keeper.tree.dead_letters() == []
    return table


@pytest.mark.parametrize("point", CRASH_POINTS + INNER_CRASH_POINTS)
def test_through_a_death_of_the_table(scorekeeper, script_dice, faults, point):
    def make(write, table, card):
        with pytest.MonkeyPatch.context() as patch:  # So that the move meets the crash point.
            known = table._link.catch_up()
            patch.setattr(table._link, "catch_up", lambda *_: known)
            with faults.crash_at(table, point):
                return write()

    table = write_all(scorekeeper, script_dice, make)
    if point in CRASH_POINTS:  # A rematch makes no inner call.
        rematch = make(lambda: table.rematch("Eve"), table, None)
        assert scorekeeper.tables() == ["t", rematch.name]
    faults.assert_replays(table)


@pytest.mark.parametrize("point", CRASH_POINTS)
def test_through_a_death_of_the_card(scorekeeper, script_dice, faults, point):
    def make(write, table, card):
        with faults.crash_at(card, point) if card else nullcontext():
            return write()

    faults.assert_replays(write_all(scorekeeper, script_dice, make))


def test_twice_under_one_key(scorekeeper, script_dice, faults):
    keys = map(str, range(100))

    def make(write, table, card):
        with once(next(keys)):
            first = write()
            faults.kill(table)
            assert repr(write()) == repr(first)
        return first

    table = write_all(scorekeeper, script_dice, make)
    with once("rematch"):
        rematch = table.rematch()
    play(rematch, "Bob 1000, Cy 0, Di 0")
    assert make(lambda: rematch.register("Anna", points=300), rematch, None) == 300
    make(lambda: rematch.rename("Cy", "Cyd", everywhere=True), rematch, None)
    with once("rematch"):
        assert table.rematch().name == rematch.name
    assert [events(each.card("Cy")).count("renamed") for each in (table, rematch)] == [1, 1]


def test_callers_in_a_storm_lose_and_double_no_turn(scorekeeper, faults):
    table = scorekeeper.new_table("greed", ["A", "B", "C"], target=10**6)

    def play_on(player):
        for turn in range(1, 11):
            table.register(player, points=350), table.correct(player, points=300, turn=turn)

    with faults.storm(table, *table.cards(), seed=1, interval=0.1), ThreadPoolExecutor() as pool:
        list(pool.map(play_on, "ABC"))
    assert [events(card) for card in table.cards()] == [["scored", "corrected"] * 10] * 3
    assert len({move.get("place") for card in table.cards() for move in card.moves()}) == 31
    assert scorekeeper.tree.dead_letters() == []
    faults.assert_replays(table)


def test_a_snapshot_holds_the_whole_order(scorekeeper, faults):
    table = scorekeeper.new_table("yatzy", ["Ann", "Bo", "Cy"])
    table.roll("Ann"), table.register("Ann", "chance"), table.card("Bo").roll()
    while not logs.companion(table.log_path, "snapshot").exists():
        table.leave("Cy"), table.join("Cy")
    scorekeeper.remove(table.name, "Bo"), faults.kill(table)
    with pytest.raises(ScorecardError, match="Bo's dice are rolled"):
        table.undo()
    faults.assert_replays(table)


def test_a_move_is_refused_where_the_card_or_the_table_has_no_room(scorekeeper, faults):
    table = greed_after(scorekeeper, "Ann 500")
    for full in table.card("Bob"), table:
        with faults.disk_full(full), pytest.raises(DiskError):
            table.register("Bob", points=400)
    assert play(table, "Bob 300").card("Bob").turns() == [300]
    assert scorekeeper.tree.dead_letters() == []
    faults.assert_replays(table)
