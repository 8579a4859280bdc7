"""What to serve, and with which settings. The command and the library each make one, and it is checked at once."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ringfence import RingfenceError
from ringfence.api.agent import AgentConfig

from ..call.settings import SpeechSettings
from ..transports.callers import identity_of
from .settings import ServerSettings

Source = AgentConfig | str  # or app.py:agent
Entry = tuple[str, Source]  # with a number, a path, or nothing
Agents = Source | os.PathLike[str] | Sequence[Source] | Mapping[str, Source]
MAX_AGENTS = 64


@dataclass
class Plan:
    entries: Sequence[Entry]
    flags: Mapping[str, Any]  # by the settings' names, as text
    is_demo: bool = False
    settings: ServerSettings = field(init=False)
    speech: SpeechSettings = field(init=False)

    def __post_init__(self) -> None:
        self.entries = _checked(self.entries)
        self.settings, self.speech = ServerSettings.read(self.flags), SpeechSettings.read(self.flags)


def entries_of(agents: Agents) -> list[Entry]:
    """From Python."""
    given: Iterable[tuple[object, object]]
    if isinstance(agents, Mapping):
        given = agents.items()
    else:
        given = [("", each) for each in (agents if isinstance(agents, list | tuple) else [agents])]
    entries: list[Entry] = []
    for key, source in given:
        if not isinstance(key, str):
            raise TypeError(f'An agent\'s key must be a string, such as "+15550001" or "/clinic", not {key!r}.')
        if not isinstance(source, AgentConfig | str | os.PathLike):
            kinds = 'an Agent, a name such as "app.py:agent", or a list or dictionary of those'
            raise TypeError(f"What is served must be {kinds}, not a {type(source).__name__}.")
        entries.append((key, source if isinstance(source, AgentConfig) else os.fspath(source)))
    return entries


def entry_in(argument: str) -> Entry:
    """From the command line: `app.py:agent`, perhaps after a key and `=`."""
    key, equals, reference = argument.partition("=")
    is_file = os.path.isfile(argument) or os.path.isfile(argument.rpartition(":")[0])
    return (key, reference) if equals and not is_file else ("", argument)


def is_path(key: str) -> bool:
    return key.startswith("/")


def number_key(identity: str) -> str:
    """Trunks differ on whether a number has its plus."""
    return re.sub(r"^(\+|tel:)", "", identity)


def _checked(entries: Sequence[Entry]) -> list[Entry]:
    """With each key in its usual form, and the agent at "/" first."""
    if not entries:
        raise RingfenceError("There is no agent to serve.")
    if len({source for _, source in entries}) > MAX_AGENTS:
        raise RingfenceError(f"A server takes at most {MAX_AGENTS} agents.")
    checked = [(_usual_form(key), source) for key, source in sorted(entries, key=lambda entry: entry[0] != "/")]
    seen = set[str]()
    for key, source in checked:
        if source == "":
            raise RingfenceError(f"No agent is named{f' for {key}' * bool(key)}. Name one as app.py:agent.")
        if key and number_key(key) in seen:
            raise RingfenceError(f"{key} is given twice, and only one agent can have it.")
        seen.add(number_key(key))
    return [("" if key == "/" else key, source) for key, source in checked]


def _usual_form(key: str) -> str:
    if key in ("", "/"):
        return key
    if re.fullmatch(r"(/[\w-][\w.~-]*)+/?", key, re.ASCII):
        return key.rstrip("/")
    if identity := identity_of(key):
        return identity
    raise RingfenceError(f"An agent's key must be a number such as +15550001, or a path such as /clinic, not {key!r}.")
