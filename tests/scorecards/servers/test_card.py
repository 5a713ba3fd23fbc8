"""Crashes in every card operation that writes; and a model to compare with."""

import itertools

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from scorecards import AlreadyTaken, ScorecardError, score
from scorecards.games import GAMES
from scorecards.servers.children import child_name
from supervisor._store.armed_faults import ArmedFaults
from supervisor.testing import CRASH_POINTS
from tests.cases import around_the_commit
from tests.helpers import in_threads, log_lines

WRITES = [
    ("yatzy", lambda card: card.register("twos", 4), 4, 7),
    ("yahtzee", lambda card: card.register("full house", dice="22244"), 25, 28),
    ("greed", lambda card: card.register(dice="12346"), 100, 150),
    ("greed", lambda card: card.register(points=350), 350, 400),
    ("greed", lambda card: card.undo().points, 50, 0),
    ("yatzy", lambda card: card.undo("ones").points, 3, 0),
]


@around_the_commit
def test_each_write_counts_once(scorekeeper, faults, crash_point):
    for number, (game, operation, reply, total) in enumerate(WRITES):
        card = scorekeeper.new_card(f"p{number}", game)
        card.register(points=50) if game == "greed" else card.register("ones", 3)
        with faults.crash_at(card, crash_point):
            assert operation(card) == reply, card
        assert (card.total(), len(card.history())) == (total, 2), card
        faults.assert_replays(card)


def test_no_kill_buys_another_roll(scorekeeper, faults, crash_point):
    card = scorekeeper.new_card("ann", "yahtzee")
    with faults.crash_at(card, crash_point):
        dice = card.roll()
    assert card.sheet()[6:] == (dice, 2)
    with faults.crash_at(card, crash_point):
        assert card.register("chance") == sum(dice)
    with faults.crash_at(card, crash_point):
        card.undo()
    assert [(entry.action, entry.dice) for entry in card.history()] == [
        (action, dice) for action in ("rolled", "scored", "undone")
    ]


@around_the_commit
def test_a_new_card_is_made_once(scorekeeper, crash_point):
    armed = ArmedFaults(scorekeeper.directory, child_name("default", "ann"))  # It has no proxy yet.
    armed.arm(crash_point)
    card = scorekeeper.new_card("ann", "yatzy")
    assert armed.disarm(crash_point)
    assert len(log_lines(card.log_path)) == 2


def test_restarted_cards_do_not_roll_alike(scorekeeper, faults):
    rolls = set()
    for number in range(8):
        card = scorekeeper.new_card(f"p{number}", "yatzy")
        faults.kill(card)
        rolls.add(card.roll())
    assert len(rolls) > 1


def test_a_storm_under_several_callers_loses_and_doubles_no_score(scorekeeper, faults):
    shared = scorekeeper.new_card("shared", "greed")

    def caller(number):
        games = 0
        while storm.kills < 30:
            card = scorekeeper.new_card(f"p{number}", "yatzy", table=f"t{games}")
            for box in GAMES["yatzy"].boxes:
                card.register(box, dice="33555")
                shared.register(points=50)
            assert card.total() == 104
            games += 1
        return games

    with faults.storm(scorekeeper, seed=3) as storm:
        games = sum(in_threads(4, caller))
    assert shared.total() == games * 15 * 50
    assert len(scorekeeper.high_scores("yatzy", limit=10**6)) == games


class Model:
    """A card as a list on paper, with jokers off."""

    def __init__(self, game):
        self.game, self.scores = game, []

    def register(self, box, dice):
        is_bonus = ("yahtzee", 50, 0) in self.scores and len(set(dice)) == 1
        self.scores.append((box, score(self.game, dice, box), 100 * is_bonus))
        return self.scores[-1][1]

    def has(self, box):
        return box is not None and any(box == taken for taken, *_ in self.scores)

    def total(self):
        upper = sum(n for box, n, _ in self.scores if box in list(GAMES[self.game].boxes)[:6])
        bonus = {"yatzy": 50, "yahtzee": 35}[self.game] if upper >= 63 else 0
        return bonus + sum(points + extra for _, points, extra in self.scores)


def test_three_games_agree_with_a_model_whatever_happens(open_scorekeeper, faults, tmp_path):
    games, folders = st.sampled_from(list(GAMES)), itertools.count()
    faces = st.integers(1, 6)
    rolls = st.lists(faces, min_size=5, max_size=5) | faces.map(lambda face: [face] * 5)

    class Table(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.keeper = open_scorekeeper(tmp_path / str(next(folders)), timeout=0.5)
            self.cards = {game: self.keeper.new_card(game, game, joker="none") for game in GAMES}
            self.models = {game: Model(game) for game in GAMES}

        @rule(
            game=games, number=st.integers(1, 15), dice=rolls, point=st.sampled_from(CRASH_POINTS)
        )
        def register(self, game, number, dice, point):
            card, model, boxes = self.cards[game], self.models[game], list(GAMES[game].boxes)
            box = boxes[-(number % len(boxes))] if boxes else None
            if model.has(box):
                with pytest.raises(AlreadyTaken):
                    card.register(box, dice=dice)
            else:
                with faults.crash_at(card, point):
                    assert card.register(box, dice=dice) == model.register(box, dice)

        @rule(game=games, dice=rolls)
        def register_the_next_box(self, game, dice):
            card, model = self.cards[game], self.models[game]
            for box in card.sheet().open[-1:] if game != "greed" else [None]:
                assert card.register(box, dice=dice) == model.register(box, dice)

        @rule(game=games)
        def undo(self, game):
            if self.models[game].scores:
                assert self.cards[game].undo()[:2] == self.models[game].scores.pop()[:2]
            else:
                with pytest.raises(ScorecardError):
                    self.cards[game].undo()

        @rule(game=games, fault=st.sampled_from(["kill", "freeze", "power_cut"]))
        def hurt_a_card(self, game, fault):
            getattr(faults, fault)(self.cards[game])

        @rule(how=st.sampled_from(["kill", "restart", "reopen"]))
        def replace_the_supervisor(self, how):
            if how == "kill":
                faults.kill(self.keeper)
            elif how == "restart":
                self.keeper.restart()
            else:
                self.keeper.close()
                self.keeper = open_scorekeeper(self.keeper.directory, timeout=0.5)
                self.cards = {card.game: card for card in self.keeper.cards()}

        @invariant()
        def totals_agree(self):
            totals = {game: model.total() for game, model in self.models.items()}
            assert {game: card.total() for game, card in self.cards.items()} == totals
            assert {row.game: row.total for row in self.keeper.standings()} == totals

        def teardown(self):
            self.keeper.close()

    run_state_machine_as_test(Table, settings=settings(max_examples=2, stateful_step_count=40))
