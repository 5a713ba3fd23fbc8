"""Which arguments are the same, for a call under a key that has been used."""

import collections
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal

import pytest

from supervisor._core.fingerprint import spell
from supervisor._core.records import seal, to_json
from supervisor._store.paths import digest
from supervisor.calls import once
from supervisor.errors import KeyReused, NotRunning
from supervisor.tree import Child, Supervisor
from tests.casting import Price
from tests.helpers import log_lines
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


def test_a_key_keeps_its_arguments_in_format_3_unless_there_are_none_or_too_many(tree, a, log):
    with once("none"):
        a.add()
    header, record = log_lines(log)
    assert (header["format"], record["key"]) == (2, ["add none", digest("[[], {}]")])
    long = "x" * (1 << 20)
    with once("key"):
        assert (a.add(5), a.store(long), a.store(long)) == (6, long, long)
    header, _, record, large = log_lines(log)
    assert (header["format"], record["key"]) == (3, ["add key", [[5], {}]])
    assert large["key"] == ["store key", digest(f'[[], {{"text": "{long}"}}]')]


def test_a_counter_needs_format_3_and_its_key_from_format_2_still_fits(
    tree, spec, a, log, supervised
):
    tally = collections.Counter(ones=3)
    with once("key"):
        a.store(tally)
    tree.close()
    header, record = log_lines(log)
    assert header["format"] == 3
    record["key"][1] = digest(spell(((), {"text": tally})))
    del record["crc"]
    log.write_bytes(log.read_bytes().splitlines(True)[0] + seal(to_json(record)[:-1]))
    a = supervised(spec, tree.directory).proxy("a")
    with once("key"):
        assert (a.store(tally), a.value()) == (tally, 1)
