"""`Table.correct`."""

import pytest

from scorecards import InvalidScore, ScorecardError
from tests.scorecards.playing import fill, greed_after, play, stored


def test_a_box_is_corrected_where_it_stands_and_history_has_what_it_was(scorekeeper):
    table = scorekeeper.new_table("yatzy", ["Ann"])
    for box, points in ("sixes", 24), ("fives", 20), ("fours", 4):
        table.register("Ann", box, points)
    table.register("Ann", "chance", 9)
    assert table.correct("ann", "4s", dice="44445") == 16
    assert table.correct("ann", "sixes", 30) == 30
    card = table.card("Ann")
    assert (card.turns(), card.sheet().upper_bonus) == ([30, 20, 16, 9], 50)
    entry = card.history()[-1]
    assert (entry.action, entry.points, entry.was.points) == ("corrected", 30, 24)
    assert [table.undo().points for _ in range(2)] == [9, 16]


def test_in_greed_getting_in_the_last_round_and_the_winner_follow(scorekeeper):
    table = greed_after(scorekeeper, "Ann 250, Bob 400, Ann 200, Bob 300")
    table.correct("Ann", points=800, turn=1)
    assert (table.card("Ann").turns(), table.status().winners) == ([800, 200], ("Ann",))
    assert table.correct("Ann", points=100, turn=1) == 0
    assert (table.card("Ann").turns(), table.status().next) == ([0, 0], "Ann")


def test_a_tally_without_a_target_is_corrected_too(scorekeeper):
    table = play(scorekeeper.new_table("greed", ["Ann"]), "Ann 50, Ann 100, Ann undo, Ann 150")
    table.correct("Ann", points=200, turn=2), table.correct("Ann", dice="11123", turn=1)
    assert (table.seats()[0].total, table.card("Ann").turns()) == (1200, [1000, 200])
    assert [table.undo().points, table.undo().points, table.card("Ann").total()] == [200, 1000, 0]


def test_turns_that_would_lie_past_the_end_are_named(scorekeeper):
    table = greed_after(scorekeeper, "Ann 300, Bob 400, Ann 50, Bob 300")
    before = stored(table)
    with pytest.raises(ScorecardError, match="Bob's turn 2 and Ann's turn 2; undo those first"):
        table.correct("Ann", points=3000, turn=1)
    assert stored(table) == before
    table.undo(), table.undo(), table.correct("Ann", points=3000, turn=1)
    assert table.status().winners == ("Ann",)


def test_a_refused_correction_changes_nothing(scorekeeper):
    boxes = scorekeeper.new_table("yahtzee", ["Ann", "Bo"])
    boxes.register("Ann", "fours", 8), boxes.register("Ann", "yahtzee", 50)
    boxes.register("Ann", "large_straight", dice="44444")
    boxes.roll("Bo"), boxes.register("Bo", "chance")
    greed = greed_after(scorekeeper, "Ann 300")
    before = stored(boxes), stored(greed)
    for table, arguments, options, said in [
        (boxes, ("Bo", "chance", 20), {}, "rolls its own dice"),
        (boxes, ("Ann", "yahtzee", 0), {}, "undo large_straight first"),
        (boxes, ("Ann", "ones", 3), {}, "no score in ones"),
        (boxes, ("Ann", "fours", 7), {}, "no roll gives 7"),
        (boxes, ("Ann", "fours"), {}, "give the right dice or points"),
        (boxes, ("Ann", "fours", 4), {"turn": 1}, "by its box"),
        (greed, ("Ann", None, 400), {"turn": 2}, "only turn 1"),
        (greed, ("Ann", None, 410), {"turn": 1}, "multiple of 50"),
        (greed, ("Ann",), {"turn": 1}, "give the dice"),
    ]:
        with pytest.raises(ScorecardError, match=said):
            table.correct(*arguments, **options)
    for turn in None, 0, -1, True, "1", 1.0, 10**100:
        with pytest.raises(InvalidScore, match="number of the turn"):
            greed.correct("Ann", points=400, turn=turn)
    assert (stored(boxes), stored(greed)) == before


def test_a_high_score_keeps_its_date(scorekeeper):
    fill(table := scorekeeper.new_table("yatzy", ["Ann"]), "Ann")
    [before] = scorekeeper.high_scores("yatzy")
    table.correct("Ann", "ones", 1), table.undo("Ann", "twos"), table.register("Ann", "twos", 2)
    assert scorekeeper.high_scores("yatzy") == [before._replace(total=before.total + 3)]
