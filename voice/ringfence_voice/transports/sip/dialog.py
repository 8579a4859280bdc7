"""Our side of a relationship with one peer: whom requests go to, by which route, and with what credentials."""

import ipaddress
import re
from dataclasses import dataclass, field
from typing import Self

import sipmessage

from .digest import credentials_for
from .messages import MAX_URI, Headers, Message, Refusal, compose, new_tag, parsing, uri_in
from .network import Peer
from .settings import SipSettings
from .transactions import Incoming, Outgoing, Transactions

METHODS = ("INVITE", "ACK", "CANCEL", "BYE", "OPTIONS", "UPDATE", "INFO", "NOTIFY")
CAPABILITIES = (("Allow", ", ".join(METHODS)), ("Supported", "timer"))
MAX_CHALLENGES = 2  # a proxy's and a server's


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
    latest: Outgoing | None = None
    established: bool = False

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

    @property
    def contact(self) -> tuple[str, str]:
        user = f"{self.settings.sip_user}@" if self.settings.sip_user else ""
        transport = ";transport=tcp" if self.peer.connection else ""
        return "Contact", f"<sip:{user}{self.transactions.network.sent_by(self.peer)}{transport}>"

    async def ask(self, method: str, headers: Headers = (), body: bytes = b"") -> Message | None:
        """The final response, or None if none came. A challenge is met, and a successful INVITE acknowledged."""
        settings, credentials = self.settings, dict[str, str]()
        for _ in range(MAX_CHALLENGES + 1):
            self.sequence += 1
            sequence, uri = self.sequence, self.target
            every = [*self._headers(method, sequence), *headers, *credentials.items()]
            self.latest = outgoing = self.transactions.request(method, uri, every, body, self._next_hop())
            if (response := await outgoing.final) is None:
                return None
            # Only the server that gave us the password may have us prove it.
            trusted = settings.sip_password and outgoing.peer.address[0] in self.transactions.network.server_addresses
            if not (trusted and (more := credentials_for(response, uri, settings.sip_user, settings.sip_password))):
                break
            credentials |= more
        if method == "INVITE" and response and response.code < 300:
            if not self.established:
                self.establish(response)
            self.refresh_target(response)
            peer = self._next_hop()
            every = [*self.transactions.via(peer, f"z9hG4bK{new_tag()}"), *self._headers("ACK", sequence)]
            outgoing.ack = (compose(f"ACK {self.target} SIP/2.0", [*every, *credentials.items()]), peer)
            self.transactions.network.send(*outgoing.ack)
        return response

    def _headers(self, method: str, sequence: int) -> list[tuple[str, object]]:
        named = [("From", self.local), ("To", self.remote), ("Call-ID", self.call_id), ("CSeq", f"{sequence} {method}")]
        return [*(("Route", f"<{route}>") for route in self.routes), *named]

    def _next_hop(self) -> Peer:
        """The first route or the target, if we would take calls from there. Otherwise, as behind NAT, the way back."""
        if self.established and not self.peer.connection:
            try:
                uri = parsing(lambda: sipmessage.URI.parse([*self.routes, self.target][0].partition(";")[0][:MAX_URI]))
                host, port = str(ipaddress.ip_address(uri.host.strip("[]"))), uri.port or 5060
            except (Refusal, ValueError):
                return self.peer
            if self.transactions.network.allows(host) and port <= 65535:
                return Peer((host, port))
        return self.peer


def _recorded_route(message: Message) -> list[str]:
    return re.findall(r"<([^<>\s]+)>", ",".join(message.headers.getlist("Record-Route")))
