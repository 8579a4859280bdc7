"""Tool calls whose outcome the user has not yet been told. Asking again is then the same request, not a new one."""

import json
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..api.tools import BaseTool, ToolCall
from .confirmation import Confirmation

REMEMBERED_S = 600.0
MAX_REMEMBERED = 100
Key = tuple[str, str, int]  # the name, the arguments, and how many like it came before in the model's one reply


@dataclass
class ToolRun:
    at: float  # when its turn began
    round: int  # which of that turn's model requests asked for it
    by: str  # and which of the agent's models
    result: object = None
    wants_private_entry: bool = False


class ToolRuns:
    def __init__(self) -> None:
        self.asked: Confirmation | None = None  # whose question the user has just heard
        self._runs: dict[Key, ToolRun] = {}

    def earlier(self, key: Key, turn_at: float, by: str) -> ToolRun | None:
        """Within one turn, a model may repeat its own call after another tool, which may have changed the answer."""
        run = self._runs.get(key)
        if run is None or run.at < time.time() - REMEMBERED_S:
            return None
        is_stale = (run.at, run.by) == (turn_at, by) and next(reversed(self._runs.values())).round > run.round
        return None if is_stale else run

    def begin(self, key: Key, turn_at: float, round: int, by: str) -> ToolRun:
        self._runs.pop(key, None)
        if len(self._runs) >= MAX_REMEMBERED:
            del self._runs[next(iter(self._runs))]
        run = self._runs[key] = ToolRun(turn_at, round, by)
        return run

    def note_private_entry(self) -> None:
        """The tool that is running has asked for one."""
        next(reversed(self._runs.values())).wants_private_entry = True

    def private_entry_made(self) -> None:
        """A tool that was waiting for a PIN may now answer differently."""
        self._runs = {key: run for key, run in self._runs.items() if not run.wants_private_entry}

    def told(self, turn_at: float) -> None:
        """The user has heard the whole of the model's reply to this turn."""
        self._runs = {key: run for key, run in self._runs.items() if run.at > turn_at}


def keys_of(calls: Sequence[ToolCall], tools: Mapping[str, BaseTool]) -> list[Key]:
    """Two alike in one reply are two requests, as for two coffees."""
    forms = [(call.name, _canonical(call.arguments, tools.get(call.name))) for call in calls]
    return [(*form, forms[:index].count(form)) for index, form in enumerate(forms)]


def _canonical(arguments: str, tool: BaseTool | None) -> str:
    """The same in any order or spacing, with defaults written out or not, and for 50, 50.0 and "50"."""
    try:
        return json.dumps(_plain((tool.defaults if tool else {}) | json.loads(arguments or "{}")), sort_keys=True)
    except (ValueError, TypeError, RecursionError):
        return arguments


def _plain(value: Any) -> Any:
    match value:
        case dict():
            return {key: _plain(each) for key, each in value.items() if each is not None}
        case list():
            return list(map(_plain, value))
        case float() if value.is_integer():
            return str(int(value))
    return str(value).strip()
