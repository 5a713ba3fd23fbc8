"""What is filled in to start a game or to seat players, where no shell splits the words."""

import re
import shlex
from contextlib import suppress
from typing import Any

from scorecards.errors import ScorecardError, shown
from scorecards.frontend import moves
from scorecards.frontend.typed import split_names
from scorecards.frontend.view import View
from scorecards.games import find_game, turns
from scorecards.games.game import BoxGame
from scorecards.keeper import Scorekeeper
from scorecards.table import Table


def read_names(text: str) -> list[str]:
    """As in a command. An apostrophe within a word is no quote."""
    if not (found := split_names(_words(text))):
        raise ScorecardError("name at least one player")
    return found


def read_name(text: str) -> str:
    """One name needs no quotes, but may have them."""
    return " ".join(_words(text))


def write_names(view: View) -> str:
    """The people who are still at the table, as `read_names` reads them."""
    players = (seat.player for seat in view.seats if not (seat.has_left or seat.bot))
    return ", ".join(f'"{name}"' if " " in name else name for name in players)


def rules_to_choose(game: str) -> tuple[str, ...]:
    if not isinstance(found := find_game(game), BoxGame):
        return ("target",)
    return ("upper_bonus", "joker") if found.jokers else ("upper_bonus",)


def chosen_rules(game: str, target: str, upper_bonus: bool, joker: str) -> dict[str, Any]:
    """Rules that the game lacks are left out, and no target makes a tally."""
    filled_in: dict[str, Any] = {"target": target, "upper_bonus": upper_bonus, "joker": joker}
    rules = {rule: filled_in[rule] for rule in rules_to_choose(game)}
    if "target" in rules:
        rules["target"] = _read_target(target)
    return rules


def new_game(
    keeper: Scorekeeper, game: str, players: str, *, target: str, upper_bonus: bool, joker: str
) -> tuple[Table, str]:
    """For real dice."""
    rules = chosen_rules(game, target, upper_bonus, joker)
    table = keeper.new_table(game, names := read_names(players), **rules)
    return table, " ".join([moves.begun(table), *moves.spelling_remarks(table, names)])


def is_over(view: View) -> bool:
    """If so, only a rematch can seat a player. A game that everybody has left can go on."""
    return bool(view.status.winners) or turns.is_ended(view.seats)


def seat(table: Table, view: View, players: str) -> tuple[Table, str]:
    return seat_all(table, view, read_names(players))


def seat_all(table: Table, view: View, names: list[str]) -> tuple[Table, str]:
    """At this table, or at its rematch if the game is over."""
    if not is_over(view):
        return table, moves.join(table, names)
    with suppress(ScorecardError):  # Only one who has just ended it by leaving gets back in.
        return table, moves.join(table, names)
    return moves.rematch(table, names)


def _words(text: str) -> list[str]:
    words = shlex.shlex(text, posix=True)
    words.whitespace_split, words.commenters, words.escape = True, "", ""
    words.quotes = "\"'" if re.search(r"(^|[\s,])'", text) else '"'
    try:
        return list(words)
    except ValueError:
        raise ScorecardError(f"{shown(text)} lacks a closing quote") from None


def _read_target(text: str) -> int | None:
    if not (text := text.strip()):
        return None
    if not re.fullmatch(r"\d{1,18}", text):
        raise ScorecardError(f"a target is a whole number such as 3000, not {shown(text)}")
    return int(text)
