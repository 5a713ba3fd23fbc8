"""`call`."""

import json
import shlex
import sys
from contextlib import nullcontext, redirect_stdout
from pathlib import Path
from typing import Any, NoReturn

import click

from supervisor._calling.joining import connect
from supervisor._calling.link import Link
from supervisor._calling.proxy import link_of
from supervisor._commands import replies
from supervisor._commands.options import directory_argument
from supervisor._commands.output import say, to_json
from supervisor._core import codec
from supervisor._core.messages import Reply
from supervisor._os.mailbox import Mailbox
from supervisor.calls import once


class _LenientLink(Link):
    """The call has run by now, so a reply that cannot be rebuilt must not look like a failure."""

    def _finish(self, method: str, mailbox: Mailbox, message: bytes) -> Reply:
        mailbox.close()
        try:
            return Reply(*replies.load(message))
        except Exception as error:
            return Reply(0, f"<a reply that cannot be read here: {codec.describe(error)}>")


@click.command(context_settings={"ignore_unknown_options": True})  # Such as -5.
@directory_argument
@click.argument("path")
@click.argument("method")
@click.argument("arguments", nargs=-1, metavar="[ARG]...")
@click.option("--key", help="Take effect once for this key, however often the call is made.")
def call(
    directory: Path, path: str, method: str, arguments: tuple[str, ...], key: str | None
) -> None:
    """Call a server's method, and print its reply as JSON.

    Each ARG is JSON, so text needs quotes inside the shell's: '"apple"'.
    """
    values = [parse_argument(text) for text in arguments]
    under_key = nullcontext() if key is None else once(key)
    # A reply may import its class's module, and that may print.
    with connect(directory) as tree, under_key, redirect_stdout(sys.stderr):
        link = link_of(tree.proxy(path))
        reply = _LenientLink(link.session, link.path).call(method, *values)
    sys.set_int_max_str_digits(0)
    say(to_json(replies.plain(reply)))


def parse_argument(text: str) -> Any:
    try:
        return json.loads(text, parse_constant=_refuse)
    except ValueError:
        if text.startswith("--"):
            raise click.NoSuchOption(text) from None
        quoted = shlex.quote(json.dumps(text, ensure_ascii=False))
        raise click.UsageError(
            f"the argument {text!r} is not JSON; to pass it as text, write {quoted}"
        ) from None


def _refuse(constant: str) -> NoReturn:
    raise ValueError(constant)
