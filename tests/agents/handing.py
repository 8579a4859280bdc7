"""Agents that hand calls to each other."""

import os
import time

from ringfence import Agent, Block, Proceed, TextMessage, ToolCall, current_call, preprocessor, text_of
from ringfence.guards import redact_card_numbers


def note(line):
    if ledger := os.environ.get("LEDGER"):
        with open(ledger, "a") as file:
            print(line, file=file)


def look_up() -> str:
    """Reads the chart."""
    return "chart 99"


def pass_on() -> str:
    """Passes the call to the pharmacy."""
    current_call().hand_off("pharmacy")
    return "Passed."


def model(conversation):
    call, last = current_call(), conversation[-1]
    command, _, rest = last["content"].partition(" ")
    match "done" if last["role"] == "tool" else {"9": "to"}.get(command, command):
        case "to" | "afresh":
            call.hand_off(rest or "pharmacy", history=command != "afresh")
            call.expect_digits(1)  # which is not for the next agent
            return "One moment."
        case "keep":
            call.state["kept"] = rest
        case "state":
            return str(call.state)
        case "chart":
            return ToolCall("look_up", "{}")
        case "pass":
            return ToolCall("pass_on", "{}")
        case "done":
            return "Found it."
    return f"Heard {last['content']}."


@preprocessor()
def clinic_guard(user, messages, channel):
    return Block("Not here.") if "lawsuit" in text_of(messages) else Proceed()


@preprocessor(timeout=3)
def pharmacy_guard(user, messages, channel):
    text, call = text_of(messages), current_call()
    if call.input.is_history:  # none of this may take effect
        call.state["meddled"] = True
        call.say("Meddling.")
        call.hang_up()
    if "outage" in text:
        raise ConnectionError("the register is down")
    if "crash" in text:
        os._exit(1)
    if "slow" in text:
        time.sleep(1)
    if "opioids" in text:
        return Block("I cannot discuss that.")
    return Proceed([TextMessage(text.replace("Smith", "the patient"))])


def end_of_clinic(call, reason):
    call.say("Nobody hears this.")
    note(f"clinic: {reason}")
    while (gate := call.state.get("kept", "")).startswith("/") and not os.path.exists(gate):
        time.sleep(0.02)


clinic = Agent(
    name="clinic",
    model=model,
    persona="You book.",
    pre_processors=[clinic_guard],
    tools=[look_up, pass_on],
    on_call_end=end_of_clinic,
)
pharmacy = Agent(
    name="pharmacy",
    model=model,
    persona="You dispense.",
    greeting="Pharmacy here.",
    pre_processors=[redact_card_numbers(), pharmacy_guard],
    on_call_end=lambda call, reason: note(f"pharmacy: {reason}"),
)
loop = Agent(name="loop", model=model, on_call_start=lambda call: call.hand_off("loop"))
