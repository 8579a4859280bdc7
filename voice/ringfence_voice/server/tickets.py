"""Short-lived values that can be claimed once."""

import secrets
import time
from typing import Generic, TypeVar

T = TypeVar("T")
MAX_OUTSTANDING = 100_000


class Tickets(Generic[T]):
    def __init__(self) -> None:
        self._outstanding: dict[str, tuple[float, T]] = {}

    def issue(self, value: T, life: float, token: str | None = None) -> str:
        now, outstanding = time.monotonic(), self._outstanding
        while outstanding and (
            outstanding[oldest := next(iter(outstanding))][0] < now or len(outstanding) >= MAX_OUTSTANDING
        ):
            del outstanding[oldest]
        token = token or secrets.token_urlsafe(24)
        outstanding[token] = (now + life, value)
        return token

    def peek(self, token: str) -> T | None:
        ticket = self._outstanding.get(token)
        return ticket[1] if ticket and ticket[0] >= time.monotonic() else None

    def redeem(self, token: str) -> T | None:
        value = self.peek(token)
        self._outstanding.pop(token, None)
        return value
