"""Ringing a number through our account."""

import asyncio

from ..protocol import NotPlaced, Unanswered
from .account import CHECK_LOGIN, Account
from .dialog import CAPABILITIES
from .line import SipLine
from .session_timer import SessionTimer

UNANSWERED: dict[int, Unanswered] = {486: "busy", 600: "busy", 603: "busy", 408: "no_answer", 480: "no_answer"}


def outcome_of(code: int) -> Unanswered:
    return UNANSWERED.get(code, "failed")


async def ring(line: SipLine, account: Account, caller_id: str | None, seconds: float) -> None:
    """Returns once it is answered. Raises NotPlaced, and then, or if it is cancelled, the line is given up."""
    dialog = line.dialog
    inviting = dialog.transactions.tasks.start(_invite(line, account, caller_id))
    try:
        await asyncio.wait([inviting], timeout=seconds)
        if not inviting.done():
            if dialog.is_ringing:
                raise NotPlaced("Nobody answered.", "no_answer")
            raise NotPlaced(f"{dialog.settings.sip_server} did not respond.")
        if problem := inviting.result():
            raise problem
    except BaseException:
        line.hang_up()
        raise


async def _invite(line: SipLine, account: Account, caller_id: str | None) -> NotPlaced | None:
    """This outlasts whoever waits for it, since an answer that crosses our CANCEL needs its BYE."""
    dialog, server = line.dialog, line.dialog.settings.sip_server
    headers = [*CAPABILITIES, *[("P-Asserted-Identity", f"<sip:{caller_id}@{server}>")] * bool(caller_id)]
    response = await account.ask(dialog, "INVITE", headers, line.offer())
    if response and response.code == 488 and line.give_up_srtp():  # some servers take TLS, and not SRTP
        response = await account.ask(dialog, "INVITE", headers, line.offer())
    if response is None or response.code >= 300:
        line.release()
        if response is None:
            return NotPlaced(f"{server} {dialog.problem}.")
        cure = f" {CHECK_LOGIN}" * (response.code in (401, 407))
        return NotPlaced(f"{server} refused the call with {response.code}.{cure}", outcome_of(response.code))
    if dialog.cancelled:
        await line.say_bye()
    if line.over or not line.take_answer(response):
        return NotPlaced("The call was answered, but ended at once or had no codec or encryption in common.")
    line.set_timer(SessionTimer.granted_in(response))
    return None
