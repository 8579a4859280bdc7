"""What the model is told of the conversation so far: only checked input, and only what the caller heard."""

import copy
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from ..api.call import EARLIER_TURNS
from ..api.messages import ChatMessage, TextMessage, as_read_by_model, text_of, url_of
from ..api.model import Conversation
from .report import Words
from .tool_messages import SIGNATURE, as_object

ATTACHMENT_CHARS = 2000  # what an image or a file counts as, against the limit
TRIM_SHARE = 0.25  # more than is needed, so that the prompt starts alike for many turns and a server's cache holds
EARLIER_CHARS = 400
REWRITTEN_CHARS = 2000
MAX_HEARD_CHARS = 40_000


@dataclass(eq=False)
class Exchange:
    """What one turn adds to the conversation."""

    turn_id: str = ""
    checked: dict[str, str] = field(default_factory=dict)  # the text as each guard left it; under "", as it came
    asked: list[ChatMessage] = field(default_factory=list)  # nothing, until the whole chain has passed it
    answer: Conversation = field(default_factory=list)
    was_rewritten: bool = False

    def add_heard(self, text: str) -> None:
        _append(self.answer, {"role": "assistant", "content": text})

    def as_left_by(self, guard: str) -> str:
        """If the turn did not get past that guard, as far as it got."""
        return self.checked.get(guard, next(reversed(self.checked.values()), ""))

    def words(self) -> Words:
        asked = (part.text if part.type == "text" else f"[{part.media_type}]" for part in self.asked)
        heard = (entry["content"] for entry in self.answer if entry["role"] == "assistant" and entry["content"])
        return {"user": "\n".join(asked), "assistant": " ".join(heard)}

    def entries(self) -> Conversation:
        plain = all(message.type == "text" for message in self.asked)
        content = text_of(self.asked) if plain else list(map(_part, self.asked))
        return [{"role": "user", "content": content}] * bool(self.asked) + self.answer

    def rewrite(self, change: Callable[[str], str]) -> None:
        """Of the caller's words only the end, which is all that guards are shown: this runs on the event loop."""
        self.checked = {guard: change(text[-EARLIER_CHARS:]) for guard, text in self.checked.items()}
        left, self.was_rewritten = REWRITTEN_CHARS, True
        for index, part in reversed(list(enumerate(self.asked))):
            if part.type == "text" and left > 0:
                self.asked[index] = TextMessage(part.text[:-left] + change(part.text[-left:]))
                left -= len(part.text)
        for entry in self.answer:
            entry["content"] = entry["content"] and change(entry["content"])
            entry.pop(SIGNATURE, None)  # it holds the model's thoughts about the words as they were
            for call in entry.get("tool_calls", ()):
                call["function"]["arguments"] = as_object(change(call["function"]["arguments"]))


class History:
    def __init__(self, persona: str, max_chars: int, on_heard: Callable[[str], None] = lambda _: None) -> None:
        self.recent: deque[Exchange] = deque(maxlen=EARLIER_TURNS)  # for guards alone: blocked and failed ones too
        self.note = ""  # follows the persona, since some models refuse a system message anywhere else
        self._persona = persona
        self._max_chars, self._on_heard = max_chars, on_heard
        self._exchanges: deque[Exchange] = deque()
        self.was_trimmed = False

    @property
    def exchanges(self) -> list[Exchange]:
        return list(self._exchanges)

    def conversation(self) -> Conversation:
        """A copy, which the model is free to change."""
        system = "\n\n".join(filter(None, (self._persona, self.note)))
        entries: Conversation = [{"role": "system", "content": system}] if system else []
        for exchange in self._exchanges:
            for entry in exchange.entries():
                _append(entries, entry)
        return [dict(each) if isinstance(each["content"], str) else copy.deepcopy(each) for each in entries]

    def prompt(self) -> str:
        last = self._exchanges[-1].answer[-1:] if self._exchanges else []
        return "".join(entry["content"] for entry in last if entry["role"] == "assistant")[-EARLIER_CHARS:]

    def earlier(self, guard: str) -> list[str]:
        return [exchange.as_left_by(guard)[-EARLIER_CHARS:] for exchange in self.recent]

    def add(self, exchange: Exchange) -> None:
        """Drops the oldest turns whole, so that no tool result loses its call. The newest always stays."""
        self._exchanges.append(exchange)
        excess: float = sum(map(_size, self._exchanges)) - self._max_chars
        excess += TRIM_SHARE * self._max_chars * (excess > 0)
        while excess > 0 and len(self._exchanges) > 1:
            excess -= _size(self._exchanges.popleft())
            self.was_trimmed = True

    def begin_with(self, earlier: Iterable[Exchange]) -> None:
        later, self._exchanges = self._exchanges, deque()
        for exchange in (*earlier, *later):
            self.add(exchange)

    def remove(self, exchange: Exchange) -> None:
        if exchange in self._exchanges:
            self._exchanges.remove(exchange)

    def add_heard(self, text: str) -> None:
        """Speech that belongs to no turn, such as the greeting."""
        if not self._exchanges:
            self._exchanges.append(Exchange())
        self._exchanges[-1].add_heard(text)
        self._on_heard(text)

    def recall(self, stored: Iterable[tuple[str, Words]]) -> None:
        for turn_id, words in stored:
            exchange = Exchange(turn_id, {"": words["user"]}, [TextMessage(words["user"])])
            if words["assistant"]:
                exchange.add_heard(words["assistant"])
            self._exchanges.append(exchange)
            self.recent.append(exchange)


def _append(entries: Conversation, entry: dict[str, Any]) -> None:
    """What the agent says with nothing between is one message."""
    if entries and entries[-1]["role"] == entry["role"] == "assistant" and entry["content"]:
        entry = entry | {"content": f"{entries.pop()['content']} {entry['content']}"[-MAX_HEARD_CHARS:]}
    entries.append(entry)


def _size(exchange: Exchange) -> int:
    asked = sum(len(part.text) if part.type == "text" else ATTACHMENT_CHARS for part in exchange.asked)
    return asked + sum(len(entry["content"] or str(entry.get("tool_calls"))) for entry in exchange.answer)


def _part(message: ChatMessage) -> dict[str, Any]:
    if (message := as_read_by_model(message)).type == "text":
        return {"type": "text", "text": message.text}
    if message.type == "image":
        return {"type": "image_url", "image_url": {"url": url_of(message)}}
    return {"type": "file", "file": {"filename": "attachment", "file_data": url_of(message)}}
