"""Reminder calls. Run this file once a day, beside a server that can call out, to ring the next day's patients."""

import json
from datetime import date, datetime, timedelta
from pathlib import Path

import diary
from booking import MAX_MISSES, missed, to_reception

from ringfence import RingfenceError, ToolCall, current_call, env, open_store
from ringfence_voice import place_call

QUESTION = f"Shall I cancel your appointment on {{when:{diary.SPOKEN}}}?"
# Anybody may pick up, or play a message, so nothing is said of the appointment until the date of birth is right.
MESSAGE = "This is the clinic, with a reminder. Please call us back."


def introduce(call):
    call.expect_date(day_first=False)
    return "Hello, this is the clinic's automated line, with a reminder. To hear it, please tell me your date of birth."


def leave_message(call, kind):
    call.say(MESSAGE)


def reply(call, text):
    state, answer = call.state, call.state.get("answer")
    if not state.get("verified"):
        if answer != state["born"] or state.get("misses", 0) >= MAX_MISSES:
            call.expect_date(day_first=False)
            return missed(call) or "Sorry, that isn't what I have. What is your date of birth?"
        state["verified"], state["misses"] = True, 0
    elif state.pop("cancelling", False):  # and this was no clear yes, so a "no" here does not mean "I won't come"
        pass
    elif answer == "yes":
        diary.note(state["id"], "confirmed")
        call.hang_up()
        return "Thank you. We will see you then. Goodbye."
    elif answer == "no":
        state["cancelling"] = True
        return ToolCall("cancel", json.dumps({"when": state["when"]}))
    elif giving_up := missed(call):
        return giving_up
    call.expect_yes_or_no()
    return f"You have an appointment on {datetime.fromisoformat(state['when']):{diary.SPOKEN}}. Will you be there?"


def cancel(when: datetime) -> str:
    """Which appointment comes from the call's state, and never from an argument that a model could get wrong."""
    diary.remove(current_call().state["id"])
    return "cancelled"


def after_tool(call, result):
    if result != "cancelled":
        return "I can't tell whether that was cancelled. " + to_reception(call)
    call.hang_up()
    return "It is cancelled. Please call us to book another. Goodbye."


def state_for(appointment):
    return {"id": appointment.id, "when": appointment.data["when"], "born": appointment.data["born"]}


def remind(day):
    """Run it again to try those who have not confirmed."""
    server = env("CLINIC_SERVER")
    for appointment in diary.on(day):
        if appointment.data.get("reminder") != "confirmed":
            try:
                call = place_call(appointment.data["phone"], state=state_for(appointment), wait=True, server=server)
                print(f"Appointment {appointment.id}: {call.outcome}")
            except RingfenceError as error:
                print(f"Appointment {appointment.id}: {error}")


if __name__ == "__main__":
    with open_store(Path(__file__).with_name("clinic_line.py")):
        remind(date.today() + timedelta(days=1))
