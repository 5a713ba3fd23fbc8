"""Which arguments are the same, for a call under a key that has been used."""

from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal

import pytest

from supervisor.calls import once
from supervisor.errors import KeyReused, NotRunning
from supervisor.tree import Child, Supervisor
from tests.casting import Price
from tests.servers import Counter


class Till(Counter):
    def pay(self, what: "Price", tip=Decimal(0), *more, **named):
        return self.add()


NOON = datetime(2026, 1, 1, 12, tzinfo=UTC)
SAME = [
    ([{1: 1, 2: 2}], [{2: 2, 1: 1}]),
    ([{"a": 1, "b": {3: 4, 5: 6}}], [{"b": {5: 6, 3: 4}, "a": 1}]),
    ([1], [1, Decimal("0.00")]),
    ([Decimal("1.0")], [Decimal("1.00")]),
    ([Decimal(100)], [Decimal("1E2")]),
    ([Price(Decimal("1.0"))], [Price(Decimal(1))]),
    ([{Decimal("1.0"), Decimal("1.05")}], [{Decimal("1"), Decimal("1.050")}]),
    ([NOON], [NOON.astimezone(timezone(timedelta(hours=2)))]),
    ([1j, Decimal("1.0")], [1j, Decimal("1.00")]),
]
DIFFERENT = [
    ([{1: 1, 2: 2}], [{1: 2, 2: 1}]),
    ([1], [True]),
    ([1], [1, 0]),
    ([Decimal("1.0")], [Decimal("10")]),
    ([Decimal("1.0")], [Decimal("-1.0")]),
    ([Decimal(10**40)], [Decimal(10**40 + 1)]),
    ([NOON], [NOON.replace(tzinfo=None)]),
    ([1, 2, 3], [1, 2, 4]),
]


def test_arguments_are_compared_by_value_and_type(supervised):
    till = supervised(Supervisor([Child("till", Till)])).proxy("till")
    for number, (first, second) in enumerate(SAME + DIFFERENT, 1):
        with once(f"key {number}"):
            assert till.pay(*first) == number
            if number <= len(SAME):
                assert till.pay(*second) == number, second
            else:
                with pytest.raises(KeyReused):
                    till.pay(*second)


def test_the_first_call_on_a_proxy_fails_with_its_own_cause_alone(tree, a):
    tree.terminate_child("a")
    with pytest.raises(NotRunning) as raised:
        a.value()
    assert raised.value.__context__ is None
