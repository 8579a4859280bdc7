"""Who is on the other end of a conversation."""

import json
from dataclasses import dataclass, field
from typing import Any, Literal
from uuid import uuid4

ANONYMOUS = "anonymous-"
MAX_NAME_CHARS = 200
MAX_FIRST_STATE_KB = 32
Direction = Literal["inbound", "outbound"]
Outcome = Literal["answered", "machine", "busy", "no_answer", "failed"]  # of an outbound call


@dataclass(frozen=True)
class Party:
    """As far as the line can tell. `user_id` comes only from somebody who holds the API key."""

    call_id: str = field(default_factory=lambda: uuid4().hex)
    caller: str | None = None
    called: str | None = None
    user_id: str | None = None
    outbound: bool = False
    thread: str = ""  # on text channels, which of the user's conversations this is
    stranger: str = field(default_factory=lambda: uuid4().hex, repr=False, compare=False)  # a peer may reuse a call id
    state: dict[str, Any] = field(default_factory=dict, repr=False, compare=False)  # what `call.state` begins as

    @property
    def direction(self) -> Direction:
        return "outbound" if self.outbound else "inbound"

    @property
    def phone(self) -> str | None:
        return self.called if self.outbound else self.caller

    @property
    def identity(self) -> str:
        return self.user_id or self.phone or ANONYMOUS + self.stranger


def check_state(state: object) -> dict[str, Any]:
    """What an outbound call is to begin with, as it will be after its journey as JSON."""
    if not isinstance(state, dict | None):
        raise ValueError(f"`state` must be a dictionary, not a {type(state).__name__}.")
    try:
        text = json.dumps(state or {}, allow_nan=False, ensure_ascii=False).encode()
    except (TypeError, ValueError, RecursionError):
        raise ValueError("`state` must hold only JSON values. Give a date, for one, as a string.") from None
    if len(text) > MAX_FIRST_STATE_KB * 1024:
        raise ValueError(f"`state` is over the limit of {MAX_FIRST_STATE_KB} KB as JSON.")
    return dict(json.loads(text))


def check_name(what: str, name: str) -> str:
    if not (isinstance(name, str) and 0 < len(name) <= MAX_NAME_CHARS and name.isprintable()):
        raise ValueError(f"{what} must have from 1 to {MAX_NAME_CHARS} printable characters")
    return name
