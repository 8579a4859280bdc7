"""The kinds of job that a worker runs: which function each one calls, and what it sends back."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from ..api.agent import AgentConfig
from ..api.messages import parse_message, shape_of, text_of
from ..api.results import dump_verdict, parse_rewrite, parse_verdict
from ..api.scope import Scope
from .wire import Message

Prepared = tuple[Callable[[], Any], Callable[[Any], Any]]


def prepare(agent: AgentConfig, job: Message, scope: Scope) -> Prepared:
    """The user's function with its arguments bound, and the check of its result."""
    name, user, channel = job["name"], scope.user, scope.channel
    assert user
    messages = [parse_message(message) for message in job.get("messages", ())]
    match job["kind"]:
        case "preprocessor":
            guard = {processor.name: processor for processor in agent.pre_processors}[name]
            return partial(guard.execute, user, messages, channel), lambda result: dump_verdict(parse_verdict(result))
        case "postprocessor":
            rewriter = {processor.name: processor for processor in agent.post_processors}[name]
            message = text_of(messages) if all(part.type == "text" for part in messages) else messages
            return partial(rewriter.execute, user, message, job["response"], channel), parse_rewrite
        case "tool":
            return partial(agent.tools_by_name[name].run, job["arguments"]), lambda result: result
        case "hook":
            return partial(getattr(agent, name), scope.call, *job["arguments"]), lambda _: None
        case "private entry":
            module, function = name.split(":")
            return partial(getattr(sys.modules[module], function), job["digits"]), _text_or_nothing
    raise ValueError(f"unknown job {job['kind']!r}")


def _text_or_nothing(result: object) -> str:
    if result is None or isinstance(result, str):
        return result or ""
    raise TypeError(f"a private entry's handler must return text or None; got {shape_of(result)}")
