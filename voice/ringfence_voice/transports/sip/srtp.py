"""SRTP, with its keys in the SDP (SDES, RFC 4568). libsrtp does the cryptography."""

import base64
import contextlib
import re
import secrets
from dataclasses import dataclass, field
from typing import NamedTuple

from pylibsrtp import Error, Policy, Session


class Suite(NamedTuple):
    profile: int
    key_size: int  # with the salt
    rtp_tag_size: int = 0  # of what follows a key's index in a packet
    rtcp_tag_size: int = 0


SUITES = {
    "AES_CM_128_HMAC_SHA1_80": Suite(Policy.SRTP_PROFILE_AES128_CM_SHA1_80, 30, 10, 10),
    "AES_CM_128_HMAC_SHA1_32": Suite(Policy.SRTP_PROFILE_AES128_CM_SHA1_32, 30, 4, 10),
    "AEAD_AES_128_GCM": Suite(Policy.SRTP_PROFILE_AEAD_AES_128_GCM, 28),
    "AEAD_AES_256_GCM": Suite(Policy.SRTP_PROFILE_AEAD_AES_256_GCM, 44),
}
OFFERED_SUITES = ("AES_CM_128_HMAC_SHA1_80", "AES_CM_128_HMAC_SHA1_32")
# Any other parameter, such as UNENCRYPTED_SRTP, weakens the stream or changes its keys, and its line is passed over.
_ATTRIBUTE = re.compile(
    r"^a=crypto:([0-9]{1,9}) +(\w+) +inline:([a-z0-9+/]{1,64})={0,2}"
    r"(?:\|(?:2\^)?[0-9]+)?(?:\|[0-9]+:([0-9]{1,2}))?(?: +(?:WSH=[0-9]+|-\S+))*$",
    re.MULTILINE | re.IGNORECASE | re.ASCII,
)


@dataclass(frozen=True)
class Crypto:
    """One side's `a=crypto` line, with the key of what that side sends."""

    tag: int
    suite: str
    key: bytes = field(repr=False)
    index_size: int = 0  # of the MKI in each packet

    @classmethod
    def fresh(cls, tag: int, suite: str) -> "Crypto":
        return cls(tag, suite, secrets.token_bytes(SUITES[suite].key_size))

    def attribute(self) -> str:
        return f"a=crypto:{self.tag} {self.suite} inline:{base64.b64encode(self.key).decode()}"


def crypto_in(section: str) -> Crypto | None:
    """The first line that we can use."""
    for tag, name, text, index_size in _ATTRIBUTE.findall(section):
        with contextlib.suppress(KeyError, ValueError):
            if len(key := base64.b64decode(text + "==")) == SUITES[name.upper()].key_size:
                return Crypto(int(tag), name.upper(), key, int(index_size or 0))
    return None


class Cipher:
    """Both directions of a stream. Until it is given keys, packets pass as they are."""

    def __init__(self) -> None:
        self._ours: Crypto | None = None
        self._theirs: Crypto | None = None
        self._sending: Session | None = None
        self._receiving: Session | None = None

    def use(self, ours: Crypto | None, theirs: Crypto | None) -> None:
        """A session lasts as long as its key, since it counts how often the sequence numbers have wrapped."""
        if (ours and ours.key) != (self._ours and self._ours.key):
            self._sending = _session(ours, Policy.SSRC_ANY_OUTBOUND)
        if (theirs and (theirs.key, theirs.suite)) != (self._theirs and (self._theirs.key, self._theirs.suite)):
            self._receiving = _session(theirs, Policy.SSRC_ANY_INBOUND)
        self._ours, self._theirs = ours, theirs

    def protect(self, packet: bytes, is_rtcp: bool = False) -> bytes:
        if not self._sending:
            return packet
        return self._sending.protect_rtcp(packet) if is_rtcp else self._sending.protect(packet)

    def unprotect(self, packet: bytes, is_rtcp: bool = False) -> bytes | None:
        """None for a packet that is plain, forged, damaged or replayed."""
        if not (self._receiving and self._theirs):
            return packet
        if self._theirs.index_size:  # there is one key, so its index says nothing, and the tag does not cover it
            suite = SUITES[self._theirs.suite]
            end = len(packet) - (suite.rtcp_tag_size if is_rtcp else suite.rtp_tag_size)
            packet = packet[: max(end - self._theirs.index_size, 0)] + packet[end:]
        try:
            return self._receiving.unprotect_rtcp(packet) if is_rtcp else self._receiving.unprotect(packet)
        except (Error, ValueError):
            return None


def _session(crypto: Crypto | None, direction: int) -> Session | None:
    return Session(Policy(crypto.key, direction, srtp_profile=SUITES[crypto.suite].profile)) if crypto else None
