"""`scorecards pad`: the sheet for a game with real dice."""

from contextlib import suppress
from typing import ClassVar

from textual.binding import Binding, BindingType

from scorecards import ScorecardError, Scorekeeper, Table, score
from scorecards.bots.position import GreedPosition
from scorecards.frontend import hints, moves, wording
from scorecards.frontend.rows import rows
from scorecards.frontend.typed import Move, is_points
from scorecards.games.dice import read_dice, spell
from scorecards.games.greed_card import made_in
from scorecards.screens.dice import Tray
from scorecards.screens.evening import EveningScreen
from scorecards.screens.sheet import ScoreSheet, Where

_LONGEST = 7
_CROSS = "x"


class Pad(EveningScreen):
    """An **entry** is a player, a cell, and what is typed for it. A filled cell is corrected."""

    BINDINGS: ClassVar[list[BindingType]] = [
        *(Binding(digit, f"type('{digit}')", show=False) for digit in "0123456789"),
        Binding("backspace", "erase", show=False),
        Binding("enter", "score", "Write", key_display="↑↓ enter"),
        Binding("right,tab", "player(1)", "Player", key_display="←→", priority=True),
        Binding("left,shift+tab", "player(-1)", show=False, priority=True),
        Binding("x,X", "cross", "Cross"),
        Binding("minus", "dash", show=False),
        Binding("escape", "answer(False)", show=False),
        Binding("escape", "clear", "Clear"),
    ]

    def __init__(self, keeper: Scorekeeper, table: Table | None) -> None:
        super().__init__(keeper, table)
        self.typed = ""
        self._picked: Where | None = None  # A row that the user chose, which dice do not change.
        self._player: object = None  # The card chosen, or begun on, in place of the next.
        self._is_overtaken = False  # The keys that come next were meant for an entry that is gone.
        self._basis: object = None  # The card, as it was when the entry began.
        self._hint: str | None = ""  # None from when it is asked for until the coach has answered.
        self._hinted: list[tuple[list[str], object]] = []  # Since the last move: dice, and card.

    @property
    def seat(self) -> int | None:
        chosen = (n for n, card in enumerate(self.view.cards) if card.identity == self._player)
        return next(chosen, super().seat)

    def adjust(self) -> None:
        """An entry outlasts the others' scores, but not a change to its own card."""
        if self._basis != self._card_now():
            is_overtaken = self._is_overtaken or bool(self.typed)
            self._forget()
            self._is_overtaken = is_overtaken and self.seat is not None
        if not self.typed:
            self._hinted = []
        self._preview()

    def move_to(self, table: Table, news: str = "") -> str:
        self._forget()
        return super().move_to(table, news)

    def allows(self, action: str) -> bool:
        if action in ("step", "player"):
            return bool(self._seats_to_choose())
        if action in ("type", "erase", "cross", "dash", "score"):
            return self._is_correcting or self._may_score
        if action == "hint":
            return self._may_score and not self._is_correcting
        return super().allows(action)

    # Choosing a cell. A filled one is reached only by a click, or by arrows before typing.

    def on_score_sheet_clicked(self, event: ScoreSheet.Clicked) -> None:
        seat, where = self.seat if event.seat is None else event.seat, event.where
        if seat is None or seat not in self._seats_to_choose() or not self.check_action("step", ()):
            return
        if where is not None and (seat, where) == (self.seat, self.cursor):
            return self.action_score()
        # A row's title names no cell, so it leads only where an arrow would.
        reachable = self._rows(seat, with_filled=event.seat is not None or self._roams)
        if where in reachable:
            self._choose(seat, where)
        elif event.seat is not None:
            self._choose(seat, None)

    def action_step(self, by: int) -> None:
        seat = self._seats_to_choose()[0] if self.seat is None else self.seat
        found: list[Where | None] = [*(self.choices or self._rows(seat, with_filled=self._roams))]
        if not self.has_boxes:  # The turn to come lies below the last, and the ends do not meet.
            found += [None] * (self.view.may_score(seat) or not found)
            at = found.index(self.cursor) + by if self.cursor in found else len(found) - 1
            self._choose(seat, found[max(0, min(at, len(found) - 1))])
        elif self.cursor in found:
            self._choose(seat, found[(found.index(self.cursor) + by) % len(found)])
        elif first := self._rows(seat, with_filled=False) or found:
            self._choose(seat, first[min(by, 0)])

    def action_player(self, by: int) -> None:
        """What is typed goes along, as it is often the dice that show whose turn it was."""
        seats = [n for n in self._seats_to_choose() if self._roams or self.view.may_score(n)]
        if seats:
            at = seats.index(self.seat) + by if self.seat in seats else min(by, 0)
            seat = seats[at % len(seats)]
            stays = self._picked in self._rows(seat, with_filled=self._roams)
            self._choose(seat, self._picked if stays else None)

    @property
    def _roams(self) -> bool:
        """Whether arrows reach filled cells. A new score must not slip onto one."""
        return not self.typed or self._is_correcting

    def _seats_to_choose(self) -> list[int]:
        view = self.view
        return [
            n
            for n, own in enumerate(view.seats)
            if view.may_score(n) or (view.may_correct(n) and own.turns)
        ]

    def _rows(self, seat: int, *, with_filled: bool) -> list[Where]:
        """Those in which this player's cell can be written."""
        may_fill = self.view.may_score(seat) and self.has_boxes
        may_correct = with_filled and self.view.may_correct(seat)
        return [
            row.where
            for row in rows(self.view, with_tally=True)
            if row.where and (may_fill if row.values[seat] is None else may_correct)
        ]

    def _choose(self, seat: int, where: Where | None) -> None:
        if not self._is_overtaken:
            self._player, self._picked = self.view.cards[seat].identity, where
            self._edit(self.typed)

    # Typing

    def action_type(self, digit: str) -> None:
        self._edit((self.typed.removeprefix(_CROSS) + digit)[:_LONGEST])

    def action_cross(self) -> None:
        self._edit(_CROSS)

    def action_dash(self) -> None:
        if not self.typed:  # After a digit, it only parts dice.
            self.action_cross()

    def action_erase(self) -> None:
        self._edit(self.typed[:-1])

    def action_clear(self) -> None:
        self._forget()
        self._preview()
        self.draw()

    def action_score(self) -> None:
        if self._is_overtaken:
            self.action_clear()
        elif self.typed and (self._is_correcting or self._may_score):
            self.attempt(self._write)

    def action_undo(self) -> None:
        self._forget()  # So that the turn goes back too.
        self._preview()
        super().action_undo()

    def _write(self) -> str:
        view, seat, points = self.view, self.seat, self._points
        assert seat is not None
        box = self.cursor if isinstance(self.cursor, str) else None
        move = Move(box, points, read_dice(self.typed) if points is None else None)
        if self._is_correcting:
            turn = self.cursor if isinstance(self.cursor, int) else None
            news = moves.correct(self.at, view, seat, move, turn, expected=view.as_seen(seat))
        elif box is None and self.has_boxes:
            is_cross = self.typed == _CROSS
            return "A cross needs a box." if is_cross else "Too few dice. Points need a box."
        else:
            if self._has_anothers_hint(seat):
                hints.mark(self.at, view.cards[seat])
            news = moves.register(self.at, view, seat, move, expected=view.as_seen(seat))
        self._forget()
        return news

    @property
    def _may_score(self) -> bool:
        return self.seat is not None and self.view.may_score(self.seat)

    @property
    def _is_correcting(self) -> bool:
        if (seat := self.seat) is None or self._picked is None:
            return False
        return isinstance(self._picked, int) or self._picked in self.view.sheets[seat].scores

    @property
    def _points(self) -> int | None:
        """What is typed, unless it is dice."""
        return 0 if self.typed == _CROSS else int(self.typed) if is_points(self.typed) else None

    def _card_now(self) -> object:
        if (seat := self.seat) is None:
            return None
        view = self.view
        rights = view.may_score(seat), view.may_correct(seat)
        return view.cards[seat].identity, view.seats[seat].moves, rights

    def _forget(self) -> None:
        self.typed, self._picked, self._player, self._basis = "", None, None, None
        self._is_overtaken, self._hint = False, ""

    def _edit(self, typed: str) -> None:
        if (seat := self.seat) is not None and not self._is_overtaken:
            if (typed, self._card_now()) != (self.typed, self._basis):
                self._hint = ""
            self.typed, self._player = typed, self.view.cards[seat].identity
            self._basis, self.news = self._card_now(), ""
            self._preview()
            self.draw()

    def _preview(self) -> None:
        self.offer({})
        is_new = self._may_score and not self._is_correcting
        if self.seat is not None and is_new and self._points is None and len(self.typed) >= 5:
            try:
                self.offer(self.view.cards[self.seat].options(self.typed))
            except ScorecardError as error:
                self.complain(error)
        if not self.choices or self._picked in self.choices:
            self.cursor = self._picked

    # Hints

    def action_hint(self) -> None:
        def want_hint() -> None:
            self._hint = None

        if self.seat is None or self._is_overtaken:
            return
        self._edit(self.typed)  # A hint belongs to an entry, and goes when that does.
        if isinstance(position := self.view.position(self.seat), GreedPosition):
            self._hint = hints.for_any_stake(position)
        elif self.choices:
            return self.ask_before_hint(self.seat, want_hint)
        else:
            self.news = "Type the five dice first, for a hint."
        self.draw()

    def hint(self) -> str:
        if self._hint is None and self.seat is not None and self.choices:
            card = self.view.cards[self.seat]
            if self.coach.is_ready_for(card):
                self._hint = ""  # If the mark cannot be written, there is no hint.
                self._hint = hints.for_typed_dice(self.at, card, self.typed)
                self._hinted.append((sorted(self.typed), card.identity))
        return self._hint or ""

    def _has_anothers_hint(self, seat: int) -> bool:
        cards = [card for dice, card in self._hinted if dice == sorted(self.typed)]
        return bool(cards) and self.view.cards[seat].identity not in cards

    # Drawing

    def idle_text(self) -> str:
        may_correct = self._seats_to_choose() and self.view.status.finished
        return super().idle_text() + "\nTo correct a score, use ↑ ↓ ← →." * bool(may_correct)

    def draw_turn(self, seat: int) -> str:
        may_be_dice = set(self.typed) <= set("123456") and len(self.typed) <= 5
        shows_dice = may_be_dice and not (self._picked and self._points is not None)
        self.query_one(Tray).show([int(digit) for digit in self.typed] if shows_dice else ())
        player, up = self.view.seats[seat].player, self.view.status.next
        if self._is_correcting:
            return f"Correcting {player}: {self.typed}▁\n{self._correction_prompt(seat)}"
        if not self._may_score:
            return f"{wording.why_no_turn(self.view, seat)}\nChoose a score to correct with ↑ ↓."
        aside = "" if seat == self.view.up else f" ({up} is next)"
        return f"{player}{aside}: {self.typed}▁\n{self._prompt(seat)}"

    def _prompt(self, seat: int) -> str:
        """What enter would write, or what it lacks."""
        if self._is_overtaken:
            return "A score from elsewhere has replaced what you were typing. Press enter to go on."
        box = self.cursor if isinstance(self.cursor, str) else None
        where = wording.in_box(box)
        if box in self.choices:
            mark = hints.passed_on(self.view, seat) * self._has_anothers_hint(seat)
            return f"Enter writes {self.choices[box]}{where}. {mark}".strip()
        if self.has_boxes and not box:
            if self.typed == _CROSS:
                return "Choose the box to cross out with ↑ ↓."
            return "Type the five dice, or choose a box with ↑ ↓ and type points."
        if self._points is not None:
            return f"Enter writes {self._points}{where}."
        if not box and len(self.typed) == 5 and set(self.typed) <= set("123456"):
            points = score(self.view.game, self.typed)
            return f"Enter writes {points}, for {spell(map(int, self.typed))}."
        return f"Type the points{where or ' of the turn'}, or five dice."

    def _correction_prompt(self, seat: int) -> str:
        assert self._picked is not None
        card, points = self.view.cards[seat], self._points
        was = wording.written(card, self._picked)
        if points is None:
            with suppress(ScorecardError):  # Enter says what is wrong with them.
                points = made_in(card.correction(self._picked, None, read_dice(self.typed)))
        if points is None:
            return f"Type dice, points or x to replace {was}."
        return f"Enter replaces {was} with {points}."
