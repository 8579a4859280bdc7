"""What the model is told of the conversation so far: only checked input, and only what the caller heard."""

import copy
import json
from collections.abc import Sequence
from typing import Any

from ..api.messages import ChatMessage, text_of
from ..api.model import Conversation
from ..api.tools import ToolCall

ATTACHMENT_CHARS = 2000  # what an image or a file counts as, against the limit


class History:
    def __init__(self, persona: str, max_chars: int) -> None:
        self._persona = [{"role": "system", "content": persona}] if persona else []
        self._max_chars = max_chars
        self._entries: Conversation = []

    def conversation(self) -> Conversation:
        """A copy, which the model is free to change."""
        return [dict(e) if isinstance(e["content"], str) else copy.deepcopy(e) for e in self._persona + self._entries]

    def add_user(self, messages: Sequence[ChatMessage]) -> None:
        plain = all(message.type == "text" for message in messages)
        self._entries.append({"role": "user", "content": text_of(messages) if plain else list(map(_part, messages))})
        self._trim()

    def recall(self, earlier: Conversation) -> None:
        self._entries += ({"role": entry["role"], "content": entry["content"]} for entry in earlier)

    def add_heard(self, text: str) -> None:
        if self._entries and self._entries[-1]["role"] == "assistant":
            self._entries[-1]["content"] = f"{self._entries[-1]['content']} {text}"[-self._max_chars :]
        else:
            self._entries.append({"role": "assistant", "content": text})

    def add_tool_use(self, entries: Conversation) -> None:
        self._entries += copy.deepcopy(entries)

    def withdraw_last_turn(self) -> None:
        while self._entries and self._entries.pop()["role"] != "user":
            pass

    def _trim(self) -> None:
        """Drop the oldest turns whole, so that no tool result loses its call. The newest always stays."""
        excess = sum(map(_size, self._entries)) - self._max_chars
        if excess > 0:
            while len(self._entries) > 1 and (excess > 0 or self._entries[0]["role"] != "user"):
                excess -= _size(self._entries.pop(0))


def tool_use(call: ToolCall, result: object) -> Conversation:
    request = {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments or "{}"}}
    content = result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)
    return [
        {"role": "assistant", "content": None, "tool_calls": [request]},
        {"role": "tool", "tool_call_id": call.id, "content": content},
    ]


def _size(entry: dict[str, Any]) -> int:
    if isinstance(content := entry["content"], list):
        return sum(len(part["text"]) if "text" in part else ATTACHMENT_CHARS for part in content)
    return len(content or str(entry.get("tool_calls", " ")))


def _part(message: ChatMessage) -> dict[str, Any]:
    if message.type == "text":
        return {"type": "text", "text": message.text}
    content = message.image if message.type == "image" else message.data
    url = content if ":" in content[:10] else f"data:{message.media_type};base64,{content}"
    if message.type == "image":
        return {"type": "image_url", "image_url": {"url": url}}
    if not url.startswith("data:"):  # the API takes no file by URL
        return {"type": "text", "text": f"[{message.media_type} file at {url}]"}
    return {"type": "file", "file": {"filename": "attachment", "file_data": url}}
