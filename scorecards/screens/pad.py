"""`scorecards pad`: the sheet for a game with real dice."""

from typing import ClassVar

from textual.binding import Binding, BindingType

from scorecards import ScorecardError, Scorekeeper, Table, score
from scorecards.bots.position import GreedPosition
from scorecards.frontend import hints as advice
from scorecards.frontend.typed import is_points
from scorecards.frontend.wording import in_box
from scorecards.games import GAMES, turns
from scorecards.games.dice import read_dice, spell
from scorecards.screens.dice import Tray
from scorecards.screens.notes import sentence
from scorecards.screens.table import TableScreen
from supervisor.errors import SupervisorError

_LONGEST = 7


class Pad(TableScreen):
    ROLLED = False
    BINDINGS: ClassVar[list[BindingType]] = [
        *(Binding(digit, f"type('{digit}')", show=False) for digit in "0123456789"),
        Binding("backspace", "erase", show=False),
        Binding("enter", "score", "Write", key_display="↑↓ enter"),
        Binding("right,tab", "player(1)", "Player", key_display="←→", priority=True),
        Binding("left,shift+tab", "player(-1)", show=False, priority=True),
        Binding("escape", "clear", "Clear"),
    ]

    def __init__(self, keeper: Scorekeeper, table: Table) -> None:
        super().__init__(keeper, table)
        self.typed = ""
        self._picked: str | None = None  # A box that the user chose, which dice do not change.
        self._player: str | None = None  # One chosen, or begun on, in place of the next.
        self._is_overtaken = False  # The keys that come next were meant for an entry that is gone.
        self._basis: object = None  # The card and its sheet, as they were when the entry began.
        self._hint: str | None = ""  # None from when it is asked for until the coach has answered.

    @property
    def seat(self) -> int | None:
        chosen = (n for n in self._open_seats() if self._player in self.view.cards[n].names)
        return next(chosen, super().seat)

    def adjust(self) -> None:
        """An entry outlasts the others' scores, but not a change to its own card."""
        if self._basis != self._card_now():
            is_overtaken = self._is_overtaken or bool(self.typed)
            self._forget()
            self._is_overtaken = is_overtaken and self.seat is not None
        self._preview()

    def boxes(self) -> list[str]:
        return list(self.choices or (() if self.seat is None else self.view.sheets[self.seat].open))

    def pick(self, box: str) -> None:
        self._picked = box
        self._edit(self.typed)

    def draw_turn(self, seat: int) -> str:
        may_be_dice = set(self.typed) <= set("123456") and len(self.typed) <= 5
        shows_dice = may_be_dice and not (self._picked and self._is_points)
        self.query_one(Tray).show([int(digit) for digit in self.typed] if shows_dice else ())
        aside = "" if seat == self.view.up else f" ({self.view.status.next} is next)"
        return f"{self.view.seats[seat].player}{aside}: {self.typed}▁\n{self._prompt()}"

    def hint(self) -> str:
        if self._hint is None and self.seat is not None:
            card = self.view.cards[self.seat]
            if self.coach.is_ready_for(card):
                self._hint = ""  # If the mark cannot be written, there is no hint.
                hint = advice.for_typed_dice(card, self.typed)
                card.mark_hinted()
                self._hint = hint
        return self._hint or ""

    def action_hint(self) -> None:
        if self.seat is None or self._is_overtaken:
            return
        self._edit(self.typed)  # A hint belongs to an entry, and goes when that does.
        if isinstance(position := self.view.position(self.seat), GreedPosition):
            self._hint = advice.for_any_stake(position)
        elif self.choices:
            self._hint = None
        else:
            self.news = "Type the five dice first, for a hint."
        self.draw()

    def action_type(self, digit: str) -> None:
        self._edit((self.typed + digit)[:_LONGEST])

    def action_erase(self) -> None:
        self._edit(self.typed[:-1])

    def action_clear(self) -> None:
        self._forget()
        self._preview()
        self.draw()

    def action_player(self, by: int) -> None:
        """What is typed goes along, as it is often the dice that show whose turn it was."""
        if (seat := self.seat) in (seats := self._open_seats()):
            self._player = self.view.seats[seats[(seats.index(seat) + by) % len(seats)]].player
            if self.seat is not None and self._picked not in self.view.sheets[self.seat].open:
                self._picked = None
            self._edit(self.typed)

    def action_score(self) -> None:
        seat, box, typed = self.seat, self.cursor, self.typed
        if self._is_overtaken:
            return self.action_clear()
        if seat is None or not typed:
            return

        def write() -> str:
            if not self._is_points:
                news = self.register(seat, box, dice=read_dice(typed))
            elif box is None and GAMES[self.game].boxes:
                return "Too few dice. Points need a box."
            else:
                news = self.register(seat, box, points=int(typed))
            self._forget()
            return news

        self.attempt(write)

    def action_undo(self) -> None:
        self._forget()  # So that the turn goes back too.
        self._preview()
        super().action_undo()

    @property
    def _is_points(self) -> bool:
        return is_points(self.typed)

    def _open_seats(self) -> list[int]:
        seats = self.view.seats
        return [
            n
            for n, seat in enumerate(seats)
            if not seat.has_left
            and turns.plays_with(seat, self.ROLLED)
            and turns.has_turns_left(seat, seats)
        ]

    def _card_now(self) -> object:
        if (seat := self.seat) is None:
            return None
        return self.view.cards[seat].log_path, self.view.sheets[seat], self.view.seats[seat].turns

    def _forget(self) -> None:
        self.typed, self._picked, self._player, self._basis = "", None, None, None
        self._is_overtaken, self._hint = False, ""

    def _edit(self, typed: str) -> None:
        if (seat := self.seat) is not None and not self._is_overtaken:
            if (typed, self._card_now()) != (self.typed, self._basis):
                self._hint = ""
            self.typed, self._player = typed, self.view.seats[seat].player
            self._basis, self.news = self._card_now(), ""
            self._preview()
            self.draw()

    def _preview(self) -> None:
        self.offer({})
        if self.seat is not None and not self._is_points and len(self.typed) >= 5:
            try:
                self.offer(self.view.cards[self.seat].options(self.typed))
            except (ScorecardError, SupervisorError) as error:
                self.news = sentence(str(error))
        if self._picked in self.boxes():
            self.cursor = self._picked

    def _prompt(self) -> str:
        """What enter would write, or what it lacks."""
        if self._is_overtaken:
            return "A score from elsewhere has replaced what you were typing. Press enter to go on."
        where = in_box(self.cursor)
        if self.cursor in self.choices:
            return f"Enter writes {self.choices[self.cursor]}{where}."
        if GAMES[self.game].boxes and not self.cursor:
            return "Type the five dice, or choose a box with ↑ ↓ and type points."
        if self.typed and self._is_points:
            return f"Enter writes {int(self.typed)}{where}."
        if not self.cursor and len(self.typed) == 5 and set(self.typed) <= set("123456"):
            return (
                f"Enter writes {score(self.game, self.typed)}, for {spell(map(int, self.typed))}."
            )
        return f"Type the points{where or ' of the turn'}, or five dice."
