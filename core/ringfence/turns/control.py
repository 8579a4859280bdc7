"""What a session asks of its channel."""

from collections.abc import Callable, Sequence

from ..api.actions import Effect, Say, Withdraw
from .turn import Turn


class CallControl:
    """A call overrides these. On a text channel there is nothing to steer."""

    def say(self, speech: Say, on_heard: Callable[[str], None] | None) -> None:
        pass

    def pending(self, turn: Turn, effect: Effect) -> None:
        """An open turn has asked for this."""

    def committed(self, turn: Turn, effects: Sequence[Effect]) -> None:
        """With all that was pending."""

    async def until_committed(self, turn: Turn) -> None:
        """Return once the caller can no longer continue this turn."""

    def apply(self, effect: Effect) -> None:
        """A hook or a committed turn has asked for this."""

    def add_vocabulary(self, phrases: Sequence[str]) -> None:
        pass

    def spell(self, text: str) -> None:
        pass

    def withdraw(self, withdrawal: Withdraw) -> None:
        pass
