"""Offers and answers for one audio stream with keys. aiortc's parser is for WebRTC, and slow to import."""

import ipaddress
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from ...audio.codecs import CODECS, clock_of
from .messages import Refusal
from .srtp import OFFERED_SUITES, Crypto, crypto_in

KEYS = "telephone-event"
STATIC_FORMATS = {0: "pcmu/8000", 8: "pcma/8000", 9: "g722/8000"}
# G.711 comes first: most numbers are on the phone network, and a trunk would only convert its narrow band.
OUR_FORMATS = STATIC_FORMATS | {111: "opus/48000", 101: f"{KEYS}/8000", 110: f"{KEYS}/48000"}
PLAIN, SECURE = "RTP/AVP", "RTP/SAVP"
ANSWERS = {"sendrecv": "sendrecv", "sendonly": "recvonly", "recvonly": "sendonly", "inactive": "inactive"}
_MEDIA = re.compile(r"m=([\w-]+) +([0-9]{1,5})(?:/[0-9]+)? +([\w/]+)((?: +[\w.*/-]+)+) *", re.ASCII)


@dataclass(frozen=True)
class Description:
    """What the far end said of its audio."""

    host: str | None  # None if it gave a name, which we do not look up
    port: int
    codec: str
    audio_type: int
    keys_type: int | None
    direction: str
    formats: Mapping[int, str] = field(default_factory=dict)  # that it may send, by payload type
    protocol: str = PLAIN
    crypto: Crypto | None = None  # with RTP/AVP, it is encryption that the far end can do without (RFC 8643)
    rtcp_port: int | None = None  # None if it wants no RTCP
    rtcp_mux: bool = False
    others: tuple[str | None, ...] = (None,)  # each m-line as we would refuse it, and None for the one that we take

    @property
    def on_hold(self) -> bool:
        return self.direction in ("sendonly", "inactive") or self.host in ("0.0.0.0", "::")


def read(body: bytes) -> Description:
    """The first stream that we can use, or the first such that is encrypted. Raises Refusal."""
    session, *sections = re.split(r"\n(?=m=)", "\n".join(map(str.strip, body.decode(errors="replace").splitlines())))
    lines = [_MEDIA.fullmatch(section.partition("\n")[0]) for section in sections]
    if not (session.lstrip().startswith("v=0") and all(lines)):
        raise Refusal(400)
    media = [line for line in lines if line]
    session = "\n".join(re.findall(rf"^(?:c=.*|b=R[SR]:0|a=(?:{'|'.join(ANSWERS)}))$", session, re.M)[:8])
    usable = [(at, found) for at, line in enumerate(media) if (found := _stream(line, sections[at], session))]
    if not usable:
        raise Refusal(488)
    index, best = min(usable, key=lambda each: each[1].crypto is None)
    others = (None if at == index else f"m={m[1]} 0 {m[3]} {m[4].split()[0]}" for at, m in enumerate(media))
    return replace(best, others=tuple(others))


def _stream(line: re.Match[str], section: str, session: str) -> Description | None:
    kind, port, protocol, crypto = line[1], int(line[2]), line[3], crypto_in(section)
    if kind != "audio" or not 0 < port <= 65535 or protocol not in ((PLAIN, SECURE) if crypto else (PLAIN,)):
        return None
    formats = _formats_in(line[4], section)
    if (audio_type := next((number for number, name in formats.items() if name in CODECS), None)) is None:
        return None
    both = f"{section}\n{session}"  # a stream's own lines come first, and so prevail
    if not (connection := re.search(r"^c=IN +IP[46] +([^\s/]+)", both, re.M)):
        raise Refusal(400)
    direction = re.search(rf"^a=({'|'.join(ANSWERS)})$", both, re.M)
    codec, keys = formats[audio_type], [number for number, name in formats.items() if name.startswith(KEYS)]
    named = re.search(r"^a=rtcp:([0-9]{1,5})\b", section, re.M)
    rtcp_port, wants_rtcp = int(named[1]) if named else port + 1, not {"b=RS:0", "b=RR:0"} <= set(both.split("\n"))
    return Description(
        _address(connection[1]),
        port,
        codec,
        audio_type,
        min(keys, key=lambda number: clock_of(formats[number]) != clock_of(codec), default=None),
        direction[1] if direction else "sendrecv",
        formats,
        protocol,
        crypto,
        rtcp_port if wants_rtcp and 0 < rtcp_port <= 65535 else None,
        "a=rtcp-mux" in section.split("\n"),
    )


