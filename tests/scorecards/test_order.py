"""A table's order: it comes from no clock, and takes in what was written straight on a card."""

import time

import pytest

from scorecards import ScorecardError
from scorecards.frontend import which_table
from supervisor import logs
from supervisor._os import clock
from tests.helpers import in_threads
from tests.scorecards.backward_clock import BackwardKeeper, going_back
from tests.scorecards.playing import greed_after, play, running, stored


def test_a_clock_that_goes_back_has_no_effect(closing_trees, tmp_path, monkeypatch):
    monkeypatch.setenv("CLOCK_GOES_BACK", "1")
    monkeypatch.setattr(clock, "now", going_back), monkeypatch.setattr(time, "time", going_back)
    closing_trees((keeper := BackwardKeeper(tmp_path / "back")).tree)
    boxes = keeper.new_table("yatzy", ["Bo", "Ann"], name="z")
    boxes.register("Ann", "ones", 1), boxes.register("Bo", "twos", 2)
    boxes.register("Ann", "threes", 3)
    assert [boxes.undo().points for _ in range(3)] == [3, 2, 1]
    table = keeper.new_table("greed", ["Cy", "Bob"], name="y", target=1000)
    table.join("Di"), table.join("Ann")
    assert [card.player for card in table.cards()] == ["Cy", "Bob", "Di", "Ann"]
    play(table, "Cy 300, Bob 1000, Di 300, Ann 300")
    assert table.status() == (2, "Cy", False, ())
    assert play(table, "Cy 750").status().winners == ("Cy",)
    assert (table.undo().points, keeper.table().name) == (750, "y")
    (keeper.directory / "cache" / "newest").unlink()
    rematch = table.rematch()
    assert keeper.tables() == ["z", "y", rematch.name] and keeper.table().name == rematch.name
    for log in table.log_path, table.card("Cy").log_path:
        times = [record.time for record in logs.Reader(log)]
        assert times == sorted(times, reverse=True)


def test_an_undone_greed_turn_is_entered_again_in_its_place(scorekeeper):
    table = greed_after(scorekeeper, "Ann 500, Bob 400, Ann 50, Bob 300, Ann undo, Ann 500")
    assert table.status() == (2, None, True, ("Ann",))


def test_the_tables_newest_turn_keeps_no_place(scorekeeper):
    table = greed_after(scorekeeper, "Ann 500, Ann undo, Bob 400, Ann 1000")
    assert table.status() == (2, "Bob", False, ())


def test_a_turn_is_not_entered_again_so_that_later_ones_lie_past_the_end(scorekeeper):
    table = greed_after(scorekeeper, "Ann 500, Bob 400, Bob 50, Ann undo")
    with pytest.raises(ScorecardError, match="before Bob's turn 2; undo that first"):
        table.register("Ann", points=1000)


def test_in_greed_to_a_target_a_cards_own_writes_obey_the_table(scorekeeper):
    ann, bob = (table := scorekeeper.new_table("greed", ["Ann", "Bob"], target=1000)).cards()
    ann.register(points=1000), bob.register(points=400)
    before = stored(table)
    for write, said in (lambda: bob.register(points=700), "is over"), (ann.undo, "Bob's is last"):
        with pytest.raises(ScorecardError, match=said):
            write()
    assert (stored(table), table.status().winners) == (before, ("Ann",))
    assert scorekeeper.new_card("Cy", "greed", table=table.name, target=1000).total() == 0


def test_straight_writes_start_no_table_and_are_taken_into_its_order(scorekeeper, faults):
    ann, bo = (scorekeeper.new_card(player, "yatzy") for player in ("Ann", "Bo"))
    bo.register("ones", 1), ann.register("twos", 2), bo.register("threes", 3)
    assert running(scorekeeper) == {"ann@default", "bo@default"}
    (table := scorekeeper.table()).register("Ann", "fours", 4)
    assert "@default" in running(scorekeeper)
    bo.register("fives", 5), scorekeeper.new_card("Cy", "yatzy").register("sixes", 6)
    table.join("Di"), table.register("Di", "chance", 7), faults.kill(table)
    assert [seat.player for seat in table.seats()] == ["Ann", "Bo", "Cy", "Di"]
    assert [table.undo().points for _ in range(7)] == [7, 6, 5, 4, 3, 2, 1]
    faults.assert_replays(table)


