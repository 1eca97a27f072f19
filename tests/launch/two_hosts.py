"""Two hosts on one wire, made of network namespaces. It runs as a script, as the root of a private user namespace.

`watch allowed|refused COMMAND...` runs the command on the first host, and prints what listened there and what the
second host reached. `window` starts a Reverb server, and prints who reaches it at each stage.
"""

import ctypes
import json
import os
import select
import socket
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryFile

_CLONE_NEWNET = 0x40000000
ADDRESSES = ("10.77.0.1", "fd77::1")
_libc = ctypes.CDLL(None)


def _new_host():
    assert _libc.unshare(_CLONE_NEWNET) == 0
    return os.open("/proc/self/ns/net", os.O_RDONLY)


def _enter(host):
    assert _libc.setns(host, _CLONE_NEWNET) == 0


def wire():
    """Leaves this process on the first host. Returns both."""
    second, first = _new_host(), _new_host()
    subprocess.run(
        f"ip link add eth0 type veth peer name eth1 netns /proc/{os.getpid()}/fd/{second}".split(), check=True
    )
    for host, device, number in ((second, "eth1", 2), (first, "eth0", 1)):
        _enter(host)
        steps = [f"addr add 10.77.0.{number}/24 dev {device}", f"addr add fd77::{number}/64 dev {device} nodad"]
        steps += [f"link set {device} up", "link set lo up"]
        subprocess.run(["ip", "-batch", "-"], input="\n".join(steps), text=True, check=True)
    return first, second


def connects(address, port, seconds):
    with socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET) as handle:
        handle.setblocking(False)
        handle.connect_ex((address, port))
        is_settled = bool(select.select([], [handle], [], seconds)[1])
        return is_settled and handle.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR) == 0


def reached_from_outside(hosts, port, seconds):
    _enter(hosts[1])
    try:
        return [address for address in ADDRESSES if connects(address, port, seconds)]
    finally:
        _enter(hosts[0])


def listening_ports():
    lines = [line.split() for name in ("tcp", "tcp6") for line in Path("/proc/net", name).read_text().splitlines()]
    return {int(fields[1].rpartition(":")[2], 16) for fields in lines if fields[3] == "0A"}


def watch(namespaces, *command):
    hosts, ports, reached = wire(), set(), set()
    with socket.create_server(("", 0), family=socket.AF_INET6, dualstack_ipv6=True) as control:
        assert listening_ports() == {port := control.getsockname()[1]}
        assert reached_from_outside(hosts, port, 10) == list(ADDRESSES)
    if namespaces == "refused":
        Path("/proc/sys/user/max_net_namespaces").write_text("0")  # A limit of this user namespace alone.
        command = ("setpriv", "--bounding-set=-all", "--inh-caps=-all", *command)  # No more rights than any user has.
    with TemporaryFile("w+") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
        while process.poll() is None:
            ports |= listening_ports()
            reached.update(address for port in ports for address in reached_from_outside(hosts, port, 0.01))
            time.sleep(0.005)
        output.seek(0)
        return {"status": process.returncode, "output": output.read(), "ports": len(ports), "reached": list(reached)}


def window():
    hosts = wire()
    from fewframes.host.loopback import free_port, loopback_only
    from fewframes.reverb_tables import libpython

    libpython.preload()
    import reverb

    def serve(port):
        return reverb.Server([reverb.Table.queue("queue", 1)], port)

    plain = serve(free_port())
    seen = {"plain": reached_from_outside(hosts, plain.port, 10)}
    with loopback_only(port := free_port()):
        server = serve(port)
        seen["starting"] = reached_from_outside(hosts, port, 0.5)
    seen["started"] = reached_from_outside(hosts, port, 0.5)
    return seen | {"tables": list(server.localhost_client().server_info())}


if __name__ == "__main__":
    print(json.dumps({"watch": watch, "window": window}[sys.argv[1]](*sys.argv[2:])))
