"""A program's open mailboxes, of which it keeps a bounded number."""

import weakref
from contextlib import suppress

from supervisor._os import system
from supervisor._os.mailbox import Mailbox

_MOST = 4096


class Idle(list[Mailbox]):
    """One proxy's mailboxes that no call is using. They close when the proxy is dropped."""

    def take(self) -> Mailbox | None:
        try:
            return self.pop()
        except IndexError:  # Asking first would let another thread in between.
            return None


class Pool:
    def __init__(self) -> None:
        # Oldest first. The callbacks are C, as Python ones would swallow a Ctrl-C.
        self._open: dict[weakref.ref[Mailbox], weakref.ref[Idle]] = {}

    def mailboxes(self) -> list[Mailbox]:
        return [mailbox for ref in self._open.copy() if (mailbox := ref()) is not None]

    def add(self, mailbox: Mailbox, home: Idle) -> None:
        self._open[weakref.ref(mailbox, self._open.pop)] = weakref.ref(home)
        self.shed(min(system.descriptor_limit() // 4, _MOST))

    def shed(self, keep: int) -> None:
        """Close idle mailboxes, oldest first, until no more than this many are open."""
        excess = len(self._open) - keep
        for ref, home in self._open.copy().items() if excess > 0 else ():
            if excess and (mailbox := ref()) is not None:
                with suppress(ValueError):  # It is in use.
                    (home() or Idle()).remove(mailbox)
                    mailbox.close()
                    excess -= 1
