"""The part of `pad` that runs the evening: a new game, seating, leaving and giving up."""

from collections.abc import Callable
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Static

from scorecards import Scorekeeper, Table
from scorecards.frontend import forms, moves, notes
from scorecards.screens.form import NAMES_ADVICE, Answers, Form, NewGame, text_field
from scorecards.screens.table import TableScreen

# They have a line of their own, as the footer is full.
_KEYS = [
    Binding("g", "new_game", "New game", show=False),
    Binding("s", "seat", "Seat a player", show=False),
    Binding("l", "leave", "Let one leave", show=False),
    Binding("e", "end", "End the game", show=False),
]


class EveningScreen(TableScreen):
    ROLLED = False
    FOOTER_LINES = 2
    NEEDS = TableScreen.NEEDS[0], TableScreen.NEEDS[1] + 1
    CSS = (
        TableScreen.CSS
        + """
    #evening {
        height: 1; background: $footer-background;
        link-style: none; link-color: $footer-description-foreground;
    }
    """
    )
    BINDINGS: ClassVar[list[BindingType]] = [*_KEYS]

    def __init__(self, keeper: Scorekeeper, table: Table | None) -> None:
        super().__init__(keeper, table)
        self._opens_on_form = table is None

    def compose(self) -> ComposeResult:
        yield from super().compose()
        yield Static(id="evening")

    def allows(self, action: str) -> bool:
        if action == "end":
            return not self.view.status.finished
        return action in ("new_game", "seat", "leave") or super().allows(action)

    def draw(self) -> None:
        super().draw()
        if self.is_too_small and isinstance(self.screen, Form):
            self.pop_screen()  # It would hide what the screen has to say, and take its q.
        elif self._opens_on_form and not self.is_too_small:
            self._opens_on_form = False
            self.action_new_game()
        self.query_one("#evening", Static).update(
            "".join(
                f" [b $footer-key-foreground]{key.key}[/] "
                f"[@click=app.{key.action}]{key.description}[/] "
                for key in _KEYS
                if self.check_action(key.action, ())
            )
        )

    def action_new_game(self) -> None:
        def start(answers: Answers) -> None:
            table, news = forms.new_game(
                self.keeper,
                answers["game"],
                answers["players"],
                target=answers["target"],
                upper_bonus=answers["upper_bonus"] == "on",
                joker=answers["joker"],
            )
            self.move_to(table, news)

        self._open(NewGame(self.view if self.table else None, start))

    def action_seat(self) -> None:
        view = self.view

        def seat(players: str) -> str:
            table, news = forms.seat(self.at, view, players)
            return news if table is self.table else self.move_to(table, news)

        title = "A rematch, with more players" if forms.is_over(view) else "Seat a player"
        self._ask_for_name(title, "", NAMES_ADVICE, seat)

    def action_leave(self) -> None:
        self._ask_for_name(
            "Let a player leave",
            "" if self.seat is None else self.view.seats[self.seat].player,
            "They keep their column. Until the game is over, they can be seated again.",
            lambda player: moves.leave(self.at, forms.read_name(player)),
        )

    def action_end(self) -> None:
        question = f"{notes.before_ending()} End it?"
        self.ask(question, lambda: self.attempt(lambda: moves.end(self.at)))

    def _ask_for_name(self, title: str, name: str, advice: str, move: Callable[[str], str]) -> None:
        def send(answers: Answers) -> None:
            self.notice_new_table()
            self.news = "Nothing was written." if self.awaits_answer else move(answers["name"])
            self.catch_up()

        self._open(Form(title, {"name": text_field(name)}, advice, send))

    def _open(self, form: Form) -> None:
        def redraw(_: None = None) -> None:
            self.call_later(self.draw)

        self.push_screen(form, redraw)
        redraw()
