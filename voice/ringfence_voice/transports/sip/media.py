"""A SIP call's audio: its UDP sockets, and what the two sides have agreed to send on them."""

import asyncio
import contextlib
import errno
import itertools
import logging
import secrets
import socket
import time
from collections.abc import Callable, Iterator

from ...audio.codecs import CODECS, clock_of, converter
from ...audio.frame_clock import FrameClock
from ...audio.pcm import FRAME_S, PHONE_BAND, rms_of, size_of
from ...audio.playout import Playout
from ...audio.tones import KEY_FREQUENCIES, tone
from ...call.key_reports import KeyReports
from ...call.line import KEY_GAP_S, KEY_S
from .latch import Address, Latch
from .network import Network
from .rtcp import Reporter
from .rtp import Receiver, Sender, is_rtcp, unpack
from .sdp import Author, Description
from .srtp import Cipher

log = logging.getLogger("ringfence")
MAX_DATAGRAM = 2048
MAX_EARLY_PACKETS = 2000
UNREADABLE_AFTER = 50  # packets in a row
CUSHION_S, LAGGING_S, MAX_BACKLOG_S = 0.04, 0.1, 0.6  # of live audio from another leg
PAUSE_RMS = 150


class Ports:
    """Hands out the range in turn from anywhere, so that a new call gets no stray packets, even another process's."""

    def __init__(self, network: Network, ports: range) -> None:
        self._network, self._count = network, len(ports)
        self._ports: Iterator[int] = itertools.islice(itertools.cycle(ports), secrets.randbelow(len(ports)), None)

    def bind(self) -> socket.socket:
        """Raises OSError if none is free."""
        udp = socket.socket(self._network.family, socket.SOCK_DGRAM)
        for port in itertools.islice(self._ports, self._count):
            with contextlib.suppress(OSError):
                udp.bind((self._network.host, port))
                udp.setblocking(False)
                return udp
        udp.close()
        raise OSError(errno.EADDRINUSE, "every port in --rtp-ports is in use")


