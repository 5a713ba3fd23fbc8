"""Scoring: the examples in the rules, and what holds for all 7,776 rolls."""

from collections import Counter
from itertools import product

import pytest

from scorecards import InvalidScore, ScorecardError, score
from scorecards.games import GAMES

ROLLS = list(product(range(1, 7), repeat=5))

EXAMPLES = {
    "yatzy": """
        ones 11123 3, twos 22234 6, sixes 24666 18, one_pair 11345 2, one_pair 33555 10,
        two_pairs 11355 12, two_pairs 22255 14, two_pairs 44442 0, three_of_a_kind 12555 15,
        three_of_a_kind 44442 12, four_of_a_kind 12222 8, four_of_a_kind 33333 12,
        small_straight 12345 15, small_straight 23453 0, large_straight 23456 20,
        full_house 33555 21, full_house 66666 0, chance 12234 12, yatzy 33333 50""",
    "yahtzee": """
        three_of_a_kind 22256 17, four_of_a_kind 55551 21, full_house 22244 25, full_house 14444 0,
        full_house 44444 0, small_straight 12364 30, small_straight 12334 30,
        small_straight 12445 0, large_straight 23456 40, chance 12234 12, yahtzee 33333 50""",
    "greed": """
        - 51341 250, - 11131 1100, - 24454 450, - 23462 0, - 22233 200, - 44433 400, - 11111 1200,
        - 55555 600, - 1 100, - 15 150, - 666 600, - 2222 200""",
}


@pytest.mark.parametrize(
    ("game", "example"),
    [(game, example.strip()) for game in EXAMPLES for example in EXAMPLES[game].split(",")],
)
def test_example(game, example):
    box, dice, points = example.split()
    assert score(game, dice, None if box == "-" else box) == int(points)


# Worked out by counting: five alike 6, exactly four 150, full house 300, exactly three 1200,
# exactly two pairs 1800, five different 720.
@pytest.mark.parametrize(
    ("game", "box", "scoring_rolls", "most"),
    [
        ("yatzy", "ones", 7776 - 5**5, 5),
        ("yatzy", "sixes", 7776 - 5**5, 30),
        ("yatzy", "one_pair", 7776 - 720, 12),
        ("yatzy", "two_pairs", 1800 + 300, 22),
        ("yatzy", "three_of_a_kind", 1200 + 300 + 150 + 6, 18),
        ("yatzy", "four_of_a_kind", 150 + 6, 24),
        ("yatzy", "small_straight", 120, 15),
        ("yatzy", "large_straight", 120, 20),
        ("yatzy", "full_house", 300, 28),
        ("yatzy", "chance", 7776, 30),
        ("yatzy", "yatzy", 6, 50),
        ("yahtzee", "three_of_a_kind", 1656, 30),
        ("yahtzee", "four_of_a_kind", 156, 30),
        ("yahtzee", "full_house", 300, 25),
        ("yahtzee", "small_straight", 1200, 30),
        ("yahtzee", "large_straight", 240, 40),
        ("yahtzee", "yahtzee", 6, 50),
        ("greed", None, 7776 - 600, 1200),
    ],
)
def test_how_many_rolls_score_and_the_most_they_give(game, box, scoring_rolls, most):
    points = Counter(score(game, roll, box) for roll in ROLLS)
    assert (7776 - points[0], max(points)) == (scoring_rolls, most)


@pytest.mark.parametrize("game", GAMES)
def test_the_order_of_the_dice_never_matters(game):
    for box in GAMES[game].boxes or [None]:
        results = {(tuple(sorted(roll)), score(game, roll, box)) for roll in ROLLS}
        assert len(results) == 252


def test_the_upper_boxes_add_up_to_chance():
    upper = list(GAMES["yahtzee"].boxes)[:6]
    assert all(sum(score("yahtzee", roll, box) for box in upper) == sum(roll) for roll in ROLLS)


@pytest.mark.parametrize(
    ("typed", "box"),
    [
        ("Full House", "full_house"),
        (" full-house ", "full_house"),
        ("FULLHOUSE", "full_house"),
        ("aces", "ones"),
        ("1's", "ones"),
        ("6s", "sixes"),
        ("3 of a kind", "three_of_a_kind"),
        ("Four-of-a-Kind", "four_of_a_kind"),
        ("two pair", "two_pairs"),
        ("2 pairs", "two_pairs"),
        ("pair", "one_pair"),
        ("Sm. Straight", "small_straight"),
        ("Yahtzee", "yatzy"),
    ],
)
def test_boxes_as_people_write_them(typed, box):
    assert GAMES["yatzy"].find_box(typed) == box


@pytest.mark.parametrize(
    "dice",
    [
        [2, 2, 2, 5, 6],
        (2, 2, 2, 5, 6),
        ["2", "2", "2", "5", "6"],
        "22256",
        "2-2-2-5-6",
        "2, 2, 2, 5, 6",
        " 2 2 2 5 6\n",
        "[2,2,2,5,6]",
        "2–2–2–5–6",
        "２２２５６",
        "⚁⚁⚁⚄⚅",
    ],
)
def test_dice_as_people_write_them(dice):
    assert score(" Yahtzee", dice, "3 of a kind") == 17


@pytest.mark.parametrize(
    ("dice", "cause"),
    [
        ([1, 2, 3, 4], "5 dice, not 4"),
        ("123456", "5 dice, not 6"),
        ("", "5 dice, not 0"),
        ([0, 2, 3, 4, 5], "1 to 6, not 0"),
        ("12347", "1 to 6, not 7"),
        ([1.5, 2, 3, 4, 5], "not 1.5"),
        ([True, 2, 3, 4, 5], "not True"),
        ([10**5000, 2, 3, 4, 5], "a huge number"),
        ("1.5 2 3 4", "dice are written like"),
        ("-1 2 3 4 5", "dice are written like"),
        (22256, "dice are written like"),
        (None, "dice are written like"),
        ({1, 2, 3, 4, 5}, "dice are written like"),
        (range(1, 10**12), "1 to 6, not 7"),
        ("1" * 10**7, "dice are written like"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else type(value).__name__,
)
def test_bad_dice(dice, cause):
    with pytest.raises(InvalidScore, match=cause):
        score("yatzy", dice, "chance")


@pytest.mark.parametrize(
    ("game", "box", "cause"),
    [
        ("yatzee", "ones", "did you mean 'yahtzee'"),
        (None, "ones", "unknown game None"),
        ("yatzy", "ful huose", "did you mean 'full_house'"),
        ("yahtzee", "two pairs", "no box 'two pairs'"),
        ("yatzy", None, "needs a box"),
        ("greed", "ones", "no boxes"),
    ],
)
def test_an_unknown_game_or_box(game, box, cause):
    with pytest.raises(ScorecardError, match=cause):
        score(game, "12345", box)


def test_the_callers_dice_are_not_changed():
    dice = [5, 1, 3, 4, 1]
    assert (score("greed", dice), score("yatzy", dice, "pair"), dice) == (250, 2, [5, 1, 3, 4, 1])
