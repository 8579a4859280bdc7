"""Asking the far end to transfer the caller itself (RFC 3515)."""

import asyncio
import re

from .dialog import Dialog
from .locating import hop_to
from .messages import Message, Refusal, parameter, uri_in

OUTCOME_WITHIN_S = 45.0
NOT_UNDERSTOOD = (400, 403, 404, 416, 484)  # which may be said of the number's form, and not of the number


class Referral:
    def __init__(self, dialog: Dialog) -> None:
        self._dialog = dialog
        self._status: asyncio.Future[int] | None = None
        self._first_sequence = 0

    @property
    def is_under_way(self) -> bool:
        return self._status is not None

    async def make(self, number: str) -> int | None:
        """The status of the far end's call to the number, or None if it would not make one."""
        for uri in _uris_for(number, self._dialog):
            code, was_accepted = await self._refer_to(uri)
            if code not in NOT_UNDERSTOOD:
                return code if was_accepted else None
        return None

    async def _refer_to(self, uri: str) -> tuple[int, bool]:
        dialog = self._dialog
        headers = [("Refer-To", f"<{uri}>"), ("Referred-By", f"<{uri_in(dialog.local)}>")]
        self._status = status = asyncio.get_running_loop().create_future()
        self._first_sequence = dialog.sequence + 1
        try:
            response = await dialog.transactions.tasks.see_through(dialog.ask("REFER", headers))
            if response is None or response.code >= 300:
                return response.code if response else 408, False
            return await asyncio.wait_for(status, OUTCOME_WITHIN_S), True
        except TimeoutError:
            return 408, True
        finally:
            self._status = None

    def follow(self, notice: Message) -> None:
        """Raises Refusal."""
        if not (event := notice.get("Event")).lower().startswith("refer"):
            raise Refusal(489)
        about = re.fullmatch("[0-9]{1,10}", parameter(event, "id"))
        if self._status is None or self._status.done() or (about and 0 < int(about[0]) < self._first_sequence):
            return
        if status := re.match(rb"\s*SIP/2\.0 ([2-6][0-9]{2})", notice.body):
            self._status.set_result(int(status[1]))
        elif notice.get("Subscription-State").lower().startswith("terminated"):
            self._status.set_result(500)


def _uris_for(number: str, dialog: Dialog) -> list[str]:
    """The caller's domain may be anywhere, or "anonymous.invalid". The number is for whoever gave us the call."""
    caller, contact = hop_to(uri_in(dialog.remote)), hop_to(dialog.target)
    if caller and caller.host.lower().endswith(".twilio.com"):  # it takes no address, and may not be --sip-server
        return [f"tel:{number}"]
    domain = dialog.settings.sip_server or (contact and contact.authority)
    return [f"sip:{number}@{domain}"] * bool(domain) + [f"tel:{number}"]
