"""What every screen has: a title, a key that quits, and a least size."""

from typing import ClassVar

from rich.text import Text
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.events import Resize
from textual.widgets import Static


class Frame(App[Exception]):
    """It returns the error that ended it, if one did."""

    NEEDS: ClassVar[tuple[int, int]]  # Columns and lines.
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = [Binding("q,ctrl+c", "quit", "Quit")]
    DEFAULT_CSS = """
    Screen { layers: base cover; overflow: hidden; }
    #title { height: 1; padding: 0 1; background: $primary; color: $text; text-style: bold; }
    #small {
        layer: cover; dock: top; width: 100%; height: 100%; display: none;
        background: $background; content-align: center middle; text-align: center;
    }
    """
    SCOPED_CSS = False
    is_too_small = False

    def compose(self) -> ComposeResult:
        yield Static(id="title")
        yield Static(id="small")

    def on_resize(self, event: Resize) -> None:
        (columns, lines), (width, height) = self.NEEDS, event.size
        self.is_too_small = width < columns or height < lines
        self.query_one("#small").display = self.is_too_small
        self.write(
            "small",
            f"This screen needs {columns}×{lines}, and the terminal is {width}×{height}.\n"
            "Make it larger, or press q to quit.",
        )
        self.refresh_bindings()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Nobody is to move without seeing it."""
        return action == "quit" or not self.is_too_small

    def write(self, place: str, text: str) -> None:
        """As text, since a name may look like markup."""
        self.query_one(f"#{place}", Static).update(Text(text))