def _formats_in(listed: str, section: str) -> dict[int, str]:
    """Those that we know, in the far end's order."""
    mapped = re.findall(r"^a=rtpmap:([0-9]{1,3}) +([\w.-]+/[0-9]{1,6})\b", section.lower(), re.M | re.ASCII)
    names = STATIC_FORMATS | {int(number): name for number, name in mapped}
    numbers = [int(each) for each in listed.split() if each.isdigit() and len(each) < 4 and int(each) < 128]
    return {each: name for each in numbers if (name := names.get(each, "")) in CODECS or name.startswith(f"{KEYS}/")}


def _address(text: str) -> str | None:
    try:
        return str(ipaddress.ip_address(text))
    except ValueError:
        return None


def check_encrypted(theirs: Description | None, required: bool) -> None:
    """Raises Refusal."""
    if required and theirs and not theirs.crypto:
        raise Refusal(488, ("Warning", '399 ringfence "SRTP is required"'))


class Author:
    """Our half of offer and answer. Its descriptions' version rises only when they change."""

    def __init__(self, host: str, port: int, session_id: int, require_srtp: bool, offer_srtp: bool) -> None:
        self.latest = b""
        self.theirs: Description | None = None  # as agreed
        self._host, self._port, self._session_id = f"IN IP{6 if ':' in host else 4} {host}", port, session_id
        self._require_srtp, self._version, self._media = require_srtp, 0, [""]
        self._formats: Mapping[int, str] = OUR_FORMATS
        suites = OFFERED_SUITES if require_srtp or offer_srtp else ()
        self._keys = [Crypto.fresh(tag, suite) for tag, suite in enumerate(suites, 1)]

    @property
    def crypto(self) -> Crypto | None:
        """For what we send, once the two sides have agreed."""
        return self._keys[0] if self._keys else None

    def offer(self) -> bytes:
        """After the first, this keeps the streams, numbers and key that were agreed."""
        if theirs := self.theirs:
            return self._write(theirs.protocol, "sendrecv", theirs.rtcp_mux, theirs.others)
        return self._write(SECURE if self._keys else PLAIN, "sendrecv", True, [None])

    def accept(self, answer: Description) -> Description:
        """Raises Refusal if we offered encryption, and the answer has none that we offered."""
        keys = [each for each in self._keys if answer.crypto and each.suite == answer.crypto.suite]
        if self._keys and not keys:
            raise Refusal(488)
        # The answer should use our numbers. If it has its own, its packets may carry either.
        kept = set(answer.formats.values())
        formats = {**self._formats, **answer.formats} | {n: name for n, name in self._formats.items() if name in kept}
        self._formats = {n: name for n, name in self._formats.items() if name in kept} or _chosen(answer)
        self._keys, self.theirs = keys, replace(answer, formats=formats, crypto=answer.crypto if keys else None)
        return self.theirs

    def answer(self, offer: Description) -> bytes:
        """Raises Refusal, and then changes nothing."""
        check_encrypted(offer, self._require_srtp)
        before, ours = self.theirs and self.theirs.crypto, self.crypto
        if not (given := offer.crypto):
            self._keys = []
        elif before and ours and (before.key, before.suite) == (given.key, given.suite):
            self._keys = [replace(ours, tag=given.tag)]
        else:  # a new key may be a new party, who must not be able to read what went before
            self._keys = [Crypto.fresh(given.tag, given.suite)]
        self._formats, self.theirs = _chosen(offer), offer
        return self._write(offer.protocol, ANSWERS[offer.direction], offer.rtcp_mux, offer.others)

    def _write(self, protocol: str, direction: str, rtcp_mux: bool, streams: Sequence[str | None]) -> bytes:
        ours = [f"m=audio {self._port} {protocol} {' '.join(map(str, self._formats))}"]
        for number, name in self._formats.items():
            spelling, parameters = (CODECS[name].rtpmap, CODECS[name].fmtp) if name in CODECS else (name, "0-15")
            ours += [f"a=rtpmap:{number} {spelling}", *[f"a=fmtp:{number} {parameters}"] * bool(parameters)]
        ours += [*(each.attribute() for each in self._keys), *["a=rtcp-mux"] * rtcp_mux, "a=ptime:20", f"a={direction}"]
        media = [line for refused in streams for line in ([refused] if refused else ours)]
        self._version, self._media = self._version + (media != self._media), media
        head = ["v=0", f"o=- {self._session_id} {self._version} {self._host}", "s=-", f"c={self._host}", "t=0 0"]
        self.latest = "\r\n".join([*head, *media, ""]).encode()
        return self.latest


def _chosen(theirs: Description) -> dict[int, str]:
    return {number: theirs.formats[number] for number in (theirs.audio_type, theirs.keys_type) if number is not None}
