"""Who answered, from events alone."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ringfence_voice.audio.tones import KEY_FREQUENCIES, tone
from ringfence_voice.call import events as e
from ringfence_voice.call.answering.beep import BeepFinder
from ringfence_voice.call.answering.detector import AnswerDetector, Beeped, MessageLeft
from ringfence_voice.call.answering.wording import machine_in

WORDS = ["hello", "leave a message", "say your name and why you are calling", "thanks", "the weather"]
EVENTS = st.one_of(
    st.sampled_from([e.SpeechStarted(), Beeped(), MessageLeft(), e.TimePassed(), e.KeyPressed("1")]),
    st.builds(e.SpeechEnded, st.sampled_from(["words", "noise", "unclear", "lost"]), st.sampled_from(WORDS)),
)


@given(st.lists(st.tuples(st.sampled_from([0, 0.3, 1, 6]), EVENTS), max_size=25), st.booleans())
@settings(max_examples=200, derandomize=True, deadline=None)
def test_every_call_is_settled_once_and_gets_a_message_only_if_one_is_wanted(script, leaves_message):
    detector, now, verdicts, outcomes = AnswerDetector(0, leaves_message=leaves_message), 0, [], set()
    for delay, event in script:
        verdicts.append(detector.handle(event, now := now + delay))
        outcomes |= {detector.outcome} if detector.is_settled else set()
    for _ in range(5):
        if detector.deadline is not None:
            verdicts.append(detector.handle(e.TimePassed(), now := max(now, detector.deadline)))
    assert (detector.deadline, detector.is_settled, outcomes - {detector.outcome}) == (None, True, set())
    assert "hang up" not in list(filter(None, verdicts))[:-1]
    assert leaves_message or "leave message" not in verdicts


@pytest.mark.parametrize(("beep_at", "outcome"), [(5.5, "machine"), (7, "answered")])
def test_a_beep_counts_for_a_while_after_the_greeting_has_begun(beep_at, outcome):
    detector = AnswerDetector(0, leaves_message=False)
    detector.handle(e.SpeechStarted(), 0.5)
    detector.handle(e.SpeechEnded("words", "hello"), 1)
    assert detector.handle(e.TimePassed(), detector.deadline) == "greet"
    detector.handle(e.TimePassed(), beep_at)
    detector.handle(Beeped(), beep_at)
    assert (detector.outcome, detector.is_settled) == (outcome, True)


def after_a_long_greeting():
    detector = AnswerDetector(0, leaves_message=True)
    assert say(detector, "a good deal about the weather", 0.5, 8) is None
    return detector


def say(detector, words, began, ended):
    detector.handle(e.SpeechStarted(), began)
    return detector.handle(e.SpeechEnded("words", words), ended)


def next_verdict(detector):
    return detector.handle(e.TimePassed(), detector.deadline)


def test_a_long_speaker_who_then_says_hello_is_greeted():
    detector = after_a_long_greeting()
    say(detector, "hello", 10, 10.4)
    assert (next_verdict(detector), detector.outcome) == ("greet", "answered")


@pytest.mark.parametrize(
    ("reply", "verdicts"),
    [
        (("yes i am", 12.3, 13), [None, "greet"]),
        (("still there", 10.7, 11.8), [None, "fall silent", "leave message"]),  # an echo
        (("leave a message", 12.3, 13), ["fall silent", "leave message"]),
        (("more about the weather", 12.3, 19), ["fall silent", "leave message"]),
    ],
)
def test_a_long_speaker_is_asked_and_greeted_only_for_a_reply(reply, verdicts):
    detector = after_a_long_greeting()
    assert next_verdict(detector) == "ask"
    assert [say(detector, *reply), *(next_verdict(detector) for _ in verdicts[1:])] == verdicts


def test_the_message_waits_for_the_recorder_though_noise_kept_the_beep_from_counting_as_sound():
    detector = AnswerDetector(0, leaves_message=True)
    detector.handle(e.SpeechStarted(), 0.7)
    detector.handle(Beeped(), 6.6)
    detector.handle(e.SpeechEnded("words", "the weather", silence=0.5), 6.7)
    assert detector.deadline == pytest.approx(7.0)


@pytest.mark.parametrize(
    ("words", "machine"),
    [
        ("Hi, you've reached Sam.", "voicemail"),
        ("Deje su mensaje después del tono", "voicemail"),
        ("The person you're calling is using a screening service", "screening"),
        ("She's not available, can I take a message?", None),
        ("Good morning, Elm Street Surgery, how can I help?", None),
    ],
)
def test_wording(words, machine):
    assert machine_in(words, are_first_words=True) == machine


@pytest.mark.parametrize("rate", [8000, 16000, 48000])
@pytest.mark.parametrize(
    ("frequencies", "seconds", "is_beep"),
    [
        ([1000], 0.2, True),
        ([440], 0.5, True),
        ([1000], 0.05, False),
        ([425], 1.0, False),  # ringback in Europe
        ([440, 480], 2.0, False),  # and in America
        (KEY_FREQUENCIES["5"], 0.3, False),
    ],
)
def test_a_beep_is_one_short_tone(rate, frequencies, seconds, is_beep):
    assert BeepFinder(rate).feed(tone(frequencies, seconds, rate) + bytes(rate // 5)) == is_beep
