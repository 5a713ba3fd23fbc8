"""Tables that were stored before a table had a log. Never make these files anew."""

import json
import shutil
from pathlib import Path

import pytest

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
