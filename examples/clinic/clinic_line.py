"""A clinic's appointment line, with no LLM. It books, listens for emergencies, and makes reminder calls.

    ringfence serve clinic_line.py:agent

It is an example: have a clinician write the list of emergencies, and what the line says about them.
"""

import re

import booking
import reminders

from ringfence import Agent, Block, Lua, OnFailure, Phrases, Proceed, Tool, current_call, env, preprocessor, text_of
from ringfence.guards import redact_card_numbers

NURSE = env("CLINIC_NURSE_NUMBER", "+15550111")
WARNING = "If this is an emergency, hang up and call 911."
EMERGENCIES = [
    "emergency", "chest pain", "pain in my chest", "chest hurts", "heart attack", "stroke", "can't breathe",
    "cannot breathe", "not breathing", "trouble breathing", "bleeding", "unconscious", "overdose", "suicide",
    "suicidal", "kill myself",
]  # fmt: skip
WANTS_A_PERSON = re.compile(r"\b(person|human|operator|reception|receptionist)\b|^0$")


@preprocessor(
    priority=0,  # first, so that no other guard can stop a turn before this one has heard it
    listen_for=EMERGENCIES,
    on_failure=OnFailure(say=f"Sorry, I'm having trouble. {WARNING} Otherwise, hold for a nurse.", transfer=NURSE),
)
def emergency_guard(user, messages, channel):
    """Sends anything that may be an emergency to a nurse."""
    call = current_call()
    readings = [text_of(messages), *call.input.alternatives]  # a wrong transfer costs less than a missed one
    if any(plain(phrase) in plain(reading) for phrase in EMERGENCIES for reading in readings):
        call.transfer(NURSE)
        return Block(f"{WARNING} Otherwise, hold for a nurse.", {"emergency": True})
    return Proceed()


def plain(text):
    return " ".join(re.sub("['’]", "", text.lower()).split())


@preprocessor(required=True)
def keep_answer(user, messages, channel):
    """Only a preprocessor sees an expected answer's normal form, so this last one hands it to the model."""
    call = current_call()
    call.state["answer"] = call.input.value
    return Proceed()


def greet(call):
    if call.direction == "outbound":
        call.say(reminders.introduce(call))
    else:
        call.say(f"Thank you for calling the clinic. {WARNING}")
        call.say(booking.ask_next(call))


def answer(conversation):
    call, last = current_call(), conversation[-1]
    if Lua.request.channel != "voice":  # only calls have expected answers
        return "Please call the clinic to book."
    dialogue = reminders if call.direction == "outbound" else booking
    if last["role"] == "tool":
        return dialogue.after_tool(call, last["content"])
    if WANTS_A_PERSON.search(text := plain(str(last["content"]))):
        return booking.to_reception(call)
    return dialogue.reply(call, text)


agent = Agent(
    name="Clinic line",
    model=answer,
    on_call_start=greet,
    on_machine=reminders.leave_message,
    pre_processors=[emergency_guard, redact_card_numbers(), keep_answer],
    tools=[Tool(booking.book, confirm=booking.QUESTION), Tool(reminders.cancel, confirm=reminders.QUESTION)],
    vocabulary=["I would like to book an appointment", "can I speak to a person", "yes book it", "yes cancel it"],
    transfer_to=booking.RECEPTION,
    phrases=Phrases(no_transfer=f"Sorry, I couldn't put you through. {WARNING}"),
    webhook=env("CLINIC_WEBHOOK_URL") or None,
)
