"""What the commands print as plain lines, JSON or a file."""

import json
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import date, datetime
from typing import Any

import click

from scorecards.errors import DamagedCardWarning
from scorecards.frontend.wording import harmless, whose_turn
from scorecards.progress import Progress
from scorecards.table import Table

_MOMENT = 0.3

# Said once each and at the end: a command looks at a table many times, and may fail on the card.
left_out: dict[str, None] = {}


def say(text: str) -> None:
    print(text, flush=True)


def report(table: Table, news: str, game: str | None = None) -> None:
    """What a command has changed, and how the game stands after it."""
    say(f"Table {table.name}: {news}")
    if seats := table.seats(game):
        say(whose_turn(seats))


def complain(message: str) -> None:
    click.echo(f"scorecards: {harmless(message)}", err=True)


def show_warning(message: Warning | str, *_: object, **__: object) -> None:
    if isinstance(message, DamagedCardWarning):
        left_out[str(message)] = None
    else:
        complain(f"warning: {message}")


@contextmanager
def progress_bar(label: str) -> Iterator[Progress]:
    """On stderr, if that is a terminal. It appears only once the work has taken a moment."""
    steps, show_at = 100, None
    bar = click.progressbar(length=steps, label=label, file=sys.stderr, width=0)
    with ExitStack() as stack:

        def show(share: float) -> None:
            nonlocal show_at
            show_at = show_at or time.monotonic() + _MOMENT
            if (gained := int(share * steps) - bar.pos) and time.monotonic() >= show_at:
                if not bar.pos:
                    stack.enter_context(bar)
                bar.update(gained)

        yield show if sys.stderr.isatty() else lambda _: None


def print_file(content: bytes) -> None:
    sys.stdout.buffer.write(content)
    sys.stdout.buffer.flush()  # Here, where a full disk is reported.


def print_json(value: object) -> None:
    click.echo(json.dumps(_plain(value), indent=2, ensure_ascii=False))


def _plain(value: Any) -> Any:
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value.isoformat() if isinstance(value, date) else value


def local(time: datetime, pattern: str = "%Y-%m-%d %H:%M") -> str:
    return time.astimezone().strftime(pattern)
