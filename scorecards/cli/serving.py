"""`scorecards serve`. It needs the `web` extra."""

import errno
import io
import os
import re
import socket
from functools import partial
from importlib.util import find_spec

import click

from scorecards.cli import shared
from scorecards.cli.output import say
from scorecards.errors import shown

PORT = 8642
_NEEDS = "jinja2", "segno", "starlette", "uvicorn"


@click.command()
@click.option("--lan", is_flag=True, help="Let phones on this network in, and print a QR code.")
@click.option("--host", help="An address to listen on, or a name of this machine for the link.")
@click.option(
    "--port", type=click.IntRange(0, 65535), default=PORT, show_default=True, help="0 for any."
)
@click.option("--new-link", is_flag=True, help="Shut out everybody who has the old link.")
@shared.directory_option
def serve(lan: bool, host: str | None, port: int, new_link: bool) -> int:
    """Serve a page on which everybody keeps score, or plays, from their phones.

    It is plain HTTP, for a home network. Only the link that it prints lets anybody in.
    """
    if not all(map(find_spec, _NEEDS)):
        raise click.ClickException(
            "this needs the extra scorecards[web]; in the checkout, run: pip install '.[web]'"
        )
    from scorecards.web import link, process
    from scorecards.web.app import make_app

    address = None if host is None else link.as_address(host)
    if host is not None and address is None and not re.fullmatch(r"[a-zA-Z0-9_.-]{1,253}", host):
        raise click.UsageError(f"--host takes a name or an address alone, not {shown(host)}")
    if lan and host and link.is_this_machine_only(host):
        raise click.UsageError(f"no phone can reach {host}; leave out --host or --lan")
    name = None if address else host and host.lower()
    bound = str(address or (link.EVERYWHERE if lan else link.LOOPBACK))
    is_everywhere = address.is_unspecified if address else lan
    hosts = [name] if name else link.lan_addresses() if is_everywhere else [bound]
    with _listen(bound, port) as listener:
        directory = shared.open_keeper(create=True).directory  # Held, so that it outlasts a kill.
        (secret := link.Secret(directory)).ensure(anew=new_link)
        port = listener.getsockname()[1]
        first, *others = (link.authority(own, port) for own in hosts or [link.LOOPBACK])
        say(f"Open {secret.link(first)}")
        if link.is_this_machine_only(bound):
            say("Only this computer can reach it. To let phones in, give --lan.")
        elif not hosts:
            say("This computer is on no home network. If phones can reach it, give --host.")
        else:
            _print_code(secret.link(first))
            for other in others:
                say(f"If a phone cannot reach that, try {secret.link(other)}")
        say("Ctrl-C stops it.")
        app = partial(make_app, secret=secret, name=name, authority=first)
        return process.serve(listener, directory, app)


def _listen(address: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    try:
        listener = socket.create_server((address, port), family=family)
    except OSError as error:
        cure = "; is it served already? If not, give another --port" * (
            error.errno == errno.EADDRINUSE
        )
        why = os.strerror(error.errno or 0).lower()
        raise click.ClickException(
            f"cannot listen on {address}, port {port}: {why}{cure}"
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Its connections inherit that.
    return listener


def _print_code(link: str) -> None:
    import segno

    drawn = io.StringIO()
    segno.make(link, micro=False).terminal(drawn, compact=True)
    # Its light modules are drawn in the text's colour, so on a light terminal it would be inverted.
    say("Or scan this with a phone on the same network:")
    for line in drawn.getvalue().splitlines():
        say(f"\x1b[97;40m{line}\x1b[0m")
