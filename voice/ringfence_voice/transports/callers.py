"""Turning what a phone system says of a caller into an id that only they have."""

import re

from ringfence.api.call import PHONE_NUMBER

# The numbers are ANONYMOUS, RESTRICTED, BLOCKED, UNKNOWN and UNAVAILABLE on a keypad; the names are PBXs' stand-ins.
WITHHELD = re.compile(
    r"\+?(266696687|7378742833|2562533|8656696|86282452253|1?0+)|.*anonymous.*"
    r"|unknown|unavailable|restricted|private|withheld|blocked|asterisk|freeswitch|mod_sofia|nobody|",
    re.IGNORECASE,
)


def identity_of(text: str) -> str | None:
    """E.164, or `tel:`, `sip:` or `client:` and a name, so that no caller can pass for a signed-in user's id."""
    if len(text) > 150 or not text.isprintable():
        return None
    scheme, user, host = re.fullmatch(r"(?:(sips?|tel|client):)?([^@]*)(@.*)?", text.strip()).groups()  # type: ignore[union-attr]
    digits = re.sub(r"[-.() ]", "", user.partition(";")[0])
    if WITHHELD.fullmatch(digits) or "anonymous" in (host or "").lower():
        return None
    if scheme == "client":
        return text
    if PHONE_NUMBER.fullmatch(digits):
        return digits
    if re.fullmatch("[0-9]+", digits):
        return f"tel:{digits}"
    return f"sip:{user}{host or ''}" if scheme else None
