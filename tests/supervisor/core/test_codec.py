import pickle
import threading

import pytest

from supervisor._core import codec


class Nested:
    def __reduce__(self):
        return codec.loads, (codec.dumps(["inner"]),)


def test_text_that_looks_like_a_script_is_plain_data():
    assert codec.loads(codec.dumps(["__main__"], by_value=pytest.fail)) == ["__main__"]


def test_no_message_depends_on_the_one_before():
    shared = ["x"]
    for value in [shared, shared], shared, b"x" * 200_000, bytearray(200_000), list(range(10**5)):
        assert codec.dumps(value) == pickle.dumps(value, 5)
        with pytest.raises(TypeError):
            codec.dumps([value, threading.Lock()])
        assert codec.loads(codec.dumps([shared, Nested()])) == [shared, ["inner"]]
