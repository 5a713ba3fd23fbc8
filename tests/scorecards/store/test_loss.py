"""Cards whose logs are removed, overwritten or damaged."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from scorecards import AlreadyTaken, UnknownCard
from scorecards.store import cache
from scorecards.store.reading import summarize
from scorecards.store.rescue import Referee
from supervisor import logs, repair
from supervisor.errors import LogGone, NotRunning
from tests.helpers import wait_until


def race(keeper, card, whole_table):
    """Scores until the card is removed. Returns the scores answered, the errors, and those kept."""
    answered = []

    def score():
        while True:
            answered.append(card.register(points=50))

    with ThreadPoolExecutor(3) as pool:
        callers = [pool.submit(score) for _ in range(3)]
        wait_until(lambda: answered)
        trash = keeper.remove(card.table, None if whole_table else card.player)
    kept = len(list(logs.Reader(trash / "ann.jsonl" if whole_table else trash))) - 1
    return len(answered), [type(caller.exception()) for caller in callers], kept


def test_a_score_that_races_with_remove_is_answered_or_leaves_nothing(scorekeeper):
    for number in range(20):
        card = scorekeeper.new_card("ann", "greed")
        answered, errors, kept = race(scorekeeper, card, number % 2)
        assert (kept, errors) == (answered, [UnknownCard] * 3)
    assert repair.check(scorekeeper.directory) == []


def test_with_kills_in_that_race_a_score_in_doubt_is_never_refused(scorekeeper, faults):
    with faults.storm(scorekeeper, seed=1):
        for number in range(6):
            card = scorekeeper.new_card("ann", "greed")
            answered, errors, kept = race(scorekeeper, card, number % 2)
            assert set(errors) <= {UnknownCard, LogGone}
            assert answered <= kept <= answered + errors.count(LogGone)


def test_a_live_card_overwritten_by_a_diverged_copy_takes_no_box_twice(scorekeeper):
    card = scorekeeper.new_card("ann", "yatzy")
    before = card.log_path.read_bytes()
    card.register("fives", 10)
    copy = card.log_path.read_bytes()
    scorekeeper.restart()
    card.log_path.write_bytes(before)
    card.register("sixes", 12)
    assert card.log_path.stat().st_size == len(copy)
    card.log_path.write_bytes(copy)
    with pytest.raises(AlreadyTaken):
        card.register("fives", 15)


def repaired(keeper, card, lost):
    """The card's total after a repair of the loss of one record."""
    keeper.restart()
    lines = card.log_path.read_bytes().splitlines(True)
    card.log_path.write_bytes(b"".join(lines[:lost] + lines[lost + 1 :]))
    repair.carry_out(repair.plan(card.log_path, Referee()))
    assert card.total() == summarize(card.log_path).total
    return card.total()


@pytest.mark.parametrize(("lost", "total"), [(2, 200), (3, 250), (5, 50)])
def test_repair_keeps_no_undo_of_a_lost_score(scorekeeper, lost, total):
    card = scorekeeper.new_card("ann", "greed")
    card.register(points=50), card.register(points=50), card.undo(), card.register(points=200)
    assert repaired(scorekeeper, card, lost) == total


@pytest.mark.parametrize(("lost", "total"), [(2, 182), (3, 183), (5, 22)])
def test_repair_keeps_no_box_twice_and_no_bonus_without_its_yahtzee(scorekeeper, lost, total):
    card = scorekeeper.new_card("ann", "yahtzee")
    card.register("ones", 3), card.undo(), card.register("ones", 2)
    card.register("yahtzee", dice="55555"), card.register("twos", dice="22222")
    card.register("chance", dice="33446")
    assert repaired(scorekeeper, card, lost) == total


@pytest.mark.parametrize("lost", [2, 5])
def test_a_rolled_card_keeps_the_scores_after_a_lost_roll_or_score(scorekeeper, lost):
    card, points = scorekeeper.new_card("ann", "yatzy"), []
    for box in "chance", "sixes":
        card.roll(), card.roll(), card.roll()
        points.append(card.register(box))
    assert repaired(scorekeeper, card, lost) == sum(points[lost == 5 :])
    assert card.sheet().rolls_left == 3


def test_a_cache_of_other_fields_is_ignored(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "_SETTLED", -(10**9))
    (tmp_path / "log").touch()

    def read(value, fields):
        return cache.read_through(tmp_path / "c", str(tmp_path), ["log"], lambda _: value, fields)

    assert read([1], ["a"]) == read([2], ["a"]) == [[1]]
    assert read([3, 4], ["a", "b"]) == [[3, 4]]


@pytest.mark.parametrize("has_successor", [True, False])
def test_a_keeper_whose_directory_has_moved_touches_no_other(
    open_scorekeeper, tmp_path, has_successor
):
    games, old = tmp_path / "games", tmp_path / "old"
    keeper = open_scorekeeper(games)
    keeper.new_card("ann", "greed").register(points=50)
    games.rename(old)
    if has_successor:
        open_scorekeeper(games).new_card("ann", "greed").register(points=100)
    for use in (
        keeper.standings,
        keeper.all_standings,
        keeper.cards,
        keeper.tables,
        lambda: keeper.high_scores("yatzy"),
        lambda: keeper.card("ann"),
        lambda: keeper.new_card("bo", "greed"),
        lambda: keeper.remove("default", "ann"),
        lambda: keeper.remove("default"),
    ):
        with pytest.raises(NotRunning, match="moved"):
            use()
    assert games.exists() == has_successor
    for directory, total in [(old, 50), (games, 100)][: 1 + has_successor]:
        assert [row.total for row in open_scorekeeper(directory).standings()] == [total]
