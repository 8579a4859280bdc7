"""Who is on the other end of a conversation."""

from dataclasses import dataclass, field
from uuid import uuid4

ANONYMOUS = "anonymous-"
MAX_NAME_CHARS = 200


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

    @property
    def phone(self) -> str | None:
        return self.called if self.outbound else self.caller

    @property
    def identity(self) -> str:
        return self.user_id or self.phone or ANONYMOUS + self.stranger


def check_name(what: str, name: str) -> str:
    if not (isinstance(name, str) and 0 < len(name) <= MAX_NAME_CHARS and name.isprintable()):
        raise ValueError(f"{what} must have from 1 to {MAX_NAME_CHARS} printable characters")
    return name
