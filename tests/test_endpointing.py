"""How long a pause must last to end a turn."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dictation import utterance
from ringfence_voice import Expect, Pause, RuleBasedTurnDetector
from ringfence_voice.audio.pcm import WIDEBAND, to_samples
from ringfence_voice.language.answers import written
from ringfence_voice.language.english.completeness import completeness
from ringfence_voice.language.english.turn_cues import asked_for
from ringfence_voice.listening.endpointing.endpointer import MAX_DELAY_S
from ringfence_voice.listening.endpointing.finality import finality
from ringfence_voice.listening.endpointing.pace import Pace
from ringfence_voice.listening.endpointing.prosody import contour_of

SOUND = utterance(0.3, "a hum", 0.12)
CONTOUR = contour_of(to_samples(SOUND), WIDEBAND)
PHONE = "four one five five five five one two one two"


def pause_after(words, language="en", earlier=(), **expected):
    expect = Expect(**expected)
    text = written(words, language, expect)
    return Pause(text, 1.0, language, expect, SOUND, WIDEBAND, CONTOUR, 60, earlier_pauses=earlier)


def delay(words, **details):
    return RuleBasedTurnDetector().endpointing_delay(pause_after(words, **details))


@pytest.mark.parametrize(
    ("words", "question"),
    [
        ("yes", "Is that the right address?"),
        (PHONE, ""),
        (f"my number is {PHONE}", "Which number can we reach you on?"),
        ("five five five one two one two", ""),
        ("nine four one one seven", "What is your ZIP code? We need it for the delivery."),
        ("zero two one three four", "Please say your zip code."),
        ("march third nineteen fifty eight", ""),
        ("it was the twelfth of june two thousand and four", ""),
        ("three three nineteen fifty eight", "What is your date of birth?"),
        ("four", "How many of you are there?"),
    ],
)
def test_a_whole_answer_is_not_kept_waiting(words, question):
    assert delay(words, question=question) <= 0.4


@pytest.mark.parametrize(
    ("words", "question"),
    [
        ("four one five", ""),
        ("four one five five five five", ""),
        ("five five five one two one two", "What is your phone number?"),
        (PHONE, "Please read me your card number."),
        (f"my card is {PHONE}", ""),
        ("one eight hundred five five five", ""),
        ("zero seven seven zero zero", ""),
        ("march third", "When were you born?"),
        ("thirty four elm street", ""),
        ("it's fifty harvest lane", ""),
        ("fifteen sea breeze", "What's your address?"),
        ("s m i", ""),
        ("am i see", ""),
        ("smith", "Could you spell your surname?"),
        ("i'd like to change my", ""),
    ],
)
def test_part_of_an_answer_waits_for_the_rest(words, question):
    assert delay(words, question=question) >= 1


@pytest.mark.parametrize(
    ("words", "question"),
    [("march third nineteen fifty", ""), ("okay", "What is your address?"), ("what", ""), ("fifteen sea breeze", "")],
)
def test_an_answer_that_may_go_on_gets_a_moment(words, question):
    assert 0.5 < delay(words, question=question) < 1


@pytest.mark.parametrize("words", ["four one five five five", "is it far", "s m i", PHONE])
def test_a_caller_who_rests_longer_is_given_longer(words):
    assert delay(words, earlier=(0.2, 0.9)) > delay(words, earlier=(0.2,)) + 0.25


def test_a_slow_turn_is_soon_forgotten_and_a_turn_that_was_ended_early_is_not():
    pace = Pace()
    for seconds in (0.9, 0.8, 0.7, 0.9):
        pace.went_on(seconds)
    pace.began_again(after=6)
    pace.began_again(after=1.1)
    assert pace.pauses == (0.9, 1.1)
    pace.began_again(after=6)
    assert pace.pauses == ()


@pytest.mark.parametrize(
    ("part", "rest"),
    [("i need to reschedule", "my vaccination"), ("can i get a large", "quesadilla"), ("when does the", "ferry leave")],
)
def test_a_whole_request_on_a_new_subject_seems_more_complete_than_its_start(part, rest):
    assert completeness(f"{part} {rest}".split()) > completeness(part.split()) + 0.5


def test_the_agents_examples_can_lengthen_a_pause_but_never_shorten_it():
    def gain(words):
        pause, examples = pause_after(words), ("I need the senior day pass.", "day pass")
        return finality(replace(pause, expect=Expect(vocabulary=examples))) - finality(pause)

    assert gain("get me a day pass") == 0 > gain("get me a senior day")
    assert gain("get me a ticket") == 0


def test_other_languages_go_by_the_sound_and_by_digits():
    fading = to_samples(SOUND).copy()
    fading[round(0.45 * WIDEBAND) :] /= 12
    abrupt = pause_after("quiero pagar mi factura", "es")
    faded = replace(abrupt, contour=contour_of(fading, WIDEBAND))
    assert RuleBasedTurnDetector().endpointing_delay(faded) < RuleBasedTurnDetector().endpointing_delay(abrupt) < 0.6
    assert delay("cuatro uno cinco", language="es") > 1


def test_only_the_last_request_counts_as_the_question():
    assert asked_for("What is your address? Sorry, first please spell your name.") == "spelling"
    assert asked_for("I have changed your address. Anything else?") is None
    assert asked_for("Your phone number is saved.") is None


WORDS = "four oh twenty nineteen march third street lane s m card the yes latte 7 4125551212 3rd é".split()


@given(
    st.lists(st.sampled_from(WORDS), min_size=1, max_size=14).map(" ".join),
    st.sampled_from(["", "Your date of birth, please.", "What's the address?", "How many?", "Spell it, please."]),
    st.lists(st.floats(0.1, 10), max_size=4).map(tuple),
    st.sampled_from(["en", "es", ""]),
)
def test_any_words_get_a_delay_that_a_slower_caller_never_shortens(words, question, earlier, language):
    usual = delay(words, question=question, language=language)
    assert 0 < usual <= delay(words, question=question, language=language, earlier=earlier) < MAX_DELAY_S / 4


@pytest.mark.parametrize(("greeting", "requests"), [("What is your phone number?", 1), ("How can I help?", 2)])
def test_on_a_call_the_question_keeps_a_phone_number_in_one_turn(dictate, greeting, requests):
    call = dictate(f"agent = Agent(model=lambda _: 'Thanks.', greeting={greeting!r})")
    call.play(utterance("four one five five five", 0.8, "five one two one two"))
    assert len(call.model_requests) == requests
