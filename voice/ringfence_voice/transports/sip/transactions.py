"""Makes up for lost and repeated messages: repeats ours until answered, and gives a repeated request its old answer."""

import asyncio
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass

from ringfence.common.tasks import Tasks

from .flows import tag_of
from .messages import Headers, Message, Refusal, compose, new_tag, response_to
from .network import Network
from .peer import Peer

log = logging.getLogger("ringfence")
T1, T2 = 0.5, 4.0
HURRIED_T1S = 14  # time for a request to be sent four times
MAX_REMEMBERED = 20_000


def lifetime() -> float:
    return 64 * T1


@dataclass(eq=False)
class Incoming:
    """A request, and how it has been answered."""

    request: Message
    peer: Peer
    tag: str
    at: float
    response: bytes = b""
    code: int = 0


@dataclass(eq=False)
class Outgoing:
    """A request of ours, and how it has been answered."""

    method: str
    uri: str
    branch: str
    headers: list[tuple[str, object]]  # Via first
    peer: Peer
    final: asyncio.Future[Message | None]  # None if nothing came in time
    proceeding: bool = False
    answered: bool = False  # finally
    unwanted: bool = False  # to be cancelled as soon as it may be
    ack: tuple[bytes, Peer] | None = None

    def sibling(self, method: str, to: str | None = None) -> bytes:
        """Its CANCEL, or the ACK of its failure, which both share its branch."""
        kept = {name: value for name, value in self.headers if name in ("Via", "Max-Forwards", "From", "To", "Call-ID")}
        sequence = str(dict(self.headers)["CSeq"]).split()[0]
        kept |= {"To": to or kept["To"], "CSeq": f"{sequence} {method}"}
        return compose(f"{method} {self.uri} SIP/2.0", [*kept.items(), *(h for h in self.headers if h[0] == "Route")])


