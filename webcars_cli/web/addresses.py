"""Refusing private addresses where the socket opens, so that a second DNS answer cannot change them."""

import socket
from collections.abc import Iterable
from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address

import anyio
import httpcore

from ..errors import Rejected

_NAT64 = IPv6Network("64:ff9b::/96")


def is_public(text: str) -> bool:
    address = ip_address(text)
    if isinstance(address, IPv6Address):
        if address.is_site_local:
            return False
        translated = IPv4Address(int(address) & 0xFFFFFFFF) if address in _NAT64 else None
        address = address.ipv4_mapped or address.sixtofour or translated or address
    return address.is_global and not address.is_multicast and not address.is_reserved


def refuse_private_literal(host: str) -> None:
    """The check that still holds behind a proxy, which resolves names itself."""
    try:
        private = host == "localhost" or not is_public(host)
    except ValueError:
        return  # a name: checked on connecting
    if private:
        raise _refusal(host)


class PublicOnlyBackend(httpcore.AnyIOBackend):
    async def connect_tcp(
        self,
        host: str,
        port: int,
        timeout: float | None = None,
        local_address: str | None = None,
        socket_options: Iterable[httpcore.SOCKET_OPTION] | None = None,
    ) -> httpcore.AsyncNetworkStream:
        try:
            answers = await anyio.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        except OSError as error:
            raise httpcore.ConnectError(str(error)) from error
        addresses = [str(answer[4][0]) for answer in answers]
        if not all(map(is_public, addresses)):
            raise _refusal(host)
        failure: Exception = httpcore.ConnectError(f"{host} has no address")
        for address in addresses:
            try:
                return await super().connect_tcp(address, port, timeout, local_address, socket_options)
            except (httpcore.ConnectError, httpcore.ConnectTimeout) as error:
                failure = error
        raise failure


def _refusal(host: str) -> Rejected:
    return Rejected("private-address", f"{host}; pass --allow-private to reach it", retryable=True)
