"""How slow work tells how far it has come."""

from collections.abc import Callable

Progress = Callable[[float], None]  # Is told the share of some work that is done, up to 1.
