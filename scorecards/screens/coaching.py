"""The coach, got ready in the background so that a screen never freezes."""

from collections.abc import Callable
from pathlib import Path

from textual.app import App
from textual.worker import get_current_worker

from scorecards import Card, ScorecardError, coach
from scorecards.screens.notes import sentence


class _Abandoned(Exception):
    """The screen has ended, and its program should not have to wait for the table."""


class Coach:
    def __init__(self, app: App[Exception], redraw: Callable[[], None]) -> None:
        self._app, self._redraw = app, redraw
        self._is_busy = self._has_failed = False
        self.note = ""  # How far it has come, or why it cannot help.

    def is_ready_for(self, card: Card) -> bool:
        """If not, it gets ready, and the screen is drawn again as that goes on."""
        if coach.is_ready(card):
            return True
        if not (self._is_busy or self._has_failed):
            self._is_busy, self.note = True, "The coach is getting ready."
            self._app.run_worker(lambda: self._prepare(card), group="coach", thread=True)
        return False

    def _prepare(self, card: Card) -> None:
        worker = get_current_worker()

        def progress(done: float) -> None:
            if worker.is_cancelled:
                raise _Abandoned
            self._tell(f"The coach is getting ready: {done:.0%}")

        try:
            coach.prepare(card, progress)
        except _Abandoned:
            return
        except ScorecardError as error:
            self._has_failed, note = True, sentence(str(error))
        else:
            note = ""
        self._tell(note)
        self._is_busy = False
        self._app.call_later(self._redraw)

    def _tell(self, note: str) -> None:
        if note != self.note:
            self.note = note
            self._app.call_later(self._redraw)  # It posts a message, which any thread may.
