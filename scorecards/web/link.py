"""The link that lets phones in: its secret, and the addresses at which it can be reached."""

import os
import secrets
import socket
import tempfile
from contextlib import suppress
from hashlib import blake2b
from ipaddress import IPv4Address, IPv6Address, ip_address
from pathlib import Path

import psutil

_BYTES = 16
LOOPBACK, EVERYWHERE = "127.0.0.1", "0.0.0.0"


class Secret:
    """It is read at each use, so that a new link ends the old one in a running server too."""

    def __init__(self, directory: Path) -> None:
        self._file = directory / "link"
        # A browser shares cookies between ports, so each directory needs a name of its own.
        self.cookie = f"scorecards-{blake2b(os.fsencode(directory), digest_size=6).hexdigest()}"

    def read(self) -> str | None:
        with suppress(OSError, ValueError):
            if len(bytes.fromhex(text := self._file.read_text().strip())) >= _BYTES:
                return text
        return None

    def is_given(self, given: str | None) -> bool:
        secret = self.read()
        return bool(given and secret) and secrets.compare_digest(f"{given!a}", f"{secret!a}")

    def ensure(self, anew: bool) -> None:
        if anew or self.read() is None:
            with tempfile.NamedTemporaryFile(
                "w", dir=self._file.parent, prefix=".link-", delete=False
            ) as draft:
                print(secrets.token_hex(_BYTES), file=draft, flush=True)
                os.fsync(draft)
            os.replace(draft.name, self._file)
            folder = os.open(self._file.parent, os.O_RDONLY)
            os.fsync(folder)  # Or a power cut could bring the old link back.
            os.close(folder)

    def link(self, authority: str) -> str:
        return f"http://{authority}/?k={self.read()}"


def as_address(host: str) -> IPv4Address | IPv6Address | None:
    """None for a name."""
    with suppress(ValueError):
        return ip_address(host.strip("[]"))
    return None


def is_this_machine_only(host: str) -> bool:
    address = as_address(host)
    return address.is_loopback if address else host == "localhost"


def authority(host: str, port: int) -> str:
    return f"[{host.strip('[]')}]:{port}" if ":" in host else f"{host}:{port}"


def lan_addresses() -> list[str]:
    """The likeliest first. No packet is sent to find them, as a VPN would take it."""
    found, stats = [], psutil.net_if_stats()
    for interface, addresses in psutil.net_if_addrs().items():
        flags = stats[interface].flags if interface in stats and stats[interface].isup else None
        for own in addresses:
            if flags is not None and own.family == socket.AF_INET:
                address = IPv4Address(own.address)
                if address.is_private and not (address.is_loopback or address.is_link_local):
                    # Most home networks are at 192.168 or 10, and containers at 172.
                    usual = {192: 0, 10: 1}.get(address.packed[0], 2)
                    found.append(("pointopoint" in flags, usual, own.address))
    return [address for *_, address in sorted(found)]
