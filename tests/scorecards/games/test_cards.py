"""A card's rules, on the card server as a plain object."""

from collections import Counter
from copy import deepcopy
from itertools import combinations_with_replacement

import pytest

from scorecards import AlreadyTaken, InvalidScore, ScorecardError
from scorecards.games import GAMES
from scorecards.games.dice import read_dice
from scorecards.servers.card import CardServer

LOWER = list(GAMES["yahtzee"].boxes)[6:]


def card(game="yahtzee", joker="forced", upper_bonus=True, **filled):
    server = CardServer()
    server.open(
        {
            "type": "opened",
            "player": "ann",
            "game": game,
            "upper_bonus": upper_bonus,
            "joker": joker,
        },
        False,
    )
    for box, points in filled.items():
        server.register(box, points, None)
    return server


def put(server, box, dice):
    return server.register(box, None, read_dice(dice))


@pytest.mark.parametrize(
    ("points", "upper_bonus", "total"),
    [
        ([3, 6, 9, 16, 15, 18, 2, 12, 15, 8, 15, 20, 21, 12, 50], True, 272),
        ([3, 6, 9, 16, 15, 18, 2, 12, 15, 8, 15, 20, 21, 12, 50], False, 222),
        ([5, 10, 15, 20, 25, 30, 12, 22, 18, 24, 15, 20, 28, 30, 50], True, 374),
        ([5, 10, 15, 20, 25, 30, 12, 22, 18, 24, 15, 20, 28, 30, 50], False, 324),
    ],
)
def test_a_whole_yatzy_card(points, upper_bonus, total):
    filled = dict(zip(GAMES["yatzy"].boxes, points, strict=True))
    sheet = card("yatzy", None, upper_bonus, **filled).sheet()
    assert (sheet.total, sheet.finished, sheet.open, sheet.scores) == (total, True, (), filled)


def test_the_best_yahtzee_card():
    server = card(yahtzee=50)
    for face, box in enumerate(list(GAMES["yahtzee"].boxes)[:6], 1):
        put(server, box, [face] * 5)
    for box in LOWER[:-1]:
        put(server, box, "66666")
    assert server.sheet()[2:6] == (35, 1200, 1575, True)


@pytest.mark.parametrize(("ones", "bonus"), [(2, 0), (3, 35)])
def test_the_upper_bonus_comes_at_63(ones, bonus):
    server = card(ones=ones, twos=6, threes=9, fours=12, fives=15, sixes=18)
    assert server.sheet().upper_bonus == bonus
    server.undo("twos")
    assert server.sheet().upper_bonus == 0


def test_the_yahtzee_bonus_does_not_count_toward_63():
    assert card(yahtzee=50, sixes=30).sheet()[2:5] == (0, 100, 180)


ALL_LOWER = dict.fromkeys(LOWER[:-2], 0) | {"chance": 7}
OTHER_UPPER = dict.fromkeys(["ones", "twos", "threes", "fives", "sixes"], 0)
SUMS = {"three_of_a_kind": 20, "four_of_a_kind": 20, "chance": 20}
FIXED = {"full_house": 25, "small_straight": 30, "large_straight": 40}
ZEROS = dict.fromkeys(FIXED, 0)


@pytest.mark.parametrize("first", [0, 50])
@pytest.mark.parametrize(
    ("joker", "filled", "options"),
    [
        ("forced", {}, {"fours": 20}),
        ("free", {}, {"fours": 20} | OTHER_UPPER | SUMS | ZEROS),
        ("none", {}, {"fours": 20} | OTHER_UPPER | SUMS | ZEROS),
        ("forced", {"fours": 8}, SUMS | FIXED),
        ("free", {"fours": 8}, OTHER_UPPER | SUMS | FIXED),
        ("none", {"fours": 8}, OTHER_UPPER | SUMS | ZEROS),
        ("forced", {"fours": 8} | ALL_LOWER, OTHER_UPPER),
        ("free", {"fours": 8} | ALL_LOWER, OTHER_UPPER),
    ],
)
def test_where_an_extra_yahtzee_may_go(first, joker, filled, options):
    assert card(joker=joker, yahtzee=first, **filled).options((4,) * 5) == options
    for box in card(yahtzee=first, **filled).sheet().open:
        server = card(joker=joker, yahtzee=first, **filled)
        if box in options:
            assert put(server, box, "44444") == options[box]
            assert server.sheet().yahtzee_bonus == 2 * first
        else:
            with pytest.raises(
                InvalidScore, match=f"joker rule puts 4-4-4-4-4 in .*, not in {box}"
            ):
                put(server, box, "44444")


def test_there_is_no_joker_while_the_yahtzee_box_is_open():
    assert card(fours=8).options((4,) * 5) == OTHER_UPPER | SUMS | ZEROS | {"yahtzee": 50}


@pytest.mark.parametrize("game", ["yatzy", "yahtzee"])
@pytest.mark.parametrize("filled", [{}, {"yahtzee": 50}, {"yahtzee": 0, "sixes": 6, "ones": 1}])
def test_points_are_valid_exactly_when_some_roll_gives_them(game, filled):
    state = card(game, **{GAMES[game].find_box(box): n for box, n in filled.items()}).state.scores
    rolls = combinations_with_replacement(range(1, 7), 5)
    possible = {pair for roll in rolls for pair in state.options(roll).items()}
    for box in state.sheet().open:
        for points in range(60):
            if (box, points) in possible:
                assert state.score(box, points, None)["points"] == points
            else:
                with pytest.raises(InvalidScore):
                    state.score(box, points, None)


