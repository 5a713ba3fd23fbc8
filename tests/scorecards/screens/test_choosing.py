"""How `play` reads its words, and which table it takes."""

import pytest

from scorecards import ScorecardError
from scorecards.frontend.resuming import game_and_players, unfinished_game


@pytest.mark.parametrize(
    "line", ["kniffel", "farkle Ann", "Liars-Dice", "Ann zilch", "yatzee", "jatzy Bo", "gred"]
)
def test_another_game_or_a_near_miss_is_no_player(cli, line, tmp_path):
    refusal = cli.refusal(f"play {line} --dir {tmp_path}/new")
    assert "no such game" in refusal and "name the game first" in refusal
    assert not (tmp_path / "new").exists()


def test_players_need_no_game_and_may_have_any_name_after_one():
    for name in "Ann", "Greg", "Greta", "Fred", "Patsy", "Yasmin":
        assert game_and_players([name, "Reed"]) == (None, [name, "Reed"])
    assert game_and_players(["Yatzy", "Kniffel", "Greed"]) == ("yatzy", ["Kniffel", "Greed"])
    with pytest.raises(ScorecardError, match="goes before the players"):
        game_and_players(["Ann", "yatzy"])


def test_play_resumes_only_a_game_that_fits(scorekeeper):
    scorekeeper.new_table("greed", ["Cy"], name="greed", target=500, rolled=True)
    scorekeeper.new_card("Ann", "yatzy", table="rolled").roll()
    scorekeeper.new_card("Ann", "yatzy", table="untouched")
    scorekeeper.new_card("Ann", "yatzy", table="typed").register("ones", 1)

    def resumed(game=None, players=(), name=None, **rules):
        table = unfinished_game(scorekeeper, game, players, name, rules)
        return table and table.name

    assert resumed() == resumed("yatzy") == "rolled"
    assert resumed(name="untouched") == resumed("yatzy", ["ANN"]) == "untouched"
    assert resumed("greed") == resumed(target=500) == "greed"
    assert resumed("yahtzee") is resumed(players=["Bo"]) is resumed(name="new") is None
    assert resumed(upper_bonus=False) is resumed(target=3000) is None


def test_a_named_table_that_does_not_fit_is_refused_with_its_cause(scorekeeper):
    scorekeeper.new_table("yatzy", ["Ann"], name="typed").register("Ann", "ones", 1)
    scorekeeper.new_table("greed", ["Ann"], name="over", target=300).register("Ann", points=300)
    scorekeeper.new_table("greed", ["Ann"], name="tally")
    scorekeeper.new_table("yahtzee", ["Ann"], name="open", rolled=True)
    for cause, arguments in {
        "typed in": (None, [], "typed", {}),
        "is finished": (None, [], "over", {}),
        "no target": (None, [], "tally", {}),
        "plays yahtzee, not yatzy": ("yatzy", [], "open", {}),
        "seats Ann": (None, ["Bo"], "open", {}),
        "joker forced, not free": (None, [], "open", {"joker": "free"}),
        "has the upper bonus$": (None, [], "open", {"upper_bonus": False}),
    }.items():
        with pytest.raises(ScorecardError, match=cause):
            unfinished_game(scorekeeper, *arguments)
