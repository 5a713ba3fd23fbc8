"""Games that are over or given up, rematches, names across tables, and statistics."""

from datetime import date, timedelta

import pytest

from scorecards import BotStat, CardExists, ScorecardError
from tests.scorecards.playing import events, fill, greed_after, stored


def test_a_game_that_was_ended_takes_no_move_and_is_in_no_statistics(scorekeeper):
    table = scorekeeper.new_table("yatzy", ["Ann", "Bo"])
    fill(table, "Ann"), table.register("Bo", "ones", 3), table.end()
    assert table.status() == (15, None, True, ())
    assert scorekeeper.stats() == scorekeeper.high_scores("yatzy") == []
    before, (ann, bo) = stored(table), table.cards()
    assert events(ann)[-1] == events(bo)[-1] == "ended"
    for move in (
        lambda: table.register("Bo", "twos", 2),
        lambda: table.correct("Bo", "ones", 2),
        lambda: table.roll("Bo"),
        lambda: table.join("Cy"),
        lambda: bo.register("twos", 2),
        table.undo,
        table.end,
        ann.undo,
        bo.roll,
    ):
        with pytest.raises(ScorecardError, match="ended.*rematch"):
            move()
    assert stored(table) == before
    assert table.rematch().status() == (1, "Bo", False, ())


def test_the_result_of_a_game_that_is_over_stands_and_a_rematch_seats_newcomers(scorekeeper):
    table = greed_after(scorekeeper, "Di leave, Ann 1000, Bob 300", ["Ann", "Bob", "Di"])
    before = scorekeeper.stats()
    for move in lambda: table.join("Cy"), lambda: table.join("Di"), table.end:
        with pytest.raises(ScorecardError, match="is over.*rematch"):
            move()
    with pytest.raises(CardExists, match="Ann is already"):
        table.rematch("Cy", "ann")
    assert [card.player for card in table.rematch("Cy", "di").cards()] == ["Bob", "Ann", "Cy", "Di"]
    assert scorekeeper.stats() == before != [] and len(scorekeeper.tables()) == 2


def test_a_game_alone_is_no_win_and_the_season_begins_on_a_date(scorekeeper):
    greed_after(scorekeeper, "Ann 1000", ["Ann"])
    greed_after(scorekeeper, "Bob leave, Ann 1000")
    greed_after(scorekeeper, "Ann 400, Bob 1000, Ann 0")
    rows = [("Bob", "greed", 1, 1, 1000, 1000), ("Ann", "greed", 3, 0, 800, 1000)]
    began = date.fromtimestamp(scorekeeper.catalog.summaries()[0].made_at)
    assert scorekeeper.stats() == scorekeeper.stats("greed", since=began) == rows
    assert scorekeeper.stats(since=began + timedelta(2)) == scorekeeper.stats("yatzy") == []
    with pytest.raises(ScorecardError, match="datetime.date"):
        scorekeeper.stats(since="2020-01-01")


def test_mean_and_best_are_of_games_under_the_default_rules(scorekeeper):
    fill(scorekeeper.new_table("yatzy", ["Ann"], upper_bonus=False), "Ann")
    assert scorekeeper.stats() == [("Ann", "yatzy", 1, 0, None, None)]
    fill(scorekeeper.new_table("yatzy", ["Ann"]), "Ann", "12346")
    assert scorekeeper.stats() == [("Ann", "yatzy", 2, 0, 32, 32)]


def test_a_bot_is_never_merged_with_a_person(scorekeeper, script_dice):
    greed_after(scorekeeper, "Bob 1000", ["Bob"])
    table = scorekeeper.new_table("greed", ["Ann"], bots=["easy"], rolled=True, target=1000)
    for card, dice in zip(table.cards(), ("44423", "11123"), strict=True):
        script_dice(card, dice), card.roll(), card.register()
    script_dice(table.card("Ann"), "22346"), table.roll("Ann"), table.rename("Easy", "Bob")
    rows = [(row.player, row.wins, isinstance(row, BotStat)) for row in scorekeeper.stats()]
    assert rows == [("Bob", 1, True), ("Bob", 0, False), ("Ann", 0, False)]
    table.rename("Bob", "Robot", everywhere=True)
    assert [row.player for row in scorekeeper.stats()] == ["Robot", "Bob", "Ann"]


@pytest.mark.parametrize("at", [0, 1])
def test_two_spellings_are_joined_from_a_table_of_either(scorekeeper, at):
    tables = [greed_after(scorekeeper, f"{name} 1000", [name]) for name in ("Åsa", "Asa", "asa")]
    assert tables[at].rename("Asa", "Åsa", everywhere=True).player == "Åsa"
    assert scorekeeper.stats() == [("Åsa", "greed", 3, 0, 1000, 1000)]


def test_two_who_sat_at_one_table_are_not_joined(scorekeeper):
    tables = [scorekeeper.new_table("greed", p) for p in (["Asa"], ["Asa", "Åsa"], ["Asa"])]
    with pytest.raises(CardExists, match=f"both sat at table '{tables[1].name}'"):
        tables[2].rename("Asa", "Åsa", everywhere=True)
    assert [events(card) for card in scorekeeper.cards()] == [[]] * 4


def test_a_turn_that_is_played_again_after_a_review_marks_that_game_as_hinted(scorekeeper, faults):
    table = scorekeeper.new_table("yatzy", ["Ann"], rolled=True)
    for box in (card := table.card("Ann")).sheet().open:
        card.roll(), card.register(box)
    table.undo(), card.register(box), card.mark_reviewed(), faults.kill(card)
    assert [score.hinted for score in scorekeeper.high_scores("yatzy")] == [False]
    table.undo(), card.register(box)
    assert [score.hinted for score in scorekeeper.high_scores("yatzy")] == [True]
