"""`scorecards play greed`. It is one screen with the other games, as a new table may be of any."""

from scorecards.screens.play import Play

PlayGreed = Play
