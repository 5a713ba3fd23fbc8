"""A card's log stays in format 1, which has plain JSON and no tags."""

from enum import IntEnum, StrEnum

import pytest

from tests.helpers import log_lines
from tests.scorecards.playing import greed_after

Word = StrEnum("Word", "ANN CY CABIN YAHTZEE FREE CHANCE ONES EASY")
Number = IntEnum("Number", "ONE TWO THREE")


class Markup(str):
    """Like a template library's text, whose methods keep its type."""

    def strip(self):
        return self


def format_of(card):
    return log_lines(card.log_path)[0]["format"]


@pytest.mark.parametrize(
    ("game", "box", "rules"),
    [("yahtzee", "chance", {}), ("greed", None, {}), ("greed", None, {"target": 3000})],
)
def test_typed_dice_and_their_undo(scorekeeper, game, box, rules):
    card = scorekeeper.new_card("ann", game, **rules)
    card.register(box, dice=(1, 1, 1, 2, 3))
    assert card.undo().dice == (1, 1, 1, 2, 3)
    assert format_of(card) == 1


def test_rolled_and_held_dice(scorekeeper):
    card = scorekeeper.new_card("ann", "yatzy")
    card.roll(hold=card.roll()[:2])
    card.register("chance"), card.undo(), card.mark_hinted()
    assert format_of(card) == 1


def test_greed_that_is_banked_and_lost(scorekeeper, script_dice):
    card = scorekeeper.new_card("ann", "greed", target=3000)
    script_dice(card, "11123", "23466")
    card.roll(), card.register(), card.undo(), card.roll()
    assert (card.turns(), format_of(card)) == ([0], 1)


def test_input_of_a_callers_own_types(scorekeeper):
    card = scorekeeper.new_card(Markup("Ann"), Word.YAHTZEE, table=Word.CABIN, joker=Word.FREE)
    card.register(Word.ONES, Number.THREE), card.register(Word.CHANCE, dice=[Number.TWO] * 5)
    card.undo(Word.ONES)
    table = scorekeeper.new_table(Word.YAHTZEE, [Word.ANN], bots=[Word.EASY], rolled=True)
    table.rename(Word.ANN, Word.CY)
    assert [format_of(each) for each in (card, *table.cards())] == [1, 1, 1]


def test_cards_that_are_corrected_and_ended(scorekeeper):
    greed = greed_after(scorekeeper, "Ann 500, Bob 400, Ann undo")
    greed.correct("Bob", dice="11155", turn=1), greed.join("Cy"), greed.end()
    boxes = scorekeeper.new_table("yahtzee", ["Ann", "Bo"])
    boxes.register("Ann", "chance", 9), boxes.correct("Ann", Word.CHANCE, dice=[Number.TWO] * 5)
    boxes.roll("Bo"), boxes.register("Bo", "ones"), boxes.card("Bo").mark_reviewed(), boxes.end()
    assert [format_of(card) for card in scorekeeper.cards()] == [1] * 5
