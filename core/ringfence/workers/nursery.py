"""The process that imports the agent once, and forks a worker for each socket that the server hands it."""

import contextlib
import gc
import os
import signal
import socket
import sys

from ..errors import RingfenceError
from ..loading import load_agent
from . import jobs, wire
from .child import Child, Preparer, leave


def main(prepare: Preparer = jobs.prepare) -> None:
    control, reference = socket.socket(fileno=int(sys.argv[1])), sys.argv[2]
    control.set_inheritable(False)
    try:
        agent = load_agent(reference)
    except RingfenceError as error:
        control.sendall(wire.pack({"error": str(error)}))
        return
    gc.freeze()  # or each worker's collector would touch, and so copy, every shared page
    children: set[int] = set()
    signal.signal(signal.SIGCHLD, lambda *_: _reap(children))
    with contextlib.suppress(ConnectionError):
        control.sendall(wire.pack({}))
        while descriptors := socket.recv_fds(control, 1, 1)[1]:
            with socket.socket(fileno=descriptors[0]) as link, contextlib.suppress(OSError):
                link.set_inheritable(False)
                if (pid := os.fork()) == 0:
                    try:
                        control.close()
                        os.setpgid(0, 0)
                        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                        Child(agent, link, prepare).serve()
                    finally:
                        leave(1)
                children.add(pid)
    # The server has gone, perhaps without warning.
    for pid in list(children):
        kill_group(pid)
    leave(0)


def _reap(children: set[int]) -> None:
    with contextlib.suppress(ChildProcessError):
        while pid := os.waitpid(-1, os.WNOHANG)[0]:
            if pid in children:
                children.discard(pid)
                kill_group(pid)


def kill_group(pid: int) -> None:
    """Kill a worker together with any programs that it started."""
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, signal.SIGKILL)
