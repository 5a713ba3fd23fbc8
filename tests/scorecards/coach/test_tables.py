import copy
from concurrent.futures import ThreadPoolExecutor

import pytest

from scorecards.coach import storage, tables
from scorecards.coach.variant import Variant, table_name
from scorecards.games.box_card import Boxes
from scorecards.games.game import UPPER
from scorecards.games.yahtzee import YAHTZEE

SHORT = copy.copy(YAHTZEE)  # Each box less halves the time of a build.
SHORT.boxes = {box: YAHTZEE.boxes[box] for box in [*UPPER, "chance", "yahtzee"]}
QUICK = Variant(SHORT, False, "none")
RACER = """
    from scorecards.coach.tables import strategy_for
    from scorecards.games.box_card import Boxes
    from tests.scorecards.coach.test_tables import QUICK

    def meet(share):
        if share == 1:
            print("built")
            input()

    print(strategy_for(QUICK, meet).expected(Boxes(*QUICK).sheet()))
"""


@pytest.fixture(autouse=True)
def file(tmp_path, monkeypatch):
    """The table's place, in a cache that is empty."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(tables, "_loaded", {})
    return storage.path(table_name(QUICK))


def as_a_new_program():
    """The average of best play, and whether the table had to be built for it."""
    tables._loaded.clear()
    shares = []
    return tables.strategy_for(QUICK, shares.append).expected(Boxes(*QUICK).sheet()), bool(shares)


def test_a_table_is_built_once_however_many_threads_ask():
    assert not tables.is_built(QUICK)
    shares = []
    with ThreadPoolExecutor() as pool:
        found = set(pool.map(lambda _: tables.strategy_for(QUICK, shares.append), range(3)))
    assert shares == sorted(set(shares)) and shares[-1] == 1
    tables._loaded.clear()
    assert tables.is_built(QUICK)
    assert [as_a_new_program()] == [(s.expected(Boxes(*QUICK).sheet()), False) for s in found]


def test_a_damaged_table_is_built_again(file):
    average, _ = as_a_new_program()
    whole = file.read_bytes()
    for damaged in b"", whole[: len(whole) // 2], whole[:12] + bytes([whole[12] ^ 1]) + whole[13:]:
        file.write_bytes(damaged)
        assert as_a_new_program() == (average, True)
        assert file.read_bytes() == whole


def test_a_table_of_other_rules_is_not_taken_for_ours(file):
    storage.save("other", memoryview(bytes(64)))
    storage.path("other").rename(file)
    assert storage.load(table_name(QUICK)) is None


@pytest.mark.parametrize("in_the_way", ["a file for the folder", "a folder for the file"])
def test_a_cache_that_cannot_be_written_only_costs_time(file, in_the_way):
    if in_the_way == "a file for the folder":
        file.parent.parent.touch()
    else:
        file.mkdir(parents=True)
    average, _ = as_a_new_program()
    assert tables.is_built(QUICK)
    assert as_a_new_program() == (average, True)
    assert set(file.parent.glob("*")) <= {file}


def test_two_programs_may_race(program, file):
    racers = [program(RACER) for _ in range(2)]
    assert [racer.stdout.readline() for racer in racers] == ["built\n"] * 2
    for racer in racers:
        print(file=racer.stdin, flush=True)
    (average,) = {float(racer.stdout.read()) for racer in racers}
    assert as_a_new_program() == (average, False)
    assert list(file.parent.iterdir()) == [file]


def test_a_build_that_is_given_up_leaves_nothing():
    with pytest.raises(ZeroDivisionError):
        tables.strategy_for(QUICK, lambda share: share / 0)
    assert not tables.is_built(QUICK)
    assert as_a_new_program()[1]


def test_the_name_changes_with_the_rules():
    richer, looser = copy.copy(YAHTZEE), copy.copy(YAHTZEE)
    richer.upper_bonus += 1
    looser.boxes = YAHTZEE.boxes | {"full_house": sum}
    variants = [
        Variant(game, upper_bonus, joker)
        for game in (YAHTZEE, richer, looser)
        for upper_bonus in (True, False)
        for joker in YAHTZEE.jokers
    ]
    assert len(set(map(table_name, variants))) == len(variants)
