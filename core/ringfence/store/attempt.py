"""One use of the store, which its caller may give up on. Once it has, nothing more is committed."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from ..common.errors import StoreError

PATIENCE_S = 10
_current: ContextVar["Attempt"] = ContextVar("attempt")


class Attempt:
    def __init__(self, lock_patience: float = PATIENCE_S) -> None:
        self._wait_until = time.monotonic() + lock_patience
        self._deciding = threading.Lock()
        self._abandoned = self._committed = False

    @staticmethod
    def current() -> "Attempt":
        return _current.get(None) or Attempt()

    @contextmanager
    def running(self) -> Iterator[None]:
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)

    @property
    def may_wait(self) -> bool:
        return not self._abandoned and time.monotonic() < self._wait_until

    def abandon(self) -> bool:
        """False if a commit has begun, so that it is too late to call this a failure."""
        with self._deciding:
            self._abandoned = True
            return not self._committed

    def begin_commit(self) -> None:
        with self._deciding:
            if self._abandoned:
                raise StoreError("The write was given up.")
            self._committed = True
