"""Which rolled game is asked for, and which unfinished one it is to go on with."""

import getpass
from collections.abc import Sequence
from difflib import get_close_matches
from typing import Any

from scorecards.errors import ScorecardError, shown
from scorecards.games import GAMES, names, turns
from scorecards.games.box_names import squeeze
from scorecards.keeper import Scorekeeper
from scorecards.table import Table
from supervisor.errors import suggestion

TARGET = 3000  # Of Greed, unless another is given.
_NEAR = 0.75  # One wrong letter in five is a misspelt game, but Greg and Patsy are players.
_OTHER_GAMES = """
    kniffel knobeln yacht yam yams yamb jamb generala balut kismet maxiyatzy tripleyahtzee
    farkle farkel zilch zonk hotdice tenthousand 10000 5000 dixmille cosmicwimpout
    pig bunco craps perudo dudo liarsdice pokerdice dicepoker qwixx tenzi shutthebox
"""


def game_and_players(words: Sequence[str]) -> tuple[str | None, Sequence[str]]:
    """The game may be left out. Then a word that could be meant as one is not taken for a name."""
    if words and squeeze(words[0]) in GAMES:
        return squeeze(words[0]), words[1:]
    for place, word in enumerate(words):
        key = squeeze(word)
        is_near = place == 0 and get_close_matches(key, GAMES, cutoff=_NEAR)
        if key in GAMES:
            problem = f"{shown(word)} is a game, which goes before the players."
        elif is_near or key in _OTHER_GAMES.split():
            nearest = suggestion(key, GAMES) if is_near else ""
            problem = f"no such game {shown(word)} (there are {', '.join(GAMES)}){nearest or '.'}"
        else:
            continue
        raise ScorecardError(
            f"{problem} For a player of that name, name the game first: play yahtzee {shown(word)}"
        )
    return None, words


def unfinished_game(
    keeper: Scorekeeper,
    game: str | None,
    players: Sequence[str],
    name: str | None,
    rules: dict[str, Any],
    bots: Sequence[str] = (),
) -> Table | None:
    """The newest table that can be played on. What is not given fits any.

    But those who name the players and no bot mean to play without one, unless they name the table.
    """
    if name is not None:
        if not keeper.cards(name):
            return None
        table = keeper.table(name)
        if cause := _misfit(table, game, players, rules, bots or None):
            raise ScorecardError(f"table {table.name!r} {cause}")
        return table
    for found, rows in reversed(keeper.all_standings().items()):
        if all(row.finished for row in rows):
            continue
        table = keeper.table(found)
        if _misfit(table, game, players, rules, bots if bots or players else None):
            continue
        seats = table.seats()
        # A table that nobody has touched may be waiting for real dice, so it must be asked for.
        is_asked_for = players or _keys([s.player for s in seats]) == _keys([getpass.getuser()])
        if is_asked_for or any(seat.rolled for seat in seats):
            return table
    return None


def _misfit(
    table: Table,
    game: str | None,
    players: Sequence[str],
    rules: dict[str, Any],
    bots: Sequence[str] | None,
) -> str:
    """Why `play` cannot go on there, if it cannot."""
    card, seats = table.cards()[0], table.seats()
    humans = [seat for seat in seats if not seat.bot]
    present = [seat.player for seat in humans if not seat.has_left]
    levels = sorted(seat.bot for seat in seats if seat.bot and not seat.has_left)
    if game not in (None, card.game):
        return f"plays {card.game}, not {game}"
    if turns.status(seats).finished:
        return "is finished; see scorecards rematch"
    if not (card.target or GAMES[card.game].boxes):
        return "is a tally with no target, for real dice; see scorecards pad"
    if any(seat.turns for seat in seats) and not any(seat.rolled for seat in seats):
        return "has scores that are typed in, from real dice; see scorecards pad"
    if players and _keys(players) not in (_keys(present), _keys([s.player for s in humans])):
        return f"seats {', '.join(present)}; to change that, see scorecards join and leave"
    if bots is not None and sorted(bots) != levels:
        return f"has other bots: {', '.join(levels)}" if levels else "has no bots"
    for rule, value in rules.items():
        if (own := getattr(card, rule)) != value:
            what = rule.replace("_", " ")
            if own is None:
                return f"has no {what}"
            return f"has the {what}" + ("" if own is True else f" {own}, not {value}")
    return ""


def _keys(players: Sequence[str]) -> set[str]:
    return set(map(names.key, players))
