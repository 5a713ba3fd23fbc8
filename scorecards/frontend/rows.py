"""A score sheet's rows, the same in every front end."""

from itertools import zip_longest
from typing import NamedTuple

from scorecards.frontend.view import CardView, View
from scorecards.frontend.wording import label
from scorecards.games import GAMES
from scorecards.games.game import UPPER, UPPER_TARGET
from scorecards.games.sheet import Sheet

UPPER_BONUS = "Upper bonus"
_TALLY_ROWS = 100  # A tally has no end, so only its newest entries are shown.


class Row(NamedTuple):
    title: str
    values: list[int | None]  # For each player. None is a box that is open, or a turn to come.
    cells: list[str]  # The same, for reading.
    box: str | None = None
    is_sum: bool = False  # The card works it out.
    turn: int | None = None  # In Greed, from 1.

    @property
    def where(self) -> str | int | None:
        """Its box or its turn. A sum has neither."""
        return self.box or self.turn


def rows(view: View, *, with_tally: bool = False) -> list[Row]:
    """`with_tally` gives Greed with no target a row for each turn too."""
    sheets, game, found = view.sheets, GAMES[view.game], []
    for box in game.boxes:
        found.append(_row(label(box), [sheet.scores.get(box) for sheet in sheets], box=box))
        if box == UPPER[-1]:
            found += _upper_rows(view)
    if view.cards[0].joker:
        found.append(_row("Yahtzee bonus", [sheet.yahtzee_bonus for sheet in sheets], is_sum=True))
    if view.cards[0].target or (with_tally and not game.boxes):
        rounds = list(enumerate(zip_longest(*(card.turns() for card in view.cards)), 1))
        shown = rounds if view.cards[0].target else rounds[-_TALLY_ROWS:]
        found += [_row(f"Turn {n}", list(turn))._replace(turn=n) for n, turn in shown]
    return [*found, _row("Total", [sheet.total for sheet in sheets], is_sum=True)]


def par(sheet: Sheet) -> int:
    """How far the filled upper boxes lie above three of each face, which just earns the bonus."""
    filled = [(face, box) for face, box in enumerate(UPPER, 1) if box in sheet.scores]
    return sum(sheet.scores[box] - 3 * face for face, box in filled)


def bonus_to_go(card: CardView, sheet: Sheet) -> int:
    """What the upper bonus still needs. 0 if it is earned, or can no longer be."""
    needed = UPPER_TARGET - sum(sheet.scores.get(box, 0) for box in UPPER)
    most = sum(5 * face for face, box in enumerate(UPPER, 1) if box in sheet.open)
    return needed if card.upper_bonus and 0 < needed <= most else 0


def _upper_rows(view: View) -> list[Row]:
    sums, bonus = Row("Upper sum", [], [], is_sum=True), Row(UPPER_BONUS, [], [], is_sum=True)
    for card, sheet in zip(view.cards, view.sheets, strict=True):
        upper = sum(sheet.scores.get(box, 0) for box in UPPER)
        sums.values.append(upper)
        sums.cells.append(f"{upper}/{UPPER_TARGET}" if card.upper_bonus else str(upper))
        bonus.values.append(sheet.upper_bonus)
        bonus.cells.append(_bonus_cell(card, sheet))
    return [sums, bonus]


def _bonus_cell(card: CardView, sheet: Sheet) -> str:
    if not card.upper_bonus:
        return "off"
    if sheet.upper_bonus or set(UPPER).isdisjoint(sheet.open):
        return str(sheet.upper_bonus)
    return f"par {par(sheet):+}" if par(sheet) else "par ±0"


def _row(title: str, values: list[int | None], box: str | None = None, is_sum: bool = False) -> Row:
    return Row(title, values, ["·" if v is None else str(v) for v in values], box, is_sum)
