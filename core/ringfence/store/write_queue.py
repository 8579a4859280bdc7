"""Finished turns and news of calls that are waiting to be written, in batches and off the event loop."""

import logging
import threading
from collections import Counter, deque
from collections.abc import Callable, Collection
from typing import Any

from ..common.errors import StoreError
from .attempt import PATIENCE_S, Attempt

log = logging.getLogger("ringfence")
MAX_UNWRITTEN = 10_000
WRITE_AFTER_S = 0.25  # by then the reply is on its way, and other calls' turns can share the transaction
RETRY_AFTER_S = 5.0
CLOSE_WITHIN_S = 5.0
Record = dict[str, Any]


class WriteQueue:
    def __init__(self, write: Callable[[Collection[Record]], None]) -> None:
        self._write = write
        self._unwritten: deque[Record] = deque()
        self._dropped = Counter[bool]()  # turns and others, since the last report
        self._scheduling, self._flushing = threading.Lock(), threading.Lock()
        self._timer: threading.Timer | None = None
        self._attempt = Attempt()
        self._closed = self._loss_reported = False

    def __len__(self) -> int:
        return len(self._unwritten)

    def add(self, record: Record) -> None:
        with self._scheduling:
            if len(self._unwritten) < MAX_UNWRITTEN:
                self._unwritten.append(record)
            else:
                self._dropped["turn" in record] += 1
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

    def flush(self, patience: float = PATIENCE_S) -> bool:
        """If the database is down, or locked for longer than `patience`, the turns wait for the next try."""
        attempt = Attempt(patience)
        self._report_dropped()
        if not self._flushing.acquire(timeout=patience):
            return False
        try:
            if records := self._unwritten.copy():
                self._attempt = attempt
                with attempt.running():
                    self._write(records)
                for _ in records:
                    self._unwritten.popleft()
        except StoreError as error:
            log.error("%s are waiting to be logged: %s", _in_words(_count(records)), error)
            return False
        finally:
            self._flushing.release()
        return True

    def _report_dropped(self) -> None:
        with self._scheduling:
            dropped, self._dropped = self._dropped, Counter()
        if dropped:
            log.error("%s were lost, since %d were already waiting to be logged", _in_words(dropped), MAX_UNWRITTEN)

    def discard(self) -> None:
        with self._flushing:
            self._unwritten.clear()

    def close(self) -> None:
        """A last try. What is in the queue afterwards has been lost."""
        if not self._closed:
            self._closed = True
            if timer := self._timer:
                timer.cancel()
            if not self.flush(CLOSE_WITHIN_S):
                self._attempt.abandon()
                self.report_loss()

    def report_loss(self) -> None:
        if self._unwritten and not self._loss_reported:
            self._loss_reported = True
            lost = _in_words(_count(self._unwritten.copy()))
            log.error("%s were lost: the store could not be written before stopping", lost)


def _count(records: Collection[Record]) -> Counter[bool]:
    return Counter("turn" in record for record in records)


def _in_words(are_turns: Counter[bool]) -> str:
    return f"{are_turns[False]} update(s) to calls and " * bool(are_turns[False]) + f"{are_turns[True]} turn(s)"
