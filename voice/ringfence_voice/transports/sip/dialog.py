"""Our side of a relationship with one peer: whom requests go to, by which route, and with what credentials."""

import contextlib
import logging
import re
from dataclasses import dataclass, field
from typing import Self

from .digest import credentials_for, is_stale
from .locating import Hop, hop_to, locate
from .messages import Headers, Message, compose, new_tag, uri_in
from .network import Unreachable
from .peer import Peer
from .settings import SipSettings
from .transactions import Incoming, Outgoing, Transactions

log = logging.getLogger("ringfence")
METHODS = ("INVITE", "ACK", "CANCEL", "BYE", "OPTIONS", "UPDATE", "INFO", "NOTIFY")
CAPABILITIES = (("Allow", ", ".join(METHODS)), ("Supported", "timer"))
MAX_ATTEMPTS = 4  # enough for a proxy's challenge, a server's, and a stale nonce or a closed connection
MAX_WAYS = 2


@dataclass(eq=False)
class Dialog:
    transactions: Transactions
    settings: SipSettings
    call_id: str
    tag: str
    local: str  # our From, with its tag
    remote: str  # our To
    target: str
    peer: Peer  # where the call came from, or went to
    routes: list[str] = field(default_factory=list)
    sequence: int = 0
    established: bool = False
    problem: str = ""  # why the last request got no response
    _latest: Outgoing | None = None
    cancelled: bool = False

    @classmethod
    def answering(cls, transactions: Transactions, settings: SipSettings, invite: Incoming) -> Self:
        request = invite.request
        local, target = f"{request.get('To')};tag={invite.tag}", uri_in(request.get("Contact") or request.get("From"))
        dialog = cls(
            transactions, settings, request.call_id, invite.tag, local, request.get("From"), target, invite.peer
        )
        dialog.routes, dialog.established = _recorded_route(request), True
        return dialog

    def establish(self, answer: Message) -> None:
        self.remote, self.routes, self.established = answer.get("To"), _recorded_route(answer)[::-1], True

    def refresh_target(self, message: Message) -> None:
        self.target = uri_in(message.get("Contact")) or self.target

    def heard_from(self, peer: Peer) -> None:
        """A peer that has connected again may have no other way in."""
        ours = self.peer
        if ours.is_lost and (peer.address[0], peer.transport) == (ours.address[0], ours.transport):
            self.peer = peer

    @property
    def contact(self) -> tuple[str, str]:
        user, transport = f"{self.settings.sip_user}@" if self.settings.sip_user else "", self.peer.transport
        place = user + self.transactions.network.sent_by(self.peer)
        if transport == "TLS" and [*self.routes, self.target][0].lower().startswith("sips:"):
            return "Contact", f"<sips:{place}>"
        return "Contact", f"<sip:{place}{'' if transport == 'UDP' else f';transport={transport.lower()}'}>"

    async def ask(self, method: str, headers: Headers = (), body: bytes = b"", hurry: bool = False) -> Message | None:
        """The final response, or None, and then `problem` says why. A challenge is met, and an answer acknowledged."""
        credentials, may_reconnect, response = dict[str, str](), True, None
        for _ in range(MAX_ATTEMPTS):
            try:
                peer = await self._next_hop()
            except Unreachable as error:
                self.problem = f"cannot be reached at {error}"
                if self.established:
                    log.warning("SIP: a %s was not sent, since its peer %s", method, self.problem)
                return None
            if self.cancelled and not self.established:
                return None
            self.sequence += 1
            sequence, uri = self.sequence, self.target
            every = [*self._headers(method, sequence), *[self.contact] * (method != "BYE"), *headers]
            outgoing = self.transactions.request(method, uri, [*every, *credentials.items()], body, peer, hurry)
            self._latest = outgoing
            if (response := await outgoing.final) is None:
                self.problem = "closed the connection" if peer.is_lost else "did not respond"
                if method == "INVITE":
                    self.transactions.cancel(outgoing)  # in case it was only slow
                if not (peer.is_lost and may_reconnect and not outgoing.proceeding):
                    return None
                may_reconnect = False  # it was being closed as we wrote
                continue
            more = self._credentials_for(response, outgoing)
            if not more or (more.keys() <= credentials.keys() and not is_stale(response)):
                break  # servers ban an address that keeps trying a wrong password
            credentials |= more
        if method == "INVITE" and response and response.code < 300:
            await self._acknowledge(response, outgoing, sequence, credentials)
        return response

    @property
    def is_ringing(self) -> bool:
        return bool(self._latest and self._latest.proceeding)

    def cancel(self) -> None:
        """Give up the INVITE that is to begin the call. It may still be answered."""
        self.cancelled = True
        if self._latest:
            self.transactions.cancel(self._latest)

    def _credentials_for(self, response: Message, request: Outgoing) -> dict[str, str]:
        """Only the server that gave us the password may have us prove it."""
        settings = self.settings
        if not (settings.sip_password and request.peer.address[0] in self.transactions.network.server_addresses):
            return {}
        login = settings.sip_auth_user or settings.sip_user
        return credentials_for(response, request.uri, login, settings.sip_password)

    async def _acknowledge(self, answer: Message, invite: Outgoing, sequence: int, credentials: dict[str, str]) -> None:
        if not self.established:
            self.establish(answer)
        self.refresh_target(answer)
        with contextlib.suppress(Unreachable):
            peer = await self._next_hop()
            every = [*self.transactions.via(peer, f"z9hG4bK{new_tag()}"), *self._headers("ACK", sequence)]
            invite.ack = (compose(f"ACK {self.target} SIP/2.0", [*every, *credentials.items()]), peer)
            self.transactions.network.send(*invite.ack)

    def _headers(self, method: str, sequence: int) -> list[tuple[str, object]]:
        named = [("From", self.local), ("To", self.remote), ("Call-ID", self.call_id), ("CSeq", f"{sequence} {method}")]
        return [*(("Route", f"<{route}>") for route in self.routes), *named]

    async def _next_hop(self) -> Peer:
        """The first route or the target, if we would take calls from there. Otherwise, as behind NAT, the way back."""
        network, peer = self.transactions.network, self.peer
        hop = hop_to([*self.routes, self.target][0]) if self.established else None
        if peer.transport == "UDP":
            return Peer((hop.address, hop.usual_port)) if hop and hop.address and network.allows(hop.address) else peer
        if peer.is_connected:
            return peer
        *ways, last = await self._ways_to(hop) if hop else [peer]
        for way in ways:
            with contextlib.suppress(Unreachable):
                self.peer = await network.reach(way)
                return self.peer
        self.peer = await network.reach(last)
        return self.peer

    async def _ways_to(self, hop: Hop) -> list[Peer]:
        """For a call whose connection has closed. One that began on TLS stays on it."""
        network, peer = self.transactions.network, self.peer
        if peer.transport == "TLS" or hop.transport == "TLS" or not network.ports[hop.transport]:
            hop = hop._replace(transport=peer.transport)
        found = []
        with contextlib.suppress(OSError):
            found = [each for each in await locate(hop, network.family) if network.allows(each[0])]
        # A route is often a bare address, which few certificates hold. That of our own server will do as well.
        server = hop_to(f"sip:{self.settings.sip_server}")
        names = dict.fromkeys([server.host, hop.host] if server and hop.address else [hop.host])
        addresses = found[:MAX_WAYS] or [(peer.address[0], hop.usual_port)]
        ways = [Peer(each, hop.transport, name * (hop.transport == "TLS")) for each in addresses for name in names]
        return list(dict.fromkeys(ways)) + [peer] * bool(peer.name)


def _recorded_route(message: Message) -> list[str]:
    return re.findall(r"<([^<>\s]+)>", ",".join(message.headers.getlist("Record-Route")))
