"""RFC 4028: one side refreshes the call now and then, and the other ends it if that stops."""

from dataclasses import dataclass
from typing import Self

from .messages import Message, Refusal, parameter

SHORTEST_S = 90


@dataclass(frozen=True)
class SessionTimer:
    seconds: int
    ours: bool  # to refresh

    @classmethod
    def asked_in(cls, request: Message) -> Self | None:
        """Raises Refusal."""
        if (seconds := request.seconds("Session-Expires")) is None:
            return None
        if seconds < SHORTEST_S:
            raise Refusal(422, ("Min-SE", SHORTEST_S))
        # A proxy may have asked on behalf of a peer that knows nothing of timers.
        refresher = parameter(request.get("Session-Expires"), "refresher").lower()
        return cls(seconds, not _knows_timers(request) or refresher == "uas")

    @classmethod
    def granted_in(cls, response: Message) -> Self | None:
        if (seconds := response.seconds("Session-Expires")) is None:
            return None
        return cls(max(seconds, SHORTEST_S), parameter(response.get("Session-Expires"), "refresher").lower() != "uas")

    def granting(self, request: Message) -> list[tuple[str, object]]:
        expires = ("Session-Expires", f"{self.seconds};refresher={'uas' if self.ours else 'uac'}")
        return [expires, *[("Require", "timer")] * _knows_timers(request)]

    @property
    def refreshing(self) -> tuple[str, object]:
        return "Session-Expires", f"{self.seconds};refresher=uac"

    @property
    def due_in(self) -> float:
        return self.seconds / 2 if self.ours else self.seconds - min(32, self.seconds / 3)


def _knows_timers(request: Message) -> bool:
    return "timer" in request.tokens("Supported") + request.tokens("Require")
