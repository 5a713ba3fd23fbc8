"""A game as a list of turns on paper. It knows none of the table's rules, nor its places.

Each move returns whether a table is to allow it, and changes nothing if not.
"""

from scorecards import ScorecardError
from scorecards.games import GAMES
from scorecards.games.box_card import Boxes


class Paper:
    def __init__(self, players):
        self.players, self.gone = list(players), set()
        self.turns = []  # Each a player and a score. That is None where one was rubbed out.

    def written(self, player=None):
        """Where the scores stand."""
        return [at for at, (p, s) in enumerate(self.turns) if s and player in (None, p)]

    def status(self):
        """Who is next, and who has won."""
        totals, done = self.add_up(self.turns)
        if waiting := [p for p in self.players if p not in done | self.gone]:
            return min(waiting, key=lambda player: len(self.written(player))), ()
        best = max((totals[player] for player in done), default=None)
        return None, tuple(p for p in self.players if p in done and totals[p] == best)

    def leave(self, player):
        return player not in self.gone and not self.gone.add(player)

    def join(self, player):
        return player in self.gone and not self.status()[1] and not self.gone.remove(player)

    def register(self, player, score):
        gaps = [at for at, turn in enumerate(self.turns) if turn == (player, None)]
        return player not in self.gone and self.write([*gaps, len(self.turns)][0], (player, score))

    def correct(self, at, score):
        return self.write(at, (self.turns[at][0], score))

    def write(self, at, *turn):
        turns = [*self.turns[:at], *turn, *self.turns[at + 1 :]]
        if is_legal := self.is_legal(turns, at):
            self.turns = turns
        return is_legal


class GreedPaper(Paper):
    def __init__(self, players, target):
        super().__init__(players)
        self.target = target

    def add_up(self, turns):
        """The totals, and who has had their last turn. None if someone plays on after that."""
        totals, done = dict.fromkeys(self.players, 0), set()
        for player, score in turns:
            if score and player in done:
                return None
            if score and (totals[player] or score["points"] >= 300):
                totals[player] += score["points"]
            if score and (done or totals[player] >= self.target):
                done.add(player)
        return totals, done

    def is_legal(self, turns, at):
        return self.add_up(turns) is not None

    def undo(self, at):
        if at != self.written()[-1] and self.add_up(self.turns)[1]:
            return False
        is_newest = at == len(self.turns) - 1
        return self.write(at) if is_newest else self.write(at, (self.turns[at][0], None))


class BoxPaper(Paper):
    """It leaves what a score is worth to a fresh card, which is never corrected or undone."""

    def __init__(self, players, game):
        super().__init__(players)
        self.game = GAMES[game]

    def cards(self, turns):
        joker = "forced" if self.game.jokers else None
        cards, scores = {player: Boxes(self.game, True, joker) for player in self.players}, []
        for player, score in turns:
            scores.append(cards[player].score(score["category"], None, score["dice"]))
            cards[player].apply(scores[-1])
        return cards, scores

    def add_up(self, turns):
        cards = self.cards(turns)[0].items()
        return {p: card.total for p, card in cards}, {p for p, card in cards if card.finished}

    def is_legal(self, turns, at):
        """The later scores must come out as they did."""
        try:
            scores = self.cards(turns)[1]
        except ScorecardError:
            return False
        later = self.cards(self.turns)[1][at + 1 :]
        return scores[len(scores) - len(later) :] == later

    def undo(self, at):
        return self.write(at)
