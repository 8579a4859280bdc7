"""A fork server forked from the user's own program, whose agent then needs no name that could be imported."""

import contextlib
import io
import os
import signal
import socket
import stat
import sys
import warnings

from ..api.agent import AgentConfig
from ..common.output import unbuffered_text
from . import fork_server_main
from .fork_server import ForkServer, Process
from .inherited_descriptors import detach_descriptors, open_descriptors
from .worker_main import leave

_programs_streams: list[object] = []  # kept, since dropping one would flush it


class EmbeddedForkServer(ForkServer):
    def __init__(self, agent: AgentConfig) -> None:
        super().__init__(agent.name)
        self._agent = agent

    def _start(self, control: socket.socket) -> Process:
        relays = {output: self._relay_to(output) for output in (1, 2)}
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # about threads: see the docs
            pid = os.fork()
        if pid == 0:
            try:
                _print_to(relays)
                _disown(keep=control.fileno())
                fork_server_main.serve(self._agent, control)
            finally:
                leave(1)
        return _Fork(pid)


def _print_to(relays: dict[int, int]) -> None:
    for descriptor, status in list(open_descriptors()):
        for output in relays if descriptor not in relays and stat.S_ISFIFO(status.st_mode) else ():
            with contextlib.suppress(OSError):
                if os.path.sameopenfile(descriptor, output):  # a log that was opened as /dev/stdout
                    os.dup2(relays[output], descriptor)
    for output, relay in relays.items():
        os.dup2(relay, output)
    # A buffer would be lost with its worker, or repeat what the program had yet to write.
    _programs_streams.extend((sys.stdout, sys.stderr))
    sys.stdout, sys.stderr = (unbuffered_text(io.FileIO(output, "w", closefd=False)) for output in relays)


def _disown(keep: int) -> None:
    """Let go of the program's signals and connections, or they would stay open when it closed them."""
    os.setpgid(0, 0)
    signal.set_wakeup_fd(-1)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)
    detach_descriptors([keep])


class _Fork:
    def __init__(self, pid: int) -> None:
        self._pid: int | None = pid

    def poll(self) -> int | None:
        try:
            if self._pid and os.waitpid(self._pid, os.WNOHANG)[0] == 0:
                return None
        except ChildProcessError:
            pass
        self._pid = None
        return 0

    def wait(self, timeout: float | None = None) -> None:
        """It runs none of the user's code, so it leaves as soon as it is told to."""
        if pid := self._pid:
            self._pid = None
            with contextlib.suppress(ChildProcessError):
                os.waitpid(pid, 0)

    def kill(self) -> None:
        if self._pid:
            os.kill(self._pid, signal.SIGKILL)
