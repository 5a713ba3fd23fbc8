"""`Table.changes`."""

import asyncio
from contextlib import aclosing

import pytest

from scorecards import table as table_module


def follow(table, *acts):
    """The totals at first, and as they are told of after each act."""

    async def main():
        seen = []
        async with asyncio.timeout(30), aclosing(table.changes()) as changes:
            for act in lambda: None, *acts:
                await asyncio.to_thread(act)
                await anext(changes)
                seen.append([seat.total for seat in table.keeper.catalog.summaries(table.name)])
        return seen

    return asyncio.run(main())


def test_it_tells_of_each_kind_of_change(scorekeeper):
    table = scorekeeper.new_table("greed", ["A"], name="t")
    assert follow(
        table,
        lambda: table.register("A", points=50),
        lambda: table.join("B"),
        lambda: scorekeeper.new_card("C", "greed", table="t"),
        lambda: table.card("C").register(points=100),
        lambda: scorekeeper.remove("t", "B"),
        lambda: scorekeeper.remove("t"),
        scorekeeper.restore,
    ) == [[0], [50], [50, 0], [50, 0, 0], [50, 0, 100], [50, 100], [], [50, 100]]


def test_the_table_tells_of_a_new_player_with_no_wait_for_a_look(scorekeeper, monkeypatch):
    monkeypatch.setattr(table_module, "_LOOK_EVERY", 3600)
    table = scorekeeper.new_table("greed", ["A"])

    async def main():
        async with asyncio.timeout(30), aclosing(table.changes()) as changes:
            await anext(changes)
            for player in "BC":
                await asyncio.gather(anext(changes), asyncio.to_thread(table.join, player))
        return len(table.cards())

    assert asyncio.run(main()) == 3


@pytest.mark.parametrize("frozen", ["table", "root"])
def test_a_frozen_process_holds_up_neither_the_loop_nor_the_news(open_scorekeeper, faults, frozen):
    keeper = open_scorekeeper(timeout=120)
    card = keeper.new_table("greed", ["A"]).card("A")
    card.total(), faults.freeze(keeper.table() if frozen == "table" else keeper)
    try:
        seen = follow(keeper.table(), *[lambda: card.register(points=50)] * 2)
    finally:
        faults.thaw()
    assert seen == [[0], [50], [100]]
