"""A network namespace with nothing but loopback, for the length of a `with` block.

Linux keeps a namespace for each thread, and hands it on to the threads and processes that this one starts.
So a mock server started inside the block shares it with the bots, and stays an object of the test's own.
"""

import contextlib
import ctypes
import fcntl
import os
import socket
import struct
import sys

CLONE_NEWNET = 0x40000000
SIOCSIFFLAGS, IFF_UP = 0x8914, 1
CURRENT = "/proc/thread-self/ns/net"


class NoNamespace(OSError):
    """This machine or user cannot make one."""


@contextlib.contextmanager
def loopback_only():
    """Yield the namespace's identity."""
    if sys.platform != "linux":
        raise NoNamespace("only Linux has network namespaces")
    libc = ctypes.CDLL(None, use_errno=True)  # os.unshare and os.setns need Python 3.12
    with open(CURRENT) as outside:
        # Joining the namespace that we are in shows that the way back is open.
        if libc.setns(outside.fileno(), CLONE_NEWNET) or libc.unshare(CLONE_NEWNET):
            raise NoNamespace(f"{os.strerror(ctypes.get_errno())}; it takes root, with CAP_SYS_ADMIN")
        try:
            with socket.socket() as control:
                fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
            yield current_namespace()
        finally:
            if libc.setns(outside.fileno(), CLONE_NEWNET):
                raise OSError(ctypes.get_errno(), "Cannot leave the test's network namespace")


def current_namespace():
    return os.readlink(CURRENT)
