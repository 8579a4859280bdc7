"""Reading SIP messages with sipmessage, within limits, and writing ours."""

import re
import secrets
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeVar

import sipmessage

T = TypeVar("T")
Headers = Iterable[tuple[str, object]]
MAX_BYTES = 16 << 10
MAX_LINES = 150
MAX_LINE = 4000
MAX_URI = 600  # sipmessage's time grows with the square of its length
PHRASES = {
    100: "Trying", 180: "Ringing", 200: "OK", 400: "Bad Request", 403: "Forbidden", 405: "Method Not Allowed",
    414: "Request-URI Too Long", 415: "Unsupported Media Type", 420: "Bad Extension", 422: "Session Interval Too Small",
    481: "Call/Transaction Does Not Exist", 482: "Loop Detected", 486: "Busy Here", 487: "Request Terminated",
    488: "Not Acceptable Here", 489: "Bad Event", 491: "Request Pending", 500: "Server Internal Error",
    503: "Service Unavailable", 513: "Message Too Large",
}  # fmt: skip
_ECHOED = re.compile(rb"^(?:via|v|from|f|to|t|call-id|i|cseq)[ \t]*:[ -~]{0,1000}(?=\r?$)", re.I | re.M)
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_BRACKETED = re.compile(r'(?:"(?:[^"\\]|\\.)*+"|[^"<])*+<([^<>\s]+)>')


class Refusal(Exception):
    """A request that gets this final response."""

    def __init__(self, code: int, *headers: tuple[str, object]) -> None:
        super().__init__(code)
        self.code, self.headers = code, headers


@dataclass(frozen=True)
class Message:
    headers: sipmessage.message.Headers
    body: bytes
    method: str  # a response's is that of its request
    code: int  # 0 in a request
    user: str  # whom a request is for
    call_id: str
    sequence: int
    branch: str
    to_tag: str

    def get(self, name: str) -> str:
        return self.headers.get(name) or ""

    def tokens(self, name: str) -> list[str]:
        return [
            each.strip().lower() for value in self.headers.getlist(name) for each in value.split(",") if each.strip()
        ]

    def seconds(self, name: str) -> int | None:
        found = re.match(r"[0-9]{1,10}", self.get(name))
        return int(found[0]) if found else None

    @property
    def content_type(self) -> str:
        return self.get("Content-Type").partition(";")[0].strip().lower()


def parse(data: bytes) -> Message:
    """Raises Refusal."""
    if len(data) > MAX_BYTES:
        raise Refusal(513)
    head, ended, body = data.lstrip(b"\r\n").partition(b"\r\n\r\n")
    # sipmessage knows neither folded lines, nor a space before the colon, nor names that are not UTF-8.
    start, *lines = re.sub(r"\r\n[ \t]+", " ", head.decode(errors="replace")).split("\r\n")
    if (
        not ended
        or len(lines) > MAX_LINES
        or any(len(each) > MAX_LINE or _CONTROL.search(each) for each in [start, *lines])
    ):
        raise Refusal(400)
    if len(start) > MAX_URI:
        raise Refusal(414)
    text = "\r\n".join([start, *(re.sub(r"^([^\s:]+)[ \t]+:", r"\1:", line) for line in lines), "\r\n"])
    return parsing(lambda: _interpret(sipmessage.Message.parse(text.encode()), body))


def parsing(read: Callable[[], T]) -> T:
    """For sipmessage's parsers."""
    try:
        return read()
    except (ValueError, KeyError, TypeError, IndexError) as error:
        error.__traceback__ = error.__context__ = None  # it raises the same objects each time, which would grow
    raise Refusal(400)


def _interpret(parsed: sipmessage.Request | sipmessage.Response, body: bytes) -> Message:
    headers, cseq, size = parsed.headers, parsed.cseq, parsed.content_length
    if isinstance(parsed, sipmessage.Request):
        code, user, valid = 0, parsed.uri.user or "", parsed.method == cseq.method
    else:
        code, user, valid = parsed.code, "", 100 <= parsed.code < 700
    valid = valid and bool(parsed.call_id and headers["From"])
    if not (valid and 0 <= (size or 0) <= len(body) and headers["Via"].upper().startswith("SIP")):
        raise ValueError
    branch = parameter(headers["Via"].partition(",")[0], "branch")
    tag = parameter(headers["To"].rpartition(">")[2], "tag")
    return Message(headers, body[:size], cseq.method, code, user, parsed.call_id, cseq.sequence, branch, tag)


def parameter(text: str, name: str) -> str:
    found = re.search(rf";\s*+{name}\s*+=\s*+([^;,\s]+)", text, re.IGNORECASE)
    return found[1] if found else ""


def uri_in(address: str) -> str:
    """As it was written, since a peer may not know its own URI in another spelling."""
    found = _BRACKETED.match(address)
    return found[1] if found else re.split(r"[;,\s]", address.strip())[0]


def new_tag() -> str:
    return secrets.token_hex(8)


def compose(start: str, headers: Headers, body: bytes = b"") -> bytes:
    lines = [start, *(f"{name}: {value}" for name, value in headers)]
    lines += ["Content-Type: application/sdp"] * bool(body) + [f"Content-Length: {len(body)}", "", ""]
    return "\r\n".join(lines).encode() + body


def response_to(
    request: Message, source: tuple[str, int], code: int, tag: str, headers: Headers = (), body: bytes = b""
) -> bytes:
    first, *others = request.headers.getlist("Via")
    top, comma, rest = first.partition(",")
    top = re.sub(r";\s*+rport\s*+(?=;|$)", f";rport={source[1]}", top.rstrip(), count=1) + f";received={source[0]}"
    to = request.get("To") + ("" if request.to_tag or code == 100 else f";tag={tag}")
    routes = request.headers.getlist("Record-Route") if 100 < code < 300 else []
    echoed = [*(("Via", each) for each in (top + comma + rest, *others)), *(("Record-Route", each) for each in routes)]
    echoed += [("From", request.get("From")), ("To", to), ("Call-ID", request.call_id), ("CSeq", request.get("CSeq"))]
    return compose(f"SIP/2.0 {code} {PHRASES[code]}", [*echoed, *headers], body)


def refusal_of(data: bytes, code: int) -> bytes | None:
    """For a message that we could not or would not parse. None if it has no way back, or must not be answered."""
    lines = _ECHOED.findall(data[:MAX_BYTES].partition(b"\r\n\r\n")[0])[:20]
    if data.lstrip().startswith((b"SIP/", b"ACK ")) or not any(line[:1] in b"vV" for line in lines):
        return None
    return b"\r\n".join([f"SIP/2.0 {code} {PHRASES[code]}".encode(), *lines, b"Content-Length: 0", b"", b""])
