"""What the commands print. All of it passes through here, so none of it holds an escape."""

import json
import sys
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime

import click

from supervisor._core import codec
from supervisor.errors import LogDamaged, LogTooNew, RemoteError, SupervisorError
from supervisor.terminal import harmless


def say(text: str) -> None:
    print(harmless(text), flush=True)


def complain(text: str) -> None:
    with suppress(OSError):
        print(f"supervisor: {harmless(text)}", file=sys.stderr, flush=True)


def explain(error: BaseException) -> str:
    """An exception in one line."""
    if isinstance(error, click.ClickException):
        return error.format_message()
    if not isinstance(error, SupervisorError | RemoteError):
        # Later lines may hold the point, such as the fields that pydantic has refused.
        details = map(str.strip, str(error).strip().splitlines()[1:])
        return " ".join([codec.describe(error), *details])[:1000]
    headline, *rest = str(error).lstrip().split("\n")
    if headline.endswith(":") and rest:  # A log's end or a traceback follows.
        headline += f" {rest[-1].strip()}"
    is_damage = isinstance(error, LogDamaged) and not isinstance(error, LogTooNew)
    cure = "; see python -m supervisor repair"
    return headline + cure * (is_damage and cure not in headline)


def to_json(value: object) -> str:
    """One line, with letters as they are if the terminal can show them all."""
    text = json.dumps(value, ensure_ascii=False)
    is_readable = text.isprintable() and sys.stdout.encoding.lower() == "utf-8"
    return text if is_readable else json.dumps(value)


def local(time: float) -> str:
    """As in the operator's log."""
    return datetime.fromtimestamp(time).isoformat(" ", "milliseconds")


def print_table(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    cells = [["" if c is None else harmless(str(c)) for c in row] for row in (headings, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        say("  ".join(map(str.ljust, row, widths)).rstrip())
