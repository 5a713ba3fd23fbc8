"""A keeper whose cards can be made to crash, and to roll given dice."""

import json
from collections import Counter
from pathlib import Path

from scorecards import Card, Scorekeeper
from scorecards.errors import ScorecardError
from scorecards.games.card_state import Scores
from scorecards.games.dice import Dice, DiceInput, read_dice, spell
from scorecards.games.sheet import Event
from scorecards.servers.card import CardServer
from scorecards.store.catalog import Catalog
from supervisor import logs
from supervisor.testing.trees import is_started_for_testing


class ScriptedCardServer(CardServer):
    """The script is a file keyed by the number of the roll, so a crash skips none of it."""

    def _roll(self, scores: Scores, hold: Dice) -> list[Event]:
        opening = self.state.opening
        log = Catalog(self.tree.directory).log(opening["table"], opening["player"])
        number = sum(event["type"] == "rolled" for _, event in self.logged_events())
        scripted = _read_script(log).get(str(number))
        if scripted is None:
            return super()._roll(scores, hold)
        if "target" in opening:
            return scores.roll(hold, lambda count: tuple(scripted[:count]))
        [event] = super()._roll(scores, hold)
        if Counter(hold) - Counter(scripted):
            raise ScorecardError(
                f"the scripted roll {spell(scripted)} lacks the held {spell(hold)}"
            )
        return [event | {"dice": scripted}]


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