@pytest.mark.parametrize(
    ("box", "points", "dice", "cause"),
    [
        ("twos", 7, None, "no roll gives 7 in twos; it takes 0, 2, 4, 6, 8 or 10$"),
        ("ones", 6, None, "it takes 0, 1, 2, 3, 4 or 5$"),
        ("chance", 0, None, "it takes 6 to 29$"),
        ("three_of_a_kind", 1, None, "it takes 0 or 6 to 29$"),
        (
            "chance",
            30,
            None,
            "only five alike gives 30, and the joker rule puts 6-6-6-6-6 in sixes",
        ),
        ("chance", 16, (1, 2, 3, 4, 5), "1-2-3-4-5 gives 15 in chance, not 16"),
        ("chance", None, None, "give dice or points"),
    ],
)
def test_bad_points_say_what_would_be_valid(box, points, dice, cause):
    with pytest.raises(InvalidScore, match=cause):
        card(yahtzee=50).register(box, points, dice)


def test_points_that_only_five_alike_gives_count_as_that_roll():
    assert card(yahtzee=50, fours=20).sheet().yahtzee_bonus == 100
    assert card(yahtzee=50, sixes=6, chance=30).sheet().yahtzee_bonus == 100
    assert card(yahtzee=50, fives=5, chance=25, full_house=25).sheet().yahtzee_bonus == 0


def test_a_taken_box_says_with_what():
    with pytest.raises(AlreadyTaken, match="ones is already taken, with 3 points"):
        card(ones=3).register("ones", 2, None)


def test_undo_goes_back_through_the_scores_that_stand():
    server = card(ones=3, twos=4, threes=9)
    assert [server.undo(box)["points"] for box in ("twos", None, None)] == [4, 9, 3]
    for box in None, "ones":
        with pytest.raises(ScorecardError, match="no score"):
            server.undo(box)


def test_undo_is_refused_where_a_later_score_rests_on_the_box():
    server = card(yahtzee=50, ones=1, fours=8)
    put(server, "large_straight", "44444")
    for box, what in ("yahtzee", "Yahtzee bonus"), ("fours", "joker"):
        with pytest.raises(ScorecardError, match=f"the {what} in large_straight depended on it"):
            server.undo(box)
    for box in "ones", "large_straight", "yahtzee":
        server.undo(box)
    assert server.total() == 8


def test_greed_adds_up_throws_and_turns_and_takes_them_back():
    server = card("greed")
    assert [put(server, None, "51341"), server.register(None, 0, None)] == [250, 0]
    server.register(None, 350, None), server.undo(None), server.register(None, 50, None)
    assert server.sheet()[4:6] == (300, False)
    assert [server.undo(None)["points"] for _ in range(3)] == [50, 0, 250]
    with pytest.raises(ScorecardError, match="no score"):
        server.undo(None)
    with pytest.raises(InvalidScore, match="multiple of 50, not 120"):
        server.register(None, 120, None)
    with pytest.raises(ScorecardError, match="not rolled"):
        server.roll(())


def test_a_turn_has_three_rolls_and_held_dice_stay():
    server = card()
    with pytest.raises(InvalidScore, match="no dice to hold"):
        server.roll((1,))
    first = server.roll(())
    with pytest.raises(InvalidScore, match="cannot hold"):
        server.roll((first[0],) * (first.count(first[0]) + 1))
    assert server.roll(tuple(first[:3]))[:3] == first[:3]
    last = server.roll(())
    assert server.sheet()[6:] == (tuple(last), 0)
    with pytest.raises(ScorecardError, match="no rolls are left"):
        server.roll(())
    assert server.register("chance", None, None) == sum(last)
    assert server.sheet()[6:] == (None, 3)


def test_undo_gives_the_dice_and_their_rolls_back_until_the_next_turn_is_rolled():
    server = card()
    dice = server.roll(())
    server.register("chance", None, None), server.undo(None)
    assert server.sheet()[6:] == (tuple(dice), 2)
    server.register("ones", None, None), server.roll(())
    with pytest.raises(ScorecardError, match="too late"):
        server.undo(None)
    server.register("twos", None, None)
    with pytest.raises(ScorecardError, match="only its last"):
        server.undo("ones")


def test_a_card_is_rolled_or_typed_never_both():
    with pytest.raises(ScorecardError, match="typed in"):
        card(ones=3).roll(())
    server = card()
    server.roll(())
    with pytest.raises(InvalidScore, match="rolls its own dice"):
        put(server, "yahtzee", "66666")
    server.register("ones", None, None)
    with pytest.raises(InvalidScore, match="roll the dice first"):
        server.register("twos", None, None)


def test_dice_are_fair():
    counts = Counter(face for _ in range(6000) for face in card().roll(()))
    chi_squared = sum((counts[face] - 5000) ** 2 / 5000 for face in range(1, 7))
    assert chi_squared < 65  # Fair dice go past this once in 10**12 runs.


def test_a_snapshot_holds_the_whole_state():
    rolled = card()
    rolled.roll(()), rolled.register("chance", None, None), rolled.roll(())
    tally = card("greed")
    tally.register(None, 50, None)
    for server in rolled, tally, card(yahtzee=50, fours=20):
        copy = CardServer()
        copy.restore(deepcopy(server.snapshot()))
        assert vars(copy.state.scores) == vars(server.state.scores)
        assert vars(copy.state) | {"scores": None} == vars(server.state) | {"scores": None}
