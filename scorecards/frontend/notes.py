"""What is said beside a sheet: which game it is, and what there is to play for."""

from scorecards.errors import listing
from scorecards.frontend import wording
from scorecards.frontend.view import CardView, View
from scorecards.games import GAMES, turns
from scorecards.games.game import TallyGame
from scorecards.games.results import HighScore
from scorecards.keeper import Scorekeeper


def score_to_beat(keeper: Scorekeeper, view: View) -> HighScore | None:
    """The best at any other table."""
    if not GAMES[view.game].boxes:
        return None
    scores = keeper.high_scores(view.game, limit=len(view.seats) + 1)
    return next((score for score in scores if score.table != view.table), None)


def title(view: View) -> str:
    card = view.cards[0]
    stage = "game over" if view.status.finished else f"round {view.status.round}"
    return f"{wording.title(card)}, {stage}, at table {card.table}"


def waiting(view: View) -> str:
    """When the one who is up plays with the other kind of dice."""
    how = "scores are typed in" if view.rolled else "dice are rolled in play"
    return f"Waiting for {view.status.next}, whose {how}."


def new_table(view: View) -> str:
    """Of one that another program has made."""
    players = listing([seat.player for seat in view.seats])
    return f"There is a new table, {view.table}: {wording.title(view.cards[0])} for {players}."


def before_undoing(card: CardView) -> str:
    return f"This takes back {card.player}'s {wording.describe(card.scores()[-1])}."


def before_ending() -> str:
    return "A game that is given up has no winner, and cannot go on."


def goal(view: View, seat: int | None, best: HighScore | None) -> str:
    """What there is to play for."""
    game = GAMES[view.cards[0].game]
    if isinstance(game, TallyGame):
        return "" if seat is None or not view.cards[0].target else _greed_goal(view, seat, game)
    if not view.seats[0].default_rules:
        return "House rules: this game sets no high score."
    finished = (s for s in view.seats if s.finished_at is not None and not (s.bot or s.is_ended))
    top = max(finished, key=lambda s: s.total, default=None)
    if top and (best is None or top.total > best.total):
        return f"A new high score{', with hints' * top.hinted}: {top.total}!"
    if best is None:
        return "No high score yet."
    return f"High score to beat: {best.total}, by {best.player}{', with hints' * best.hinted}."


def _greed_goal(view: View, seat: int, game: TallyGame) -> str:
    own, lines = view.seats[seat], []
    if turns.last_round_since(view.seats):
        leader = max(turns.contenders(view.seats), key=lambda rival: rival.total)
        lines.append(f"Last round: {leader.player} leads with {leader.total}.")
    if not own.total:
        lines.append(f"{own.player} needs {game.to_get_in} in one turn to get in.")
    return "\n".join(lines)