class Media(Playout):
    """`offer` and then `accept`, or `answer`; then `start`. Audio is PCM at `rate`, which the first codec settles.

    With `offer_srtp`, our offers are of SRTP. With `require_srtp` they are too, and plain offers are refused.
    """

    def __init__(
        self,
        udp: socket.socket,
        frame_clock: FrameClock,
        signalling_host: str,
        patience: float,
        *,
        own_host: str,
        require_srtp: bool = False,
        offer_srtp: bool = False,
    ) -> None:
        super().__init__()
        self.rate = PHONE_BAND
        self.port: int = udp.getsockname()[1]
        self.theirs: Description | None = None
        self.author = Author(own_host, self.port, secrets.randbits(31), require_srtp, offer_srtp)
        self._udp, self._frame_clock, self._patience = udp, frame_clock, patience
        self._loop = asyncio.get_running_loop()
        self._rtcp_udp = _next_port(udp)
        self._latch, self._rtcp_latch = Latch(signalling_host), Latch(signalling_host)
        self._cipher, self._key_reports = Cipher(), KeyReports()
        self._heard_at = self._loop.time()
        self._reporter = Reporter(self._heard_at)
        self._receiver: Receiver | None = None  # while it is started
        self._unreadable = 0

    def offer(self) -> bytes:
        return self.author.offer()

    def answer(self, offer: Description) -> bytes:
        """Raises Refusal, and then the call goes on as it was."""
        body = self.author.answer(offer)
        self._aim(offer)
        return body

    def accept(self, answer: Description) -> None:
        """The answer to our offer. Raises Refusal."""
        self._aim(self.author.accept(answer))
        if not self._receiver:  # what has come so far is ringback, and not the person who answered
            for _ in range(MAX_EARLY_PACKETS):
                try:
                    data = self._udp.recv(MAX_DATAGRAM)
                except OSError:
                    break
                self._cipher.unprotect(data, is_rtcp(data))  # for it to notice if the sequence numbers wrapped

    def _aim(self, theirs: Description) -> None:
        before, self.theirs, self._heard_at = self.theirs, theirs, self._loop.time()
        if before is None:
            self.rate = CODECS[theirs.codec].rate
        # A new stream for a new clock (RFC 7160), and for a new party, who cannot know how far SRTP has counted.
        if before is None or _stream_of(before) != _stream_of(theirs):
            self._sender = Sender(theirs.codec, self.rate)
        self._cipher.use(self.author.crypto, theirs.crypto)
        if theirs.host not in ("0.0.0.0", "::"):
            self._latch.aim(theirs.host, theirs.port)
            if theirs.rtcp_port:
                self._rtcp_latch.aim(theirs.host, theirs.rtcp_port)

    def start(
        self,
        on_audio: Callable[[bytes], None],
        on_key: Callable[[str], None],
        on_dead: Callable[[], None],
        on_loss: Callable[[float], None] | None = None,
    ) -> None:
        """Call it again to send what is heard elsewhere."""
        self._on_audio, self._on_key, self._on_dead, self._heard_at = on_audio, on_key, on_dead, self._loop.time()
        self._on_loss = on_loss
        if self._receiver or self._udp.fileno() < 0:
            return
        self._receiver = Receiver(
            lambda pcm: self._on_audio(pcm), lambda key: self._take_key(key, "event"), self.rate, self._take_loss
        )
        for udp in filter(None, (self._udp, self._rtcp_udp)):
            self._loop.add_reader(udp.fileno(), self._read, udp)
        self._frame_clock.join(self._tick)

    def relay_to(self, other: "Media", on_dead: Callable[[], None]) -> None:
        """One half of a bridge: from now on `other` plays what this hears, keys included, whatever their codecs."""
        convert = converter(self.rate, other.rate)

        def send_key(key: str) -> None:
            if not other.send_keys(key):
                other.play(tone(KEY_FREQUENCIES[key], KEY_S, other.rate) + bytes(size_of(KEY_GAP_S, other.rate)))

        self.start(lambda pcm: other._play_live(convert(pcm)), send_key, on_dead)

    def _play_live(self, pcm: bytes) -> None:
        """A little is kept in hand against jitter, and a backlog is made up in pauses, or it would last the call."""
        if not self._queued or len(self._queued) > size_of(MAX_BACKLOG_S, self.rate):
            self._queued[:] = bytes(size_of(CUSHION_S, self.rate))
        if len(self._queued) < size_of(LAGGING_S, self.rate) or rms_of(pcm) > PAUSE_RMS:
            self.play(pcm)

    def send_keys(self, keys: str) -> bool:
        """As events, if the far end takes them."""
        if not self.theirs or self.theirs.keys_type is None:
            return False
        for key in keys:
            self._sender.press(key)
        return True

    def take_info_key(self, key: str) -> None:
        """From an INFO request. Some peers send each key as an event too."""
        if self._receiver:
            self._take_key(key, "info")

    def _take_key(self, key: str, way: str) -> None:
        if self._key_reports.is_new(key, way, self._loop.time()):
            self._on_key(key)

    def _take_loss(self, seconds: float) -> None:
        if self._on_loss:
            self._on_loss(seconds)

    def _read(self, udp: socket.socket) -> None:
        try:
            sealed, (host, port, *_) = udp.recvfrom(MAX_DATAGRAM)
        except OSError:
            return
        latch, source, now = self._latch if udp is self._udp else self._rtcp_latch, (host, port), self._loop.time()
        if not ((theirs := self.theirs) and (receiver := self._receiver) and latch.admits(source, now)):
            return
        if (data := self._unprotect(sealed)) is None:
            return
        if is_rtcp(data):
            if self._reporter.read(data, now):
                self._heard_at = now  # a peer may send no audio during silence
                if udp is self._rtcp_udp:
                    latch.heard(source, now)
        elif udp is self._udp and (packet := unpack(data)):
            self._heard_at = now
            latch.heard(source, now)
            is_audio = theirs.formats.get(packet.kind) == theirs.codec
            self._reporter.count(packet, round(now * clock_of(theirs.codec)) if is_audio else None)
            if theirs.on_hold:  # or their hold music would be taken for the caller
                receiver.skip()
            else:
                receiver.add(packet, theirs)
                if not is_audio and receiver.key_beat == receiver.beats:
                    self._key_reports.still_down("event", now)

    def _unprotect(self, sealed: bytes) -> bytes | None:
        data = self._cipher.unprotect(sealed, is_rtcp(sealed))
        self._unreadable = self._unreadable + 1 if data is None else 0
        if self._unreadable == UNREADABLE_AFTER:
            log.warning("a SIP peer's audio is dropped: it is not encrypted with the SRTP key in the peer's SDP")
        return data

    def _tick(self) -> None:
        frame = self.take(size := size_of(FRAME_S, self.rate)) or bytes(size)
        theirs, receiver, now = self.theirs, self._receiver, self._loop.time()
        if not (theirs and receiver):  # a mark may have ended the call
            return
        if theirs.on_hold:
            self._sender.skip()
        else:
            _send(self._udp, self._cipher.protect(self._sender.pack(frame, theirs)), self._latch.target)
        if now >= self._reporter.due:
            self._report(theirs)
        if not theirs.on_hold:
            receiver.beat(theirs)
            if theirs.direction == "sendrecv" and now - self._heard_at > self._patience:
                self._on_dead()

    def _report(self, theirs: Description) -> None:
        report = self._reporter.report(self._sender, self._loop.time(), time.time())
        udp, latch = (self._udp, self._latch) if theirs.rtcp_mux else (self._rtcp_udp, self._rtcp_latch)
        if udp and theirs.rtcp_port and theirs.host not in ("0.0.0.0", "::"):
            _send(udp, self._cipher.protect(report, is_rtcp=True), latch.target)

    def close(self) -> None:
        sockets = list(filter(None, (self._udp, self._rtcp_udp)))
        if self._receiver:
            self._receiver = None
            self._frame_clock.leave(self._tick)
            for udp in sockets:
                self._loop.remove_reader(udp.fileno())
        for udp in sockets:
            udp.close()


def _stream_of(theirs: Description) -> tuple[str, bytes | None]:
    return theirs.codec, theirs.crypto.key if theirs.crypto else None


def _next_port(udp: socket.socket) -> socket.socket | None:
    """For RTCP. Only even ports are handed out, so it is free unless another program has it."""
    (host, port, *_), rtcp = udp.getsockname(), socket.socket(udp.family, socket.SOCK_DGRAM)
    try:
        rtcp.bind((host, port + 1))
    except OSError as error:
        log.warning("a SIP call has no port for RTCP: %s", error.strerror)
        rtcp.close()
        return None
    rtcp.setblocking(False)
    return rtcp


def _send(udp: socket.socket, data: bytes, target: Address | None) -> None:
    if target:
        with contextlib.suppress(OSError):
            udp.sendto(data, target)
