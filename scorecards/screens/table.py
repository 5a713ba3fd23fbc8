"""The base of the screens that sit at a table. Cards hold the whole game, so one can be killed."""

from collections.abc import Callable
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.events import Resize
from textual.widgets import Footer, Static

from scorecards import Card, ScorecardError, Scorekeeper, Table
from scorecards.frontend.view import look
from scorecards.frontend.wording import describe, harmless, in_box, whose_turn
from scorecards.games import GAMES, turns
from scorecards.games.dice import DiceInput
from scorecards.games.results import HighScore
from scorecards.screens import notes
from scorecards.screens.coaching import Coach
from scorecards.screens.dice import Tray
from scorecards.screens.frame import Frame
from scorecards.screens.sheet import NARROWEST, TITLES, ScoreSheet
from supervisor.errors import SupervisorError

_SIDE, _ROOMY_SIDE = 36, 48  # Columns beside the sheet, with narrow dice and with square ones.
_NOTES = "turn", "hint", "news", "coach", "goal", "others", "review"


class TableScreen(Frame):
    ROLLED: ClassVar[bool]  # Whether the cards roll the dice.
    NUMBERED_DICE = False
    NEEDS = _SIDE + TITLES + 2 * NARROWEST, 21  # Two columns of Yatzy's sheet.
    CSS = """
    ScoreSheet { width: auto; height: 1fr; }
    #side { width: 36; padding: 1 0 0 1; }
    .roomy #side { width: 48; padding-left: 3; }
    #turn, #hint, #news, #coach, #goal, #review, #others { padding: 1 0 0 1; }
    #turn { text-style: bold; }
    #hint { color: $text-accent; }
    #coach, #goal { color: $text-muted; }
    .reviewing Tray { display: none; }
    .reviewing #side, .reviewing #turn { padding: 0 0 0 1; }
    #review, #others { text-wrap: nowrap; text-overflow: ellipsis; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "step(-1)", show=False),
        Binding("down", "step(1)", show=False),
        Binding("h", "hint", "Hint"),
        Binding("u", "undo", "Undo"),
        Binding("n", "rematch", "Rematch"),
    ]

    def __init__(self, keeper: Scorekeeper, table: Table) -> None:
        super().__init__()
        self._keeper, self.game = keeper, table.seats()[0].game
        self.choices: dict[str, int] = {}  # What the dice would give in each box.
        self.cursor: str | None = None
        self.news = ""
        self.coach = Coach(self, self.draw)
        self._sit_at(table)

    # What a screen fills in.

    def adjust(self) -> None:
        """Bring the screen's own state into line with a new view."""

    def took_back(self, card: Card) -> None:
        """A score of this card was just undone here."""

    def draw_turn(self, seat: int) -> str:
        """Draw the dice, and return what the player is to do."""
        raise NotImplementedError

    def draw_idle(self) -> None:
        """Draw the dice while nobody can play here."""
        self.query_one(Tray).show(())

    def boxes(self) -> list[str]:
        """Those that the cursor can be on."""
        return list(self.choices)

    def action_score(self) -> None:
        raise NotImplementedError

    def hint(self) -> str:
        """The advice to show, if it was asked for."""
        return ""

    def review(self) -> tuple[int | None, str]:
        """The seat whose game is reviewed, if any, and the review."""
        return None, ""

    @property
    def seat(self) -> int | None:
        """Who is to play on this screen."""
        up = self.view.up
        return up if up is not None and turns.plays_with(self.view.seats[up], self.ROLLED) else None

    # What they share.

    @property
    def takes_keys(self) -> bool:
        """Whether a human is to play here."""
        return self.seat is not None and not self.view.seats[self.seat].bot

    def compose(self) -> ComposeResult:
        yield from super().compose()
        with Horizontal():
            yield ScoreSheet()
            with Vertical(id="side"):
                yield Tray(self.NUMBERED_DICE)
                yield from (Static(id=name) for name in _NOTES)
        yield Footer()

    def on_mount(self) -> None:
        self._begin()

    def on_resize(self, event: Resize) -> None:
        self.call_later(self.draw)

    def on_score_sheet_clicked(self, event: ScoreSheet.Clicked) -> None:
        if not self.takes_keys:
            return
        if event.box == self.cursor:
            self.action_score()
        elif event.box in self.boxes():
            self.pick(event.box)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "rematch":
            is_on = self.view.status.finished
        else:
            is_on = action in ("quit", "undo") or self.takes_keys
        return is_on and super().check_action(action, parameters)

    def action_step(self, by: int) -> None:
        if boxes := self.boxes():
            at = boxes.index(self.cursor) + by if self.cursor in boxes else min(by, 0)
            self.pick(boxes[at % len(boxes)])

    def action_undo(self) -> None:
        def undo() -> str:
            card, score = self.table.undo_last()
            self.took_back(card)
            return f"Took back {describe(score)} from {card.player}."

        self.attempt(undo)

    def action_rematch(self) -> None:
        def rematch() -> str:
            self._sit_at(self.table.rematch())
            self._begin()
            return f"A rematch. {self.view.status.next} begins."

        self.attempt(rematch)

    def pick(self, box: str) -> None:
        self.cursor = box
        self.draw()

    def offer(self, choices: dict[str, int]) -> None:
        """Put the cursor on the most points. Chance takes any roll, so it counts for half."""
        self.choices = choices
        self.cursor = max(choices, key=lambda b: choices[b] / (1 + (b == "chance")), default=None)

    def register(
        self, seat: int, box: str | None, points: int | None = None, dice: DiceInput | None = None
    ) -> str:
        """Write a score, and return it as news."""
        player = self.view.cards[seat].player
        return self.scored(seat, box, self.table.register(player, box, points, dice=dice))

    def scored(self, seat: int, box: str | None, points: int) -> str:
        """The news of a score that the view does not have yet."""
        card, before = self.view.cards[seat], self.view.sheets[seat].total
        bonus = card.total() - before - points
        why = ", and is not in yet" if card.target and not before + points else ""
        extra = f", and a bonus of {bonus}" if bonus else why
        return f"{card.player} scored {points}{in_box(box)}{extra}."

    def attempt(self, move: Callable[[], str]) -> None:
        """Make a move, and draw what the cards then say. A refusal is shown, not raised."""
        if self.catch_up():  # The move was meant for what the screen showed.
            self.news = "The cards were changed from elsewhere, so nothing was done."
        else:
            try:
                self.news = move()
            except (ScorecardError, SupervisorError) as error:
                self.complain(error)
            self.catch_up()
        self.draw()

    def complain(self, error: Exception) -> None:
        self.news = notes.sentence(harmless(str(error)))

    def draw(self) -> None:
        view, seat, sheet = self.view, self.seat, self.query_one(ScoreSheet)
        width, height = self.size
        is_roomy = width >= _ROOMY_SIDE + TITLES + len(view.seats) * (NARROWEST + 1)
        self.screen.set_class(is_roomy, "roomy")
        room = width - (_ROOMY_SIDE if is_roomy else _SIDE), height - 2
        hint, reviewed, review = "", None, ""
        try:
            hint, (reviewed, review) = self.hint(), self.review()
        except (ScorecardError, SupervisorError) as error:
            self.complain(error)
        self.screen.set_class(bool(review), "reviewing")
        sheet.show(view, room, reviewed if seat is None else seat, self.choices, self.cursor)
        if seat is None:
            self.draw_idle()
        self.write("title", notes.title(view))
        self.write("turn", self._idle_text() if seat is None else self.draw_turn(seat))
        for place, text in {
            "hint": hint,
            "news": self.news,
            "coach": self.coach.note,
            "review": review,
            "goal": harmless(view.damage) or notes.goal(view, seat, self._best),
            "others": notes.totals(view, sheet.seats),
        }.items():
            self.write(place, text)
            self.query_one(f"#{place}").display = bool(text)
        self.refresh_bindings()

    def _idle_text(self) -> str:
        if self.view.status.next is None:
            offer = "\nPress n for a rematch." if self.view.status.winners else ""
            return whose_turn(self.view.seats) + offer
        how = "scores are typed in" if self.ROLLED else "dice are rolled in play"
        return f"Waiting for {self.view.status.next}, whose {how}."

    def _sit_at(self, table: Table) -> None:
        self.table, self.view = table, look(table, self.game, self.ROLLED)
        self._best: HighScore | None = None
        if GAMES[self.game].boxes:
            scores = self._keeper.high_scores(self.game, limit=len(self.view.seats) + 1)
            self._best = next((score for score in scores if score.table != table.name), None)

    def _begin(self) -> None:
        self.adjust()
        self.draw()
        self.run_worker(self._follow, exclusive=True)  # type: ignore[arg-type]

    async def _follow(self) -> None:
        try:
            async for _ in self.table.changes():
                if self.catch_up():
                    self.news = ""  # It may be true no longer.
                    self.draw()
        except (ScorecardError, SupervisorError) as error:
            self.exit(error)

    def catch_up(self) -> bool:
        """Read the table, and say whether it had changed."""
        try:
            view = look(self.table, self.game, self.ROLLED)
            if view.is_like(self.view):
                return False
            self.view = view
            self.adjust()
        except (ScorecardError, SupervisorError) as error:
            self.exit(error)
        return True
