"""The process that imports the agent once, and forks a worker for each socket that the server hands it."""

import contextlib
import gc
import importlib
import logging
import os
import signal
import socket
import sys
from pathlib import Path
from typing import Any, NoReturn

from ..api.agent import AgentConfig
from ..common.errors import RingfenceError
from ..common.failure import without_error_messages
from ..common.uncaught import log_uncaught_errors
from ..loading.importing import load_agent
from ..versions.processor_chain import declared
from . import jobs, wire
from .inherited_descriptors import detach_descriptors
from .inherited_objects import InheritedObjects
from .worker_main import Preparer, WorkerMain, leave


def main(prepare: Preparer = jobs.prepare) -> None:
    descriptor, reference, *root = sys.argv[1:]
    control = socket.socket(fileno=int(descriptor))
    control.set_inheritable(False)
    try:
        agent = load_agent(reference, *map(Path, root))
    except RingfenceError as error:
        control.sendall(wire.pack({"error": str(error)}))
        return
    serve(agent, control, prepare)


def serve(agent: AgentConfig, control: socket.socket, prepare: Preparer = jobs.prepare) -> NoReturn:
    _hide_error_messages()
    if agent.mcp_servers:
        importlib.import_module(".mcp_client", __package__)  # slow, so once for all workers
    inherited = InheritedObjects()
    processors = [(processor.kind, processor.name) for processor in declared(agent)]
    gc.freeze()  # or each worker's collector would touch, and so copy, every shared page
    children: set[int] = set()
    signal.signal(signal.SIGCHLD, lambda *_: _reap(children))
    with contextlib.suppress(ConnectionError):
        control.sendall(wire.pack({"processors": processors, "unusable": inherited.unusable()}))
        while descriptors := socket.recv_fds(control, 1, 2)[1]:
            link, store_link = (socket.socket(fileno=each) for each in descriptors)
            with link, store_link, contextlib.suppress(OSError):
                if (pid := os.fork()) == 0:
                    try:
                        control.close()
                        link.set_inheritable(False)
                        store_link.set_inheritable(False)
                        os.setpgid(0, 0)
                        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                        detach_descriptors(keep=descriptors)
                        inherited.renew()
                        WorkerMain(agent, link, store_link, prepare).serve()
                    except Exception:
                        logging.getLogger("ringfence").exception("a worker failed")
                    finally:
                        leave(1)
                children.add(pid)
    # The server has gone, perhaps without warning.
    for pid in list(children):
        kill_group(pid)
    leave(0)


def _hide_error_messages() -> None:
    """From every log record, since handlers here are the user's, and may be added at any time."""
    make_record = logging.getLogRecordFactory()

    def make_safe_record(*arguments: Any, **options: Any) -> logging.LogRecord:
        without_error_messages(record := make_record(*arguments, **options))
        return record

    logging.setLogRecordFactory(make_safe_record)
    log_uncaught_errors()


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
