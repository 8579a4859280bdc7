"""An agent that transfers."""

from ringfence import (
    Agent,
    Block,
    Pacing,
    Proceed,
    Rewrite,
    TextMessage,
    current_call,
    postprocessor,
    preprocessor,
    text_of,
)

STAFF = "+15550100"


def take_pin(digits):
    return "Thanks."


@preprocessor()
def guard(user, messages, channel):
    text, call = text_of(messages), current_call()
    if "explode" in text:
        raise RuntimeError
    if "forbidden" in text:
        return Block("No.")
    if text == "pin":
        call.private_entry(take_pin, digits=4)
    if text == "urgent":
        call.transfer(STAFF, warm=True, briefing="A loud secret emergency")
    return Proceed(modified_message=[TextMessage(text.replace("hunter2", "[password]"))])


@postprocessor(required=True)
def redact(user, message, response, channel):
    if "unreadable" in response:
        raise RuntimeError
    return Rewrite(response.replace("secret", "hidden"))


@postprocessor()
def soften(user, message, response, channel):
    return Rewrite(response.replace("loud", "soft"))


def model(conversation):
    call, text = current_call(), conversation[-1]["content"]
    call.state["turns"] = call.state.get("turns", 0) + 1
    if text == "cold":
        call.transfer(STAFF)
    elif text.startswith("warm"):
        call.transfer(STAFF, warm=True, briefing=text.partition(": ")[2] or None)
    else:
        return f"Turn {call.state['turns']}, after {call.failed_transfer}."
    return "Hold on."


agent = Agent(
    model=model,
    persona="Be brief.",
    greeting="Hello.",
    pre_processors=[guard],
    post_processors=[redact, soften],
    transfer_to=STAFF,
    pacing=Pacing(holding_after=60),
)
