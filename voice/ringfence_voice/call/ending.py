"""What the floor knows of how a call is to end: failures in a row, transfers that may be tried, and the end itself."""

from typing import Any

from ringfence.api.actions import Transfer

from . import events as e

MAX_FAILURES = 3
MAX_TRANSFERS = 3  # that fail, so that no caller can have somebody's phone rung without end
TRANSFERRED, HANDED_OFF = "transferred", "handed off"


class Ending:
    def __init__(self, transfer_to: str | None, can_transfer: bool) -> None:
        self.due: e.End | None = None  # once all has been said
        self.transfers_left = MAX_TRANSFERS if can_transfer else 0
        self._fallback = transfer_to
        self._failures = 0

    def is_undone_by(self, event: e.Event) -> bool:
        if isinstance(event, e.HandedOff | e.HandOffRefused):
            return bool(self.due and self.due.hand_off)
        return isinstance(event, e.TransferFailed) and bool(self.due and self.due.transfer)

    def handed_off(self, transfer_to: str | None) -> None:
        self.due, self._fallback, self._failures = None, transfer_to, 0

    def count(self, failed: bool) -> None:
        self._failures = self._failures + 1 if failed else 0

    def after_failures(self) -> tuple[e.End, str] | None:
        """The end and its phrase, if too many turns in a row have failed."""
        if self._failures < MAX_FAILURES or self.due:
            return None
        if self._fallback and self.transfers_left:
            return e.End(TRANSFERRED, Transfer(self._fallback)), "transfer"
        return e.End("too many failures"), "give_up"

    def transfer_failed(self) -> None:
        self._fallback = self._fallback_after_transfer
        self.due, self.transfers_left = None, max(self.transfers_left - 1, 0)

    @property
    def _fallback_after_transfer(self) -> str | None:
        """The last resort is tried once."""
        number = self.due.transfer.number if self.due and self.due.transfer else None
        return None if self._failures >= MAX_FAILURES and number == self._fallback else self._fallback

    def save(self) -> dict[str, Any]:
        """During a transfer, for the process in which it may fail."""
        return {"left": self.transfers_left, "failures": self._failures, "fallback": self._fallback_after_transfer}

    def restore(self, saved: dict[str, Any]) -> None:
        self.transfers_left, self._failures, self._fallback = saved["left"], saved["failures"], saved["fallback"]
