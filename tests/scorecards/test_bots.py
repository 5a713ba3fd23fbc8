import pytest

from benchmarks.opponents import box_game, seeded
from scorecards import ScorecardError
from scorecards.bots import greed
from scorecards.bots.choosing import choose
from scorecards.bots.levels import LEVELS
from scorecards.bots.position import BoxPosition, GreedPosition, Step, position_of
from scorecards.frontend.resuming import unfinished_game
from scorecards.store.reading import read_timeline
from tests.scorecards.cli.conftest import Shell


def position(table, player):
    return position_of(read_timeline(table.card(player).log_path), table.seats())


def play_turn(table, player):
    card = table.card(player)
    table.roll(player)
    table.register(player, next(iter(card.options())))


def test_bots_get_free_names_and_stay_through_a_rematch(scorekeeper):
    table = scorekeeper.new_table("yatzy", ["GOOD"], bots=["good", "easy", "good"], rolled=True)
    assert table.join("Bo").bot is None
    table.rename("Easy", "Eddie")
    assert [(card.player, card.bot) for card in table.rematch().cards()] == [
        ("Good 2", "good"),
        ("Eddie", "easy"),
        ("Good 3", "good"),
        ("Bo", None),
        ("GOOD", None),
    ]


@pytest.mark.parametrize(
    ("bots", "cause"), [(["hard"], "one of easy"), ("easy", "a list"), (["easy"], "rolled=True")]
)
def test_a_bot_needs_a_level_and_rolled_dice(scorekeeper, bots, cause):
    with pytest.raises(ScorecardError, match=cause):
        scorekeeper.new_table("yatzy", ["Ann"], bots=bots)
    assert not scorekeeper.tables()


def test_play_resumes_the_game_with_those_bots(scorekeeper):
    scorekeeper.new_table("yatzy", ["Ann"], name="alone", rolled=True)
    scorekeeper.new_table("yatzy", ["Ann"], name="bots", bots=["good", "easy"], rolled=True)

    def resumed(players=(), bots=(), name=None):
        table = unfinished_game(scorekeeper, None, players, name, {}, bots)
        return table and table.name

    assert resumed() == resumed(bots=["easy", "good"]) == resumed(["Ann"], name="bots") == "bots"
    assert resumed(["Ann"]) == "alone"
    assert resumed(["Ann"], ["good"]) is resumed(["Bo"], ["good", "easy"]) is None
    with pytest.raises(ScorecardError, match="has other bots: easy, good"):
        resumed(bots=["perfect"], name="bots")


def test_a_step_is_taken_once_and_only_in_turn(scorekeeper):
    table = scorekeeper.new_table("yatzy", ["Ann"], bots=["easy"], rolled=True)
    start = position(table, "Easy")
    play_turn(table, "Ann")
    table.undo()
    assert not table.move_bot("Easy", start, Step())
    table.register("Ann", "chance")
    assert [table.move_bot("Easy", start, Step()) for _ in range(2)] == [True, False]
    with pytest.raises(ScorecardError, match="Easy's dice are rolled"):
        table.undo()
    with pytest.raises(ScorecardError, match="moves by itself"):
        table.register("Easy", "chance")
    assert table.move_bot("Easy", position(table, "Easy"), Step(True, "chance"))
    with pytest.raises(ScorecardError, match="its scores stand"):
        table.undo()


def test_a_hint_marks_a_high_score_for_good_and_a_bot_sets_none(scorekeeper, faults):
    table = scorekeeper.new_table("yatzy", ["Ann", "Bo"], bots=["easy"], rolled=True)
    ann, bo, _ = table.cards()
    ann.mark_hinted()
    faults.kill(ann)
    ann.mark_hinted()
    assert ann.log_path.read_text().count("hinted") == 1 and ann.history() == []
    for card in table.cards():
        for box in card.sheet().open:
            card.roll()
            card.register(box)
    bo.mark_hinted()  # Too late to be of help.
    marks = {score.player: score.hinted for score in scorekeeper.high_scores("yatzy")}
    assert marks == {"Ann": True, "Bo": False}
    command = f"highscores --dir {scorekeeper.directory}"
    assert Shell()(command).count("rolled, with hints") == 1
    assert Shell()(f"{command} --json").count('"hinted": true') == 1


@pytest.mark.parametrize("level", ["easy", "good"])
def test_a_bot_keeps_what_is_made_and_obeys_the_joker_rule(level):
    made = BoxPosition("yahtzee", True, "forced", {}, (2, 3, 4, 6, 5), 2)
    assert choose(level, made) == Step(True, "large_straight")
    assert choose(level, made._replace(dice=(6, 1, 6, 2, 6))) == Step(hold=(6, 6, 6))
    joker = made._replace(taken={"yahtzee": 50}, dice=(2,) * 5, rolls_left=0)
    assert choose(level, joker) == Step(True, "twos")


def test_each_level_beats_the_one_below():
    def points(level):
        throw = seeded(1)
        return sum(box_game(level, throw, "yahtzee") for _ in range(20))

    assert points("easy") < points("good") < points("perfect")


def test_perfect_greed_agrees_with_a_plain_search_far_past_its_ceiling():
    worth = {}
    for stake in range(20_000, 0, -50):
        for dice in greed.COUNTS:
            throwing = sum(
                chance * worth.get((stake + points, left), stake + points)
                for points, left, chance in greed._gains(dice)
            )
            worth[stake, dice] = max(stake, throwing)
            assert greed.banks("perfect", GreedPosition(stake, dice)) == (stake >= throwing)


@pytest.mark.parametrize("level", LEVELS)
def test_greed_minds_getting_in_and_the_last_round(level):
    assert greed.banks(level, GreedPosition(250, 2))
    assert not greed.banks(level, GreedPosition(250, 2, to_get_in=300))
    assert not greed.banks(level, GreedPosition(900, 1, to_catch_up=950))
    assert greed.banks(level, GreedPosition(300, 5, to_win=300))


def test_only_the_last_to_play_can_be_sure_to_win(scorekeeper):
    table = scorekeeper.new_table("greed", ["Ann", "Bo", "Cy"], target=1000)
    table.register("Cy", points=400)
    assert position(table, "Bo")[2:5] == (300, 0, None)
    table.register("Ann", points=1200)
    assert position(table, "Bo")[2:5] == (300, 1200, None)
    table.register("Bo", points=1500)
    assert position(table, "Cy")[2:5] == (0, 1100, 1100)


def test_the_advise_command_marks_a_game_only_if_it_gives_advice(scorekeeper):
    table = scorekeeper.new_table("yahtzee", ["Ann", "Bo"])
    Shell()(f"advise Ann 11666 --dir {scorekeeper.directory}")
    Shell().refusal(f"advise Bo --dir {scorekeeper.directory}")
    assert [seat.hinted for seat in table.seats()] == [True, False]
