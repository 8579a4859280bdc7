"""A call's transcript: the words in its timeline, which holds only those that may be kept."""

from collections.abc import Iterable, Mapping
from typing import Any


def transcript_of(timeline: Iterable[Mapping[str, Any]]) -> list[dict[str, str]]:
    """What the agent says with nothing between is one message."""
    messages: list[dict[str, str]] = []
    for entry in timeline:
        if asked := entry.get("user"):
            messages.append({"role": "user", "content": asked})
        if said := entry.get("assistant"):
            goes_on = messages and messages[-1]["role"] == "assistant"
            messages.append(
                {"role": "assistant", "content": f"{messages.pop()['content']} {said}" if goes_on else said}
            )
    return messages
