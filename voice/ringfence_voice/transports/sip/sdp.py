"""Offers and answers for one stream of G.711 with keys. aiortc's parser is for WebRTC, and slow to import."""

import ipaddress
import re
from collections.abc import Sequence
from dataclasses import dataclass

from .messages import Refusal

CODECS = {"pcmu/8000": 0, "pcma/8000": 8}
KEYS, OUR_KEYS_TYPE = "telephone-event/8000", 101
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
    others: tuple[str | None, ...] = (None,)  # each m-line as we would refuse it, and None for the one that we take

    @property
    def on_hold(self) -> bool:
        return self.direction in ("sendonly", "inactive") or self.host in ("0.0.0.0", "::")


def read(body: bytes) -> Description:
    """Raises Refusal."""
    session, *sections = re.split(r"\n(?=m=)", "\n".join(map(str.strip, body.decode(errors="replace").splitlines())))
    lines = [_MEDIA.fullmatch(section.partition("\n")[0]) for section in sections]
    if not (session.lstrip().startswith("v=0") and all(lines)):
        raise Refusal(400)
    media = [line.groups() for line in lines if line]
    for index, (kind, port, protocol, formats) in enumerate(media):
        if (kind, protocol) != ("audio", "RTP/AVP") or not 0 < int(port) <= 65535:
            continue
        both = f"{sections[index]}\n{session}"  # a stream's own lines come first, and so prevail
        names = {str(number): name for name, number in CODECS.items()}
        names |= dict(re.findall(r"^a=rtpmap:([0-9]+) +([\w.-]+/[0-9]+)", sections[index].lower(), re.M))
        types = [(names.get(each), int(each)) for each in formats.split() if each.isdigit() and len(each) < 4]
        types = [(name, number) for name, number in types if number < 128]
        if not (audio := next(((name, number) for name, number in types if name and name in CODECS), None)):
            continue
        if not (connection := re.search(r"^c=IN +IP[46] +([^\s/]+)", both, re.M)):
            raise Refusal(400)
        direction = re.search(rf"^a=({'|'.join(ANSWERS)})$", both, re.M)
        keys = next((number for name, number in types if name == KEYS), None)
        others = tuple(None if at == index else f"m={m[0]} 0 {m[2]} {m[3].split()[0]}" for at, m in enumerate(media))
        return Description(
            _address(connection[1]), int(port), *audio, keys, direction[1] if direction else "sendrecv", others
        )
    raise Refusal(488)


def _address(text: str) -> str | None:
    try:
        return str(ipaddress.ip_address(text))
    except ValueError:
        return None


class Author:
    """Writes our descriptions, whose version rises only when they change."""

    def __init__(self, host: str, port: int, session_id: int) -> None:
        self.latest = b""
        self._host, self._port, self._session_id = f"IN IP{6 if ':' in host else 4} {host}", port, session_id
        self._version, self._media = 0, [""]

    def offer(self, theirs: Description | None = None) -> bytes:
        """Given their last description, this keeps its streams and numbers."""
        if theirs:
            return self._write(_formats(theirs), "sendrecv", theirs.others)
        return self._write(
            {number: name for name, number in CODECS.items()} | {OUR_KEYS_TYPE: KEYS}, "sendrecv", [None]
        )

    def answer(self, offer: Description) -> bytes:
        return self._write(_formats(offer), ANSWERS[offer.direction], offer.others)

    def _write(self, formats: dict[int, str], direction: str, streams: Sequence[str | None]) -> bytes:
        ours = [f"m=audio {self._port} RTP/AVP {' '.join(map(str, formats))}"]
        for number, name in formats.items():
            ours += (
                [f"a=rtpmap:{number} {KEYS}", f"a=fmtp:{number} 0-15"]
                if name == KEYS
                else [f"a=rtpmap:{number} {name.upper()}"]
            )
        ours += ["a=ptime:20", f"a={direction}"]
        media = [line for refused in streams for line in ([refused] if refused else ours)]
        self._version, self._media = self._version + (media != self._media), media
        head = ["v=0", f"o=- {self._session_id} {self._version} {self._host}", "s=-", f"c={self._host}", "t=0 0"]
        self.latest = "\r\n".join([*head, *media, ""]).encode()
        return self.latest


def _formats(theirs: Description) -> dict[int, str]:
    return {theirs.audio_type: theirs.codec} | ({} if theirs.keys_type is None else {theirs.keys_type: KEYS})
