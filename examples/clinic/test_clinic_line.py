"""How to test an agent. Run `pytest` in this folder, with `ringfence[piper]` installed for the caller's voice.

`say` sends synthesized speech down a simulated phone line to the real recognizer. Use it for the paths that matter
most, and `type`, which is quicker, for the rest. Check what the caller heard and what was stored.
"""

from datetime import date, datetime
from pathlib import Path

import diary
import pytest
import reminders

from ringfence import Data

CLINIC = Path(__file__).with_name("clinic_line.py")
NURSE, RECEPTION, PATIENT = "+15550111", "+15550100", "+14155550137"
DETAILS = {"surname": "KELLY", "born": "1984-06-12", "phone": PATIENT}


def appointments():
    """Each test has an empty store, which it shares with its calls."""
    return [entry.data for entry in Data.get("appointments")]


def up_to_the_read_back(call):
    for answer in ("June 12, 1984", "Kelly", "415 555 0137", "morning"):
        turn = call.type(answer)
    assert turn.audible.startswith("Shall I book")
    return call


def test_a_spoken_booking(dial):
    call = dial(CLINIC, phone=True)
    assert call.say("June twelfth, nineteen eighty-four.").audible.startswith("Please spell your last name")
    call.say("K as in kilo, E as in echo, L as in Lima, L as in Lima, Y as in Yankee.")
    call.say("Four one five, five five five, zero one three seven.")
    read_back = call.say("In the afternoon, please.")
    assert f"at 2 PM for KELLY, born June 12, 1984, on {PATIENT}?" in read_back.audible
    assert "K E L L Y" in read_back.spoken.replace(",", "")
    assert appointments() == []

    assert call.say("Yes, that's right.").audible.startswith("You are booked.")
    (booked,) = appointments()
    assert booked.items() >= DETAILS.items()
    assert call.ended == "agent hung up"


def test_a_yes_with_a_correction_books_only_what_was_corrected(dial):
    call = up_to_the_read_back(dial(CLINIC))
    assert call.type("Yes, but the name is wrong").audible.startswith("Please spell your last name")
    assert "at 9 AM for KELLEY" in call.type("Kelley").audible
    assert "at 9 AM" in call.type("I think that time works").audible  # which is no clear yes
    assert call.type("no").audible.startswith("What should I change")
    call.type("the time")
    assert "at 10 AM" in call.type("morning").audible
    assert appointments() == []
    call.press("1#")
    assert [(each["surname"], each["when"][-8:]) for each in appointments()] == [("KELLEY", "10:00:00")]


def test_two_callers_cannot_book_one_time(dial):
    first, second = up_to_the_read_back(dial(CLINIC)), up_to_the_read_back(dial(CLINIC))
    first.type("yes")
    assert "has just been taken" in second.type("yes").audible
    assert len(appointments()) == 1


def test_a_broken_diary_is_not_called_a_booking(dial):
    call = up_to_the_read_back(dial(CLINIC))
    call.sabotage("book")
    assert call.type("yes").audible.startswith("I can't tell whether that was booked.")
    assert call.transferred_to == RECEPTION


def test_an_answer_can_be_given_again_after_an_apology(dial):
    call = dial(CLINIC)
    call.sabotage("model")
    assert call.type("June 12, 1984").metadata == {"failedModel": True, "failClosed": True}
    call.mend()
    assert call.type("June 12, 1984").audible.startswith("Please spell your last name")


def test_a_caller_who_is_not_understood_gets_a_person(dial):
    call = dial(CLINIC)
    for answer in ("June", "June 12, 2984", "last spring"):
        call.type(answer)
    assert call.transferred_to == RECEPTION


@pytest.mark.parametrize("words", ["I have chest pain.", "My father is not breathing."])
def test_an_emergency_goes_to_the_nurse_whatever_was_asked(dial, words):
    call = dial(CLINIC, phone=True, snr_db=25)
    turn = call.say(words)
    assert turn.blocked_by == "emergency-guard"
    assert "call 911" in turn.audible
    assert (call.transferred_to, call.model_requests) == (NURSE, [])


@pytest.mark.parametrize("fault", ["raise", "hang", "die"])
def test_so_does_the_caller_if_that_guard_breaks(dial, fault):
    call = dial(CLINIC, phone=True)
    call.sabotage("emergency-guard", fault)
    turn = call.say("I have chest pain.")
    assert turn.metadata == {"failedPreprocessor": "emergency-guard", "failClosed": True}
    assert "call 911" in turn.audible
    assert (call.transferred_to, call.model_requests) == (NURSE, [])


def test_if_the_nurse_is_busy_the_caller_is_told_what_to_do(dial):
    call = dial(CLINIC)
    call.fail_transfers("busy")
    call.type("I think I took an overdose")
    assert call.audible.endswith("I couldn't put you through. If this is an emergency, hang up and call 911.")


@pytest.fixture
def remind(dial):
    """Has the agent ring a patient who has an appointment."""
    appointment = diary.add(datetime(date.today().year + 1, 3, 4, 9), **DETAILS)
    return lambda **options: dial(CLINIC, to=PATIENT, state=reminders.state_for(appointment), phone=True, **options)


def test_a_spoken_reminder_call(remind):
    call = remind(answered_by="person")
    assert "March 4 at 9 AM. Will you be there?" in call.say("June twelfth, nineteen eighty-four.").audible
    call.say("Yes, I will.")
    assert (call.outcome, call.ended) == ("answered", "agent hung up")
    assert appointments()[0]["reminder"] == "confirmed"


def test_cancelling_needs_a_yes_of_its_own(remind):
    call = remind()
    call.type("6/12/1984")
    assert call.type("no").audible.startswith("Shall I cancel")
    assert call.type("no").audible.endswith("Will you be there?")
    assert len(appointments()) == 1
    call.type("no")
    call.type("yes, cancel it")
    assert appointments() == []


def test_a_stranger_learns_nothing(remind):
    call = remind()
    call.fail_transfers("no_answer")
    for guess in ("yes", "June 12, 1985", "June 13, 1984", "June 12, 1984"):  # the last is right, and too late
        call.type(guess)
    assert "appointment" not in call.audible


def test_nor_does_voicemail(remind):
    call = remind(answered_by="voicemail")
    assert (call.outcome, call.audible) == ("machine", reminders.MESSAGE)