class Transactions:
    def __init__(self, network: Network, on_request: Callable[[Incoming], None]) -> None:
        self.network, self.tasks = network, Tasks()
        self._on_request = on_request
        self._incoming: dict[tuple[str, int, str, str], Incoming] = {}
        self._unacknowledged: dict[tuple[str, int, str], asyncio.Future[Message | None]] = {}
        self._outgoing: dict[tuple[str, str], Outgoing] = {}
        network.on_message = self._receive

    def _receive(self, message: Message, peer: Peer) -> None:
        if message.code:
            self._take_response(message)
        elif message.method == "ACK":
            if waiting := self._unacknowledged.pop((message.call_id, message.sequence, message.to_tag), None):
                _settle(waiting, message)
        elif seen := self.find(message, message.method):
            self.network.send(seen.response, peer)
        else:
            tag = message.to_tag or tag_of(self.network.process_index)
            self._take_request(Incoming(message, peer, tag, time.monotonic()))

    def find(self, message: Message, method: str) -> Incoming | None:
        return self._incoming.get((message.call_id, message.sequence, method, message.branch))

    def _take_request(self, incoming: Incoming) -> None:
        request, known = incoming.request, self._incoming
        while known and (
            known[oldest := next(iter(known))].at < incoming.at - lifetime() or len(known) > MAX_REMEMBERED
        ):
            del known[oldest]
        known[request.call_id, request.sequence, request.method, request.branch] = incoming
        try:
            self._on_request(incoming)
        except Refusal as refusal:
            self.respond(incoming, refusal.code, refusal.headers)
        except Exception:
            log.exception("a SIP %s could not be handled", request.method[:20])
            self.respond(incoming, 500)

    def respond(
        self, incoming: Incoming, code: int, headers: Headers = (), body: bytes = b""
    ) -> asyncio.Future[Message | None]:
        """For the final response to an INVITE, the result is its ACK, or None if none comes."""
        request, acknowledged = incoming.request, asyncio.get_running_loop().create_future()
        incoming.code = code
        incoming.response = response_to(request, incoming.peer.address, code, incoming.tag, headers, body)
        self.network.send(incoming.response, incoming.peer)
        # Under a flood, refusals are sent once, and again only if the request is.
        if request.method == "INVITE" and code >= 200 and (code < 300 or len(self._unacknowledged) < 500):
            key = (request.call_id, request.sequence, incoming.tag)
            self._unacknowledged[key] = acknowledged
            acknowledged.add_done_callback(lambda _: self._unacknowledged.pop(key, None))
            again = code < 300 or incoming.peer.transport == "UDP"  # a 200 may cross UDP further on
            self.tasks.start(self._repeat(incoming.response, incoming.peer, acknowledged, lambda: again))
        return acknowledged

    def request(self, method: str, uri: str, headers: Headers, body: bytes, peer: Peer, hurry: bool) -> Outgoing:
        """In a `hurry`, a silent peer is given up sooner, since there is another to try."""
        branch = f"z9hG4bK{new_tag()}"
        final = asyncio.get_running_loop().create_future()
        outgoing = Outgoing(method, uri, branch, [*self.via(peer, branch), *headers], peer, final)
        self._send(outgoing, compose(f"{method} {uri} SIP/2.0", outgoing.headers, body), hurry)
        return outgoing

    def cancel(self, invite: Outgoing) -> None:
        """A CANCEL must not overtake its INVITE, so it waits for a first response."""
        invite.unwanted = not invite.proceeding
        if invite.proceeding and not invite.answered and (invite.branch, "CANCEL") not in self._outgoing:
            final = asyncio.get_running_loop().create_future()
            self._send(Outgoing("CANCEL", invite.uri, invite.branch, [], invite.peer, final), invite.sibling("CANCEL"))

    def via(self, peer: Peer, branch: str) -> list[tuple[str, object]]:
        return [
            ("Via", f"SIP/2.0/{peer.transport} {self.network.sent_by(peer)};branch={branch};rport"),
            ("Max-Forwards", 70),
        ]

    def _send(self, outgoing: Outgoing, data: bytes, hurry: bool = False) -> None:
        def ringing() -> bool:
            return outgoing.method == "INVITE" and outgoing.proceeding

        def again() -> bool:
            return outgoing.peer.transport == "UDP" and not ringing()

        def patience() -> float:
            if outgoing.proceeding:
                return lifetime() * (4 if ringing() else 1)
            return 0 if outgoing.peer.is_lost else HURRIED_T1S * T1 if hurry else lifetime()

        key, loop = (outgoing.branch, outgoing.method), asyncio.get_running_loop()
        self._outgoing[key] = outgoing
        # It stays a while, since a repeated response to an INVITE must be acknowledged again.
        linger = lifetime() if outgoing.method == "INVITE" else 0
        outgoing.final.add_done_callback(lambda _: loop.call_later(linger, self._outgoing.pop, key))
        self.network.send(data, outgoing.peer)
        self.tasks.start(self._repeat(data, outgoing.peer, outgoing.final, again, patience))

    async def _repeat(
        self,
        data: bytes,
        peer: Peer,
        until: asyncio.Future[Message | None],
        again: Callable[[], bool],
        patience: Callable[[], float] = lifetime,
    ) -> None:
        interval, waited = T1, 0.0
        try:
            while not (await asyncio.wait([until], timeout=interval))[0]:
                waited += interval
                if waited >= patience():
                    return
                if again():
                    self.network.send(data, peer)
                interval = min(2 * interval, T2)
        finally:
            _settle(until, None)

    def _take_response(self, response: Message) -> None:
        if (outgoing := self._outgoing.get((response.branch, response.method))) is None:
            return
        outgoing.proceeding = True
        if response.code < 200 and outgoing.unwanted:
            self.cancel(outgoing)
        if response.code >= 300 and outgoing.method == "INVITE":
            outgoing.ack = (outgoing.sibling("ACK", response.get("To")), outgoing.peer)
        if response.code >= 200:
            outgoing.answered = True
            if outgoing.ack:
                self.network.send(*outgoing.ack)
            _settle(outgoing.final, response)


def _settle(future: asyncio.Future[Message | None], outcome: Message | None) -> None:
    if not future.done():
        future.set_result(outcome)
