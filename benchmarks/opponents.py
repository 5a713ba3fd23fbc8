"""Each level's mean, by seeded games on the cards' own rules: `python -m benchmarks.opponents`."""

import argparse
from collections.abc import Callable
from random import Random
from statistics import fmean, stdev

from scorecards.bots.choosing import choose
from scorecards.bots.levels import LEVELS
from scorecards.bots.position import BoxPosition, GreedPosition, Step
from scorecards.games.card_state import Scores, blank_scores
from scorecards.games.dice import FACES, Dice
from scorecards.games.greed import GREED
from scorecards.games.greed_card import Turns
from scorecards.games.house_rules import read_rules

Throw = Callable[[int], Dice]

TURNS_A_GAME = 100  # A turn of Greed is quick and varies much, so it gets more samples.


def seeded(seed: int) -> Throw:
    random = Random(seed)
    return lambda count: tuple(random.choices(FACES, k=count))


def box_game(level: str, throw: Throw, game: str, **options: object) -> int:
    """The total of one game."""
    rules = read_rules(game, rolled=True, **options)
    card = blank_scores(rules)
    while not (sheet := card.sheet()).finished:
        now = sheet.scores, sheet.dice or (), sheet.rolls_left
        position = BoxPosition(game, rules["upper_bonus"], rules["joker"], *now)
        _take(card, choose(level, position), throw)
    return card.total


def greed_turn(level: str, throw: Throw) -> int:
    """The points of one turn, for a player who is in, before the last round."""
    card = Turns(GREED, rolled=True)
    card.total = start = GREED.to_get_in
    while not card.turns:
        _take(card, choose(level, GreedPosition(card.at_stake, card.turn().to_throw)), throw)
    return card.total - start


def _take(card: Scores, step: Step, throw: Throw) -> None:
    if step.scores:
        card.apply(card.score(step.box, None, None))  # type: ignore[arg-type]
    else:
        for event in card.roll(step.hold, throw):
            card.apply(event)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--games", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    for game in "yatzy", "yahtzee", "greed":
        for level in LEVELS:
            throw = seeded(given.seed)
            if game == "greed":
                scores = [greed_turn(level, throw) for _ in range(given.games * TURNS_A_GAME)]
            else:
                scores = [box_game(level, throw, game) for _ in range(given.games)]
            error = stdev(scores) / len(scores) ** 0.5
            count = f"{len(scores):,} {'turns' if game == 'greed' else 'games'}"
            print(f"{game:8}{level:8}{fmean(scores):6.1f} ± {error:.1f}  {count}", flush=True)


if __name__ == "__main__":
    main()
