"""Tables whose own logs, or whose cards' logs, are damaged, deleted, removed or repaired."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from scorecards import DamagedCardWarning, ScorecardError, UnknownCard
from scorecards.store.rescue import Referee
from supervisor import repair
from supervisor.errors import LogDamaged
from tests.helpers import wait_until
from tests.scorecards.playing import damage, fill, greed_after, play


@pytest.mark.parametrize(
    ("loss", "is_live"), [("log", True), ("log", False), ("folder", True), ("older copy", True)]
)
def test_a_lost_table_log_loses_no_score_and_no_place(scorekeeper, faults, loss, is_live):
    table = greed_after(scorekeeper, "Ann 500")
    older = table.log_path.read_bytes()
    play(table, "Bob 400, Ann 50, Bob 300, Ann undo")
    if not is_live:
        scorekeeper.restart()
    match loss:
        case "log":
            table.log_path.unlink()
        case "folder":
            shutil.rmtree(table.log_path.parent)
        case "older copy":
            table.log_path.write_bytes(older)
    assert play(table, "Ann 450").status() == (3, "Ann", False, ())
    assert play(table, "Ann 50").status() == (3, "Bob", False, ())
    assert play(table, "Bob 0").status().winners == ("Ann",)
    assert [table.undo().points for _ in range(4)] == [0, 50, 300, 450]
    assert scorekeeper.tree.dead_letters() == []
    faults.assert_replays(table)


@pytest.mark.parametrize(("line", "is_live"), [(0, False), (2, True)])
def test_a_damaged_table_log_hides_no_result_and_is_repaired(scorekeeper, line, is_live):
    table = greed_after(scorekeeper, "Ann 500, Bob 400, Ann 500, Bob 300")
    if not is_live:
        scorekeeper.restart()
    damage(table.log_path, line)
    assert scorekeeper.table().status().winners == ("Ann",) and scorekeeper.stats()
    with pytest.raises(LogDamaged):
        table.undo()
    repair.carry_out(repair.plan(table.log_path)), scorekeeper.restart()
    with pytest.raises(ScorecardError, match="is over"):
        table.register("Bob", points=500)
    assert [table.undo().points for _ in range(4)] == [300, 500, 400, 500]
    assert scorekeeper.tree.dead_letters() == []


def test_a_game_that_a_damaged_card_may_have_ended_takes_no_move(scorekeeper):
    greed = greed_after(scorekeeper, "Ann 1000, Bob 400")
    boxes = scorekeeper.new_table("yatzy", ["Ann", "Bob"])
    boxes.register("Ann", "ones", 1), fill(boxes, "Bob"), scorekeeper.restart()
    damage(greed.card("Ann").log_path), damage(boxes.card("Ann").log_path)
    for move in (
        lambda: greed.register("Bob", points=700),
        lambda: greed.correct("Bob", points=500, turn=1),
        lambda: greed.undo("Bob"),
        lambda: greed.join("Cy"),
        lambda: boxes.join("Cy"),
        greed.end,
        boxes.end,
    ):
        with pytest.warns(DamagedCardWarning), pytest.raises(ScorecardError, match="may be over"):
            move()
    with pytest.warns(DamagedCardWarning):
        boxes.undo("Bob"), boxes.register("Bob", "yatzy", 0), boxes.undo("Bob")
    with pytest.raises(LogDamaged):
        boxes.join_all(["Cy", "Ann"])
    assert len(boxes.cards()) == 2 and scorekeeper.tree.dead_letters() == []


@pytest.mark.parametrize(
    ("lost", "turns"),
    [(2, [0]), (3, [700, 0]), (4, [500, 100, 0]), (5, [700, 100, 0]), (6, [700])],
)
def test_a_repaired_card_keeps_the_corrections_that_it_can_place(scorekeeper, faults, lost, turns):
    table = greed_after(scorekeeper, "Ann 500, Bob 400, Ann 100, Bob 300")
    table.correct("Ann", points=700, turn=1), play(table, "Ann undo, Ann 0")
    card = table.card("Ann")
    scorekeeper.tree.sleep_child(f"ann@{table.name}")
    damage(card.log_path, lost), repair.carry_out(repair.plan(card.log_path, Referee()))
    assert (card.turns(), table.seats()[0].total) == (turns, sum(turns))
    table.undo("Bob"), table.register("Ann", points=0)
    faults.assert_replays(table)


@pytest.mark.parametrize("player", ["Ann", None])
def test_moves_that_race_with_remove_and_restore_are_answered_or_refused(scorekeeper, player):
    table = scorekeeper.new_table("greed", ["Ann", "Bob"], name="t", target=10**6)
    answered, is_over = [], Event()

    def play_on(player):
        while not is_over.is_set():
            try:
                answered.append(table.register(player, points=300))
            except UnknownCard:
                is_over.wait(0.002)

    with ThreadPoolExecutor() as pool:
        callers = [pool.submit(play_on, player) for player in ("Ann", "Ann", "Bob")]
        try:
            for _ in range(5):
                enough = len(answered) + 4
                wait_until(lambda n=enough: len(answered) >= n or callers[0].done())
                scorekeeper.remove("t", player), scorekeeper.restore()
        finally:
            is_over.set()
    assert [caller.result() for caller in callers] == [None] * 3
    places = [move["place"] for card in table.cards() for move in card.moves()]
    assert len(places) == len(set(places)) == len(answered)
    assert scorekeeper.tree.dead_letters() == [] == repair.check(scorekeeper.directory)


def test_a_table_that_is_restored_card_by_card_keeps_its_order(scorekeeper):
    table = greed_after(scorekeeper, "Ann 500, Bob 400, Bob 50", name="t")
    scorekeeper.remove("t"), scorekeeper.restore("t", "Ann")
    play(table, "Ann 100"), scorekeeper.restore("t", "Bob")
    assert [table.undo().points for _ in range(4)] == [100, 50, 400, 500]


def test_a_damaged_table_log_stops_a_rename_everywhere_before_it_begins(scorekeeper):
    tables = [scorekeeper.new_table("greed", ["Asa"]) for _ in range(3)]
    damage(tables[1].log_path)
    with pytest.raises(LogDamaged):
        tables[2].rename("Asa", "Åsa", everywhere=True)
    assert {card.player for card in scorekeeper.cards()} == {"Asa"}


def test_a_repair_keeps_a_correction_after_a_lost_record_that_was_no_score(scorekeeper):
    table = greed_after(scorekeeper, "Ann 500, Ann leave, Ann join, Ann 50")
    table.correct("Ann", points=400, turn=2)
    scorekeeper.restart()
    damage(log := table.card("Ann").log_path, line=3)
    repair.carry_out(repair.plan(log, Referee()))
    assert table.card("Ann").turns() == [500, 400]


def test_a_rematch_after_a_repair_is_not_the_one_that_is_over(scorekeeper):
    table = greed_after(scorekeeper, "Ann 1000, Bob 300")
    (first := table.rematch()).end()
    scorekeeper.restart()
    damage(table.log_path)
    repair.carry_out(repair.plan(table.log_path))
    assert table.rematch().name != first.name


def test_a_card_that_is_made_at_an_ended_table_sets_no_high_score(scorekeeper):
    scorekeeper.new_table("yatzy", ["Ann"], name="t").end()
    card = scorekeeper.new_card("Zed", "yatzy", table="t")
    for box in card.sheet().open:
        card.register(box, dice="33555")
    assert scorekeeper.high_scores("yatzy") == []
