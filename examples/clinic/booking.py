"""Booking: ask for each detail in turn, then read them all back. `call.state` holds what has been given so far."""

import json
import re
from datetime import date, datetime

import diary

from ringfence import ToolCall, env

RECEPTION = env("CLINIC_RECEPTION_NUMBER", "+15550100")
MAX_MISSES = 3
QUESTION = f"Shall I book {{when:{diary.SPOKEN}}} for {{surname}}, born {{born:%B %-d, %Y}}, on {{phone}}?"
# Each detail's question, and how to listen for its answer.
DETAILS = {
    "born": ("To book an appointment, what is your date of birth?", lambda call: call.expect_date(day_first=False)),
    "surname": ("Please spell your last name, one letter at a time.", lambda call: call.expect_spelling()),
    "phone": ("What number can we call you back on?", lambda call: call.expect_phone_number("US")),
    "part_of_day": ("Would you like morning or afternoon?", lambda call: call.expect_one_of(list(diary.HOURS))),
}
CHANGES = {"birth": "born", "name": "surname", "number": "phone", "time": "part_of_day"}
OBJECTION = re.compile(r"\b(no|nope|not|but|wait|wrong|change|different|another)\b")


def book(when: datetime, surname: str, born: date, phone: str) -> str:
    """Ringfence runs this only once the caller has heard QUESTION to its end, and has clearly said yes."""
    return "booked" if diary.add(when, surname=surname, born=born.isoformat(), phone=phone) else "taken"


def reply(call, text):
    state, answer = call.state, call.state.get("answer")
    if re.search(r"\b(good ?bye|bye)$", text):
        call.hang_up()
        return "I haven't booked anything. Goodbye."
    asked = state.get("asked", "born")
    if asked in DETAILS and is_valid(asked, answer):
        state[asked], state["misses"] = answer, 0
        return ask_next(call)
    # After the read-back, this was no clear yes, or `book` would have run.
    objects = asked == "change" or (asked == "read back" and OBJECTION.search(text))
    if objects and (wrong := [detail for word, detail in CHANGES.items() if word in text]):
        if "part_of_day" in wrong:
            state["declined"] = [*state.get("declined", []), state["when"]]
        for detail in wrong:
            del state[detail]
        return ask_next(call)
    if objects and asked == "read back":
        return ask_what_to_change(call)
    return missed(call) or ask_next(call, "Sorry. ")


def is_valid(detail, answer):
    return answer is not None and (detail != "born" or "1900" < answer <= date.today().isoformat())


def ask_next(call, lead_in=""):
    state = call.state
    for detail, (question, expect) in DETAILS.items():
        if detail not in state:
            state["asked"] = detail
            expect(call)
            return lead_in + question
    state["asked"], state["when"] = "read back", diary.first_free(state["part_of_day"], state.get("declined", ()))
    if state["when"] is None:
        return "I have no times left. " + to_reception(call)
    call.spell(state["surname"])  # letters are easily misheard, so the caller checks each one
    return ToolCall("book", json.dumps({key: state[key] for key in ("when", "surname", "born", "phone")}))


def ask_what_to_change(call):
    call.state["asked"] = "change"
    call.expect_one_of(["time", "name", "date of birth", "number"])
    return "What should I change: the time, the name, the date of birth, or the number?"


def after_tool(call, result):
    if result == "booked":
        call.hang_up()
        return "You are booked. We will call the day before to remind you. Goodbye."
    if result == "taken":
        del call.state["part_of_day"]
        return ask_next(call, "Sorry, that time has just been taken. ")
    return "I can't tell whether that was booked. " + to_reception(call)


def missed(call):
    """Nobody is asked the same thing for ever. If the transfer fails, the call comes back, and we ask again."""
    call.state["misses"] = call.state.get("misses", 0) + 1
    return to_reception(call) if call.state["misses"] % MAX_MISSES == 0 else None


def to_reception(call):
    call.transfer(RECEPTION)
    return "Let me put you through to reception."
