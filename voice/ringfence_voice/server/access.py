"""Who holds the API key, and who may start a WebRTC call."""

import hmac

from fastapi import HTTPException, Request

from ringfence.api.party import Party

from ..common.addresses import is_loopback, origin_of
from ..transports.tickets import Tickets, party_in
from .routing import Routing, arrival
from .settings import ServerSettings

PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-real-ip")


class Access:
    def __init__(self, settings: ServerSettings, routing: Routing) -> None:
        self._settings, self._first = settings, routing.first
        runtimes = {engine: engine.parts.runtime for engine in routing.engines}
        self._tokens = {engine: Tickets(each.store, "call", each.agent.name) for engine, each in runtimes.items()}

    @property
    def tokens(self) -> Tickets:
        """A token is good only for the agent at whose path it was minted."""
        return self._tokens[arrival.get().engine or self._first]

    async def admit(self, request: Request, spend: bool = False) -> Party:
        """The caller, if they have the key or a call token, or need neither."""
        self._check_origin(request)
        if (token := _bearer(request)) and not (self._settings.api_key and self.is_operator(request)):
            ticket = await self.tokens.redeem(token) if spend else (await self.tokens.peek(token)).get(token)
            if party := party_in(ticket):
                return party
        self.require_key(request)
        return Party()

    def is_operator(self, request: Request) -> bool:
        if key := self._settings.api_key:
            return hmac.compare_digest(_bearer(request).encode(), key.encode())
        return self._settings.is_local and _is_from_this_machine(request)

    def require_key(self, request: Request) -> None:
        self._check_origin(request)
        if not self.is_operator(request):
            problem = (
                "This needs the API key, or for a call, a token that is unused and has not expired."
                if self._settings.api_key
                else "Beyond this machine, this needs a credential. Start the server with RINGFENCE_API_KEY set."
            )
            raise HTTPException(401, problem, {"WWW-Authenticate": "Bearer"})

    def _check_origin(self, request: Request) -> None:
        origin, settings = request.headers.get("origin"), self._settings
        own = origin and origin.partition("://")[2] == request.headers.get("host")
        if origin and not own and origin not in (*settings.allow_origins, origin_of(settings.public_url)):
            raise HTTPException(403, "Pages from this origin may not start calls. See --allow-origins.")


def _bearer(request: Request) -> str:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def _is_from_this_machine(request: Request) -> bool:
    """A tunnel, a proxy, or a hostile name that resolves to 127.0.0.1 all arrive on loopback too."""
    if any(name in request.headers for name in PROXY_HEADERS):
        return False
    # An application in which we are mounted listens where it likes, whatever --host says.
    return is_loopback(request.url.hostname or "") and bool(request.client and is_loopback(request.client.host))
