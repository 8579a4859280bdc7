"""What the server's routes share."""

from dataclasses import dataclass, field
from typing import Protocol
from urllib.parse import urlsplit

from ringfence.tasks import Tasks

from ..call import Call
from ..engine import Engine
from ..settings import ServerSettings
from .access import Access


class Connecting(Protocol):
    call: Call | None


@dataclass
class Site:
    engine: Engine
    settings: ServerSettings
    local_url: str
    access: Access
    is_demo: bool = False
    connecting: set[Connecting] = field(default_factory=set)  # lines that hold a place before their call begins
    tasks: Tasks = field(default_factory=Tasks)

    @property
    def url(self) -> str:
        """From the settings and never from a request, whose Host a proxy or an attacker may have changed."""
        return self.settings.public_url.rstrip("/") or self.local_url

    @property
    def prefix(self) -> str:
        return urlsplit(self.url).path

    @property
    def is_full(self) -> bool:
        live = sum(not call.ended for call in self.engine.calls)
        return live + sum(line.call is None for line in self.connecting) >= self.settings.max_calls
