"""Scores and results in words, the same in commands and on screens."""

from collections.abc import Sequence

from scorecards.card import Card
from scorecards.games.game import UPPER, UPPER_TARGET
from scorecards.sheet import Score, Sheet
from supervisor.terminal import harmless as harmless


def label(category: str) -> str:
    return category.replace("_", " ").capitalize()


def describe(score: Score) -> str:
    box = f" in {label(score.category).lower()}" if score.category else ""
    return f"{score.points}{box}" + (f" and its bonus of {score.bonus}" if score.bonus else "")


def bonus_progress(card: Card, sheet: Sheet) -> str:
    if not card.upper_bonus:
        return "off"
    upper = sum(sheet.scores.get(box, 0) for box in UPPER)
    if sheet.upper_bonus or not set(UPPER) & set(sheet.open):
        return str(sheet.upper_bonus)
    return f"{upper}/{UPPER_TARGET}"


def verdict(seats: Sequence[tuple[Card, Sheet]]) -> str:
    """Who leads or won, among the cards of one game."""
    best = max(sheet.total for _, sheet in seats)
    leaders = [card.player for card, sheet in seats if sheet.total == best]
    over = all(sheet.finished for _, sheet in seats)
    if len(seats) == 1:
        return f"{leaders[0]} {'finished with' if over else 'has'} {best}."
    if len(leaders) == 1:
        return f"{leaders[0]} {'won' if over else 'leads'} with {best}."
    names = f"{', '.join(leaders[:-1])} and {leaders[-1]}"
    return f"{names} {'share the win' if over else 'are level'} with {best}."
