"""The base of the screens that sit at a table. Cards hold the whole game, so one can be killed."""

from collections.abc import Callable
from contextlib import suppress
from typing import ClassVar, NamedTuple

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.events import Resize
from textual.widgets import Footer, Static

from scorecards import ScorecardError, Scorekeeper, Table
from scorecards.frontend import forms, hints, moves, notes
from scorecards.frontend.rows import rows
from scorecards.frontend.view import View, look
from scorecards.frontend.which_table import NewTables
from scorecards.frontend.wording import harmless, sentence, whose_turn
from scorecards.games import GAMES
from scorecards.screens.coaching import Coach
from scorecards.screens.dice import Tray
from scorecards.screens.frame import Frame
from scorecards.screens.sheet import NARROWEST, TITLES, ScoreSheet, Where
from supervisor.errors import SupervisorError

_SIDE, _ROOMY_SIDE = 36, 48  # Columns beside the sheet, with narrow dice and with square ones.
_NOTES = "question", "turn", "hint", "news", "coach", "goal", "others", "review"
_LOOK_EVERY = 0.25  # For a new table.


class Question(NamedTuple):
    text: str
    on_yes: Callable[[], None]
    must_be_answered: bool = True  # Before any other key works.


class TableScreen(Frame):
    ROLLED: ClassVar[bool]  # Whether the cards roll the dice.
    NEEDS = _SIDE + TITLES + 2 * NARROWEST, 21  # Two columns of Yatzy's sheet.
    FOOTER_LINES = 1
    CSS = """
    ScoreSheet { width: auto; height: 1fr; }
    #side { width: 36; padding: 1 0 0 1; }
    .roomy #side { width: 48; padding-left: 3; }
    #question, #turn, #hint, #news, #coach, #goal, #review, #others { padding: 1 0 0 1; }
    #turn { text-style: bold; }
    #question { text-style: bold; color: $text-warning; }
    #hint { color: $text-accent; }
    #coach, #goal { color: $text-muted; }
    .reviewing Tray { display: none; }
    .reviewing #side, .reviewing #turn, .reviewing #news, .reviewing #goal { padding: 0 0 0 1; }
    #review, #others { text-wrap: nowrap; text-overflow: ellipsis; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "step(-1)", show=False),
        Binding("down", "step(1)", show=False),
        Binding("h", "hint", "Hint"),
        Binding("u", "undo", "Undo"),
        Binding("y", "answer(True)", "Yes"),
        Binding("n", "answer(False)", "No"),
        Binding("n", "rematch", "Rematch"),
    ]

    view: View  # Once there is a table.

    def __init__(self, keeper: Scorekeeper, table: Table | None) -> None:
        super().__init__()
        self.keeper, self.table = keeper, table
        self.choices: dict[str, int] = {}  # What the dice would give in each box.
        self.cursor: Where | None = None
        self.news = ""
        self.coach = Coach(self, self.draw)
        self._asked: Question | None = None  # About the table as it is shown.
        self._invitation: Question | None = None  # To a table that another program has made.
        self._wants_hints: set[object] = set()  # The cards for which that was said here.
        self._new_tables = NewTables(keeper, None if self.ROLLED else False)
        if table:
            self._read(table)

    # What a screen fills in.

    def adjust(self) -> None:
        """Bring the screen's own state into line with a new view."""

    def draw_turn(self, seat: int) -> str:
        """Draw the dice, and return what the player is to do."""
        raise NotImplementedError

    def draw_idle(self) -> None:
        """Draw the dice while nobody can play here."""
        self.query_one(Tray).show(())

    def hint(self) -> str:
        """The advice to show, if it was asked for."""
        return ""

    def review(self) -> tuple[int | None, str]:
        """The seat whose game is reviewed, if any, and the review."""
        return None, ""

    def allows(self, action: str) -> bool:
        """Whether a key works now, at a table and with no question in the way."""
        if action == "rematch":
            return self.view.status.finished and not self.question
        return action == "undo" or self.takes_keys

    @property
    def seat(self) -> int | None:
        """Who is to play on this screen."""
        up = self.view.up
        return up if up is not None and self.view.may_score(up) else None

    # What they share.

    @property
    def has_boxes(self) -> bool:
        return bool(GAMES[self.view.game].boxes)

    @property
    def at(self) -> Table:
        assert self.table
        return self.table

    @property
    def takes_keys(self) -> bool:
        """Whether a human is to play here."""
        return self.seat is not None and not self.view.seats[self.seat].bot

    @property
    def question(self) -> Question | None:
        return self._asked or self._invitation

    @property
    def awaits_answer(self) -> bool:
        return self.question is not None and self.question.must_be_answered

    def compose(self) -> ComposeResult:
        yield from super().compose()
        with Horizontal():
            yield ScoreSheet()
            with Vertical(id="side"):
                yield Tray()
                yield from (Static(id=name) for name in _NOTES)
        yield Footer()

    def on_mount(self) -> None:
        self.set_interval(_LOOK_EVERY, self.notice_new_table)
        if self.table:
            self._begin()

    def on_resize(self, event: Resize) -> None:
        self.call_later(self.draw)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "quit":
            return True
        if not super().check_action(action, parameters) or self.screen is not self.default_screen:
            return False
        if action == "answer":
            return self.question is not None
        if self.awaits_answer:
            return False
        return self.allows(action) if self.table else action == "new_game"

    def action_answer(self, is_yes: bool) -> None:
        if (question := self.question) is self._asked:
            self._asked = None
        else:
            self._invitation = None
        if question and is_yes:
            try:
                question.on_yes()
            except (ScorecardError, SupervisorError) as error:
                self.complain(error)
        self.draw()

    def action_undo(self) -> None:
        self.attempt(lambda: moves.undo(self.at))

    def action_rematch(self) -> None:
        self.attempt(lambda: self.move_to(*moves.rematch(self.at)))

    def ask(self, text: str, on_yes: Callable[[], None]) -> None:
        self._asked = Question(f"{text} (y/n)", on_yes)
        self.draw()

    def ask_before_hint(self, seat: int, give: Callable[[], None]) -> None:
        card, warning = self.view.cards[seat].identity, hints.question(self.view, seat)

        def agree() -> None:
            self._wants_hints.add(card)  # The mark itself waits for the coach.
            give()
            self.draw()

        if warning and card not in self._wants_hints:
            self.ask(f"{warning} Show it?", agree)
        else:
            agree()

    def offer(self, choices: dict[str, int]) -> None:
        """Put the cursor on the most points. Chance takes any roll, so it counts for half."""
        self.choices = choices
        self.cursor = max(choices, key=lambda b: choices[b] / (1 + (b == "chance")), default=None)

    def attempt(self, move: Callable[[], str]) -> None:
        """Make a move, and draw what the cards then say. A refusal is shown, not raised."""
        self.notice_new_table()
        if self.awaits_answer:
            self.news = "Nothing was written."
        elif self.catch_up():  # The move was meant for what the screen showed.
            self.news = "The cards were changed from elsewhere, so nothing was done."
        else:
            try:
                self.news = move()
            except (ScorecardError, SupervisorError) as error:
                self.complain(error)
            self.catch_up()
        self.draw()

    def complain(self, error: Exception) -> None:
        self.news = sentence(harmless(str(error)))

    def move_to(self, table: Table, news: str = "") -> str:
        """Sit at this table from now on. Returns the news."""
        self._read(table)
        self.news, self._asked, self._invitation = news, None, None
        self._begin()
        return news

    def notice_new_table(self) -> None:
        with suppress(ScorecardError, SupervisorError):  # One that is gone again is no news.
            name = self._new_tables.look()
            if name is None or (self.table and name == self.table.name):
                return
            view = look(table := self.keeper.table(name))
            if self.ROLLED and not view.may_roll:
                return

            def go() -> None:
                self.move_to(table)

            # Real dice may be meant for either table. Rolled ones belong where they were rolled.
            text = f"{notes.new_table(view)} Go there? (y/n)"
            self._invitation = Question(text, go, must_be_answered=not self.ROLLED)
            self.draw()

    def catch_up(self) -> bool:
        """Read the table, and say whether it had changed."""
        try:
            before, self.view = self.view, look(self.at, self.view.game, self.ROLLED)
            if self.view.is_like(before):
                return False
            self._asked = None
            self.adjust()
        except (ScorecardError, SupervisorError) as error:
            self.exit(error)
        return True

    def draw(self) -> None:
        self.query_one(Footer).compact = self.size.width < 80
        texts = self._draw_table() if self.table else self._draw_no_table()
        texts |= {"question": self.question.text if self.question else "", "news": self.news}
        if self.awaits_answer:
            texts["turn"] = ""
        for place in _NOTES:
            self.write(place, texts.get(place, ""))
            self.query_one(f"#{place}").display = bool(texts.get(place))
        self.refresh_bindings()

    def _draw_no_table(self) -> dict[str, str]:
        self.write("title", "No table yet")
        self.draw_idle()
        return {"turn": "Press g to start a game."}

    def _draw_table(self) -> dict[str, str]:
        """Returns the notes that go beside the sheet."""
        view, seat, sheet = self.view, self.seat, self.query_one(ScoreSheet)
        width, height = self.size
        is_roomy = width >= _ROOMY_SIDE + TITLES + len(view.seats) * (NARROWEST + 1)
        room = width - (_ROOMY_SIDE if is_roomy else _SIDE), height - 1 - self.FOOTER_LINES
        hint, reviewed, review = "", None, ""
        try:
            hint, (reviewed, review) = self.hint(), self.review()
        except (ScorecardError, SupervisorError) as error:
            self.complain(error)
        self.default_screen.set_class(is_roomy, "roomy").set_class(bool(review), "reviewing")
        cursor = reviewed if seat is None else seat, self.cursor
        sheet.show(view, rows(view, with_tally=True), room, cursor, self.choices)
        if seat is None:
            self.draw_idle()
        self.write("title", notes.title(view))
        playing = seat if seat is not None and view.may_score(seat) else None
        return {
            "turn": self.idle_text() if seat is None else self.draw_turn(seat),
            "hint": hint,
            "coach": self.coach.note,
            "review": review,
            "goal": harmless(" ".join(view.damage)) or notes.goal(view, playing, self._best),
            "others": sheet.others(view),
        }

    def idle_text(self) -> str:
        if self.view.status.next is not None:
            return notes.waiting(self.view)
        has_rematch = forms.is_over(self.view) and not self.question
        return whose_turn(self.view.seats) + "\nPress n for a rematch." * has_rematch

    def _read(self, table: Table) -> None:
        view = look(table, rolled=self.ROLLED)
        self._best = notes.score_to_beat(self.keeper, view)
        self.table, self.view = table, view

    def _begin(self) -> None:
        self.adjust()
        self.draw()
        self.run_worker(self._follow, exclusive=True)  # type: ignore[arg-type]

    async def _follow(self) -> None:
        try:
            async for _ in self.at.changes():
                if self.catch_up():
                    self.news = ""  # It may be true no longer.
                    self.draw()
        except (ScorecardError, SupervisorError) as error:
            self.exit(error)
