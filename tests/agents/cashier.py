"""An agent with a redactor, a private entry and a guard that transfers when it fails, and another to hand off to."""

from dataclasses import replace

from ringfence import Agent, OnFailure, Pacing, Proceed, ToolCall, current_call, preprocessor, text_of
from ringfence.guards import redact_card_numbers

STAFF, NIGHT_DESK = "+15550100", "+15550111"


def take_pin(digits):
    if digits == "9999":
        raise ConnectionError
    return f"Got {len(digits)}."


def add(first: int, second: int) -> int:
    """Adds."""
    return first + second


@preprocessor(on_failure=OnFailure(say="Fetching a person.", transfer=NIGHT_DESK))
def guard(user, messages, channel):
    if "explode" in text_of(messages):
        raise RuntimeError
    return Proceed()


def model(conversation):
    call, last = current_call(), conversation[-1]
    words = last["content"].split()
    if last["role"] == "tool":
        return f"It is {last['content']}."
    if "pin" in words:
        call.private_entry(take_pin, digits=4)
    if "transfer" in words:
        call.transfer(STAFF, warm="warm" in words)
    if "hand" in words:
        call.hand_off(words[-1])
    if "break" in words:
        raise RuntimeError
    if "add" in words:
        return ToolCall("add", {"first": 1, "second": 2})
    return "Yes."


agent = Agent(
    name="desk",
    model=model,
    pre_processors=[redact_card_numbers(), guard],
    tools=[add],
    transfer_to=STAFF,
    pacing=Pacing(holding_after=60),
)
billing = replace(agent, name="billing")
