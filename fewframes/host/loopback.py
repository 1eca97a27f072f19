"""Keeping other hosts away from a server that listens on every interface, where there is no private network."""

import ctypes
import socket
import struct
from collections.abc import Iterator
from contextlib import contextmanager

import psutil

_SO_ATTACH_REUSEPORT_CBPF = 51
_RETURN_ZERO = struct.pack("HBBI", 0x06, 0, 0, 0)  # A whole BPF program.
_GUARD_BACKLOG = 1  # Linux queues one connection more than this.


def free_port() -> int:
    """A port that nothing uses, found without listening on it."""
    with socket.socket() as handle:
        handle.bind(("", 0))
        return handle.getsockname()[1]


def bind_to_loopback(handle: socket.socket) -> None:
    """Makes the socket deaf to other interfaces. Before Linux 5.7 only root may."""
    handle.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")


@contextmanager
def loopback_only(port: int) -> Iterator[None]:
    """The server that this process starts on that port, inside the block, never accepts another host.

    Its socket can be bound to the loopback interface only once it listens. Until then guards take the port's packets
    and drop them, so a local client just tries again. The server must set SO_REUSEPORT, as gRPC does.
    """
    # Plain descriptors, so that the guards last as long as the process if anything below fails.
    # IPv6 is first, since each guard is filled through 127.0.0.1, and an IPv4 socket would take those connections.
    families = [socket.AF_INET6, socket.AF_INET] if socket.has_dualstack_ipv6() else [socket.AF_INET]
    guards = [_guard(family, port) for family in families]
    yield
    for connection in psutil.Process().net_connections("tcp"):
        if connection.status == psutil.CONN_LISTEN and connection.laddr.port == port and connection.fd not in guards:
            with socket.fromfd(connection.fd, connection.family, connection.type) as handle:
                bind_to_loopback(handle)
    for descriptor in guards:
        socket.close(descriptor)


def _guard(family: socket.AddressFamily, port: int) -> int:
    """The descriptor of the first socket on the port. The BPF program sends it every connection to the port.

    Its queue is full, so Linux drops those connections. A filter could drop them too, but on a TCP socket recent
    kernels allow one only with CAP_NET_ADMIN.
    """
    code = ctypes.create_string_buffer(_RETURN_ZERO)
    program = struct.pack("HP", 1, ctypes.addressof(code))
    with socket.socket(family) as guard:
        if family == socket.AF_INET6:
            guard.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)  # As gRPC's, or they form no group.
        guard.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        guard.bind(("", port))
        guard.listen(_GUARD_BACKLOG)
        for _ in range(_GUARD_BACKLOG + 1):
            socket.create_connection(("127.0.0.1", port)).close()
        guard.setsockopt(socket.SOL_SOCKET, _SO_ATTACH_REUSEPORT_CBPF, program)
        return guard.detach()
