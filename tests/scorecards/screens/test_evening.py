"""Starting, seating, leaving and ending on the pad, and tables that others make."""

import pytest

from scorecards import ScorecardError
from scorecards.frontend.forms import read_names
from scorecards.screens.pad import Pad
from tests.scorecards.screens.driving import drive, screen, sees


def players(table):
    return [(seat.player, seat.has_left) for seat in table.seats()]


def test_an_evening_needs_no_other_terminal(scorekeeper):
    app = Pad(scorekeeper, None)

    async def script(pilot):
        await sees(pilot, "New game", "Upper bonus")
        await pilot.press("escape", "1", "u", "s")
        await sees(pilot, "Press g to start a game")
        await pilot.press("g", "left", "enter")
        await sees(pilot, "Target", "Name at least one player")
        await pilot.press("tab", *"Al q", "down", *"500", "enter")
        await sees(pilot, "Greed to 500 for Al, q.", "Seat a player", "End the game", "Quit")
        first = app.table
        await pilot.press("s", *"al", "enter")
        await sees(pilot, "Al is already at table")
        await pilot.press("backspace", "backspace", *"Cy", "enter")
        await sees(pilot, "Cy joins")
        await pilot.press("l", "q", "enter")
        await sees(pilot, "q leaves")
        await pilot.press("e", "n")
        assert not first.status().finished
        await pilot.press("e", "y")
        await sees(pilot, "The game was given up", "Press n")
        await pilot.press("s", *"Di", "enter")
        await sees(pilot, "Greed to 500 for Cy, Al, Di.")
        assert players(first) == [("Al", False), ("q", True), ("Cy", False)]
        await pilot.press("g", "left", "down", "down", "right", "down", "right", "enter")
        await sees(pilot, "Yahtzee for Cy, Al, Di.", "House rules")
        await pilot.press(*"66666", "enter")
        await sees(pilot, "Cy scores 50")

    drive(app, script)
    card = app.table.card("Cy")
    assert (card.upper_bonus, card.joker) == (False, "free") and len(scorekeeper.tables()) == 3


def test_the_pad_writes_nothing_until_told_which_table_is_meant(scorekeeper):
    old = scorekeeper.new_table("yatzy", ["Ann", "Bo"])
    app = Pad(scorekeeper, old)

    async def script(pilot):
        scorekeeper.new_table("yatzy", ["Child"], rolled=True)
        await pilot.press(*"66666")
        assert "new table" not in screen(app)
        scorekeeper.new_table("greed", ["Cy"], name="other")
        app.action_score()  # Enter, before the screen has had time to look.
        await sees(pilot, "new table, other: Greed for Cy", "Nothing was written")
        await pilot.press("enter", "u")
        assert not old.card("Ann").history()
        await pilot.press("n", "enter")
        await sees(pilot, "Ann scores 50")
        new = old.rematch()
        await sees(pilot, "Go there?")
        await pilot.press("y", *"11111", "enter")
        assert [seat.total for seat in new.seats()] == [50, 0] and old.card("Bo").total() == 0

    drive(app, script)


def test_names_are_typed_as_in_a_command():
    assert read_names("""O'Hara, "Anna Maria",Bo""") == ["O'Hara", "Anna Maria", "Bo"]
    assert read_names("'Anna Maria' #1") == ["Anna Maria", "#1"]
    for text, why in ('"Ann', "closing quote"), ("Anna Maria, Bo", "one player or two"):
        with pytest.raises(ScorecardError, match=why):
            read_names(text)
