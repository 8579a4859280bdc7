"""Agents that call out."""

from dataclasses import replace

from ringfence import Agent, Pacing, Proceed, current_call, preprocessor, text_of

PATIENT = Pacing(holding_after=60)


@preprocessor()
def keys(user, messages, channel):
    if text_of(messages) == "keys":
        current_call().send_keys("12w5#")
        current_call().hang_up()
    elif text_of(messages) == "more keys":
        current_call().send_keys("1234567890")
    return Proceed()


def model(conversation):
    return "Noted."


def introduce(call):
    call.say(f"This {call.direction} call is for {call.state.get('name')}.")


def insist(call):
    call.say("Your results are ready. They show a number of things. The last is private.", interruptible=False)
    call.hang_up()


def leave_message(call, kind):
    call.say(f"This is the clinic, with a {kind} message for {call.state['name']}.")
    if call.state["name"] == "nobody":
        raise LookupError


silent = Agent(model=model, greeting="Good morning.", on_call_start=introduce, pre_processors=[keys], pacing=PATIENT)
leaving = replace(silent, on_machine=leave_message)
insisting = replace(leaving, greeting="", on_call_start=insist)
talking = replace(silent, on_machine="talk")
ungreeting = Agent(model=model)
