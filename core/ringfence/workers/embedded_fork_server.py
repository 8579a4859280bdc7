"""A fork server forked from the user's own program, whose agent then needs no name that could be imported."""

import contextlib
import os
import signal
import socket
import stat
import warnings

from ..api.agent import AgentConfig
from . import fork_server_main
from .fork_server import ForkServer, Process
from .worker_main import leave


class EmbeddedForkServer(ForkServer):
    def __init__(self, agent: AgentConfig) -> None:
        super().__init__(agent.name)
        self._agent = agent

    def _start(self, control: socket.socket) -> Process:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # about threads: see the docs
            pid = os.fork()
        if pid == 0:
            try:
                _disown(keep=control.fileno())
                fork_server_main.serve(self._agent, control)
            finally:
                leave(1)
        return _Fork(pid)


def _disown(keep: int) -> None:
    """Let go of the program's signals and connections, or they would stay open when it closed them."""
    os.setpgid(0, 0)
    signal.set_wakeup_fd(-1)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)
    null = os.open(os.devnull, os.O_RDWR)
    for descriptor in map(int, os.listdir("/dev/fd")):
        with contextlib.suppress(OSError):
            mode = os.fstat(descriptor).st_mode
            if descriptor not in (1, 2, keep) and (stat.S_ISSOCK(mode) or stat.S_ISFIFO(mode)):
                os.dup2(null, descriptor)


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
