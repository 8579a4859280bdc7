"""Closing mounted servers when their application stops, whether or not it runs their lifespan.

On a signal uvicorn cuts every WebSocket, and so every carrier's call, before any lifespan ends; and after SIGTERM it
dies without running exit handlers. So a signal is kept from the application's server until the calls are over.
"""

import contextlib
import os
import signal
import threading
from concurrent.futures import wait
from types import FrameType
from typing import Any

from .server_thread import ServerThread

CLOSE_WITHIN_S = 15.0
DRAIN_MARGIN_S = 10.0  # for the goodbyes
_running: dict[ServerThread, float] = {}  # with the time that each may take to drain
os.register_at_fork(after_in_child=_running.clear)


def stop_with_host(thread: ServerThread, drain_seconds: float) -> None:
    _running[thread] = drain_seconds + DRAIN_MARGIN_S
    thread.closed.add_done_callback(lambda _: _running.pop(thread, None))
    # `atexit` is too late: by then, the thread pools that write the last turns to the store take no more work.
    with contextlib.suppress(RuntimeError):
        threading._register_atexit(_close_all)  # type: ignore[attr-defined]
    if threading.current_thread() is threading.main_thread():
        for number in (signal.SIGINT, signal.SIGTERM):
            theirs = signal.getsignal(number)
            if theirs not in (None, signal.SIG_IGN) and not isinstance(theirs, _HeldSignal):
                signal.signal(number, _HeldSignal(theirs))


def _close_all(drain: bool = False) -> None:
    threads = dict(_running)
    for thread in threads:
        thread.stop(drain)
    wait([thread.closed for thread in threads], CLOSE_WITHIN_S + drain * max(threads.values(), default=0))


class _HeldSignal:
    """SIGTERM drains. SIGINT, or a SIGTERM while draining, ends the calls at once. One more is not held at all."""

    def __init__(self, theirs: Any) -> None:
        self._theirs, self._held, self._is_released = theirs, 0, False

    def __call__(self, number: int, frame: FrameType | None) -> None:
        drain = number == signal.SIGTERM and not self._held
        if self._is_released or not _running or self._held >= (2 if number == signal.SIGTERM else 1):
            self._pass_on(number, frame)
            return
        self._held += 1
        threading.Thread(target=self._release, args=[number, drain], daemon=True).start()

    def _release(self, number: int, drain: bool) -> None:
        _close_all(drain)
        if not self._is_released:
            self._is_released = True
            # A server that learns of signals in another way has stopped by now, and put the default handler back.
            if signal.getsignal(number) is self:
                signal.pthread_kill(threading.main_thread().ident or 0, number)

    def _pass_on(self, number: int, frame: FrameType | None) -> None:
        self._is_released = bool(self._held)
        if callable(self._theirs):
            self._theirs(number, frame)
        else:
            signal.signal(number, self._theirs)
            signal.raise_signal(number)
