"""`letters`."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

import click

from supervisor._calling.joining import connect
from supervisor._calling.letters import read
from supervisor._commands.options import check_holds_a_tree, directory_argument, json_option
from supervisor._commands.output import complain, explain, local, print_table, say, to_json
from supervisor._commands.replies import plain
from supervisor._core.letters import DeadLetter
from supervisor.errors import Refusal, SupervisorError


@click.command()
@directory_argument
@click.option("--retry", multiple=True, metavar="ID", help="Resume this letter's call.")
@click.option("--discard", multiple=True, metavar="ID", help="Forget this letter.")
@json_option
def letters(directory: Path, retry: Sequence[str], discard: Sequence[str], as_json: bool) -> int:
    """List the dead letters, or retry or discard some.

    An ID is a letter's id, a beginning that no other has, or "all". `--retry all` leaves an
    inner call's letter to the call that made it, which may have made up for it.
    """
    check_holds_a_tree(directory)
    found = read(directory, None)
    if retry or discard:
        if as_json:
            raise click.UsageError("--json is for listing; it goes without --retry and --discard")
        retried = choose(found, retry, in_all=lambda letter: not letter.is_inner)
        dead = {letter.id for letter in found}
        # By its id, a cast that awaits its next try can be given up too.
        discarded = choose(read(directory, None, True), discard, lambda one: one.id in dead)
        if found or discarded:
            return _settle(directory, retried, discarded, "all" in retry)
    if as_json:
        say(to_json([plain(letter._asdict()) for letter in found]))
    elif found:
        rows = [
            [x.id, local(x.time), _sender(x), x.target, _spell(x), _done(x), x.cause] for x in found
        ]
        print_table(["Id", "Time", "From", "To", "Call", "Already done", "Cause"], rows)
    else:
        say("There are no dead letters.")
    return 0


def choose(
    found: list[DeadLetter], ids: Sequence[str], in_all: Callable[[DeadLetter], bool] = bool
) -> list[DeadLetter]:
    """Oldest first. A whole id is never ambiguous, though it may begin another."""
    chosen: set[str] = set()
    for given in ids:
        if given == "all":
            chosen.update(letter.id for letter in found if in_all(letter))
            continue
        matches = [letter.id for letter in found if given and letter.id.startswith(given)]
        if given in matches:
            matches = [given]
        if len(matches) != 1:
            count = f"{len(matches)} dead letters have" if matches else "no dead letter has"
            raise click.ClickException(f"{count} an id that begins with {given!r}")
        chosen.update(matches)
    return [letter for letter in found if letter.id in chosen]


def _settle(
    directory: Path, retry: list[DeadLetter], discard: list[DeadLetter], is_all: bool
) -> int:
    if both := {letter.id for letter in retry} & {letter.id for letter in discard}:
        raise click.UsageError(f"{min(both)} cannot be both retried and discarded")
    with connect(directory) as tree:
        retried = [letter for letter in retry if _try(tree.retry, letter)]
        discarded = [letter for letter in discard if _try(tree.discard, letter)]
    left = {letter.id: letter for letter in read(directory, None)}
    again = {letter.id for letter in retried if letter.id in left}
    for letter in retried:
        if letter.id in again:
            complain(f"{letter.id} failed again: {left[letter.id].cause}")
        else:
            say(f"Retried {letter.id}")
    for letter in discarded:
        say(f"Discarded {letter.id}")
    for letter in left.values() if is_all else ():
        if letter.is_inner and letter.id not in again:
            say(f"Left {letter.id}: its caller {letter.sender!r} may have made up for it")
    return int(bool(again) or (retried, discarded) != (retry, discard))


def _try(act: Callable[[DeadLetter], None], letter: DeadLetter) -> bool:
    try:
        act(letter)
    except (Refusal, SupervisorError) as error:  # The others may yet go.
        complain(f"{letter.id}: {explain(error)}")
        return False
    return True


def _sender(letter: DeadLetter) -> str | None:
    return f"{letter.sender} (inner call)" if letter.is_inner else letter.sender


def _done(letter: DeadLetter) -> str:
    if letter.done is None:
        return "not known"
    calls = Counter(f"{path}.{method}" if path else method for path, method in letter.done)
    named = [call + f" x{count}" * (count > 1) for call, count in calls.items()]
    return (
        ", ".join(named if len(named) <= 5 else [*named[:4], f"{len(named) - 4} more"]) or "nothing"
    )


def _spell(letter: DeadLetter) -> str:
    if letter.args is None:
        return f"{letter.method}(?)"
    named = [f"{name}={to_json(plain(value))}" for name, value in (letter.kwargs or {}).items()]
    text = ", ".join([*(to_json(plain(value)) for value in letter.args), *named])
    return f"{letter.method}({text if len(text) <= 60 else text[:57] + '...'})"
