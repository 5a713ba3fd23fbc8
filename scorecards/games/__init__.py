"""The games. A new one is a file that defines a `Game`, and its entry in `GAMES`."""

from scorecards.errors import ScorecardError, shown
from scorecards.games.box_names import squeeze
from scorecards.games.dice import DiceInput
from scorecards.games.game import Game
from scorecards.games.greed import GREED
from scorecards.games.yahtzee import YAHTZEE
from scorecards.games.yatzy import YATZY
from supervisor.errors import suggestion

GAMES: dict[str, Game] = {game.name: game for game in (YATZY, YAHTZEE, GREED)}


def find_game(name: object) -> Game:
    if isinstance(name, str) and (game := GAMES.get(squeeze(name))):
        return game
    nearest = suggestion(squeeze(name), GAMES) if isinstance(name, str) else ""
    raise ScorecardError(f"unknown game {shown(name)} (there are {', '.join(GAMES)}){nearest}")


def score(game: str, dice: DiceInput, category: str | None = None) -> int:
    """The points for one roll, on an empty card. Greed has no category, and takes 1 to 5 dice."""
    return find_game(game).score(dice, category)
