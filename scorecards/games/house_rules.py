"""A card's rules: checked once, and then kept in its first event for life."""

from typing import Any

from scorecards.errors import ScorecardError, shown
from scorecards.games import find_game
from scorecards.games.dice import MAX_POINTS
from scorecards.games.game import BoxGame
from scorecards.games.sheet import Event
from scorecards.games.yahtzee import Yahtzee

_RULES = "game", "upper_bonus", "joker", "target", "rolled"


def read_rules(
    name: object,
    *,
    upper_bonus: object = True,
    joker: object = "forced",
    target: object = None,
    rolled: object = False,
) -> Event:
    """A rule that the game lacks is stored as its default, so that it cannot make cards differ."""
    game = find_game(name)
    if not isinstance(upper_bonus, bool):
        raise ScorecardError(f"upper_bonus must be True or False, not {shown(upper_bonus)}")
    rule = joker.strip().casefold() if isinstance(joker, str) else joker
    if rule not in Yahtzee.jokers:
        raise ScorecardError(
            f"joker must be one of {', '.join(Yahtzee.jokers)}, not {shown(joker)}"
        )
    has_boxes = isinstance(game, BoxGame)
    if target is not None and has_boxes:
        raise ScorecardError(f"{game.name} is not played to a target")
    if target is not None and (type(target) is not int or not 0 < target <= MAX_POINTS):
        raise ScorecardError(
            f"a target is a whole number from 1 to {MAX_POINTS:,}, not {shown(target)}"
        )
    if rolled and not (has_boxes or target):
        raise ScorecardError(f"{game.name} is rolled only with a target")
    later = {
        "target": target,
        "rolled": bool(rolled),
    }  # Left out unless set, as old cards lack them.
    return {
        "game": game.name,
        "upper_bonus": upper_bonus or not has_boxes,
        "joker": rule if isinstance(game, BoxGame) and game.jokers else None,
    } | {rule: value for rule, value in later.items() if value}


def rules_of(opening: Event) -> Event:
    """Those that `read_rules` gave, from a card's first event."""
    return {rule: opening[rule] for rule in _RULES if rule in opening}


def check_rules(name: str, asked_for: dict[str, Any]) -> None:
    """Refuse a rule that the game lacks. One who asks for it may have mistaken the game."""
    game = find_game(name)
    if "upper_bonus" in asked_for and not game.boxes:
        raise ScorecardError(f"{game.name} has no upper bonus")
    if "joker" in asked_for and not (isinstance(game, BoxGame) and game.jokers):
        raise ScorecardError(f"{game.name} has no joker rule to choose")
    read_rules(name, **asked_for)
