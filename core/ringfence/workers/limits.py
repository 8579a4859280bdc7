"""How much a job may send back. The worker checks, since the server would read it on the thread that sends audio."""

from ..api.actions import Action, Say
from ..api.call import VOICE
from ..common.failure import Failure
from . import wire

KB = 1 << 10
MAX_REPLY_CHARS_ON_A_CALL, MAX_REPLY_CHARS_ON_TEXT = 25_000, 200_000
MAX_MESSAGE_BYTES_ON_A_CALL, MAX_MESSAGE_BYTES_ON_TEXT = 256 * KB, 12 * KB * KB
MAX_MESSAGE_PARTS = 1000
MAX_METADATA_BYTES = MAX_STATE_BYTES = MAX_ACTION_BYTES = 256 * KB
MAX_TOOL_RESULT_BYTES = KB * KB
MAX_ACTIONS = 100
MAX_TRACE_CHARS = 64_000


class Refused(Failure):
    """A result or an action that is not taken. The reason is in our own words, so it may be logged."""


def check_count(what: str, count: int, limit: int, unit: str) -> None:
    if count > limit:
        raise Refused(f"{what} is over the limit of {limit:,} {unit}")


def check_json(what: str, value: object, limit: int) -> None:
    try:
        size = len(wire.encode(value))
    except (TypeError, ValueError, RecursionError) as error:
        raise Refused(f"{what} is not JSON") from error
    check_size(what, size, limit)


def check_size(what: str, size: int, limit: int) -> None:
    if size > limit:
        shown = f"{limit // KB // KB} MB" if limit >= KB * KB else f"{limit // KB} KB"
        raise Refused(f"{what} is over the limit of {shown} as JSON")


def checked_reply(text: str, channel: str) -> str:
    limit = MAX_REPLY_CHARS_ON_A_CALL if channel == VOICE else MAX_REPLY_CHARS_ON_TEXT
    check_count("its response", len(text), limit, "characters")
    return text


def checked_verdict(verdict: wire.Message, channel: str) -> wire.Message:
    checked_reply(verdict.get("response", ""), channel)
    if metadata := verdict.get("metadata"):
        check_json("its metadata", metadata, MAX_METADATA_BYTES)
    if parts := verdict.get("modifiedMessage"):
        check_count("its message", len(parts), MAX_MESSAGE_PARTS, "parts")
        check_json("its message", parts, MAX_MESSAGE_BYTES_ON_A_CALL if channel == VOICE else MAX_MESSAGE_BYTES_ON_TEXT)
    return verdict


def checked_tool_result(result: object) -> object:
    check_json("its result", result, MAX_TOOL_RESULT_BYTES)
    return result


class ActionBudget:
    """What one job has asked of its call so far."""

    def __init__(self) -> None:
        self._actions = self._said = self._bytes = 0

    def spend(self, action: Action) -> None:
        self._actions += 1
        check_count("what it asked of the call", self._actions, MAX_ACTIONS, "actions")
        if isinstance(action, Say):
            check_count("what it said", self._said + len(action.text), MAX_REPLY_CHARS_ON_A_CALL, "characters")
            self._said += len(action.text)
        else:
            self._bytes += len(wire.encode(vars(action)))
            check_size("what it asked of the call", self._bytes, MAX_ACTION_BYTES)
