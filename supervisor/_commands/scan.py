"""`scan`."""

import sys
from contextlib import closing, redirect_stdout
from pathlib import Path

import click

from supervisor._calling import scan as scanning
from supervisor._calling.joining import connect
from supervisor._commands import replies
from supervisor._commands.call import parse_argument
from supervisor._commands.options import directory_argument
from supervisor._commands.output import explain, say, to_json
from supervisor._core.messages import Reply


@click.command(context_settings={"ignore_unknown_options": True})  # Such as -5.
@directory_argument
@click.argument("family")
@click.argument("method")
@click.argument("arguments", nargs=-1, metavar="[ARG]...")
def scan(directory: Path, family: str, method: str, arguments: tuple[str, ...]) -> None:
    """Ask each member of a family, and print a line of JSON for each. This wakes none.

    Each ARG is JSON, as for `call`.
    """
    values = tuple(map(parse_argument, arguments))
    sys.set_int_max_str_digits(0)
    with connect(directory) as tree:
        order = scanning.prepare(tree._session, family, method, values)
    with closing(scanning.replies(order, _decode)) as found:
        try:
            for name, reply in found:
                say(to_json({"name": name, "reply": replies.plain(reply)}))
        except Exception as error:
            if not hasattr(error, "__notes__"):
                raise
            raise click.ClickException(f"{explain(error)} ({error.__notes__[-1]})") from None


def _decode(message: bytes) -> Reply:
    with redirect_stdout(sys.stderr):  # A reply may import its class's module, and that may print.
        return Reply(*replies.load(message))
