"""Outbound calls on the simulated line. Every voice here is synthesized."""

from pathlib import Path

import pytest

from ringfence import Agent
from ringfence_voice.audio.tones import KEY_FREQUENCIES, Spectrum, tone
from ringfence_voice.testing.callers import synthesized
from simulated_record import record_of

AGENTS = Path(__file__).with_name("agents") / "reminder.py"
ADA = {"name": "Ada"}
GREETING = "Good morning. This outbound call is for Ada."


def first_sound_at(call):
    return (len(call.agent_audio) - len(call.agent_audio.lstrip(b"\0"))) / 2 / call.rate


@pytest.mark.parametrize(("who", "earliest", "latest"), [("person", 1.2, 2.6), ("silence", 2.4, 2.9)])
def test_a_person_is_soon_greeted_with_the_calls_state(dial, who, earliest, latest):
    call = dial(f"{AGENTS}:silent", state=ADA, answered_by=who)
    assert (call.audible, call.outcome, call.model_requests) == (GREETING, "answered", [])
    assert earliest < first_sound_at(call) < latest  # on the simulated clock
    assert call.say("She is not available, would you like to leave a message?").reply == "Noted."


def test_an_agent_with_no_greeting_answers_the_hello(dial):
    assert [turn.reply for turn in dial(f"{AGENTS}:ungreeting", to="+15550100").turns] == ["Noted."]


@pytest.mark.parametrize(
    ("agent", "who", "name"),
    [("silent", "voicemail", "Ada"), ("silent", "screening", "Ada"), ("leaving", "voicemail", "nobody")],
)
def test_nothing_is_said_to_a_machine_by_default_or_if_the_hook_fails(dial, agent, who, name):
    call = dial(f"{AGENTS}:{agent}", state={"name": name}, answered_by=who)
    assert (call.ended, call.outcome, call.model_requests) == ("a machine answered", "machine", [])
    assert not any(call.agent_audio)


def test_a_message_is_left_after_the_beep(dial, ringfence_store):
    call = dial(f"{AGENTS}:leaving", state=ADA, answered_by="voicemail", wait=False)
    assert not any(call.agent_audio)
    call.wait()
    assert call.audible == "This is the clinic, with a voicemail message for Ada."
    assert (call.ended, call.outcome, call.model_requests) == ("left a message", "machine", [])
    record = record_of(call, ringfence_store)
    hooks = [each["name"] for each in record["timeline"] if each["type"] == "hook"]
    assert (record["direction"], record["outcome"], hooks) == ("outbound", "machine", ["on_call_start", "on_machine"])


def test_a_greeting_stops_for_a_late_machine_and_its_message_starts_again_at_a_late_beep(dial):
    call = dial(f"{AGENTS}:leaving", state=ADA, answered_by="silence", wait=False)
    call.wait(2.6)
    call.send(synthesized("Please leave a message after the tone."))
    while "clinic" not in call.spoken and not call.ended:
        call.wait(0.2)
    call.beep()
    before = len(call.agent_audio)
    call.wait()
    assert "outbound" not in call.audible
    assert call.spoken.count("This is the clinic") == 2
    assert len(call.agent_audio[before:].strip(b"\0")) > 2 * 2 * call.rate
    assert (call.ended, call.model_requests) == ("left a message", [])


def test_even_a_notice_stops_at_the_beep_of_a_greeting_that_passed_for_a_person(dial):
    call = dial(f"{AGENTS}:insisting", state=ADA, answered_by="person", wait=False)
    while "results" not in call.audible and not call.ended:
        call.wait(0.2)
    call.beep()
    call.wait()
    assert ("results" in call.audible, "private" in call.audible) == (True, False)
    assert (call.audible.endswith("message for Ada."), call.ended, call.outcome) == (True, "left a message", "machine")


def test_a_screening_service_is_told_who_calls_and_the_person_who_picks_up_is_greeted(dial):
    call = dial(f"{AGENTS}:leaving", state=ADA, answered_by="screening")
    assert (call.audible, call.outcome) == ("This is the clinic, with a screening message for Ada.", "machine")
    assert call.say("Thanks. Please stay on the line.").audible == ""
    call.wait(15)
    assert (call.say("Hello?").audible, call.outcome, call.model_requests) == (GREETING, "answered", [])


@pytest.mark.parametrize("replies", [True, False])
def test_a_long_speaker_is_told_nothing_until_they_reply(dial, replies):
    welcome = "Good afternoon, this is the front desk of the garden centre on the north road, and we are open all day "
    sound = synthesized(welcome + "for plants and tools and seeds")
    call = dial(f"{AGENTS}:silent", state=ADA, answered_by=sound, echo_db=-15, wait=False)
    while "there" not in call.audible and not call.ended:
        call.wait(0.2)
    call.wait(0.5)
    call.say("Yes, I am.") if replies else call.wait()
    expected = (f"Are you still there? {GREETING}", "answered") if replies else ("Are you still there?", "machine")
    assert (call.audible, call.outcome, call.model_requests) == (*expected, [])


def test_an_agent_that_talks_to_machines_greets_at_once(dial):
    call = dial(f"{AGENTS}:talking", state=ADA, answered_by="silence")
    assert (call.audible, first_sound_at(call) < 0.5) == (GREETING, True)


def test_keys_are_sent_before_a_hang_up(dial):
    call = dial(f"{AGENTS}:silent")
    assert (call.audible, call.outcome) == ("Good morning. This inbound call is for None.", None)
    start = len(call.agent_audio)
    call.type("keys")
    size, heard = 2 * call.rate // 50, ""
    for offset in range(start, len(call.agent_audio), size):
        spectrum = Spectrum(bytes(call.agent_audio[offset : offset + size]), call.rate)
        found = [key for key, pair in KEY_FREQUENCIES.items() if min(map(spectrum.share_near, pair)) > 0.49]
        heard += found[0] if found else " "
    assert ([run[0] for run in heard.split() if len(run) > 3], call.sent_keys) == (list("125#"), "125#")
    assert call.ended == "agent hung up"


def test_our_own_keys_are_not_taken_for_the_callers(dial):
    call = dial(f"{AGENTS}:silent")
    call.enter("more keys")
    while not call.sent_keys:
        call.wait(0.02)
    for key in call.sent_keys:  # as a gateway returns them: the tone, and an event for it
        call.send(tone(KEY_FREQUENCIES[key], 0.1, call.rate) + bytes(call.rate // 5))
        call.enter(keys=key)
    call.wait(5)
    assert ([turn.transcript for turn in call.turns], call.audible.endswith("Noted.")) == (["more keys"], True)
    assert call.press("1#").transcript == "1"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"state": [1]}, "dictionary"),
        ({"state": {"at": Path()}}, "JSON values"),
        ({"state": {"notes": "x" * 33_000}}, "32 KB"),
        ({"answered_by": "robot"}, "person, voicemail"),
    ],
)
def test_bad_options_are_named(dial, options, cause):
    with pytest.raises(ValueError, match=cause):
        dial(f"{AGENTS}:silent", **options)


def test_a_message_as_on_machine_is_refused():
    with pytest.raises(TypeError, match="on_machine"):
        Agent(model=str, on_machine="Please call us.")