def test_listings_start_no_process(scorekeeper):
    table = greed_after(scorekeeper, "Ann 1000, Bob 300")
    for child in sorted(running(scorekeeper)):
        scorekeeper.tree.sleep_child(child)
    assert scorekeeper.table().status().winners == ("Ann",)
    assert table.card("bob") and table.seats() and scorekeeper.cards() and scorekeeper.stats()
    assert scorekeeper.all_standings() and not scorekeeper.high_scores("yatzy")
    assert running(scorekeeper) == set()


def test_of_many_who_race_for_the_last_turns_each_player_gets_one(scorekeeper, open_scorekeeper):
    table = scorekeeper.new_table("greed", players := ["Ann", "Bob", "Cy"], target=1000)
    tables = table, open_scorekeeper(scorekeeper.directory).table()

    def play_on(number):
        with pytest.raises(ScorecardError, match="last turn|is over"):
            while True:
                tables[number % 2].register(players[number % 3], points=300)

    in_threads(6, play_on)
    written = [event for card in table.cards() for event in card.moves()]
    assert sorted(event["place"] for event in written) == list(range(1, len(written) + 1))
    first = min(seat.reached_target or 99 for seat in table.seats())
    assert len(written) == first + 2 and table.status().finished


@pytest.mark.parametrize("way", ["leave", "remove"])
def test_sending_a_rival_away_gives_no_dice_back_once_theirs_are_seen(scorekeeper, faults, way):
    table = scorekeeper.new_table("yatzy", ["Ann", "Bo"], rolled=True)
    table.roll("Ann"), table.register("Ann", "chance"), table.roll("Bo")
    table.leave("Bo") if way == "leave" else scorekeeper.remove(table.name, "Bo")
    for _ in "at once", "after a restart":
        with pytest.raises(ScorecardError, match="Bo's dice are rolled"):
            table.undo()
        faults.kill(table)
    table.join("Bo") if way == "leave" else scorekeeper.restore()
    table.register("Bo", "chance")
    assert table.undo().category == "chance"


def test_a_turn_too_many_keeps_no_place_once_all_after_it_is_undone(scorekeeper, faults):
    table = greed_after(scorekeeper, "Ann 300, Ann 400, Bob 400, Ann undo, Bob undo")
    faults.kill(table)
    assert play(table, "Bob 400, Ann 700").status().next == "Bob"
    faults.assert_replays(table)


def test_one_who_ends_the_game_by_leaving_may_come_back_until_the_next_move(scorekeeper):
    table = greed_after(scorekeeper, "Ann 1000, Bob leave")
    with pytest.raises(ScorecardError, match="a rematch can seat Cy"):
        table.join("Cy")
    assert play(table, "Bob join").status().next == "Bob"
    play(table, "Bob leave").rematch()
    with pytest.raises(ScorecardError, match="is over"):
        table.join("Bob")


def test_a_rolled_game_that_is_played_on_is_noticed_with_no_clock(scorekeeper, monkeypatch):
    rolled = scorekeeper.new_table("yatzy", ["Kid"], name="kid", rolled=True)
    with monkeypatch.context() as patch:  # So the real game seems to be the later by far.
        patch.setattr(clock, "now", lambda: time.time() + 3600)
        scorekeeper.new_table("yatzy", ["Ann"], name="real")
    assert which_table.for_a_change(scorekeeper).name == "real"
    rolled.roll("Kid")
    with pytest.raises(ScorecardError, match="'real', with real dice, or 'kid'"):
        which_table.for_a_change(scorekeeper)


@pytest.mark.parametrize("expected", [3, {"turn": 1}, {"turns": "many"}, {"turns": 1}])
def test_a_move_that_expects_something_else_is_refused(scorekeeper, expected):
    table = scorekeeper.new_table("greed", ["Ann"])
    with pytest.raises(ScorecardError):
        table.register("Ann", points=50, expected=expected)
    assert table.register("Ann", points=100, expected={"turns": 0}) == table.card("Ann").total()
