"""The kinds of job that a worker runs: which function each one calls, and what it sends back."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from ..api.agent import AgentConfig
from ..api.messages import parse_message, text_of
from ..api.results import Rewrite, dump_verdict, parse_rewrite, parse_verdict
from ..api.scope import Scope
from ..api.tools import Tool
from .limits import Refused, checked_reply, checked_tool_result, checked_verdict
from .wire import Message

T = TypeVar("T")
Prepared = tuple[Callable[[], Any], Callable[[Any], Any]]
A_VERDICT = (
    "Proceed([messages], {metadata}) or Block('response', {metadata}), or a dictionary with the action 'proceed' or "
    "'block' and no unknown key"
)
A_REWRITE = "Rewrite(text) or {'modifiedResponse': text}"


def prepare(agent: AgentConfig, job: Message, scope: Scope) -> Prepared:
    """The user's function with its arguments bound, and the check of its result."""
    name, user, channel = job["name"], scope.user, scope.channel
    assert user
    messages = [parse_message(message) for message in job.get("messages", ())]
    match job["kind"]:
        case "preprocessor":
            guard = {processor.name: processor for processor in agent.pre_processors}[name]
            return partial(guard.execute, user, messages, channel), partial(_verdict, channel)
        case "postprocessor":
            rewriter = {processor.name: processor for processor in agent.post_processors}[name]
            message = text_of(messages) if all(part.type == "text" for part in messages) else messages
            check = partial(_rewrite, channel, job.get("may_wait", False))
            return partial(rewriter.execute, user, message, job["response"], channel), check
        case "tool" | "confirmation":
            return partial(_tool_function(agent, job), job["arguments"]), checked_tool_result
        case "tool list":
            from . import mcp_client

            return partial(mcp_client.list_tools, agent.mcp_servers[job["server"]]), checked_tool_result
        case "hook":
            assert scope.call
            scope.call.transcript = job.get("transcript", ())
            return partial(getattr(agent, name), scope.call, *job["arguments"]), lambda _: None
        case "private entry":
            module, function = name.split(":")
            return partial(getattr(sys.modules[module], function), job["digits"]), partial(_text_or_nothing, channel)
    raise ValueError(f"unknown job {job['kind']!r}")


def _tool_function(agent: AgentConfig, job: Message) -> Callable[[str], Any]:
    if listed := job["listed"]:
        from . import mcp_client

        function = mcp_client.call_tool if job["kind"] == "tool" else mcp_client.question
        return partial(function, agent.mcp_servers[listed["server"]], listed)
    tool = agent.tools_by_name[job["name"]]
    assert isinstance(tool, Tool)
    return tool.run if job["kind"] == "tool" else tool.question


def _verdict(channel: str, result: object) -> Message:
    return checked_verdict(dump_verdict(_parse(parse_verdict, result, A_VERDICT)), channel)


def _rewrite(channel: str, may_wait: bool, result: object) -> str | None:
    if may_wait and isinstance(result, Rewrite) and result.wait:
        return None
    return checked_reply(_parse(parse_rewrite, result, A_REWRITE), channel)


def _text_or_nothing(channel: str, result: object) -> str:
    if result is None or isinstance(result, str):
        return checked_reply(result or "", channel)
    raise _wrong_shape(result, "text or None")


def _parse(parse: Callable[[object], T], result: object, expected: str) -> T:
    try:
        return parse(result)
    except (TypeError, ValueError) as error:
        raise _wrong_shape(result, expected) from error


def _wrong_shape(result: object, expected: str) -> Refused:
    """It names the type alone: even a dictionary's keys may be a caller's words."""
    given = "None" if result is None else f"a {type(result).__name__} of another shape"
    return Refused(f"it must return {expected}, and returned {given}")
