"""Refusing private addresses in the look-up that the socket uses, so that a second DNS answer cannot change them."""

import socket
from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address

from aiohttp import ThreadedResolver
from aiohttp.abc import ResolveResult

from ..errors import Rejected
from ..reasons import Reason

_NAT64 = IPv6Network("64:ff9b::/96")


def is_public(text: str) -> bool:
    try:
        address = ip_address(text)
    except ValueError:
        return False  # a form such as 127.1, which a socket would still connect to
    if isinstance(address, IPv6Address):
        if address.is_site_local:
            return False
        translated = IPv4Address(int(address) & 0xFFFFFFFF) if address in _NAT64 else None
        address = address.ipv4_mapped or address.sixtofour or translated or address
    return address.is_global and not address.is_multicast and not address.is_reserved


def refuse_private_literal(host: str) -> None:
    """Addresses are never looked up. This is also the check that holds behind a proxy, which resolves names itself."""
    is_address = ":" in host or host.replace(".", "").isdigit()
    if host == "localhost" or (is_address and not is_public(host)):
        raise _private_address_error(host)


class PublicOnlyResolver(ThreadedResolver):
    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        answers = await super().resolve(host, port, family)
        if not all(is_public(answer["host"]) for answer in answers):
            raise _private_address_error(host)
        return answers


def _private_address_error(host: str) -> Rejected:
    return Rejected(Reason.PRIVATE_ADDRESS, f"{host}; pass --allow-private to reach it", retryable=True)
