"""The group of commands, and what becomes of a mistake."""

import sys

import click

from supervisor._commands import (
    call,
    compact,
    erase,
    health,
    inspect,
    letters,
    log,
    run,
    scan,
    tree,
    upkeep,
)
from supervisor._commands.output import complain, explain
from supervisor.terminal import drop_unwritable_output, replace_closed_streams


@click.group(
    commands=[
        run.run,
        tree.tree,
        tree.stop,
        inspect.inspect,
        health.health,
        call.call,
        scan.scan,
        compact.compact,
        log.log,
        letters.letters,
        erase.erase,
        *upkeep.COMMANDS,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
    invoke_without_command=True,
)
@click.pass_context
def supervisor(context: click.Context) -> None:
    """Run a supervision tree as a service, and operate it.

    \b
    Examples:
      python -m supervisor run shop:spec data
      python -m supervisor tree data
      python -m supervisor call data till deposit 500
    """
    if context.invoked_subcommand is None:
        click.echo(context.get_help())


def main() -> int:
    """Run a command, and return its status. Whatever goes wrong is one line on stderr."""
    has_output = sys.stdout is not None
    replace_closed_streams()
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        if not has_output and sys.argv[1:2] not in (["run"], ["stop"]):
            raise click.ClickException("standard output is closed, so nothing was done")
        return int(supervisor.main(prog_name="python -m supervisor", standalone_mode=False) or 0)
    except click.Abort:
        return 130
    except Exception as error:  # A call may raise anything.
        complain(explain(error))
        return error.exit_code if isinstance(error, click.ClickException) else 1
    finally:
        drop_unwritable_output()
