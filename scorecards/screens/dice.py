"""Drawn dice."""

from collections.abc import Container, Sequence

from rich.text import Text
from textual.containers import Horizontal
from textual.message import Message
from textual.widgets import Static

_PIPS = {
    0: ("     ", "     ", "     "),
    1: ("     ", "  ●  ", "     "),
    2: ("●    ", "     ", "    ●"),
    3: ("●    ", "  ●  ", "    ●"),
    4: ("●   ●", "     ", "●   ●"),
    5: ("●   ●", "  ●  ", "●   ●"),
    6: ("●   ●", "●   ●", "●   ●"),
}


class Die(Static):
    SCOPED_CSS = False
    DEFAULT_CSS = """
    Die {
        width: 7; height: 5;
        border: round $foreground; border-title-align: center; border-subtitle-align: center;
    }
    .roomy Die { width: 9; padding: 0 1; }
    Die.lost { border: round $error; color: $error; }
    Die.held { border: heavy $warning; color: $warning; }
    Die.blank { border: round $foreground 40%; }
    """

    class Clicked(Message):
        def __init__(self, place: int) -> None:
            super().__init__()
            self.place = place

    def __init__(self, place: int) -> None:
        super().__init__(id=f"die{place + 1}")
        self.place = place
        self.face = 0

    def show(self, face: int, held: bool, lost: bool) -> None:
        self.face = face
        self.update(Text("\n".join(_PIPS[face])))
        self.set_class(held, "held").set_class(lost, "lost").set_class(not face, "blank")
        self.border_subtitle = "✓" if held else "✗" if lost else ""

    def on_click(self) -> None:
        self.post_message(self.Clicked(self.place))


class Tray(Horizontal):
    DEFAULT_CSS = "Tray { height: 5; }"

    def __init__(self) -> None:
        super().__init__(*map(Die, range(5)))

    def number(self, is_on: bool) -> None:
        """Show the key that holds each die."""
        for die in self.query(Die):
            die.border_title = str(die.place + 1) if is_on else ""

    def show(self, faces: Sequence[int], held: Container[int] = (), lost: bool = False) -> None:
        """Dice past the last face are blank. `lost` marks those that are not held."""
        for die in self.query(Die):
            face = faces[die.place] if die.place < len(faces) else 0
            die.show(face, die.place in held, lost and die.place not in held)
