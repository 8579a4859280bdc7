"""Which agent a call or a request is for: the one at its path, else the one with the number called, else the first."""

import logging
import re
import time
from collections.abc import Iterable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from starlette.responses import RedirectResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from ringfence import RingfenceError

from ..call.engine import Engine
from .plan import is_path, number_key

log = logging.getLogger("ringfence")
WARN_EVERY_S = 10.0
# A host application leaves its own router, dependencies and telemetry in the scope.
ASGI_KEYS = "type asgi http_version method scheme query_string headers client server subprotocols extensions".split()


class Routing:
    def __init__(self, keyed: Sequence[tuple[str, Engine]]) -> None:
        """Each key is a number, a path or empty. An engine may have several."""
        self.engines = list(dict.fromkeys(engine for _, engine in keyed))
        self.first = self.engines[0]
        self.numbers = {key: engine for key, engine in keyed if key and not is_path(key)}
        self.paths = {key: engine for key, engine in keyed if is_path(key)}
        self._by_number = {number_key(key): engine for key, engine in self.numbers.items()}
        self._warned_at = -WARN_EVERY_S
        for engine in self.engines if len(self.engines) > 1 else ():
            if engine not in self.paths.values():
                name = engine.parts.runtime.agent.name
                path = "/agents/" + re.sub(r"[^A-Za-z0-9_-]", "-", name)
                if self.paths.setdefault(path, engine) is not engine:
                    raise RingfenceError(f"Two agents would be at {path}. Give {name!r} a path of its own.")

    def path_of(self, engine: Engine) -> str:
        return next((path for path, each in self.paths.items() if each is engine), "")

    def by_path(self, path: str) -> tuple[str, Engine | None]:
        matching = (each for each in self.paths if path == each or path.startswith(each + "/"))
        longest = max(matching, key=len, default="")
        return longest, self.paths.get(longest)

    def by_number(self, called: str | None) -> Engine:
        for key in (called, called.partition("@")[0]) if called else ():  # a SIP user, at any host
            if engine := self._by_number.get(number_key(key)):
                return engine
        is_meant = self.first not in self.numbers.values() or len(self.engines) == 1
        if called and not is_meant and (now := time.monotonic()) - self._warned_at >= WARN_EVERY_S:
            self._warned_at = now
            log.warning("no agent has the number %s, so %r answers it", called, self.first.parts.runtime.agent.name)
        return self.first

    def check_paths(self, taken: Iterable[str]) -> None:
        """`taken` are the paths of the server's own routes."""
        own = {path.split("/")[1] for path in taken}
        for path in self.paths:
            if path.split("/")[1] in own:
                raise RingfenceError(f"An agent cannot be at {path}, where the server has routes of its own.")


@dataclass(frozen=True)
class Arrival:
    """Where a request came in. Nothing here is taken from its headers."""

    mount: str = ""  # the prefix under which an application has mounted the server
    path: str = ""  # of an agent, within that
    engine: Engine | None = None  # if the path names one
    address: Sequence[Any] | None = None  # the host and port of our end of the connection


arrival = ContextVar("arrival", default=Arrival())  # noqa: B039 (it is frozen)


class StripPrefixes:
    """Middleware, after which routes see the same paths wherever they are mounted, and for whichever agent."""

    def __init__(self, app: ASGIApp, routing: Routing) -> None:
        self._app, self._routing = app, routing

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        mount, whole = scope.get("root_path", "").rstrip("/"), scope["path"]
        # Servers differ on whether the path includes its root.
        within = whole.removeprefix(mount) if whole == mount or whole.startswith(mount + "/") else whole
        path, engine = self._routing.by_path(within)
        if within == path and scope["type"] == "http":  # the page's links are relative
            await RedirectResponse(f"./{quote(whole.rpartition('/')[2])}/")(scope, receive, send)
            return
        ours = {key: scope[key] for key in ASGI_KEYS if key in scope} | {"path": within.removeprefix(path) or "/"}
        token = arrival.set(Arrival(quote(mount), path, engine, scope.get("server")))
        try:
            await self._app(ours, receive, send)
        finally:
            arrival.reset(token)
