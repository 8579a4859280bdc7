"""An agent that does what the caller's words tell it to."""

import asyncio
import os
import re
import time
from pathlib import Path

from ringfence import (
    Agent,
    Block,
    Pacing,
    Proceed,
    Rewrite,
    ToolCall,
    current_call,
    postprocessor,
    preprocessor,
    text_of,
)

COUNT = """one, two, three, four, five, six, seven, eight, nine, ten, eleven, twelve, thirteen, fourteen, fifteen,
sixteen, seventeen, eighteen, nineteen, twenty.""".replace("\n", " ")
SPEECH = " ".join(f"This is sentence number {number} of a rather long reply." for number in range(1, 8))
MINUTE = " ".join(f"This is sentence number {number} of a rather long reply." for number in range(1, 22))
FAREWELL = "Thank you very much for calling us today, and we do hope to hear from you again soon. Goodbye."


@preprocessor(priority=10, listen_for=os.environ.get("LISTEN_FOR", "").split())
def order_id_guard(user, messages, channel):
    text = text_of(messages)
    if re.search("refund", text, re.IGNORECASE) and not re.search(r"\b\d{6,}\b", text):
        return Block("Please include your order number so I can look up the refund.")
    return Proceed()


@preprocessor(timeout=3)
async def flaky_guard(user, messages, channel):
    text, call = text_of(messages), current_call()
    if "outage" in text or text == "704":
        raise ConnectionError("the fraud service is down")
    if text in ("spin", "703"):
        re.match(r"(a+)+$", "a" * 64 + "!")
    if slow := re.match(r"slow guard ([\d.]+)", text):
        await asyncio.sleep(float(slow[1]))
    if text == "who":
        return Proceed(metadata={"user": user.id, "caller": call.caller, "call": call.id, "channel": channel})
    if text == "crash":
        os._exit(1)
    return Proceed(metadata={"input": vars(call.input)} if call.state.get("show input") else None)


@postprocessor()
def rename(user, message, response, channel):
    return Rewrite(response.replace("ticket", "case"))


def pay(ledger: str) -> str:
    """Takes two seconds, and leaves a line in the ledger."""
    time.sleep(2)
    with Path(ledger).open("a") as file:
        file.write("paid\n")
    return "receipt 77"


def check_pin(digits):
    if digits == "6666":
        raise ValueError(f"cannot check {digits}")
    return "That is right." if digits == "4821" else "That is wrong."


async def model(conversation):
    call, last = current_call(), conversation[-1]
    if last["role"] == "tool":
        return SPEECH
    command, _, rest = last["content"].partition(" ")
    command = {"700": "minute", "701": "bye", "702": "transfer"}.get(command, command)  # for a keypad
    match command:
        case "count" | "speech" | "minute":
            return {"count": COUNT, "speech": SPEECH + " Shall I go on?", "minute": MINUTE}[command]
        case "bye":
            call.hang_up()
            return FAREWELL
        case "transfer":
            call.transfer("+15550123")
            return "Putting you through."
        case "notice":
            call.say(FAREWELL, interruptible=False)
            return "How can I help?"
        case "digits":
            call.expect_digits(int(rest))
        case "choose":
            call.expect_one_of(rest.split())
        case "pin":
            call.private_entry(check_pin, digits=4)
        case "input":
            call.state["show input"] = True
        case "pay":
            call.state["ledger"] = rest
            return ToolCall("pay", f'{{"ledger": "{rest}"}}')
        case "slow" if rest.startswith("model"):
            await asyncio.sleep(float(rest.split()[1]))
        case "wait" if "ledger" in call.state:  # a model that ignores its history, and asks again
            return ToolCall("pay", f'{{"ledger": "{call.state["ledger"]}"}}')
    return "Your ticket is open, and we will be in touch."


agent = Agent(
    name="Test line",
    model=model,
    pre_processors=[flaky_guard, order_id_guard],
    post_processors=[rename],
    tools=[pay],
    client_metadata=["user", "call"],
    pacing=Pacing(holding_after=float(os.environ.get("HOLDING_AFTER", 1.5))),
)
