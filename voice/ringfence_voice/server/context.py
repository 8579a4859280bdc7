"""What the server's routes and transports share."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from ringfence.api.party import Party
from ringfence.common.tasks import Tasks
from ringfence.runtime.runtime import Runtime

from ..call.active_call import ActiveCall
from ..call.engine import Engine
from ..call.line import Line
from ..transports.tickets import Tickets
from .access import Access
from .admission import Admission, CallSlot
from .metrics import Metrics
from .settings import ServerSettings

Dialler = Callable[[str], Awaitable[str]]  # from a number to a call's id


class NotPlaced(Exception):
    """An outbound call that the far end, or the way to it, refused."""


@dataclass
class Site:
    engine: Engine
    settings: ServerSettings
    local_url: str
    access: Access
    admission: Admission
    metrics: Metrics
    is_demo: bool = False
    diallers: dict[str, Dialler] = field(default_factory=dict)
    tasks: Tasks = field(default_factory=Tasks)

    @property
    def runtime(self) -> Runtime:
        return self.engine.parts.runtime

    @property
    def url(self) -> str:
        """From the settings and never from a request, whose Host a proxy or an attacker may have changed."""
        return self.settings.public_url.rstrip("/") or self.local_url

    @property
    def prefix(self) -> str:
        return urlsplit(self.url).path

    def tickets(self, kind: str) -> Tickets:
        return Tickets(self.runtime.store, kind)

    def answer(self, slot: CallSlot, line: Line, party: Party) -> ActiveCall:
        call = self.engine.answer(line, party)
        call.finished.add_done_callback(slot.release)
        self.metrics.follow(call, slot.transport)
        return call
