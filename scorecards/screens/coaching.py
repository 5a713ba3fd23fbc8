"""The coach, got ready in the background so that a screen never freezes."""

from collections.abc import Callable

from textual.worker import get_current_worker

from scorecards import ScorecardError, coach
from scorecards.frontend.view import CardView
from scorecards.frontend.wording import sentence
from scorecards.screens.frame import Frame


class _Abandoned(Exception):
    """The screen has ended, and its program should not have to wait for the table."""


class Coach:
    def __init__(self, app: Frame, redraw: Callable[[], None]) -> None:
        self._app, self._redraw = app, redraw
        self._is_busy = self._has_failed = False
        # `coach.is_ready` will not do: a table that is there may be damaged, and take as long.
        self._prepared: set[object] = set()
        self.note = ""  # How far it has come, or why it cannot help.

    def is_ready_for(self, card: CardView) -> bool:
        """If not, it gets ready, and the screen is drawn again when it is."""
        if _rules(card) in self._prepared:
            return True
        if not (self._is_busy or self._has_failed):
            self._is_busy = True
            self._app.run_worker(lambda: self._prepare(card), group="coach", thread=True)
        return False

    def _show_note(self) -> None:
        """Only that, as drawing the sheet a hundred times would slow the build."""
        self._app.write("coach", self.note)
        self._app.query_one("#coach").display = bool(self.note)

    def _prepare(self, card: CardView) -> None:
        worker = get_current_worker()

        def progress(done: float) -> None:
            if worker.is_cancelled:
                raise _Abandoned
            if (note := f"The coach is getting ready: {done:.0%}") != self.note:
                self.note = note
                self._app.call_later(self._show_note)  # It posts a message, which any thread may.

        try:
            coach.prepare(card, progress)
        except _Abandoned:
            return
        except ScorecardError as error:
            self._has_failed, self.note = True, sentence(str(error))
        else:
            self._prepared.add(_rules(card))
            self.note = ""
        self._is_busy = False
        self._app.call_later(self._redraw)


def _rules(card: CardView) -> object:
    return card.game, card.upper_bonus, card.joker
