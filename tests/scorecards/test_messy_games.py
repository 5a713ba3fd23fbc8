"""Games with slips, corrections, undos, leavers and kills end as if they were entered cleanly.

For more games, set `MESSY_SEEDS` to their number.
"""

import os
import random
from contextlib import nullcontext

import pytest

from scorecards import ScorecardError
from supervisor.testing import CRASH_POINTS, INNER_CRASH_POINTS
from tests.scorecards.models import BoxPaper, GreedPaper

SEEDS = int(os.environ.get("MESSY_SEEDS", 1))
PLAYERS = "Ann", "Bob", "Cy"


def any_score(rng, paper, player):
    if isinstance(paper, GreedPaper):
        return {"points": rng.choice([0, 50, 250, 300, 350, 500, 700, 1500])}
    alike = rng.random() < 0.3
    dice = (rng.randint(1, 6),) * 5 if alike else tuple(rng.choices(range(1, 7), k=5))
    options = list(paper.cards(paper.turns)[0][player].options(dice)) or ["chance"]
    return {"category": "yahtzee" if alike and "yahtzee" in options else rng.choice(options)} | {
        "dice": dice
    }


def any_move(rng, paper):
    """A table's method, its arguments, and whether it is allowed. The paper has then taken it."""
    player, draw = rng.choice(paper.players), rng.random()
    own = paper.written(player)
    if draw < 0.05 and not paper.gone:
        return "leave", {"player": player}, paper.leave(player)
    if draw < 0.08:
        return "join", {"player": player}, paper.join(player)
    if draw < 0.12 and own:
        return "undo", {}, paper.undo(paper.written()[-1])
    if draw < 0.24 and own:
        box = paper.turns[at := rng.choice(own)][1].get("category")
        return "undo", {"player": player, "category": box}, paper.undo(at if box else own[-1])
    if draw < 0.42 and own:
        box = paper.turns[at := rng.choice(own)][1].get("category")
        score = any_score(rng, paper, player) | ({"category": box} if box else {})
        turn = None if box else own.index(at) + 1
        return "correct", {"player": player, "turn": turn} | score, paper.correct(at, score)
    if draw > 0.55:  # Or else it may be out of turn.
        player = paper.status()[0] or player
    score = any_score(rng, paper, player)
    return "register", {"player": player} | score, paper.register(player, score)


def messy_moves(rng, paper):
    """They go on for a while after the game's end, which they may undo."""
    after_the_end = 0
    while after_the_end < 6 or paper.status()[0]:
        after_the_end += paper.status()[0] is None
        yield any_move(rng, paper)


def trouble(rng, faults, keeper, table, player):
    """For a move that is allowed, and so passes each crash point."""
    draw, victim = rng.random(), rng.choice([table, table.card(player)] if player else [table])
    if draw < 0.01:
        faults.kill(keeper)
    elif draw < 0.04:
        faults.kill(victim)
    elif draw < 0.12:
        points = CRASH_POINTS + INNER_CRASH_POINTS * (victim is table)
        return faults.crash_at(victim, rng.choice(points))
    return nullcontext()


def result(keeper, table):
    cards = [(card.player, card.sheet(), card.turns()) for card in table.cards()]
    return table.status(), keeper.standings(table.name), cards


@pytest.mark.parametrize(
    ("game", "seed"),
    [
        (game, seed)
        for game, share in {"yatzy": 1, "yahtzee": 1, "greed": 4}.items()
        for seed in range(share * SEEDS)
    ],
)
def test_a_messy_game_ends_as_a_clean_one(scorekeeper, faults, game, seed):
    rng, players = random.Random(f"{game} {seed}"), PLAYERS[: 2 + seed % 2]
    rules = {"target": 2000} if game == "greed" else {}
    paper = GreedPaper(players, **rules) if rules else BoxPaper(players, game)
    table = scorekeeper.new_table(game, players, **rules)
    for move, arguments, is_allowed in messy_moves(rng, paper):
        faults.story.append(f"{move} {arguments}")
        with (
            trouble(rng, faults, scorekeeper, table, arguments.get("player"))
            if is_allowed
            else pytest.raises(ScorecardError)
        ):
            getattr(table, move)(**arguments)
        assert table.status()[1::2] == paper.status()
        assert {seat.player: seat.total for seat in table.seats()} == paper.add_up(paper.turns)[0]
    clean = scorekeeper.new_table(game, players, **rules)
    for player, score in paper.turns:
        if score:
            clean.register(player, **score)
    for player in paper.gone:
        clean.leave(player)
    assert result(scorekeeper, table) == result(scorekeeper, clean)
    faults.assert_replays(table)
    assert scorekeeper.tree.dead_letters() == []
