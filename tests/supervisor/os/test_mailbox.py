from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from supervisor._os.mailbox import pair


def received(mailbox):
    return list(iter(mailbox.receive, None))


@given(st.lists(st.binary(max_size=1000), max_size=5), st.integers(1, 600))
def test_messages_arrive_whole_however_the_bytes_are_split(messages, step):
    near, far = pair()
    stream = b"".join(len(message).to_bytes(4) + message for message in messages)
    found = []
    for at in range(0, len(stream), step):
        near.socket.send(stream[at : at + step])
        found += received(far)
    assert found == messages


@given(st.binary(max_size=2000))
def test_arbitrary_bytes_give_only_messages_that_they_frame(junk):
    near, far = pair()
    near.socket.send(junk)
    framed = b""
    with suppress(ConnectionError):
        for message in iter(far.receive, None):
            framed += len(message).to_bytes(4) + message
    assert junk.startswith(framed)


def test_a_message_larger_than_the_pipe_blocks_neither_end():
    near, far = pair()
    assert not near.send(b"x" * 5_000_000)
    while (message := far.receive()) is None:
        near.flush()
    assert message == b"x" * 5_000_000


def test_a_closed_pipe_shows_whether_the_message_was_read():
    for reads, error in (True, EOFError), (False, ConnectionResetError):
        near, far = pair()
        near.send(b"call")
        assert not reads or far.receive() == b"call"
        far.close()
        with pytest.raises(error):
            near.wait(5)
