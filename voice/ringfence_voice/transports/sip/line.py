"""One SIP call, from its answer to its BYE."""

import asyncio
import re
import secrets
import socket
from collections.abc import Callable

from ...call.line import DEAD_LINE, Alarm
from ..protocol import CallSlot, TransportContext
from . import sdp
from .dialog import CAPABILITIES, Dialog
from .media import Media
from .messages import Message, Refusal
from .refer import Referral
from .session_timer import SessionTimer
from .transactions import Incoming

RELAYED_KEY = re.compile(r"^(?:SIGNAL *+= *+)?(10|11|[0-9*#A-D]) *+\r?$", re.MULTILINE)
RING_S = 0.1  # in which a caller can still cancel
LAST_WORDS_S = 0.2  # for the far end's jitter buffer to play out


class _NoSlot:
    def release(self) -> None: ...


NO_SLOT: CallSlot = _NoSlot()


class SipLine(Media):
    def __init__(self, context: TransportContext, dialog: Dialog, slot: CallSlot, udp: socket.socket) -> None:
        self._own_host = dialog.transactions.network.own_address(dialog.peer)
        super().__init__(
            udp,
            context.frame_clock,
            dialog.peer.address[0],
            dialog.settings.line_timeout,
            own_host=self._own_host,
            require_srtp=dialog.settings.sip_require_encryption,
            offer_srtp=dialog.peer.transport == "TLS",  # or its key would travel in the clear
        )
        self.dialog, self.referral = dialog, Referral(dialog)
        self.on_hold: Callable[[bool], object] = lambda held: None
        self.on_end: Callable[[str], object] = lambda reason: None  # unless it is we who hang up
        self.on_gone: Callable[[], object] = lambda: None
        self.over = False
        self._slot, self._transactions = slot, dialog.transactions
        self._their_sequence = -1
        self._timer: SessionTimer | None = None
        self._alarm = Alarm(self._loop, self._timer_due)
        self._offering = False

    async def ring_and_answer(self, invite: Incoming, on_answered: Callable[[], None]) -> None:
        self._transactions.respond(invite, 180, [self.dialog.contact])
        await asyncio.sleep(RING_S)
        if invite.code >= 200 or self.over:
            if invite.code < 200:
                self._transactions.respond(invite, 487)
            self.release()
        elif await self._confirm(self._agree(invite), awaits_answer=not invite.request.body):
            on_answered()

    def listen(
        self,
        on_audio: Callable[[bytes], None],
        on_key: Callable[[str], None],
        on_loss: Callable[[float], None] | None = None,
    ) -> None:
        self.start(on_audio, on_key, lambda: self.stop(DEAD_LINE), on_loss)
        self._follow_hold()

    def bridge_to(self, other: "SipLine") -> None:
        """One half of a bridge. The other hears this line, and ends with it."""
        self.on_hold, self.on_end = lambda held: None, lambda reason: other.hang_up()
        other.clear()
        self.relay_to(other, lambda: self.stop(DEAD_LINE))

    def give_up_srtp(self) -> bool:
        """After a first offer has been refused. False if the next would be no different."""
        if self.dialog.settings.sip_require_encryption or not self.author.crypto:
            return False
        self.author = sdp.Author(self._own_host, self.port, secrets.randbits(31), False, False)
        return True

    def take_answer(self, message: Message) -> bool:
        """To an offer of ours. If it is of no use, the call ends."""
        try:
            self.accept(sdp.read(message.body))
        except Refusal:
            self.stop("no codec in common")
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
        self.dialog.heard_from(incoming.peer)
        if request.method in ("INVITE", "UPDATE"):
            if self._offering and (request.body or request.method == "INVITE"):
                raise Refusal(491)
            acknowledged = self._agree(incoming)
            if request.method == "INVITE":
                self._transactions.tasks.start(self._confirm(acknowledged, awaits_answer=not request.body))
            return
        if request.method == "NOTIFY":
            self.referral.follow(request)
        self._transactions.respond(incoming, 200)
        if request.method == "BYE":
            self.release()
            self.stop("transferred" if self.referral.is_under_way else "caller hung up")
        elif request.method == "INFO" and request.content_type.startswith("application/dtmf"):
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
            self.stop(DEAD_LINE)
        return not self.over and ack is not None and (not awaits_answer or self.take_answer(ack))

    def _follow_hold(self) -> None:
        if self.theirs:
            self.on_hold(self.theirs.on_hold)

    def _timer_due(self) -> None:
        if self._timer and self._timer.ours:
            self._transactions.tasks.start(self._refresh(self._timer))
        else:
            self.stop("session expired")

    async def _refresh(self, timer: SessionTimer) -> None:
        self._offering = True
        response = await self.dialog.ask("INVITE", [*CAPABILITIES, timer.refreshing], self.author.latest)
        self._offering = False
        if response is None or response.code in (408, 481):
            self.stop("session expired")
        elif response.code >= 300:  # such as 491, when both sides asked at once
            self._alarm.set(None if self.over else self._loop.time() + timer.due_in / 8)
        elif not response.body or self.take_answer(response):
            self.set_timer(SessionTimer.granted_in(response) or timer)

    def stop(self, reason: str) -> None:
        self.on_end(reason)
        self.hang_up()

    def hang_up(self) -> None:
        if not self.over:
            self.release(gone=False)
            if self.dialog.established:
                self._transactions.tasks.start(self.say_bye())
            else:
                self.dialog.cancel()

    async def say_bye(self) -> None:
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
