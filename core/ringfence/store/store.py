"""What lasts between calls. SQLAlchemy is slow to import, so it is left until the store is first used."""

import asyncio
import logging
import tempfile
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, Any, TypeVar

from ..api.party import Party
from ..common.errors import StoreError

if TYPE_CHECKING:
    from .tables import Tables

T = TypeVar("T")
log = logging.getLogger("ringfence")
THREADS = 8
MAX_UNWRITTEN_TURNS = 10_000
WRITE_AFTER_S = 0.25  # by then the reply is on its way, and other calls' turns can share the transaction
RETRY_AFTER_S = 5.0
TURN_PATIENCE_S = 3.0  # for what a turn can do without


class Store:
    """One agent's part of a database. With no URL it is a sandbox: empty, and thrown away when closed."""

    def __init__(self, url: str | None, agent: str) -> None:
        self.url = url
        self._agent = agent
        self._tables: Tables | None = None
        self._opened = ExitStack()
        self._opening, self._scheduling, self._flushing = threading.Lock(), threading.Lock(), threading.Lock()
        self._closed = False
        self._threads = ThreadPoolExecutor(THREADS, "store")
        self._unwritten: deque[dict[str, Any]] = deque()
        self._timer: threading.Timer | None = None

    def open(self) -> "Tables":
        with self._opening:
            if self._tables is None:
                from .database import Database
                from .tables import Tables

                url = self.url or self._opened.enter_context(tempfile.TemporaryDirectory()) + "/sandbox.db"
                database = Database(url)
                self._opened.callback(database.close)
                self._tables = Tables(database, self._agent)
            return self._tables

    async def run(self, work: Callable[["Tables"], T], patience: float | None = None) -> T:
        """Use the database from the event loop without holding it up. Raises StoreError."""
        try:
            async with asyncio.timeout(patience):
                return await asyncio.get_running_loop().run_in_executor(self._threads, lambda: work(self.open()))
        except TimeoutError:
            raise StoreError(f"The store did not answer in {patience} s.") from None

    def ask(self, operation: str, arguments: dict[str, Any]) -> Any:
        """Carry out a request from `User` or `Data`. This blocks."""
        if operation == "history":
            self.flush()
        return self.open().operations[operation](**arguments)

    async def serve(self, operation: str, arguments: dict[str, Any], patience: float | None = None) -> Any:
        return await self.run(lambda _: self.ask(operation, arguments), patience)

    async def write_now(self, party: Party) -> None:
        """For a user who may come straight back, perhaps to another server."""
        if party.user_id and self._unwritten:
            with suppress(StoreError):
                await self.run(lambda _: self.flush(), TURN_PATIENCE_S)

    def record(self, turn: dict[str, Any]) -> None:
        """Have a finished turn written shortly."""
        if len(self._unwritten) < MAX_UNWRITTEN_TURNS:
            self._unwritten.append(turn)
        self._write_after(WRITE_AFTER_S)

    def _write_after(self, seconds: float) -> None:
        with self._scheduling:
            if self._timer is None and self._unwritten and not self._closed:
                self._timer = threading.Timer(seconds, self._write_due)
                self._timer.daemon = True
                self._timer.start()

    def _write_due(self) -> None:
        written = self.flush()
        self._timer = None
        self._write_after(WRITE_AFTER_S if written else RETRY_AFTER_S)

    def flush(self) -> bool:
        """Write the recorded turns. If the database is down, they wait for the next try."""
        with self._flushing:
            if turns := self._unwritten.copy():
                try:
                    self.open().turns.add(turns)
                except StoreError as error:
                    log.error("%d turn(s) are waiting to be logged: %s", len(turns), error)
                    return False
                for _ in turns:
                    self._unwritten.popleft()
            return True

    def close(self) -> None:
        self._closed = True
        if timer := self._timer:
            timer.cancel()
        if self.url is None:
            with self._flushing:
                self._unwritten.clear()
        self.flush()
        self._threads.shutdown(cancel_futures=True)
        self._opened.close()
