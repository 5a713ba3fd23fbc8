"""Tables that were stored before a table had a log. Never make these files anew."""

import json
import shutil
from pathlib import Path

import pytest

from tests.scorecards.playing import play

DATA = Path(__file__).parent / "data" / "tables-0.2"
SHOWN = json.loads((DATA / "shown.json").read_text("utf-8"))


@pytest.fixture
def keeper(open_scorekeeper, tmp_path):
    return open_scorekeeper(shutil.copytree(DATA, tmp_path / "old"))


def shown(keeper):
    found = {
        name: {
            "status": keeper.table(name).status(),
            "seats": [[card.player, card.turns(), card.total()] for card in keeper.cards(name)],
            "standings": keeper.standings(name),
        }
        for name in keeper.tables()
    }
    return json.loads(json.dumps(found))


def files(directory):
    found = (directory / "tables").rglob("*")
    return {path.relative_to(directory): path.is_file() and path.read_bytes() for path in found}


def test_seats_turns_and_winners_are_what_they_were_and_reading_writes_nothing(keeper):
    assert list(shown(keeper).items()) == list(SHOWN.items())
    assert keeper.stats() and files(keeper.directory) == files(DATA)


def test_a_first_move_changes_no_seat_turn_or_winner(keeper, faults):
    for name, was in SHOWN.items():
        table, first = keeper.table(name), was["seats"][0][0]
        table.rename(first, first)
        faults.assert_replays(table)
    assert shown(keeper) == SHOWN


def test_they_are_played_on_undone_and_corrected(keeper):
    table = play(keeper.table("greed-open"), "Cy 1000, Ann 0")
    assert play(table, "Bob 350").status().winners == ("Bob",)
    assert [table.undo().points for _ in range(4)] == [350, 0, 1000, 300]
    play(table, "Bob 300, Ann undo, Ann 500")
    assert table.status().next == "Cy"
    assert play(keeper.table("greed-retyped"), "Bob 0").status().winners == ("Ann",)
    (table := keeper.table("greed-over")).correct("Bob", points=650, turn=2)
    assert table.status().winners == ("Bob",)
    (table := keeper.table("greed-past-the-end")).correct("Bob", points=300, turn=1)
    assert table.status().winners == ("Ann", "Bob")
    (table := keeper.table("yahtzee-open")).join("Eve"), table.register("Eve", "chance", 9)
    assert [table.undo().points, table.undo().points] == [9, 3]
    assert [seat.player for seat in table.seats()] == ["Cy", "Åsa", "Bo", "Di", "Eve"]


def test_they_are_rematched(keeper):
    for name, players in {"yatzy-over": ["Bo", "Åsa"], "rolled": ["Easy", "Åsa"]}.items():
        rematch = keeper.table(name).rematch()
        assert [card.player for card in rematch.cards()] == players
        assert keeper.tables()[-1] == rematch.name
