"""Casts that came in one message. Each is a job of its own, and they share a sync and a reply."""

from supervisor._core.messages import Reply
from supervisor._os import clock
from supervisor._os.mailbox import Mailbox

_LONGEST = 0.005  # Then other callers get their turn.


class Batch:
    def __init__(self, requests: tuple[bytes, ...], caller: Mailbox | None) -> None:
        self._requests, self.caller = requests, caller
        self._delivered, self._until = 0, clock.monotonic() + _LONGEST
        self.is_over = False

    def next_request(self) -> bytes:
        return self._requests[self._delivered]

    def reply_after(self, message: bytes | None, seq: int) -> bytes | None:
        """Given one cast's reply, or None if it was put off: the batch's, if that ends it.

        Its value says how many casts were delivered, and its failure is that of the next.
        """
        reply = Reply.decode(message) if message else Reply(seq)
        if message and reply.failure is None:
            self._delivered += 1
            if self._delivered < len(self._requests) and clock.monotonic() < self._until:
                return None
        self.is_over = True
        return reply._replace(value=self._delivered).encode()
