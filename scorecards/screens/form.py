"""A small form over a screen. Enter sends it, and a refusal stays in it, to be put right."""

from collections.abc import Callable, Iterable
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.events import Click
from textual.message import Message
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import Footer, Input, Static

from scorecards import ScorecardError
from scorecards.frontend import forms
from scorecards.frontend.resuming import TARGET
from scorecards.frontend.view import View
from scorecards.frontend.wording import harmless, label, sentence
from scorecards.games import GAMES
from scorecards.games.yahtzee import Yahtzee
from supervisor.errors import SupervisorError

Answers = dict[str, str]


class Choice(Widget, can_focus=True):
    """One of a few words. Unlike in a `RadioSet`, an arrow chooses, and enter is left alone."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("right,space", "step(1)", "Choose", key_display="←→"),
        Binding("left", "step(-1)", show=False),
    ]

    class Changed(Message):
        pass

    def __init__(self, words: Iterable[str], value: str) -> None:
        super().__init__()
        self._words, self.value = list(words), value

    def render(self) -> Text:
        return Text().join(map(self._drawn, self._words))

    def action_step(self, by: int) -> None:
        self._choose(self._words[(self._words.index(self.value) + by) % len(self._words)])

    def on_click(self, event: Click) -> None:
        end = 0
        for word in self._words:
            if event.x < (end := end + len(self._drawn(word))):
                return self._choose(word)

    def _drawn(self, word: str) -> Text:
        is_chosen = word == self.value
        return Text(f"{'●' if is_chosen else '○'} {label(word)}  ", "bold" if is_chosen else "dim")

    def _choose(self, word: str) -> None:
        self.value = word
        self.refresh()
        self.post_message(self.Changed())


def text_field(value: str = "", placeholder: str = "") -> Input:
    return Input(value, placeholder, compact=True)


class Form(ModalScreen[None]):
    AUTO_FOCUS = "Choice, Input"
    DEFAULT_CSS = """
    Form { align: center middle; }
    Form > Vertical {
        width: 62; height: auto; padding: 1 2; border: round $primary; background: $surface;
    }
    Form Horizontal { height: 1; margin-bottom: 1; }
    Form .label { width: 13; }
    Form Horizontal:focus-within .label { text-style: bold; color: $text-accent; }
    Form Choice, Form Input { width: 1fr; height: 1; }
    Form Choice:focus, Form Input.-textual-compact:focus { background: $primary 40%; }
    Form #help { color: $text-muted; }
    Form #refusal { color: $text-error; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "send", "OK", priority=True),
        Binding("down,tab", "field(1)", "Field", key_display="↑↓"),
        Binding("up,shift+tab", "field(-1)", show=False),
        Binding("escape", "dismiss", "Cancel"),
        Binding("ctrl+c", "app.quit", show=False, priority=True),
    ]

    def __init__(
        self,
        title: str,
        fields: dict[str, Input | Choice],
        advice: str,
        send: Callable[[Answers], None],
    ) -> None:
        super().__init__()
        self._heading, self._fields, self._advice, self._send = title, fields, advice, send

    def compose(self) -> ComposeResult:
        with Vertical() as box:
            box.border_title = self._heading
            for name, field in self._fields.items():
                yield Horizontal(Static(label(name), classes="label"), field, id=name)
            yield Static(Text(self._advice), id="help")
            yield Static(id="refusal")
        yield Footer()

    def action_field(self, by: int) -> None:
        (self.focus_next if by > 0 else self.focus_previous)()

    def action_send(self) -> None:
        try:
            self._send({name: field.value for name, field in self._fields.items()})
        except (ScorecardError, SupervisorError) as error:
            self.query_one("#refusal", Static).update(Text(sentence(harmless(str(error)))))
        else:
            self.dismiss()


NAMES_ADVICE = 'Spaces or commas part names: Ann Bo "Anna Maria"'


class NewGame(Form):
    """It starts from the game and the players of the table that is shown."""

    def __init__(self, view: View | None, send: Callable[[Answers], None]) -> None:
        fields: dict[str, Input | Choice] = {
            "game": Choice(GAMES, view.game if view else next(iter(GAMES))),
            "players": text_field(forms.write_names(view) if view else ""),
            "target": text_field(str(TARGET), "none: a tally with no end"),
            "upper_bonus": Choice(["on", "off"], "on"),
            "joker": Choice(Yahtzee.jokers, Yahtzee.jokers[0]),
        }
        super().__init__("New game", fields, NAMES_ADVICE, send)

    def on_mount(self) -> None:
        self.on_choice_changed()

    def on_choice_changed(self) -> None:
        wanted = "game", "players", *forms.rules_to_choose(self._fields["game"].value)
        for name in self._fields:
            self.query_one(f"#{name}").display = name in wanted
