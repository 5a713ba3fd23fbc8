"""Every wait for a mailbox or a channel. Like `clock`'s, `new` is replaced in tests."""

import select


def new() -> "select.poll":
    return select.poll()


def is_readable(fd: int, milliseconds: int | None = 0) -> bool:
    poll = new()
    poll.register(fd, select.POLLIN)
    return bool(poll.poll(milliseconds))
