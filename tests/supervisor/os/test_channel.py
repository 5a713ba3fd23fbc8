import os

import pytest

from supervisor._os import channel, mailbox
from supervisor._os.channel import Signal


def test_a_mailbox_posted_right_after_the_first_message_is_not_lost():
    (ours, theirs), (near, far) = channel.pair(), mailbox.pair()
    ours.send(b"assignment")
    ours.post(Signal.MAILBOX, far)
    assert theirs.await_first_message() == b"assignment"
    signal, arrived = theirs.collect()
    arrived.send(b"hello")
    assert (signal, near.wait(30)) == (Signal.MAILBOX, b"hello")


def test_nothing_is_posted_into_the_middle_of_a_message():
    ours, _theirs = channel.pair()
    assert not ours.send(b"x" * 5_000_000)
    with pytest.raises(BlockingIOError):
        ours.post(Signal.STOP)


def test_a_dropped_mailbox_closes_without_a_warning():
    fd = mailbox.pair()[0].fd
    with pytest.raises(OSError, match="Bad file descriptor"):
        os.fstat(fd)
