"""`scorecards play`. The cards hold the whole game, so the screen can be killed at any point."""

from collections.abc import Callable, Sequence
from typing import ClassVar

from rich.text import Text
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.widgets import DataTable, Footer, Static

from scorecards import Card, ScorecardError, Scorekeeper, Sheet
from scorecards.games import GAMES
from scorecards.games.game import UPPER
from scorecards.screens.dice import Die
from scorecards.sheet import is_typed_in
from scorecards.wording import bonus_progress, label, verdict
from supervisor.errors import SupervisorError

_NAMES = 13  # Columns for the players on the sheet. If they do not all fit, they are listed aside.
_LISTED = 6


class Play(App[Exception]):
    ENABLE_COMMAND_PALETTE = False
    CSS = """
    #title { height: 1; padding: 0 1; background: $primary; color: $text; text-style: bold; }
    #sheet { width: 34; height: 1fr; scrollbar-size: 0 0; }
    #side { width: 46; padding: 1 0 0 1; }
    #dice { height: 5; }
    #turn, #news, #players, #best { padding: 1 1 0 1; }
    #turn { text-style: bold; }
    #best { color: $text-muted; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space,r", "roll", "Roll", priority=True),
        Binding("1", "hold(0)", "Hold", key_display="1-5"),
        *(Binding(str(place + 1), f"hold({place})", show=False) for place in range(1, 5)),
        Binding("enter", "score", "Score", priority=True, key_display="↑↓ enter"),
        Binding("u", "undo", "Undo"),
        Binding("q,ctrl+c", "quit", "Quit"),
    ]

    def __init__(self, keeper: Scorekeeper, cards: Sequence[Card]) -> None:
        super().__init__()
        self._keeper, self._seated = keeper, {card.log_path: card for card in cards}
        self.cards, self.game = cards, cards[0].game  # Those that take turns here.
        self.sheets: list[Sheet] = []
        self.choices: dict[str, int] = {}
        self.held: set[int] = set()
        self.turn = 0
        self._rows: list[str | None] = []  # The box on each row of the sheet.
        self._best = next(iter(keeper.high_scores(self.game, limit=1)), None)
        self._counts = cards[0].upper_bonus and cards[0].joker in (None, "forced")

    @property
    def _all_fit(self) -> bool:
        widest = max(Text(card.player).cell_len for card in self.cards)
        return len(self.cards) <= 2 and widest <= _NAMES // len(self.cards)

    def compose(self) -> ComposeResult:
        yield Static(Text(f"{label(self.game)} at table {self.cards[0].table}"), id="title")
        with Horizontal():
            yield DataTable(id="sheet", cursor_type="row", cursor_foreground_priority="renderable")
            with Vertical(id="side"):
                yield Horizontal(*map(Die, range(5)), id="dice")
                yield from (Static(id=name) for name in ("turn", "news", "best", "players"))
        yield Footer()

    def on_mount(self) -> None:
        self._catch_up()
        self.set_interval(1, self._catch_up)

    def on_die_clicked(self, event: Die.Clicked) -> None:
        self.action_hold(event.place)

    def on_data_table_row_selected(self) -> None:
        self.action_score()

    def action_hold(self, place: int) -> None:
        sheet = self.sheets[self.turn]
        if sheet.dice and sheet.rolls_left:
            self.held ^= {place}
            self._draw_dice()

    def action_roll(self) -> None:
        def roll() -> str:
            if len(self.held) == 5:
                return "All five are held. Choose a box, or let one go."
            old = self.sheets[self.turn].dice or ()
            hold = [old[place] for place in self.held]
            self.cards[self.turn].roll(hold)
            self.held = _places(old, hold)
            return ""

        self._try(roll)

    def action_score(self) -> None:
        def score() -> str:
            card, box = self.cards[self.turn], self._rows[self.query_one(DataTable).cursor_row]
            if not self.choices or box is None:
                return "Choose a box with the arrow keys." if self.choices else ""
            before = card.total()
            points = card.register(box)
            bonus = card.total() - before - points
            extra = f", and a bonus of {bonus}" if bonus else ""
            return f"{card.player} scored {points} in {label(box).lower()}{extra}."

        self._try(score)

    def action_undo(self) -> None:
        def undo() -> str:
            if self.sheets[self.turn].dice:
                return "Too late to undo: the dice are rolled."
            card = self._keeper.table(self.cards[0].table).last_to_score()
            score = card.undo()
            box = label(score.category or "").lower()
            return f"Took back {score.points} in {box} from {card.player}."

        self._try(undo)

    def _try(self, move: Callable[[], str]) -> None:
        """Make a move, and draw what the cards then say. A refusal is shown, not raised."""
        if self._catch_up():  # The move was meant for what the screen showed.
            news = "The cards were changed from elsewhere."
        else:
            try:
                news = move()
            except (ScorecardError, SupervisorError) as error:
                news = f"{str(error)[:1].upper()}{str(error)[1:]}."
            self._catch_up()
        self.query_one("#news", Static).update(Text(news))

    def _catch_up(self) -> bool:
        """Draw the cards if they have changed, and say whether they had."""
        shown = self.sheets
        try:
            self._read_cards()
        except (ScorecardError, SupervisorError) as error:
            self.exit(error)
            return True
        if self.sheets != shown:
            self._draw_sheet()
            self._draw_dice()
            self._draw_side()
        return self.sheets != shown

    def _read_cards(self) -> None:
        """Whoever joins the table gets turns, unless their scores are typed in."""
        for card in self._keeper.cards(self.cards[0].table):
            if card.game == self.game:
                self._seated.setdefault(card.log_path, card)
        seats = [(card, card.sheet()) for card in self._seated.values()]
        if not (seats := [seat for seat in seats if not is_typed_in(seat[1])]):
            raise ScorecardError("every card at the table is now typed in")
        cards, sheets = [card for card, _ in seats], [sheet for _, sheet in seats]
        turn = min(range(len(sheets)), key=lambda n: (not sheets[n].dice, len(sheets[n].scores)))
        self.choices = cards[turn].options() if sheets[turn].dice else {}
        if turn != self.turn or not sheets[turn].dice:
            self.held.clear()
        self.cards, self.sheets, self.turn = cards, sheets, turn

    def _draw_dice(self) -> None:
        dice = self.sheets[self.turn].dice or (0,) * 5
        for die in self.query(Die):
            die.show(dice[die.place], die.place in self.held)

    def _draw_sheet(self) -> None:
        table = self.query_one(DataTable).clear(columns=True)
        seats = range(len(self.cards)) if self._all_fit else [self.turn]
        table.add_column("", width=15)
        for seat in seats:
            name = Text(self.cards[seat].player, "bold reverse" if seat == self.turn else "")
            name.truncate(_NAMES // len(seats), overflow="ellipsis")
            name.justify = "right"
            table.add_column(name, width=_NAMES // len(seats))
        self._rows = []

        def add(box: str | None, title: str, cells: list[Text]) -> None:
            self._rows.append(box)
            for cell in cells:
                cell.justify = "right"
            table.add_row(Text(title, "" if box else "bold"), *cells)

        for box in GAMES[self.game].boxes:
            add(box, label(box), [self._cell(seat, box) for seat in seats])
            if box == UPPER[-1]:
                progress = [bonus_progress(self.cards[n], self.sheets[n]) for n in seats]
                add(None, "Upper bonus", list(map(Text, progress)))
        if self.cards[0].joker:
            add(None, "Yahtzee bonus", [Text(str(self.sheets[n].yahtzee_bonus)) for n in seats])
        add(None, "Total", [Text(str(self.sheets[n].total), "bold") for n in seats])
        table.show_cursor = bool(self.choices)
        if self.choices:
            best = max(
                self.choices, key=lambda box: self.choices[box] / (2 if box == "chance" else 1)
            )
            table.move_cursor(row=self._rows.index(best))

    def _cell(self, seat: int, box: str) -> Text:
        if box in self.sheets[seat].scores:
            return Text(str(self.sheets[seat].scores[box]))
        if seat == self.turn and box in self.choices:
            return Text(f"+{self.choices[box]}", "bold green" if self.choices[box] else "dim")
        return Text("·", "dim")

    def _draw_side(self) -> None:
        card, sheet = self.cards[self.turn], self.sheets[self.turn]
        seats = list(zip(self.cards, self.sheets, strict=True))
        left = f"{sheet.rolls_left} roll{'s' * (sheet.rolls_left != 1)} left"
        if sheet.finished:
            turn = verdict(seats)
        elif sheet.dice is None:
            turn = f"{card.player}: press space to roll. {left}."
        else:
            advice = "Hold and roll, or score." if sheet.rolls_left else "Choose a box."
            turn = f"{card.player}: {left}. {advice}"
        next_up = (seats[self.turn :] + seats[: self.turn])[:_LISTED]
        totals = [f"{s.total:>4}  {c.player}" for c, s in next_up]
        totals += [f"      and {len(seats) - _LISTED} more"] * (len(seats) > _LISTED)
        self.query_one("#turn", Static).update(Text(turn))
        self.query_one("#best", Static).update(Text(self._high_score_line()))
        self.query_one("#players", Static).update(
            Text("" if self._all_fit else "\n".join(totals), no_wrap=True)
        )

    def _high_score_line(self) -> str:
        finished = [sheet.total for sheet in self.sheets if sheet.finished]
        if not self._counts:
            return "House rules: this game sets no high score."
        if finished and (self._best is None or max(finished) > self._best.total):
            return f"A new high score: {max(finished)}!"
        if self._best is None:
            return "No high score yet."
        return f"High score to beat: {self._best.total}, by {self._best.player}."


def _places(dice: Sequence[int], faces: Sequence[int]) -> set[int]:
    """Where the card keeps held faces: on the first dice that show them."""
    return {n for n, face in enumerate(dice) if dice[:n].count(face) < faces.count(face)}
