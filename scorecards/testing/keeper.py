"""A keeper whose cards can be made to crash, and to roll given dice."""

import json
from collections import Counter
from pathlib import Path

from scorecards import Card, Scorekeeper
from scorecards.catalog import Catalog
from scorecards.dice import Dice, DiceInput, read_dice, spell
from scorecards.errors import ScorecardError
from scorecards.server import CardServer
from supervisor import logs
from supervisor.testing.trees import is_started_for_testing


class ScriptedCardServer(CardServer):
    """The script is a file keyed by the number of the roll, so a crash skips none of it."""

    def roll(self, hold: Dice) -> list[int]:
        assert self.opening is not None
        log = Catalog(self.tree.directory).log(self.opening["table"], self.opening["player"])
        number = sum(event["type"] == "rolled" for _, event in self.logged_events())
        scripted = _read_script(log).get(str(number))
        if scripted is None:
            return super().roll(hold)
        if "target" in self.opening:
            for event in (events := self.state.roll(hold, lambda count: tuple(scripted[:count]))):
                self.emit(event)
            return list(events[0]["dice"])
        [event] = self.state.roll(hold, self._throw)
        if Counter(hold) - Counter(scripted):
            raise ScorecardError(
                f"the scripted roll {spell(scripted)} lacks the held {spell(hold)}"
            )
        self.emit(event | {"dice": scripted})
        return scripted


class KeeperForTests(Scorekeeper):
    _server_class = ScriptedCardServer
    _testing = True


def script_dice(card: Card, *rolls: DiceInput) -> None:
    """Set all five dice of each of the card's next rolls. After those, its dice are fair again.

    A throw of fewer dice, in Greed, takes the first of the five.
    """
    if not is_started_for_testing(card.__supervised__()):
        raise RuntimeError(f"the keeper of {card!r} was not started for testing")
    done = sum(entry.action == "rolled" for entry in card.history())
    script = {number: read_dice(roll) for number, roll in enumerate(rolls, done)}
    logs.companion(card.log_path, "script").write_text(json.dumps(script))


def _read_script(log: Path) -> dict[str, list[int]]:
    script = logs.companion(log, "script")
    return dict(json.loads(script.read_text())) if script.exists() else {}
