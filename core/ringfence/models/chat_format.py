"""A conversation in the form that the strictest chat templates and servers accept.

Gemma's and Mistral's templates raise unless the user speaks first and the roles alternate, and Mistral refuses a user's
message straight after a tool's result. Each rule looks only backward, so the prompt starts alike from turn to turn.
"""

from typing import Any

from ..api.model import Conversation

NOTHING_SAID = "..."  # in no language, and an empty message is refused
Message = dict[str, Any]


def alternating(conversation: Conversation) -> Conversation:
    messages: Conversation = []
    for message in conversation:
        role, before = message["role"], messages[-1]["role"] if messages else "system"
        if role == "assistant" and before == "system":  # a greeting
            messages.append({"role": "user", "content": NOTHING_SAID})
        elif role == "user" and before == "tool":  # the caller heard no reply
            messages.append({"role": "assistant", "content": NOTHING_SAID})
        elif role == before and role in ("user", "assistant"):
            earlier = messages.pop()
            message = earlier | message | {"content": _joined(earlier.get("content"), message.get("content"))}
        elif before == "tool" and _join_signed_calls(messages, message):
            continue
        messages.append(message)
    return messages


def _joined(first: Any, second: Any) -> Any:
    if not (first and second):
        return first or second
    if isinstance(first, str) and isinstance(second, str):
        return f"{first}\n{second}"
    return _parts(first) + _parts(second)


def _parts(content: str | list[Message]) -> list[Message]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _join_signed_calls(messages: Conversation, message: Message) -> bool:
    """Gemini signs only the first call of a reply, and wants the others back in the same message.

    Otherwise each call keeps a message of its own, since Llama's template takes no more than one.
    """
    index = next((each for each in reversed(range(len(messages))) if messages[each]["role"] != "tool"), 0)
    first = messages[index]
    if not (message.get("tool_calls") and _is_signed(first)) or _is_signed(message) or message.get("content"):
        return False
    messages[index] = first | {"tool_calls": first["tool_calls"] + message["tool_calls"]}
    return True


def _is_signed(message: Message) -> bool:
    calls = message.get("tool_calls") or ()
    extras = message.keys() - {"role", "content", "tool_calls"}
    return bool(calls and (extras or calls[0].keys() - {"id", "type", "function"}))
