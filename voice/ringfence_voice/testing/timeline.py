"""A call's events as lines of text."""

import json
from collections.abc import Iterable

from ..call.line import Notice


def timeline(events: Iterable[tuple[float, Notice]]) -> str:
    return "\n".join(f"{seconds:7.2f} s  {text}" for seconds, notice in events if (text := _describe(notice)))


def _describe(notice: Notice) -> str:
    match notice["type"]:
        case "transcript":
            return f"caller ({notice['source']}): {notice['text']}"
        case "reply":
            facts = [notice["outcome"], notice["blockedBy"], notice["metadata"] and json.dumps(notice["metadata"])]
            steps = "".join(
                f"\n{'':13}{step['kind']} {step['name']}: {step['verdict']} in {step['duration']:g} ms"
                for step in notice.get("steps", ())
            )
            return f"agent ({', '.join(filter(None, facts))}): {notice['reply']}{steps}"
        case "said":
            return f"agent: {notice['text']}"
        case "interrupted":
            return "the agent was interrupted"
        case "ended":
            return f"ended: {notice['reason']}"
    return ""
