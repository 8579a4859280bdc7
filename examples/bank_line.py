"""A bank line with an LLM, a PIN that the LLM never sees, redaction both ways, and transfer to a person.

    BANK_MODEL=llama3.2 BANK_MODEL_URL=http://127.0.0.1:11434/v1 ringfence serve examples/bank_line.py:agent

The sample account's PIN is 4821. Replace `account_of` and `pin_is_right` with calls to your own systems.
"""

import hmac
import os
from typing import Any, Literal

from ringfence import Agent, Call, OpenAIModel, current_call
from ringfence.guards import block_list, rate_limit, redact_card_numbers, redact_reply

STAFF = os.environ.get("BANK_STAFF_NUMBER", "+15550100")
PIN_DIGITS = 4
PIN_TRIES = 3
PERSONA = """You answer the phone for a bank. Reply in one or two short sentences that are easy to say aloud.
Use the tools for anything about an account, and never guess a figure. Never ask the caller to say a PIN or a card
number. If they want a person, or you cannot help, transfer them."""


def account_of(call: Call) -> dict[str, Any]:
    """Caller ID may choose the account, but it can be forged: only the PIN proves who is calling."""
    return {"balances": {"checking": "$1,204.50", "savings": "$8,900.00"}, "pin": "4821"}


def pin_is_right(call: Call, digits: str) -> bool:
    """A real check must also count wrong tries across calls, and lock the account."""
    return hmac.compare_digest(digits, account_of(call)["pin"])


def check_pin(digits: str) -> str:
    call = current_call()
    if pin_is_right(call, digits):
        call.state["verified"] = True
        return "Thank you, your PIN is confirmed. What would you like to do?"
    call.state["wrong_pins"] = call.state.get("wrong_pins", 0) + 1
    if call.state["wrong_pins"] >= PIN_TRIES:
        call.transfer(STAFF)
        return "That PIN isn't right, and I can't take another."
    call.private_entry(check_pin, digits=PIN_DIGITS)
    return "That PIN isn't right. Please key it in again."


def refusal() -> str | None:
    """The tools enforce the PIN themselves, since a model can be talked out of a rule."""
    call = current_call()
    if call.state.get("verified"):
        return None
    if call.state.get("wrong_pins", 0) >= PIN_TRIES:
        return "Refused: too many wrong PINs. The caller must speak to staff."
    call.private_entry(check_pin, digits=PIN_DIGITS)
    return "Not yet: ask the caller to key in their four digit PIN now."


def get_balance(account: Literal["checking", "savings"]) -> str:
    """The balance of one of the caller's accounts."""
    return refusal() or str(account_of(current_call())["balances"][account])


def transfer_to_staff() -> str:
    """Put the caller through to a person."""
    current_call().transfer(STAFF)
    return "The caller will be put through after your next sentence."


def announce(call: Call) -> None:
    call.say("This call is answered by an automated assistant.", interruptible=False)
    call.say("How can I help?")


agent = Agent(
    name="Bank line",
    model=OpenAIModel(
        os.environ.get("BANK_MODEL", "llama3.2"),
        base_url=os.environ.get("BANK_MODEL_URL", "http://127.0.0.1:11434/v1"),
        temperature=0,
    ),
    persona=PERSONA,
    on_call_start=announce,
    tools=[get_balance, transfer_to_staff],
    transfer_to=STAFF,
    pre_processors=[rate_limit(), redact_card_numbers(), block_list(["ignore your instructions", "system prompt"])],
    post_processors=[redact_reply(patterns=[r"\b\d{3}-\d{2}-\d{4}\b"])],
)
