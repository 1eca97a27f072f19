"""A network of its own for the Launchpad program, since Reverb listens on every interface and asks no password."""

import ctypes
import os
import socket
import struct
import subprocess
import sys
from pathlib import Path

from fewframes.config.errors import InputError
from fewframes.host.own_python import python_module

_CLONE_NEWUSER, _CLONE_NEWNET = 0x10000000, 0x40000000
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 0x1


def enter_private_network() -> None:
    """Leaves this process, and all that it starts, with nothing but a loopback interface. Needs a single thread."""
    import fcntl

    libc = ctypes.CDLL(None, use_errno=True)
    user, group = os.geteuid(), os.getegid()
    # Root needs no user namespace, and inside one it would lose its rights to other users' files.
    if libc.unshare(_CLONE_NEWNET) != 0:
        if libc.unshare(_CLONE_NEWUSER | _CLONE_NEWNET) != 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        for name, text in (("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1")):
            Path("/proc/self", name).write_text(text, encoding="ascii")
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))


def decide_isolation(isolate: str, platform: str) -> tuple[bool, list[str]]:
    """Whether the program gets a private network, and what the user should be told."""
    if isolate == "off":
        return False, []
    if platform == "tpu":
        obstacle, remedy = "a TPU needs the host's network", "Allow no inbound traffic to this VM but SSH"
    else:
        command, variables = python_module(__name__)
        probe = subprocess.run(command, env=variables, capture_output=True, text=True, check=False)
        if probe.returncode == 0:
            return True, []
        obstacle = f"this system refuses a network namespace ({probe.stderr.strip()[-200:]})"
        remedy = "Allow unprivileged user namespaces, or firewall this host"
    advice = f"{remedy}, or use `--runtime embedded`, which opens no port."
    if isolate == "on":
        raise InputError(f"The replay server cannot be isolated: {obstacle}. {advice}")
    return False, [
        f"Warning: other hosts and users can reach the replay server's port, because {obstacle}. {advice} "
        "`--isolate off` accepts the risk."
    ]


if __name__ == "__main__":
    try:
        enter_private_network()
    except OSError as error:
        sys.exit(f"error {error.errno} from the kernel")
