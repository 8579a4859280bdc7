"""The languages of one conversation."""

from collections.abc import Callable

from ..api.agent import AgentConfig
from ..api.language import language_of
from ..api.model import Conversation
from ..api.phrases import Phrases
from ..api.translations import LANGUAGE_NAMES


class Languages:
    def __init__(self, agent: AgentConfig) -> None:
        self._agent = agent
        self.on_switch: Callable[[str], None] = lambda _: None
        self.begin_in(agent.language or "en")

    def begin_in(self, language: str) -> None:
        """A call whose agent names no language takes its recognizer's."""
        self.first = self.current = language
        self.declared = [language, *self._agent.languages]

    def switch_to(self, language: str) -> None:
        if language != self.current:
            self.current = language
            self.on_switch(language)

    def phrases(self, language: str) -> Phrases:
        return self._agent.phrases_in(language, self.first)

    def instructed(self, conversation: Conversation, language: str) -> Conversation:
        """A caller who has pressed 2 has given the model no sign of their language."""
        if language == self.first:
            return conversation
        name = LANGUAGE_NAMES.get(language_of(language), f"the language whose code is {language}")
        persona = [each["content"] for each in conversation[:1] if each["role"] == "system"]
        instruction = "\n\n".join([*persona, f"Reply in {name}."])
        return [{"role": "system", "content": instruction}, *conversation[len(persona) :]]
