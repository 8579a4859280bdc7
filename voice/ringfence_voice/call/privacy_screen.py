"""Keeps a private entry, and the digits around one, from a remote recognizer."""

from collections.abc import Callable

from ..language.answers import digits_in
from .floor import Floor


class PrivacyScreen:
    """The call tells it the time from the event loop. The recognizer's threads ask it about the present utterance."""

    def __init__(self, floor: Floor, is_deciding: Callable[[], bool]) -> None:
        """`is_deciding` says whether user code is running, which may yet ask for a private entry."""
        self._floor, self._spill, self._is_deciding = floor, floor.entries.spill, is_deciding
        self._was_private = False

    def speech_started(self, now: float) -> None:
        self._was_private = self._spill.is_unanswered(now)
        self.heard(now)

    def heard(self, now: float) -> None:
        """An utterance stays private if an entry was due at any time in it."""
        self._was_private = self._is_private or self._floor.entries.is_secret(now)

    @property
    def _is_private(self) -> bool:
        return self._was_private or self._floor.awaits_private_entry

    def may_stream(self) -> bool:
        return not (self._is_deciding() or self._is_private or self._spill.has_secrets)

    def may_send(self, words: str | None) -> bool:
        digits = digits_in(words or "")
        return not ((digits and self._is_deciding()) or self._is_private or self._spill.may_hold_secret(digits))
