"""A fork shares its parent's sockets, pipes and file offsets, through which one call could read another's answer."""

import contextlib
import fcntl
import os
import socket
import stat
from collections.abc import Collection, Iterator

REOPENED_FLAGS = os.O_ACCMODE | os.O_APPEND | os.O_NONBLOCK | os.O_SYNC


def open_descriptors() -> Iterator[tuple[int, os.stat_result]]:
    for descriptor in map(int, os.listdir("/dev/fd")):
        with contextlib.suppress(OSError):  # the listing's own is closed by now
            yield descriptor, os.fstat(descriptor)


def detach_descriptors(keep: Collection[int]) -> None:
    """Put something of this process's own under each number. Other processes' copies are not disturbed."""
    output = [os.fstat(1), os.fstat(2)]
    for descriptor, status in list(open_descriptors()):
        if descriptor in keep or any(os.path.samestat(status, each) for each in output):
            continue
        try:
            own = _replacement(descriptor, status.st_mode)
        except OSError:
            own = _dead_connection()
        if own is not None:
            os.dup2(own, descriptor, os.get_inheritable(descriptor))
            os.close(own)


def _replacement(descriptor: int, mode: int) -> int | None:
    """None for what is safe to share."""
    if stat.S_ISCHR(mode) or stat.S_ISDIR(mode):
        return None
    if stat.S_ISREG(mode):
        return _reopened_file(descriptor)
    return _reopened_socket(descriptor) if stat.S_ISSOCK(mode) else _dead_connection()


def _dead_connection() -> int:
    """It polls as hung up, so a pool discards it. Reading it raises, so nobody takes silence for an answer."""
    return socket.socket(socket.AF_UNIX).detach()


def _reopened_file(descriptor: int) -> int | None:
    flags = fcntl.fcntl(descriptor, fcntl.F_GETFL)
    if flags & os.O_ACCMODE == os.O_WRONLY:  # a log, whose writers need the one offset
        return None
    offset = os.lseek(descriptor, 0, os.SEEK_CUR)
    own = os.open(f"/dev/fd/{descriptor}", flags & REOPENED_FLAGS)
    os.lseek(own, offset, os.SEEK_SET)
    return own


def _reopened_socket(descriptor: int) -> int:
    """A datagram socket, such as statsd's or syslog's, has no session, so a new one does as well."""
    # Told that it is non-blocking, Python does not set a default timeout's mode on what is still shared.
    with socket.socket(type=getattr(socket, "SOCK_NONBLOCK", 0), fileno=os.dup(descriptor)) as shared:
        if shared.getsockopt(socket.SOL_SOCKET, socket.SO_TYPE) != socket.SOCK_DGRAM:
            return _dead_connection()
        with socket.socket(shared.family, socket.SOCK_DGRAM) as own:
            own.setblocking(os.get_blocking(descriptor))
            with contextlib.suppress(OSError):  # it may have no peer
                own.connect(shared.getpeername())
            return own.detach()
