"""A tool call and its result, as messages that a model server will take back."""

import json
import re
from typing import Any

from ..api.model import Conversation
from ..api.tools import ToolCall

SIGNATURE = "signature"  # a key of our own, which no model is shown


def tool_use(call: ToolCall, result: object, by: str) -> Conversation:
    """`by` is which of the agent's models made the call."""
    function = {"name": re.sub(r"[^\w-]", "_", call.name)[:64] or "unknown", "arguments": as_object(call.arguments)}
    request = {
        "role": "assistant",
        "content": None,
        "tool_calls": [{"id": call.id, "type": "function", "function": function}],
    }
    signature = (
        {SIGNATURE: (by, call.call_fields, call.message_fields)} if call.call_fields or call.message_fields else {}
    )
    content = result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)
    answer = {"role": "tool", "tool_call_id": call.id, "content": content.encode(errors="replace").decode()}
    return [request | signature, answer]


def as_object(arguments: str) -> str:
    """Servers parse the arguments in a history, and refuse every later request if they are not a JSON object."""
    try:
        value = json.loads(arguments)
        json.dumps(value, allow_nan=False, ensure_ascii=False).encode()  # Python reads more than JSON allows
    except (ValueError, TypeError, RecursionError):
        return "{}"
    return arguments if isinstance(value, dict) else "{}"


def as_sent_to(model: str, conversation: Conversation) -> Conversation:
    """A signature goes back to the model that made it. Another server may refuse its fields."""
    return [_signed_for(model, dict(each)) if SIGNATURE in each else each for each in conversation]


def _signed_for(model: str, message: dict[str, Any]) -> dict[str, Any]:
    by, call_fields, message_fields = message.pop(SIGNATURE)
    if by != model:
        return message
    return {**message_fields, **message, "tool_calls": [{**call_fields, **message["tool_calls"][0]}]}
