"""Takes each new request to its call, and begins calls in both directions."""

import asyncio
import logging
from urllib.parse import unquote

from ringfence.api.party import Party
from ringfence.common.tasks import wait_until

from ..callers import identity_of
from ..protocol import Busy, CallSlot, NotPlaced, TransportContext, Unanswered
from .account import Account
from .dialog import CAPABILITIES, METHODS, Dialog
from .line import SipLine, read_terms
from .media import Ports
from .messages import Message, Refusal, uri_in
from .network import Network
from .session_timer import SessionTimer
from .settings import SipSettings
from .transactions import Incoming, Transactions

log = logging.getLogger("ringfence")
UNANSWERED: dict[int, Unanswered] = {486: "busy", 600: "busy", 603: "busy", 408: "no_answer", 480: "no_answer"}
LEAVE_WITHIN_S = 1.5


class UserAgent:
    def __init__(self, context: TransportContext, settings: SipSettings) -> None:
        assert context.udp
        self.network = Network(context.udp, settings)
        self._context, self._settings = context, settings
        self._transactions = Transactions(self.network, self._handle)
        self._ports = Ports(self.network, settings.rtp_ports)
        self._lines: dict[str, list[SipLine]] = {}  # by Call-ID, which both ends of a call to ourselves share
        self.account = Account(self._transactions, settings, context.process_index) if settings.sip_server else None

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
        read_terms(request)
        party = Party(caller=_caller_of(request), called=identity_of(f"sip:{request.user}"))
        try:
            slot = self._context.take_slot(party.caller or invite.peer.address[0])
            line = self._open(Dialog.answering(self._transactions, self._settings, invite), slot)
        except Busy as busy:
            raise Refusal(486 if busy.reason == "address" else 503) from None  # on 503, a proxy tries another server
        self._transactions.respond(invite, 100)
        self._transactions.tasks.start(line.ring_and_answer(invite, party))

    def _open(self, dialog: Dialog, slot: CallSlot) -> SipLine:
        try:
            line = SipLine(self._context, dialog, slot, self._ports.bind())
        except OSError as error:
            log.error("cannot take a SIP call: %s", error.strerror)
            slot.release()
            raise Busy("full") from None

        def forget() -> None:
            if line in (lines := self._lines.get(dialog.call_id, [])):
                lines.remove(line)
                if not lines:
                    del self._lines[dialog.call_id]

        line.on_gone = forget
        self._lines.setdefault(dialog.call_id, []).append(line)
        return line

    async def dial(self, party: Party, ring_for: int) -> str:
        """Raises Busy or NotPlaced."""
        assert self.account and party.called
        dialog = await self.account.dialog_with(party.called)
        line = self._open(dialog, self._context.take_slot())
        # It goes on if the request that asked for it is dropped, so that an answer is never left hanging.
        if problem := await self._transactions.tasks.see_through(self._call_out(line, party, ring_for)):
            raise problem
        return party.call_id

    async def _call_out(self, line: SipLine, party: Party, ring_for: int) -> NotPlaced | None:
        dialog, caller_id = line.dialog, party.caller
        asserted = [("P-Asserted-Identity", f"<sip:{caller_id}@{dialog.settings.sip_server}>")] * bool(caller_id)
        asking = self._transactions.tasks.start(
            dialog.ask("INVITE", [dialog.contact, *CAPABILITIES, *asserted], line.author.offer())
        )
        if unanswered := bool((await asyncio.wait([asking], timeout=ring_for))[1]):
            assert dialog.latest
            self._transactions.cancel(dialog.latest)
        if (response := await asking) is None or response.code >= 300:
            line.release()
            server = dialog.settings.sip_server
            if response is None:
                return NotPlaced(f"{server} did not respond.")
            if unanswered:
                return NotPlaced("Nobody answered.", "no_answer")
            outcome = UNANSWERED.get(response.code, "failed")
            return NotPlaced(f"{server} refused the call with {response.code}.", outcome)
        if line.over or not line.take_answer(response):
            return NotPlaced("The call was answered, but ended at once or had no codec in common.")
        line.set_timer(SessionTimer.granted_in(response))
        line.begin(party)
        return None

    async def aclose(self) -> None:
        for line in [line for lines in self._lines.values() for line in lines]:
            if line.dialog.established:
                line.end()
            elif line.dialog.latest:
                self._transactions.cancel(line.dialog.latest)
        await wait_until(lambda: not self._lines, LEAVE_WITHIN_S)
        await self._transactions.tasks.cancel()


def _caller_of(request: Message) -> str | None:
    """Peers are allow-listed, so the identity that they assert is believed, unless they ask us to keep it private."""
    if {"id", "user"} & {each.strip() for value in request.tokens("Privacy") for each in value.split(";")}:
        return None
    uri = unquote(uri_in(request.get("P-Asserted-Identity") or request.get("From")))
    user, at, host = uri.partition("@")
    if not (at or uri.startswith("tel:")):
        return None  # a trunk's own address, which all of its callers would share
    return identity_of(user + at + host.partition(";")[0].partition("?")[0].rsplit(":", not host.endswith("]"))[0])
