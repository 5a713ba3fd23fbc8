from pathlib import Path

import pytest

from scorecards import InvalidScore, Move, ScorecardError, coach
from scorecards.frontend.wording import describe_move


@pytest.fixture
def card(scorekeeper):
    return scorekeeper.new_card("ann", "yahtzee")


def test_advice_is_for_the_rolled_dice_unless_others_are_given(card, script_dice):
    typed = [card.advice("66161", rolls_left) for rolls_left in range(3)]
    assert card.advice("11666") == typed[2]
    assert typed[2][0][:2] == (None, (6, 6, 6))
    script_dice(card, "11666", "11666", "11666")
    for rolls_left in 2, 1, 0:
        card.roll()
        assert card.advice() == card.advice("11666") == typed[rolls_left]
        assert card.expected() == typed[rolls_left][0].expected
    card.register(typed[0][0].category)
    assert card.expected() == typed[0][0].expected


def test_a_finished_card_expects_its_total_and_takes_no_advice(card):
    for number, box in enumerate(card.sheet().open):
        card.register(box, dice=[min(number + 1, 6)] * 5)
    assert card.sheet().upper_bonus and card.expected() == card.total()
    with pytest.raises(ScorecardError, match="finished"):
        card.advice("12345")


@pytest.mark.parametrize(
    "given", [(), ("1234",), ("12345", 3), ("12345", -1), ("12345", True), ("12345", 1.0)]
)
def test_bad_input_is_refused(card, given):
    with pytest.raises(InvalidScore):
        card.advice(*given)


def test_greed_has_no_coach(scorekeeper):
    card = scorekeeper.new_card("ann", "greed")
    assert not coach.is_ready(card)
    for ask in card.advice, card.expected, card.review:
        with pytest.raises(ScorecardError, match="greed has none"):
            ask()


def test_only_a_rolled_game_has_a_review(card):
    assert card.review() == []
    card.register("ones", 3)
    with pytest.raises(ScorecardError, match="typed in"):
        card.review()


def test_a_score_that_is_undone_is_no_decision(card, script_dice):
    script_dice(card, "16166", "66666")
    card.roll()
    card.register("yahtzee")
    assert card.review()[0].lost > 10
    card.undo()
    assert card.review() == []
    card.roll("666")
    card.register("yahtzee")
    parts = coach.breakdown(card)
    assert [d[:3] for d in parts.decisions] == [(1, (1, 6, 1, 6, 6), 2), (1, (6,) * 5, 1)]
    assert (parts.mistakes, parts.costliest(), parts.total) == (0, [], card.expected())


def test_holding_all_five_costs_what_the_roll_was_worth(card, script_dice):
    script_dice(card, "11666", "11666", "12345", "12345")
    cost = card.advice("11666", 2)[0].expected - card.advice("11666", 1)[0].expected
    for box in "full house", "large straight":
        card.roll(card.roll())
        card.register(box)
    wasted, _, harmless, _ = card.review()
    assert (wasted.made.hold, wasted.lost) == ((1, 1, 6, 6, 6), cost)
    assert (harmless.round, harmless.best, harmless.lost) == (2, harmless.made, 0)


def test_moves_in_words():
    moves = [Move(None, (6, 6, 6), 0), Move(None, (), 0), Move("full_house", None, 0)]
    assert list(map(describe_move, moves)) == ["hold 6 6 6", "roll all five", "score full house"]


def test_numpy_stays_in_the_caller(scorekeeper, card):
    coach.prepare(card)
    assert coach.is_ready(card) and card.advice("12345")
    for pid in card.pid, scorekeeper.supervisor_pid:
        assert "_multiarray" not in Path(f"/proc/{pid}/maps").read_text()


def test_without_numpy_all_else_works_and_the_coach_says_how_to_get_it(run):
    said = run("""
        import sys
        sys.modules["numpy"] = None
        import scorecards.cli
        from scorecards import Decision, Move, ScorecardError, Scorekeeper, coach

        with Scorekeeper() as keeper:
            card = keeper.new_card("ann", "yatzy")
            card.roll()
            coach.is_ready(card)
            for ask in card.advice, card.expected, card.review:
                try:
                    ask()
                except ScorecardError as error:
                    print(error)
    """)
    assert said.count("pip install '.[coach]'") == 3


def test_a_program_that_only_keeps_score_does_not_load_the_coach(run):
    source = """
        import sys
        from scorecards import Scorekeeper
        with Scorekeeper("cards") as keeper:
            keeper.new_table("yatzy", ["Ann"]).register("Ann", "ones", 3)
        print("scorecards.coach" in sys.modules)
    """
    assert run(source) == "False"
