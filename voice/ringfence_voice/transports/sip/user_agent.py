"""Takes each new request to its call, and begins calls in both directions."""

import asyncio
import logging
import socket
from collections.abc import Callable
from typing import TypeVar
from urllib.parse import unquote

from ringfence.api.party import Party
from ringfence.common.tasks import wait_until

from ..callers import identity_of
from ..protocol import Busy, CallSlot, NotPlaced, TransportContext
from .account import Account
from .agent_line import AgentLine
from .dialog import CAPABILITIES, METHODS, Dialog
from .line import NO_SLOT, SipLine, read_terms
from .media import Ports
from .messages import Message, Refusal, uri_in
from .network import KEEP_ALIVE, KEEP_ALIVE_S, Network
from .outbound import ring
from .sdp import check_encrypted
from .settings import SipSettings
from .tls import Certificates
from .transactions import Incoming, Transactions

log = logging.getLogger("ringfence")
L = TypeVar("L", bound=SipLine)
LEAVE_WITHIN_S = 1.5


class UserAgent:
    def __init__(self, context: TransportContext, settings: SipSettings, certificates: Certificates | None) -> None:
        self.network = Network(context, settings, certificates)
        self.network.is_in_call = self._is_in_call
        self._context, self._settings = context, settings
        self._transactions = Transactions(self.network, self._handle)
        self._ports = Ports(self.network, settings.rtp_ports)
        self._lines: dict[str, list[SipLine]] = {}  # by Call-ID, which both ends of a call to ourselves share
        self.account = Account(self._transactions, settings) if settings.sip_server else None
        self._transactions.tasks.start(self._keep_connections_alive())

    def _is_in_call(self, address: str, call_id: str) -> bool:
        return any(line.dialog.peer.address[0] == address for line in self._lines.get(call_id, ()))

    def _handle(self, incoming: Incoming) -> None:
        request, respond = incoming.request, self._transactions.respond
        if request.method not in METHODS:
            raise Refusal(405, CAPABILITIES[0])
        if request.method == "CANCEL":
            self._cancel(incoming)
        elif unknown := sorted(set(request.tokens("Require")) - {"timer"}):
            raise Refusal(420, ("Unsupported", ", ".join(unknown)))
        elif line := next(
            (each for each in self._lines.get(request.call_id, ()) if each.dialog.tag == request.to_tag), None
        ):
            if line.over and request.method not in ("BYE", "NOTIFY"):
                raise Refusal(481)
            line.handle(incoming)
        elif request.to_tag or request.method not in ("INVITE", "OPTIONS"):
            raise Refusal(481)
        elif not self.network.allows(incoming.peer.address[0]):  # it is let in only to finish its call
            raise Refusal(403)
        elif request.method == "INVITE":
            self._ring(incoming)
        else:  # how a trunk or a dispatcher asks whether we take calls
            respond(incoming, 503 if self._context.draining else 200, [*CAPABILITIES, ("Accept", "application/sdp")])

    def _cancel(self, cancel: Incoming) -> None:
        if (invite := self._transactions.find(cancel.request, "INVITE")) is None:
            raise Refusal(481)
        cancel.tag = invite.tag
        self._transactions.respond(cancel, 200)
        if invite.code < 200:
            self._transactions.respond(invite, 487)

    def _ring(self, invite: Incoming) -> None:
        request = invite.request
        if any(
            line.dialog.remote == request.get("From") for line in self._lines.get(request.call_id, ()) if not line.over
        ):
            raise Refusal(482)  # the same call, by a second path
        check_encrypted(read_terms(request)[0], self._settings.sip_require_encryption)
        party = Party(caller=_caller_of(request), called=identity_of(f"sip:{request.user}"))
        try:
            slot = self._context.take_slot(party.caller or invite.peer.address[0])
            line = self._open_for_agent(Dialog.answering(self._transactions, self._settings, invite), slot)
        except Busy as busy:
            raise Refusal(486 if busy.reason == "address" else 503) from None  # on 503, a proxy tries another server
        self._transactions.respond(invite, 100)
        self._transactions.tasks.start(line.ring_and_answer(invite, lambda: line.begin(party)))

    def _open_for_agent(self, dialog: Dialog, slot: CallSlot) -> AgentLine:
        dial = self._dial_person if self.account else None
        return self._open(lambda udp: AgentLine(self._context, dialog, slot, udp, dial), slot)

    def _open(self, make: Callable[[socket.socket], L], slot: CallSlot) -> L:
        try:
            line = make(self._ports.bind())
        except OSError as error:
            log.error("cannot take a SIP call: %s", error.strerror)
            slot.release()
            raise Busy("full") from None
        dialog = line.dialog

        def forget() -> None:
            if line in (lines := self._lines.get(dialog.call_id, [])):
                lines.remove(line)
                if not lines:
                    del self._lines[dialog.call_id]

        line.on_gone = forget
        self._lines.setdefault(dialog.call_id, []).append(line)
        return line

    async def dial(self, party: Party, ring_for: float) -> str:
        """Raises Busy or NotPlaced."""
        assert self.account and party.called
        account, dialog = self.account, await self.account.dialog_to(party.called, party.caller)
        line = self._open_for_agent(dialog, self._context.take_slot())

        async def call_out() -> NotPlaced | None:
            try:
                await ring(line, account, party.caller, ring_for)
            except NotPlaced as problem:
                return problem
            line.begin(party)
            return None

        # It goes on if the request that asked for it is dropped.
        if problem := await self._transactions.tasks.see_through(call_out()):
            raise problem
        return party.call_id

    async def _dial_person(self, number: str, caller_id: str | None, ring_for: float) -> SipLine:
        """For a transfer. It counts as part of the call that is being transferred, so a full server can make it."""
        assert self.account
        dialog = await self.account.dialog_to(number, caller_id)
        line = self._open(lambda udp: SipLine(self._context, dialog, NO_SLOT, udp), NO_SLOT)
        await ring(line, self.account, caller_id, ring_for)
        return line

    async def _keep_connections_alive(self) -> None:
        """Proxies close a connection that seems idle, and NATs forget it, though a call may need it to end."""
        while True:
            await asyncio.sleep(KEEP_ALIVE_S)
            for peer in {line.dialog.peer for line in self._every_line() if line.dialog.peer.is_connected}:
                self.network.send(KEEP_ALIVE, peer)

    def _every_line(self) -> list[SipLine]:
        return [line for lines in self._lines.values() for line in lines]

    async def aclose(self) -> None:
        for line in self._every_line():
            line.hang_up()
        await wait_until(lambda: not self._lines, LEAVE_WITHIN_S)
        await self._transactions.tasks.cancel()
        await self.network.aclose()


def _caller_of(request: Message) -> str | None:
    """Peers are allow-listed, so the identity that they assert is believed, unless they ask us to keep it private."""
    if {"id", "user"} & {each.strip() for value in request.tokens("Privacy") for each in value.split(";")}:
        return None
    uri = unquote(uri_in(request.get("P-Asserted-Identity") or request.get("From")))
    user, at, host = uri.partition("@")
    if not (at or uri.startswith("tel:")):
        return None  # a trunk's own address, which all of its callers would share
    return identity_of(user + at + host.partition(";")[0].partition("?")[0].rsplit(":", not host.endswith("]"))[0])
