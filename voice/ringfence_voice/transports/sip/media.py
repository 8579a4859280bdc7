"""A SIP call's audio: its UDP socket, and whom to believe on it."""

import asyncio
import contextlib
import errno
import itertools
import secrets
import socket
from collections.abc import Callable, Iterator

from ...audio.frame_clock import FrameClock
from ...audio.playout import Playout
from .network import Network
from .rtp import SAMPLES, Receiver, Sender, unpack
from .sdp import Description

MAX_DATAGRAM = 2048
SILENCE = bytes(2 * SAMPLES)
MOVED_AFTER_S = 1.0  # of silence from one source, before another is believed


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
    def __init__(self, udp: socket.socket, frame_clock: FrameClock, signalling_host: str, patience: float) -> None:
        super().__init__()
        self.port: int = udp.getsockname()[1]
        self.theirs: Description | None = None
        self._udp, self._frame_clock, self._signalling_host, self._patience = (
            udp,
            frame_clock,
            signalling_host,
            patience,
        )
        self._loop = asyncio.get_running_loop()
        self._sender = Sender()
        self._source: tuple[str, int] | None = None
        self._heard_at = self._loop.time()
        self._started = False

    def aim(self, theirs: Description) -> None:
        if self.theirs is None or (theirs.host, theirs.port) != (self.theirs.host, self.theirs.port):
            self._source = None
        self.theirs, self._heard_at = theirs, self._loop.time()

    def start(
        self, on_audio: Callable[[bytes], None], on_key: Callable[[str], None], on_dead: Callable[[], None]
    ) -> None:
        self._receiver, self._on_dead, self._started = Receiver(on_audio, on_key), on_dead, True
        self._heard_at = self._loop.time()
        self._loop.add_reader(self._udp.fileno(), self._read)
        self._frame_clock.join(self._tick)

    def _read(self) -> None:
        try:
            data, source = self._udp.recvfrom(MAX_DATAGRAM)
        except OSError:
            return
        if (theirs := self.theirs) and (packet := unpack(data)) and self._believe(source[:2], theirs):
            self._source, self._heard_at = source[:2], self._loop.time()
            if not theirs.on_hold:  # or their hold music would be taken for the caller
                self._receiver.add(packet, theirs)

    def _believe(self, source: tuple[str, int], theirs: Description) -> bool:
        """Behind NAT, audio comes from the address of the signalling and some other port, and must go back there."""
        if source in (self._source, (theirs.host, theirs.port)):
            return True
        is_free = self._source is None or self._loop.time() - self._heard_at > MOVED_AFTER_S
        return is_free and source[0] in (theirs.host, self._signalling_host)

    def _tick(self) -> None:
        theirs, frame = self.theirs, self.take(len(SILENCE))
        if theirs is None or theirs.on_hold:
            self._sender.skip()
            return
        with contextlib.suppress(OSError):
            target = self._source or (theirs.host or self._signalling_host, theirs.port)
            self._udp.sendto(self._sender.pack(frame or SILENCE, theirs), target)
        self._receiver.beat(theirs)
        if theirs.direction == "sendrecv" and self._loop.time() - self._heard_at > self._patience:
            self._on_dead()

    def close(self) -> None:
        if self._started:
            self._started = False
            self._frame_clock.leave(self._tick)
            self._loop.remove_reader(self._udp.fileno())
        self._udp.close()
