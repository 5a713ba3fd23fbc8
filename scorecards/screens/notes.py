"""What the screens say about a table."""

from scorecards import turns, wording
from scorecards.games import GAMES
from scorecards.games.game import TallyGame
from scorecards.rankings import HighScore
from scorecards.screens.view import View

_LISTED = 4


def sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:]}."


def title(view: View) -> str:
    card = view.cards[0]
    stage = "game over" if view.status.finished else f"round {view.status.round}"
    return f"{wording.title(card)}, {stage}, at table {card.table}"


def goal(view: View, seat: int | None, best: HighScore | None) -> str:
    """What there is to play for."""
    game = GAMES[view.cards[0].game]
    if isinstance(game, TallyGame):
        return "" if seat is None or not view.cards[0].target else _greed_goal(view, seat, game)
    if not view.seats[0].default_rules:
        return "House rules: this game sets no high score."
    finished = (s for s in view.seats if s.finished_at is not None and not s.bot)
    top = max(finished, key=lambda s: s.total, default=None)
    if top and (best is None or top.total > best.total):
        return f"A new high score{', with hints' * top.hinted}: {top.total}!"
    if best is None:
        return "No high score yet."
    return f"High score to beat: {best.total}, by {best.player}{', with hints' * best.hinted}."


def totals(view: View, shown: range) -> str:
    """Of those who have no column, from the next seat on."""
    seats = [*view.seats[shown.stop :], *view.seats[: shown.start]]
    lines = [f"{seat.total:>5}  {seat.player}" for seat in seats]
    if len(lines) > _LISTED:
        lines[_LISTED - 1 :] = [f"       and {len(lines) - _LISTED + 1} more"]
    return "\n".join(lines)


def _greed_goal(view: View, seat: int, game: TallyGame) -> str:
    own, lines = view.seats[seat], []
    if turns.last_round_since(view.seats) is not None:
        leader = max(turns.contenders(view.seats), key=lambda rival: rival.total)
        lines.append(f"Last round: {leader.player} leads with {leader.total}.")
    if not own.total:
        lines.append(f"{own.player} needs {game.to_get_in} in one turn to get in.")
    return "\n".join(lines)
