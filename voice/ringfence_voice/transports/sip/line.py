"""One SIP call, from its answer to its BYE."""

import asyncio
import re
import socket
from collections.abc import Callable

from ringfence.api.party import Party

from ...call.active_call import ActiveCall
from ...call.line import DEAD_LINE, Alarm, Notice
from ..protocol import CallSlot, TransportContext
from . import sdp
from .dialog import CAPABILITIES, Dialog
from .media import Media
from .messages import Message, Refusal, uri_in
from .session_timer import SessionTimer
from .transactions import Incoming

RELAYED_KEY = re.compile(r"^(?:SIGNAL *+= *+)?(10|11|[0-9*#A-D]) *+\r?$", re.MULTILINE)
RING_S = 0.1  # in which a caller can still cancel
TRANSFER_WITHIN_S = 45.0
LAST_WORDS_S = 0.2  # for the far end's jitter buffer to play out


class SipLine(Media):
    can_transfer = True

    def __init__(self, context: TransportContext, dialog: Dialog, slot: CallSlot, udp: socket.socket) -> None:
        own_host = dialog.transactions.network.own_address(dialog.peer)
        super().__init__(
            udp, context.frame_clock, dialog.peer.address[0], dialog.settings.line_timeout, own_host=own_host
        )
        self.dialog = dialog
        self.on_gone: Callable[[], object] = lambda: None
        self.call: ActiveCall | None = None
        self.over = False
        self._context, self._slot, self._transactions = context, slot, dialog.transactions
        self._their_sequence = -1
        self._timer: SessionTimer | None = None
        self._alarm = Alarm(self._loop, self._timer_due)
        self._offering = False
        self._transferred: asyncio.Future[bool] | None = None

    async def ring_and_answer(self, invite: Incoming, party: Party) -> None:
        self._transactions.respond(invite, 180, [self.dialog.contact])
        await asyncio.sleep(RING_S)
        if invite.code >= 200 or self.over:
            if invite.code < 200:
                self._transactions.respond(invite, 487)
            self.release()
        elif await self._confirm(self._agree(invite), awaits_answer=not invite.request.body):
            self.begin(party)

    def begin(self, party: Party) -> None:
        self.call = call = self._context.answer(self._slot, self, party)
        self.start(call.hear, call.press, lambda: call.hang_up(DEAD_LINE))
        self._follow_hold()

    def take_answer(self, message: Message) -> bool:
        """To an offer of ours. If it is of no use, the call ends."""
        try:
            self.accept(sdp.read(message.body))
        except Refusal:
            self._stop("no codec in common")
            return False
        self._follow_hold()
        return True

    def set_timer(self, timer: SessionTimer | None) -> None:
        self._timer = timer
        self._alarm.set(self._loop.time() + timer.due_in if timer and not self.over else None)

    def handle(self, incoming: Incoming) -> None:
        """A request within the dialog. Raises Refusal."""
        request = incoming.request
        if request.sequence < self._their_sequence:
            raise Refusal(500)
        self._their_sequence = request.sequence
        if request.method in ("INVITE", "UPDATE"):
            if self._offering and (request.body or request.method == "INVITE"):
                raise Refusal(491)
            acknowledged = self._agree(incoming)
            if request.method == "INVITE":
                self._transactions.tasks.start(self._confirm(acknowledged, awaits_answer=not request.body))
            return
        if request.method == "NOTIFY":
            self._follow_transfer(request)
        self._transactions.respond(incoming, 200)
        if request.method == "BYE":
            self.release()
            self._stop("transferred" if self._transferred else "caller hung up")
        elif request.method == "INFO" and self.call and request.content_type.startswith("application/dtmf"):
            for key in RELAYED_KEY.findall(request.body.decode("latin-1").upper())[:1]:
                self.take_info_key({"10": "*", "11": "#"}.get(key) or key)

    def _agree(self, incoming: Incoming) -> asyncio.Future[Message | None]:
        request = incoming.request
        offer, timer = read_terms(request)
        body = self.answer(offer) if offer else self.offer() if request.method == "INVITE" else b""
        self.dialog.refresh_target(request)
        self.set_timer(timer)
        self._follow_hold()
        headers = [self.dialog.contact, *CAPABILITIES, *(timer.granting(request) if timer else ())]
        return self._transactions.respond(incoming, 200, headers, body)

    async def _confirm(self, acknowledged: asyncio.Future[Message | None], awaits_answer: bool) -> bool:
        if (ack := await acknowledged) is None:
            self._stop(DEAD_LINE)
        return not self.over and ack is not None and (not awaits_answer or self.take_answer(ack))

    def _follow_hold(self) -> None:
        if self.call and self.theirs:
            self.call.hold(self.theirs.on_hold)

    def _timer_due(self) -> None:
        if self._timer and self._timer.ours:
            self._transactions.tasks.start(self._refresh(self._timer))
        else:
            self._stop("session expired")

    async def _refresh(self, timer: SessionTimer) -> None:
        self._offering = True
        headers = [self.dialog.contact, *CAPABILITIES, timer.refreshing]
        response = await self.dialog.ask("INVITE", headers, self.author.latest)
        self._offering = False
        if response is None or response.code in (408, 481):
            self._stop("session expired")
        elif response.code >= 300:  # such as 491, when both sides asked at once
            self._alarm.set(None if self.over else self._loop.time() + timer.due_in / 8)
        elif not response.body or self.take_answer(response):
            self.set_timer(SessionTimer.granted_in(response) or timer)

    def notify(self, notice: Notice) -> None:
        """A phone line has nowhere to show text."""

    async def transfer(self, number: str) -> bool:
        dialog = self.dialog
        # The caller's domain may be anywhere, or "anonymous.invalid". The number is for whoever gave us the call.
        domain = (
            dialog.settings.sip_server or re.split("[;?]", dialog.target.rpartition("@")[2].removeprefix("sip:"))[0]
        )
        headers = [
            dialog.contact,
            ("Refer-To", f"<sip:{number}@{domain}>"),
            ("Referred-By", f"<{uri_in(dialog.local)}>"),
        ]
        self._transferred = outcome = self._loop.create_future()
        try:
            response = await self._transactions.tasks.see_through(dialog.ask("REFER", headers))
            return bool(response and response.code < 300 and await asyncio.wait_for(outcome, TRANSFER_WITHIN_S))
        except TimeoutError:
            return False
        finally:
            self._transferred = None

    def _follow_transfer(self, notice: Message) -> None:
        if not notice.get("Event").lower().startswith("refer"):
            raise Refusal(489)
        status = re.match(rb"\s*SIP/2\.0 ([2-6])[0-9]{2}", notice.body)
        finished = status or notice.get("Subscription-State").lower().startswith("terminated")
        if finished and self._transferred and not self._transferred.done():
            self._transferred.set_result(bool(status and status[1] == b"2"))

    def _stop(self, reason: str) -> None:
        if self.call:
            self.call.hang_up(reason)
        else:
            self.end()

    def end(self) -> None:
        if not self.over:
            self.release(gone=False)
            self._transactions.tasks.start(self._say_bye())

    async def _say_bye(self) -> None:
        try:
            await asyncio.sleep(LAST_WORDS_S)
            await self.dialog.ask("BYE")
        finally:
            self.on_gone()

    def release(self, gone: bool = True) -> None:
        """Let go of the slot and the port, with no word to the peer."""
        self.over = True
        self._alarm.set(None)
        self._slot.release()
        self.close()
        if gone:
            self.on_gone()


def read_terms(request: Message) -> tuple[sdp.Description | None, SessionTimer | None]:
    """The offer and the timer in an INVITE or an UPDATE. Raises Refusal."""
    body = request.body
    if request.content_type.startswith("multipart/") and (part := re.search(rb"^v=0.*?(?=^--)", body, re.M | re.S)):
        body = part[0]  # a trunk may send ISUP or a location beside it
    elif body and request.content_type != "application/sdp":
        raise Refusal(415, ("Accept", "application/sdp"))
    return sdp.read(body) if body else None, SessionTimer.asked_in(request)
