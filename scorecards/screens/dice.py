"""A drawn die."""

from rich.text import Text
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
    DEFAULT_CSS = """
    Die {
        width: 9; height: 5; padding: 0 1;
        border: round $foreground; border-title-align: center; border-subtitle-align: center;
    }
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
        self.border_title = str(place + 1)

    def show(self, face: int, held: bool) -> None:
        self.face = face
        self.update(Text("\n".join(_PIPS[face])))
        self.set_class(held, "held").set_class(not face, "blank")
        self.border_subtitle = "✓" if held else ""

    def on_click(self) -> None:
        self.post_message(self.Clicked(self.place))
