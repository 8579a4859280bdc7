"""Taking a model's thoughts out of its text, however the stream is cut into chunks."""

import re

from .signals import WAS_THOUGHT

THOUGHT_TAGS = {
    **{f"<{name}>": f"</{name}>" for name in ("think", "thinking", "thought", "reasoning", "seed:think")},
    "[think]": "[/think]",
}
HIDDEN = THOUGHT_TAGS | {"<tool_call>": "</tool_call>"}  # which a server with no tool parser leaves in the text
_TAGS = (*HIDDEN, *HIDDEN.values())
_ANY_TAG = re.compile("|".join(map(re.escape, _TAGS)), re.IGNORECASE | re.ASCII)
_BEGINNINGS = {tag[:length] for tag in _TAGS for length in range(1, len(tag))}
_LONGEST = max(map(len, _TAGS))


class ThoughtFilter:
    """Some chat templates open the thought themselves, so that the reply has only the closing tag.

    Nothing in the text before that tag gives it away. With `holds`, all text waits for the tag or for the end.
    """

    def __init__(self, holds: bool = False) -> None:
        self.began_in_thought = False
        self._holds, self._held = holds, ""
        self._unread = ""  # what may be the start of a tag
        self._awaited: str | None = None  # the tag that ends the hidden part that we are in
        self._has_thought = self._has_text = False

    def add(self, text: str) -> list[str]:
        text, start, passed = self._unread + text, 0, list[str]()
        for tag in _ANY_TAG.finditer(text):
            passed += self._pass(text[start : tag.start()])
            start = tag.end()
            if self._take_tag(tag[0].lower()):
                passed = [] if self._holds else [WAS_THOUGHT]
                self._holds, self._held, self._has_text = False, "", False
        ends = range(max(start, len(text) - _LONGEST), len(text))
        end = next((each for each in ends if text[each:].lower() in _BEGINNINGS), len(text))
        self._unread = text[end:]
        return passed + self._pass(text[start:end])

    def finish(self, cut_short: bool = False) -> list[str]:
        """Held text that was cut short may be a thought whose tag never came."""
        self._holds = False
        return [] if cut_short else list(filter(None, [self._held, *self._pass(self._unread)]))

    def _take_tag(self, tag: str) -> bool:
        """True if it closes a thought that had no opening tag."""
        ends_thought = tag in THOUGHT_TAGS.values() and self._awaited in (tag, None)
        is_lone = ends_thought and not (self._awaited or self._has_thought)
        self._has_thought |= ends_thought
        if self._awaited in (tag, None):
            self._awaited = HIDDEN.get(tag)
        if ends_thought and not self._has_text:
            self._holds = False
        self.began_in_thought |= is_lone and self._has_text
        return is_lone and self._has_text

    def _pass(self, text: str) -> list[str]:
        text = "" if self._awaited else text if self._has_text else text.lstrip()
        self._has_text |= bool(text)
        if self._holds:
            self._held += text
        return [text] if text and not self._holds else []
