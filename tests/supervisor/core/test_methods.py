import inspect

import pytest

from supervisor._core import methods


@pytest.mark.parametrize("flag", ["CO_GENERATOR", "CO_COROUTINE", "CO_ASYNC_GENERATOR"])
def test_the_code_flags_are_this_pythons(flag):
    assert getattr(methods, flag) == getattr(inspect, flag)
