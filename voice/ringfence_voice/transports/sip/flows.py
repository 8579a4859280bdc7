"""Which call and which server process a message is for. The supervisor asks too, so nothing is parsed."""

import re
import secrets

_CALL_ID = re.compile(rb"\n(?:call-id|i)[ \t]*:[ \t]*(\S{1,200})", re.IGNORECASE)
_OUR_TAG = rb"\n(?:%s)[ \t]*:[^\n]*?;[ \t]?tag[ \t]?=[ \t]?ringfence-([0-9]{1,3})-"
_IN_TO, _IN_FROM = (re.compile(_OUR_TAG % names, re.IGNORECASE) for names in (b"to|t", b"from|f"))


def tag_of(process_index: int) -> str:
    """A new tag. Every later message of its dialog holds it, whichever way that message comes."""
    return f"ringfence-{process_index}-{secrets.token_hex(8)}"


def process_named_in(data: bytes) -> int | None:
    found = (_IN_FROM if data.startswith(b"SIP/") else _IN_TO).search(data.partition(b"\r\n\r\n")[0])
    return int(found[1]) if found else None


def call_id_in(data: bytes) -> bytes | None:
    found = _CALL_ID.search(data)
    return found[1] if found else None
