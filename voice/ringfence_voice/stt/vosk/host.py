"""The server's hold on the Vosk host and on the decoder processes that it forks. Vosk runs in no other process."""

import contextlib
import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
import weakref
from pathlib import Path
from typing import Any, ClassVar

from ...common.cores import instruction_sets

HUNG_AFTER_S = 5.0  # no request takes a tenth of this on a core that is free
KERNELS = {"SkylakeX": ("avx512f", "avx512cd", "avx512vl", "avx512bw", "avx512dq"), "Haswell": ("avx2", "fma")}


class DecoderDied(Exception):
    pass


class DecoderHung(Exception):
    pass


class CpuSpent(threading.local):
    """By decoder processes, on the present thread's requests."""

    seconds = 0.0


cpu_spent = CpuSpent()


class DecoderProcess:
    """For one thread at a time. It leaves when it is closed."""

    def __init__(self, connection: socket.socket) -> None:
        self.pid: int | None = None
        self._connection, self._link = connection, connection.makefile("rb")
        self._cpu = 0.0
        self.close = weakref.finalize(self, _close_all, self._link, connection)

    @property
    def is_alive(self) -> bool:
        try:
            self._connection.setblocking(False)
            return bool(self._connection.recv(1, socket.MSG_PEEK))
        except OSError as error:
            return isinstance(error, BlockingIOError)

    def ask(self, *request: object, within: float | None = None) -> Any:
        try:
            self._connection.settimeout(within or HUNG_AFTER_S)
            self._connection.sendall(pickle.dumps(request))
            answer, cpu = pickle.load(self._link)
        except TimeoutError:
            if self.pid:  # its end of the link is open, so the number is still its own
                with contextlib.suppress(ProcessLookupError):
                    os.kill(self.pid, signal.SIGKILL)
            self.close()
            raise DecoderHung from None
        except (OSError, EOFError, pickle.UnpicklingError):
            self.close()
            raise DecoderDied from None
        cpu_spent.seconds += cpu - self._cpu
        self._cpu = cpu
        return answer


class Host:
    """Started on first use, and again if it fails. Decoder processes outlive it."""

    shared: ClassVar["SharedHost | None"] = None  # under `--workers`
    users = 1  # server processes

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._requests: socket.socket | None = None

    def fork(self, model: str, folder: Path | None = None, within: float | None = None) -> DecoderProcess | None:
        """None if the model of that name is not loaded, and cannot be from `folder`."""
        requests = self._running()
        ours, theirs = socket.socketpair()
        process = DecoderProcess(ours)
        with theirs, contextlib.suppress(OSError):  # a dead host shows in the answer
            socket.send_fds(requests, [b"f"], [theirs.fileno()])
        try:
            process.pid = process.ask(model, folder and str(folder), within=within)
        except (DecoderDied, DecoderHung):
            self._give_up_on(requests)
            raise
        if not process.pid:
            process.close()
        return process if process.pid else None

    def _running(self) -> socket.socket:
        with self._lock:
            if not self._requests:
                self._requests, theirs = socket.socketpair()
                with theirs:
                    self._process = start_host(theirs)
                self._stop = weakref.finalize(self, stop_host, self._process, self._requests)
            return self._requests

    def _give_up_on(self, requests: socket.socket) -> None:
        with self._lock:
            if requests is self._requests:
                self._process.kill()
                self._stop()
                self._requests = None


class SharedHost(Host):
    """The supervisor's, which keeps it running."""

    def __init__(self, requests: socket.socket, users: int) -> None:
        super().__init__()
        self._requests, self.users = requests, users

    def _give_up_on(self, requests: socket.socket) -> None:
        """Requests wait in the socket for the supervisor's next host."""


def start_host(requests: socket.socket) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-P", str(Path(__file__).with_name("host_main.py")), str(requests.fileno())],
        pass_fds=[requests.fileno()],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        env=_matrix_kernels() | os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        process_group=0,  # Ctrl-C is for the server to act on
    )


def _matrix_kernels() -> dict[str, str]:
    """Vosk's OpenBLAS goes by a processor's model, and gives one that is newer than itself slower code."""
    present = instruction_sets()
    return next(({"OPENBLAS_CORETYPE": name} for name, needed in KERNELS.items() if present.issuperset(needed)), {})


def stop_host(process: subprocess.Popen[bytes], requests: socket.socket) -> None:
    """Closing the socket tells the host to kill its decoder processes and leave."""
    with requests, contextlib.suppress(OSError):
        requests.shutdown(socket.SHUT_RDWR)  # a fork of this process may hold a copy
    try:
        process.wait(1)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


def _close_all(*ends: Any) -> None:
    for each in ends:
        each.close()
