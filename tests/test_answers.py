"""Expected answers on a call: their values, their pauses, and numbers that are in doubt."""

from datetime import date

import pytest

from dictation import Unsure, utterance
from ringfence import Data, Phrases
from support import clip, last_asked

ASKING = """
def note(user, messages, channel):
    return Proceed(metadata={"value": current_call().input.value})
def take(digits):
    Data.create("entries", {"digits": digits})
    return "Thank you."
agent = Agent(
    model=lambda conversation: "Thank you, I have made a note of that.",
    pre_processors=[PreProcessor(name="note", description="Notes the value", execute=note)],
    on_call_start=lambda call: ASK,
)
"""
AGAIN, BY_KEYPAD = Phrases().repeat_number, Phrases().use_keypad


@pytest.fixture
def ask(dictate):
    return lambda question: dictate(ASKING.replace("ASK", f"call.{question}" if question else "None"))


@pytest.mark.parametrize(
    ("question", "parts", "text", "value"),
    [
        ("expect_date()", ("june twelve", 2, "nineteen ninety one"), "june 12 1991", "1991-06-12"),
        ("expect_date(day_first=True)", ("one", 2, "two", 2, "two thousand three"), "1/2/2003", "2003-02-01"),
        ("expect_spelling()", ("sierra", 1.5, "m i", 1.5, "t as in tom h"), "SMITH", "SMITH"),
        ("expect_email()", ("ann at", 2, "example dot com"), "ann@example.com", "ann@example.com"),
        ("expect_phone_number()", ("four one five", 2, "555 0137"), "4155550137", "+14155550137"),
        ("expect_digits(4)", ("four eight", 2, "two nine"), "4829", "4829"),
        ("expect_digits(4)", ("well", 1.1, "4829"), "well 4829", "4829"),
        ("expect_yes_or_no()", ("nope",), "no", "no"),
        ("expect_spelling()", ("i'd like an agent",), "i'd like an agent", None),
    ],
)
def test_an_answer_is_waited_for_and_arrives_in_its_normal_form(ask, question, parts, text, value):
    call = ask(question)
    turn = call.play(utterance(*parts))
    assert (len(call.model_requests), last_asked(call), turn.metadata["value"]) == (1, text, value)
    assert call.type(text).metadata["value"] is None  # nothing is expected now


@pytest.mark.parametrize(
    ("question", "words"),
    [("date", "may first nineteen ninety one"), ("email", "ann at example dot com"), ("phone_number", "415 555 0137")],
)
def test_a_complete_answer_ends_the_turn_at_once(ask, question, words):
    assert ask(f"expect_{question}()").play(utterance(words)).timings["pause"] < 300


@pytest.mark.parametrize(
    ("question", "how", "answer", "value"),
    [
        ("expect_spelling()", "type", "Smith", "SMITH"),
        ("expect_date()", "press", "12251984#", "1984-12-25"),
        ("expect_phone_number('GB')", "press", "02079460018#", "+442079460018"),
    ],
)
def test_typed_and_keyed_answers_have_values(ask, question, how, answer, value):
    assert getattr(ask(question), how)(answer).metadata["value"] == value


def test_a_continued_answer_is_read_whole(ask):
    call = ask("expect_date()")
    call.play(utterance("june twelve nineteen sixty", 1, "five"))
    assert (last_asked(call), call.turns[-1].metadata["value"]) == ("june 12 1965", "1965-06-12")


@pytest.mark.parametrize("doubtful", [Unsure("4829"), Unsure("482"), Unsure("4829", ["4825"])])
def test_a_number_in_doubt_is_asked_for_again_and_is_still_expected(ask, doubtful):
    call = ask("expect_digits(4)")
    call.play(utterance(doubtful))
    assert (call.model_requests, call.audible) == ([], AGAIN)
    assert call.play(utterance("four eight", 2, "two five")).metadata["value"] == "4825"


def test_the_second_request_is_for_the_keypad_and_after_it_the_agent_is_told(ask):
    call = ask("expect_digits(4)")
    for digits in ("4829", "4825"):
        call.play(utterance(Unsure(digits)))
    assert (call.model_requests, call.audible) == ([], f"{AGAIN} {BY_KEYPAD}")
    turn = call.play(utterance(Unsure("it is 4821")))
    assert (last_asked(call), turn.metadata["value"]) == ("it is [unclear number]", None)


def test_a_number_that_is_heard_the_same_twice_is_believed(ask):
    call = ask("expect_digits(4)")
    assert [call.play(utterance(Unsure("4829"))) for _ in range(2)][1].metadata["value"] == "4829"


@pytest.mark.parametrize(
    ("question", "words"),
    [
        ("expect_digits(4)", "482"),
        ("expect_digits(4)", Unsure("4829", ["482", "48291"])),
        ("expect_digits(6)", Unsure("i have 3 questions")),
        (None, Unsure("a 12 ounce cup", ["a 20 ounce cup"])),
        (None, Unsure("4539148803436467", ["4539148803436461"])),
    ],
)
def test_what_is_not_asked_for_again(ask, question, words):
    assert ask(question).play(utterance(words)).transcript == words


def test_a_long_number_whose_readings_disagree_is_asked_for_again_with_nothing_expected(ask):
    call = ask(None)
    call.play(utterance(Unsure("order 482913", ["order 482513"])))
    assert (call.model_requests, call.audible) == ([], AGAIN)


def test_a_private_entry_in_doubt_is_never_taken_and_does_not_trap_the_caller(ask):
    call = ask("private_entry(take, digits=4)")
    call.play(utterance("73", 3, Unsure("91")))
    call.press("7351")
    assert [entry.data["digits"] for entry in Data.get("entries")] == ["7351"]
    call = ask("private_entry(take, digits=4)")
    for digits in range(1000, 1005):
        call.play(utterance(Unsure(str(digits))))
    assert (call.ended, call.model_requests, len(Data.get("entries"))) == ("too many failures", [], 1)


@pytest.mark.parametrize(
    ("question", "name", "text", "value"),
    [
        ("expect_phone_number()", "ten_digits", "4155550137", "+14155550137"),
        ("expect_digits(10)", "six_digits", "482913", None),
        ("expect_spelling()", "question", "what time do you open tomorrow", None),
    ],
)
def test_with_vosk(dial, write_agent, question, name, text, value):
    turn = dial(write_agent(ASKING.replace("ASK", f"call.{question}")), phone=True).play(clip(name))
    assert (turn.transcript, turn.metadata["value"]) == (text, value)


@pytest.mark.parametrize(
    ("speech", "value"), [("Lima, Oscar, papa, echo, zulu.", "LOPEZ"), ("W as in William, U as in umbrella.", "WU")]
)
def test_vosk_hears_a_spelling_by_example_words(dial, write_agent, speech, value):
    call = dial(write_agent(ASKING.replace("ASK", "call.expect_spelling()")), phone=True)
    assert call.say(speech).metadata["value"] == value


@pytest.mark.parametrize(("question", "years_on"), [("What is your date of birth?", -95), ("When does it end?", 5)])
def test_a_two_digit_year_of_birth_is_in_the_past(ask, question, years_on):
    year = date.today().year + years_on
    call = ask(f"expect_date() or call.say({question!r})")
    assert call.type(f"3/14/{year % 100:02}").metadata["value"] == f"{year}-03-14"
