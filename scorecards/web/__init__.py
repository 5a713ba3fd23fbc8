"""`scorecards serve`: the page for phones. It draws and takes input, and has no rule of a game."""
