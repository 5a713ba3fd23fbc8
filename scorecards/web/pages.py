"""The HTML. Jinja escapes every value, so a name is always text."""

import json
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import segno
from markupsafe import Markup

from scorecards.bots.levels import LEVELS
from scorecards.frontend import forms, hints, notes, processes, rows, tray, wording
from scorecards.frontend.resuming import TARGET
from scorecards.frontend.view import View
from scorecards.frontend.which_table import InPlay
from scorecards.games import GAMES, names, results
from scorecards.games.dice import MAX_POINTS
from scorecards.games.greed_card import made_in
from scorecards.games.yahtzee import Yahtzee

_CHANGES = 30

_templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
    undefined=jinja2.StrictUndefined,
)
_templates.globals |= {
    "forms": forms,
    "hints": hints,
    "notes": notes,
    "processes": processes,
    "results": results,
    "wording": wording,
    "GAMES": GAMES,
    "JOKERS": Yahtzee.jokers,
    "LEVELS": LEVELS,
    "MAX_POINTS": MAX_POINTS,
    "TARGET": TARGET,
}


class Cell(NamedTuple):
    text: str
    kind: str = ""  # Of a button: "open", "offer" or "filled".
    values: str = ""  # What a tap on it may write.
    to_go: int = 0  # For the upper bonus.
    is_void: bool = False  # A turn of Greed that was too small to get its player in.


def render(template: str, **values: Any) -> str:
    return _templates.get_template(f"{template}.html").render(values)


def live(view: View | None, remark: str, in_play: InPlay) -> str:
    """The part of the table's page that changes."""
    if view is None:
        return render("live", view=None, remark=remark)
    up = view.up
    options = view.cards[up].options() if up is not None and view.sheets[up].dice else {}
    lines = [
        (row, [_cell(view, row, seat, options) for seat in range(len(view.seats))])
        for row in _rows(view)
    ]
    return render(
        "live",
        view=view,
        remark=remark,
        in_play=in_play.name,
        newer=None
        if names.key(in_play.newest or view.table) == names.key(view.table)
        else in_play.newest,
        lines=lines,
        players=json.dumps([_player(view, seat) for seat in range(len(view.seats))]),
        tray=tray.tray(view, up),
        is_rolled=any(s.rolled for s in view.seats) if up is None else view.seats[up].rolled,
        changes=wording.changes(view, _CHANGES),
    )


def qr_code(link: str) -> Markup:
    code = segno.make(link, micro=False)
    return Markup(code.svg_inline(omitsize=True, dark="#000", light="#fff", title="QR code"))


def chart(totals: list[int]) -> list[tuple[int, int]]:
    """Where each total lies in a picture of 300 by 90, with room for its label."""
    low, span, gaps = min(totals), max(totals) - min(totals), len(totals) - 1
    return [
        (20 + 260 * n // gaps if gaps else 150, 80 - 58 * (total - low) // span if span else 50)
        for n, total in enumerate(totals)
    ]


def _rows(view: View) -> list[rows.Row]:
    """The totals stand under the names. Greed has a row to spare, for the next turn."""
    found = rows.rows(view, with_tally=True)[:-1]
    if GAMES[view.game].boxes:
        return found
    newest = max((seat.turns for seat in view.seats), default=0) + 1
    empty: list[Any] = [None] * len(view.seats)
    return [*found, rows.Row(f"Turn {newest}", empty, empty, turn=newest)]


def _cell(view: View, row: rows.Row, seat: int, options: dict[str, int]) -> Cell:
    card, own, value = view.cards[seat], view.seats[seat], row.values[seat]
    if row.title == rows.UPPER_BONUS:
        to_go = rows.bonus_to_go(card, view.sheets[seat])
        return Cell(str(value) if card.upper_bonus else "off", to_go=to_go)
    if row.is_sum:
        return Cell(str(value))
    if value == 0 and row.turn and card.target:
        made = made_in(card.timeline.scores()[row.turn - 1])
        return Cell(str(made), "filled" if view.may_correct(seat) else "", is_void=made > 0)
    if own.rolled:
        is_offered = seat == view.up and row.box in options and not own.bot
        if value is None and is_offered:
            return Cell(points := str(options[row.box or ""]), "offer", points)
        return Cell("" if value is None else str(value))
    values = _spell(card.legal_points(row.box)) if row.box else ""
    if value is not None:
        return Cell(str(value), "filled" if view.may_correct(seat) else "", values)
    is_next = row.box is not None or row.turn == own.turns + 1
    return Cell("", "open" if is_next and view.may_score(seat) else "", values)


@lru_cache(256)
def _spell(points: tuple[int, ...]) -> str:
    return " ".join(map(str, points))


def _player(view: View, seat: int) -> dict[str, Any]:
    """What the script needs to know to write a tap."""
    own, card = view.seats[seat], view.cards[seat]
    return {
        "names": card.names,
        "turns": own.turns,
        "moves": own.moves,
        "lastScore": own.last_score,
        "isBot": bool(own.bot),
        "hasLeft": own.has_left,
        "rolled": own.rolled,
        "mayScore": view.may_score(seat),
        "undoing": notes.before_undoing(card) if own.turns else "",
        "question": hints.question(view, seat),
    }
