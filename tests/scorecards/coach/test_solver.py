"""Best play, against published figures, brute force and simulation. No processes."""

import copy
import random
from collections import Counter
from functools import cache
from itertools import combinations, product
from statistics import mean, stdev

import pytest

from scorecards.coach.reviewing import break_down
from scorecards.coach.tables import strategy_for
from scorecards.coach.variant import Variant
from scorecards.games.box_card import Boxes
from scorecards.games.dice import FACES, read_dice
from scorecards.games.yahtzee import YAHTZEE
from scorecards.games.yatzy import YATZY

SCANDINAVIAN = Variant(YATZY, True, None)
FORCED, FREE, NONE = (Variant(YAHTZEE, True, joker) for joker in ("forced", "free", "none"))
NO_BONUS = Variant(YAHTZEE, False, "free")


@pytest.mark.early  # It also builds the tables, which several workers would else build at once.
@pytest.mark.parametrize(
    ("variant", "published"),
    [
        (FORCED, "254.5877"),
        (NO_BONUS, "237.8425"),
        (FREE, "254.5896"),
        (NONE, "253.9702"),
        (SCANDINAVIAN, "248.4400"),
    ],
)
def test_the_average_of_best_play_is_the_published_one(variant, published):
    assert f"{strategy_for(variant).expected(Boxes(*variant).sheet()):.4f}" == published


@pytest.mark.parametrize(
    ("dice", "rolls_left", "best"),
    [
        ("11666", 2, [((6, 6, 6), 265.12)]),
        ("11346", 1, [((3, 4), 245.17), ((1, 1), 245.14)]),
        ("16666", 0, [("sixes", 268.23)]),
    ],
)
def test_opening_moves_are_worth_what_tom_verhoeff_found(dice, rolls_left, best):
    moves = strategy_for(FREE).moves(Boxes(*FREE).sheet(), read_dice(dice), rolls_left)
    assert [(m.category or m.hold, round(m.expected, 2)) for m in moves[: len(best)]] == best


@cache
def throws(count):
    found = Counter(tuple(sorted(dice)) for dice in product(FACES, repeat=count))
    return [(dice, times / 6**count) for dice, times in found.items()]


class BruteForce:
    """Tries every hold, throw and box on a real card. It shares nothing with the solver."""

    def __init__(self, card):
        self.card, self.after = card, {}
        self.hold, self.moves = cache(self.hold), cache(self.moves)

    def expected(self):
        return self.card.total if self.card.finished else self.hold((), 3)

    def hold(self, held, rolls_left):
        return sum(
            chance * max(self.moves(tuple(sorted(held + new)), rolls_left - 1).values())
            for new, chance in throws(5 - len(held))
        )

    def moves(self, dice, rolls_left):
        holds = {hold for size in range(5) for hold in combinations(dice, size) if rolls_left}
        boxes = {box: self.score(box, dice) for box in self.card.options(dice)}
        return boxes | {hold: self.hold(hold, rolls_left) for hold in holds}

    def score(self, box, dice):
        event = self.card.score(box, None, dice)
        outcome = box, event["points"], event.get("bonus")
        if outcome not in self.after:
            card = copy.copy(self.card)
            card.standing, card.taken = list(card.standing), dict(card.taken)
            card.apply(event)
            self.after[outcome] = BruteForce(card).expected()
        return self.after[outcome]


def endgame(variant, still_open, alike, yahtzee):
    """Each upper box has so many `alike` of its face, and the last box has `yahtzee` points."""
    card, boxes = Boxes(*variant), list(variant.game.boxes)
    points = {box: alike * face for box, face in zip(boxes, FACES, strict=False)}
    for box in boxes:
        if box not in still_open.split():
            given = yahtzee if box == boxes[-1] else points.get(box, 20 * (box == "chance"))
            card.apply(card.score(box, given, None))
    return card


@pytest.mark.parametrize(
    ("variant", "still_open", "alike", "yahtzee"),
    [
        (SCANDINAVIAN, "fours two_pairs", 3, 0),
        (SCANDINAVIAN, "ones sixes", 1, 50),  # The upper bonus is out of reach,
        (SCANDINAVIAN, "ones yatzy", 4, 0),  # or is earned.
        (Variant(YATZY, False, None), "fives full_house", 3, 0),
        (FORCED, "threes large_straight", 3, 50),
        (FORCED, "twos fives", 3, 0),
        (FORCED, "full_house yahtzee", 2, 0),
        (FREE, "threes large_straight", 3, 50),
        (NONE, "sixes small_straight", 3, 50),
        (NO_BONUS, "fours yahtzee", 3, 0),
        (Variant(YAHTZEE, False, "forced"), "ones full_house", 4, 50),
        (Variant(YAHTZEE, False, "none"), "ones full_house", 4, 50),
    ],
)
def test_every_move_of_an_endgame_is_worth_what_brute_force_finds(
    variant, still_open, alike, yahtzee
):
    card, strategy = endgame(variant, still_open, alike, yahtzee), strategy_for(variant)
    brute = BruteForce(card)
    assert strategy.expected(card.sheet()) == pytest.approx(brute.expected(), abs=1e-9)
    for (dice, _), rolls_left in product(throws(5), range(3)):
        moves = strategy.moves(card.sheet(), dice, rolls_left)
        found = {move.category or move.hold: move.expected for move in moves}
        assert len(found) == len(moves)
        assert found == pytest.approx(brute.moves(dice, rolls_left), abs=1e-9)
        assert moves[0].expected == pytest.approx(max(found.values()), abs=1e-9)


def play(variant, rng, choose):
    """A whole game. Returns its events, its total, and how far the rolls moved the expected one."""
    card, strategy, events, luck = Boxes(*variant), strategy_for(variant), [], 0
    hoped = strategy.expected(card.sheet())
    hold, box = (), None
    while not card.finished:
        events += card.roll(hold, lambda count: rng.choices(FACES, k=count))
        card.apply(events[-1])
        moves = strategy.moves(card.sheet(), card.dice, card.rolls_left)
        luck += moves[0].expected - hoped
        box, hold, hoped = choose(moves)
        if box:
            events.append(card.score(box, None, None))
            card.apply(events[-1])
            hold = ()
    return events, card.total, luck


@pytest.mark.parametrize("variant", [SCANDINAVIAN, FORCED])
def test_its_own_play_scores_what_it_expects(variant):
    rng = random.Random(1)
    totals = [play(variant, rng, lambda moves: moves[0])[1] for _ in range(100)]
    expected = strategy_for(variant).expected(Boxes(*variant).sheet())
    assert abs(mean(totals) - expected) < 3 * stdev(totals) / len(totals) ** 0.5


@pytest.mark.parametrize("variant", [SCANDINAVIAN, FORCED, NO_BONUS])
@pytest.mark.parametrize("among", [1, 4])
def test_luck_is_the_sum_of_what_each_roll_did(variant, among):
    rng = random.Random(2)
    for _ in range(5):
        events, total, luck = play(variant, rng, lambda moves: rng.choice(moves[:among]))
        parts = break_down(strategy_for(variant), Boxes(*variant), events)
        assert (parts.total, parts.luck) == (total, pytest.approx(luck, abs=1e-6))
        assert parts.average + parts.luck + parts.mistakes == pytest.approx(total)
        assert parts.mistakes == 0 if among == 1 else parts.mistakes < 0
