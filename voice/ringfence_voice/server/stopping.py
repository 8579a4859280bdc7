"""The signals that stop a server, and how it leaves."""

import asyncio
import contextlib
import os
import signal
import threading
import time
from collections.abc import Callable, Coroutine, Iterator, Sequence

from ringfence.store import Store

EXIT_WITHIN_S = 8.0
LAST_LINE_S = 0.2


def on_stop_signals(handle: Callable[[signal.Signals], None]) -> None:
    under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    for number in (signal.SIGINT, signal.SIGTERM, *([] if under_nohup else [signal.SIGHUP])):
        asyncio.get_running_loop().add_signal_handler(number, handle, number)


class Stop:
    """SIGTERM or SIGHUP drains. SIGINT, or a SIGTERM while draining, stops at once."""

    def __init__(self, drain: Callable[[], Coroutine[None, None, None]]) -> None:
        self._drain = drain
        self._draining: asyncio.Task[None] | None = None
        self._due = asyncio.Event()
        on_stop_signals(self._signalled)

    def now(self, *_: object) -> None:
        self._due.set()

    def _signalled(self, number: signal.Signals) -> None:
        if number != signal.SIGINT and not self._draining:
            self._draining = asyncio.create_task(self._drain())
            self._draining.add_done_callback(self.now)
        elif number != signal.SIGHUP:  # which a closing terminal sends twice
            self.now()

    async def wait(self) -> None:
        await self._due.wait()
        if self._draining:
            self._draining.cancel()


def exit_status(stores: Sequence[Store]) -> int:
    return 1 if any(store.unwritten for store in stores) else 0


@contextlib.contextmanager
def exiting_before_long(stores: Sequence[Store], unless_closed: bool) -> Iterator[None]:
    """Once the calls are over. A thread that is stuck in a speech engine or the database would keep us alive."""

    def leave() -> None:
        for store in stores:
            store.unwritten.report_loss()
        time.sleep(LAST_LINE_S)
        os._exit(exit_status(stores))

    last_resort = threading.Timer(EXIT_WITHIN_S, leave)
    last_resort.daemon = True
    last_resort.start()
    try:
        yield
    finally:
        if unless_closed:
            last_resort.cancel()
