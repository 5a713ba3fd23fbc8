"""`letters`."""

from collections.abc import Sequence
from pathlib import Path

import click

from supervisor._calling.letters import read
from supervisor._calling.tree import connect
from supervisor._commands.options import check_holds_a_tree, directory_argument, json_option
from supervisor._commands.output import complain, explain, local, print_table, say, to_json
from supervisor._commands.replies import plain
from supervisor._core.ledger import DeadLetter
from supervisor.errors import Refusal, SupervisorError


@click.command()
@directory_argument
@click.option("--retry", multiple=True, metavar="ID", help="Cast this letter's call anew.")
@click.option("--discard", multiple=True, metavar="ID", help="Forget this letter.")
@json_option
def letters(directory: Path, retry: Sequence[str], discard: Sequence[str], as_json: bool) -> int:
    """List the dead letters, or retry or discard some.

    An ID is a letter's id, a beginning that no other has, or "all".
    """
    check_holds_a_tree(directory)
    found = read(directory, None)
    if retry or discard:
        if as_json:
            raise click.UsageError("--json is for listing; it goes without --retry and --discard")
        return _settle(directory, choose(found, retry), choose(found, discard))
    if as_json:
        say(to_json([plain(letter._asdict()) for letter in found]))
    elif found:
        rows = [[x.id, local(x.time), x.sender, x.target, _spell(x), x.cause] for x in found]
        print_table(["Id", "Time", "From", "To", "Call", "Cause"], rows)
    else:
        say("There are no dead letters.")
    return 0


def choose(found: list[DeadLetter], ids: Sequence[str]) -> list[DeadLetter]:
    """Oldest first. A whole id is never ambiguous, though it may begin another."""
    chosen = set()
    for given in ids:
        matches = [x.id for x in found if given == "all" or (given and x.id.startswith(given))]
        if given in matches:
            matches = [given]
        if len(matches) != 1 and given != "all":
            count = f"{len(matches)} dead letters have" if matches else "no dead letter has"
            raise click.ClickException(f"{count} an id that begins with {given!r}")
        chosen.update(matches)
    return [letter for letter in found if letter.id in chosen]


def _settle(directory: Path, retry: list[DeadLetter], discard: list[DeadLetter]) -> int:
    if both := {letter.id for letter in retry} & {letter.id for letter in discard}:
        raise click.UsageError(f"{min(both)} cannot be both retried and discarded")
    status = 0
    with connect(directory) as tree:
        jobs = (tree.retry, retry, "Retried"), (tree.discard, discard, "Discarded")
        for act, chosen, done in jobs:
            for letter in chosen:
                try:
                    act(letter)
                except (Refusal, SupervisorError) as error:  # The others may yet go.
                    complain(f"{letter.id}: {explain(error)}")
                    status = 1
                else:
                    say(f"{done} {letter.id}")
    return status


def _spell(letter: DeadLetter) -> str:
    if letter.args is None:
        return f"{letter.method}(?)"
    named = [f"{name}={to_json(plain(value))}" for name, value in (letter.kwargs or {}).items()]
    text = ", ".join([*(to_json(plain(value)) for value in letter.args), *named])
    return f"{letter.method}({text if len(text) <= 60 else text[:57] + '...'})"
