"""The service as a process: its memory, and what it tells systemd."""

import ctypes
import gc
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress


@contextmanager
def no_collections() -> Iterator[None]:
    """A batch makes many objects, all freed by their reference counts when it ends."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def give_back_memory() -> None:
    """glibc would keep for good what a backlog needed. Other C libraries have no such call."""
    with suppress(AttributeError):
        ctypes.CDLL(None).malloc_trim(0)


def notify(message: str) -> None:
    """Tell systemd, if it asked to be told."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sock:
            address = "\0" + address[1:] if address.startswith("@") else address
            sock.sendto(message.encode(), socket.MSG_DONTWAIT, address)
