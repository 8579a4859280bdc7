"""Whom to believe on a media port, and where to send. Behind NAT that is not the address in the SDP."""

Address = tuple[str, int]
MOVED_AFTER_S = 1.0  # of silence from one source, before another is believed
STILL_THERE_AFTER = 50  # packets from where the peer said it would no longer be


class Latch:
    def __init__(self, signalling_host: str) -> None:
        self._signalling_host = signalling_host
        self._named: Address | None = None
        self._source: Address | None = None
        self._left: tuple[Address | None, ...] = ()
        self._stragglers = 0
        self._heard_at = 0.0

    @property
    def target(self) -> Address | None:
        return self._source or self._named

    def aim(self, host: str | None, port: int) -> None:
        if (named := (host or self._signalling_host, port)) != self._named:
            self._left, self._stragglers = (self._named, self._source, *self._left[:2]), 0
            self._named, self._source = named, None

    def admits(self, source: Address, now: float) -> bool:
        """Behind NAT, audio comes from the address of the signalling and some other port."""
        if self._named is None or source in (self._source, self._named):
            return self._named is not None
        is_free = self._source is None or now - self._heard_at > MOVED_AFTER_S
        return is_free and source[0] in (self._named[0], self._signalling_host)

    def heard(self, source: Address, now: float) -> None:
        """Of a packet that was admitted, and proved sound."""
        if source in self._left and source not in (self._source, self._named):
            # The new port may wait to hear from us first, so late packets from the old one must not draw us back.
            self._stragglers += 1
            if self._stragglers < STILL_THERE_AFTER:
                return
        self._source, self._heard_at, self._stragglers = source, now, 0
