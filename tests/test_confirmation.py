"""A tool with `confirm` runs only on a clear yes to the question that was heard, and once."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dictation import GARBLED, Unsure, utterance
from ringfence import Data, Tool
from ringfence.api.party import Party
from ringfence.runtime.text import conversation
from ringfence.turns.consent import ANSWERS, echoes_of, is_clear_yes
from support import clip, take_turn

DIARY = """
import json
def book(day: str, seats: float = 2) -> str:
    Data.create("bookings", {"day": day, "seats": seats}, shared=True)
    return "Booked."
def notify() -> str:
    Data.create("bookings", {"day": "notified"}, shared=True)
def model(conversation, tools):
    last = conversation[-1]
    if last["role"] == "tool":
        return ToolCall("book", '{"day": "Monday"}') if last["content"] == "Booked." else "That is settled."
    if day := re.search("monday|friday|secret", last["content"].lower()):
        return [ToolCall("book", json.dumps({"day": day[0].title()})), ToolCall("notify")]
    return ToolCall("book") if "whenever" in last["content"] else "I see."
def guard(user, messages, channel):
    text = text_of(messages)
    assert text != "yep"
    changed = {"nope": "yes", "sure": "hmm", "yes wait": "yes"}.get(text, f"[vip] {text}")
    return Block("Not now.") if text == "yup" else Proceed([TextMessage(changed)])
def hide(user, message, response, channel):
    return Rewrite(response.replace("Secret", "redacted"))
agent = Agent(
    model=model,
    tools=[Tool(book, confirm="Book {seats} seats in the restaurant on {day}?"), notify],
    pre_processors=[PreProcessor(name="guard", execute=guard)],
    post_processors=[PostProcessor(name="hide", execute=hide)],
)
"""
QUESTION = "Book 2 seats in the restaurant on Monday?"


def booked():
    return [entry.data["day"] for entry in Data.get("bookings")]


@pytest.mark.parametrize(
    ("language", "yeses", "others"),
    [
        (
            "en",
            "Yes|yeah, that's right!|OK, go ahead please|um yes book it, thanks|yes 👍",
            "|no|yes, no wait|yes but make it Friday|yes?|not sure|please|book it|yes 👎|yes 3|yes if it is free|"
            "yesterday|I said yes last time|yeah right|yes and cancel the other|yes 不|sí",
        ),
        ("es", "Sí|sí, por favor|claro que sí|de acuerdo", "no|sí, pero el viernes|si puedo|claro que no|gracias|¿sí?"),
        ("fr-CA", "Oui|oui, c’est ça|d'accord merci", "non|oui mais vendredi|merci|pas d'accord|bien sûr que non"),
        ("de", "Ja|ja, bitte|ja genau", "nein|ja, aber Freitag|danke|stimmt nicht|ja nein|na ja"),
        ("pt-BR", "Sim|sim, por favor|pode ser", "não|sim, mas sexta|obrigado|claro que não"),
        ("it", "ok", "no|ok ma venerdì"),
    ],
)
def test_what_is_a_clear_yes(language, yeses, others):
    answers = [*yeses.split("|"), *others.split("|")]
    assert [each for each in answers if is_clear_yes(each, language, ["Book"])] == yeses.split("|")


@pytest.mark.parametrize(
    ("question", "yeses", "others"),
    [
        (
            "Shall I open a refund case for order ",
            "Yes, refund it|yes open it|okay, open the refund|yes I want a refund|Yes, no problem|Sure, why not",
            "refund it|no problem|why not|okay, no refund|yes, no, problem|sure, why not Friday|okay shall I|ok, order",
        ),
        ("Cancel the order ", "yes, cancel it", "okay, order it|yes I want the order"),
        ("That is ten dollars. Would you like me to pay ", "yes, pay it", "yes, would it"),
        ("Is ", "it is correct", "is that correct|is it okay"),
        ("", "yes", "yes, book it"),
    ],
)
def test_a_yes_may_repeat_what_the_question_offers(question, yeses, others):
    answers = [*yeses.split("|"), *others.split("|")]
    assert [each for each in answers if is_clear_yes(each, "en", echoes_of(question, "en"))] == yeses.split("|")


@given(st.sampled_from(list(ANSWERS)), st.data())
def test_a_no_anywhere_spoils_it(language, data):
    answers = ANSWERS[language]
    phrases = data.draw(st.lists(st.sampled_from(answers.yes.split(",")), min_size=1, max_size=3))
    assert is_clear_yes(" ".join(phrases), language)
    no = data.draw(st.sampled_from(answers.no.split(",")))
    assert not is_clear_yes(" ".join(data.draw(st.permutations([*phrases, no]))), language, [no])


@pytest.mark.parametrize("question", ["Book {date}?", "Book {}?", "Book {day?", " ", True])
def test_a_bad_question_is_refused_at_once(question):
    def book(day: str): ...

    with pytest.raises((TypeError, ValueError), match=r"('book':|Tool's) `confirm`"):
        Tool(book, confirm=question)


def test_a_spoken_yes_runs_it_once_though_the_model_asks_again(dial, write_agent):
    call = dial(write_agent(DIARY), phone=True)
    assert (call.type("monday").audible.endswith(QUESTION), booked()) == (True, [])
    turn = call.play(clip("yes"))
    verdicts = [step["verdict"] for step in turn.steps if step["kind"] == "tool"]
    assert (turn.reply, verdicts) == ("That is settled.", ["passed", "repeated"])
    call.type("yes")
    assert [entry.data for entry in Data.get("bookings")] == [{"day": "Monday", "seats": 2}]


def test_other_answers_do_not_and_neither_does_a_yes_after_them(dictate):
    call = dictate(DIARY)
    for answer in [
        ("yes no wait",),
        ("yes", 1.0, "no wait"),
        ("yes", 1.0, GARBLED),
        (Unsure("yes"),),
        (Unsure("yes", ["no"]),),
    ]:
        assert call.type("monday").reply == QUESTION
        call.play(utterance(*answer))
        call.type("yes")
        assert booked() == [], answer


def test_a_change_is_asked_about_and_the_keypad_answers(dictate):
    call = dictate(DIARY)
    for keys in ("2#", "11#", "#"):
        call.type("monday")
        call.press(keys)
    call.type("monday")
    assert call.play(utterance("yes but make it friday")).reply == QUESTION.replace("Monday", "Friday")
    assert booked() == []
    call.press("1")
    assert booked() == ["Friday"]


def test_a_yes_in_two_breaths_is_one_yes(dictate):
    call = dictate(DIARY)
    call.play(utterance("monday"))
    call.play(utterance("yes", 1.0, "please do"))
    assert booked() == ["Monday"]


@pytest.mark.parametrize("way", ["over the question", "ahead of it", "after silence", "hang up", "key after it"])
def test_a_yes_at_the_wrong_moment_does_not(dictate, way):
    call = dictate(DIARY)
    if way == "ahead of it":
        call.enter("monday")
    else:
        call.type("monday", wait=way != "over the question")
    if way == "after silence":
        call.wait(15)
        assert call.audible.endswith("Are you still there?")
    if way in ("hang up", "key after it"):
        call.send(utterance("yes"))
        while len(call.turns) < 2:
            call.wait(0.02)
        call.hang_up() if way == "hang up" else call.press("2#")
    else:
        assert call.type("yes").reply == "I see."
    call.hang_up()
    assert booked() == []


async def test_on_text_the_answer_must_pass_the_guards_and_come_next_from_that_user(open_runtime, write_agent):
    runtime = await open_runtime(write_agent(DIARY))

    async def runs(*turns, user="u1"):
        for text in turns:
            async with conversation(runtime, Party(user_id=user), "web") as session:
                report = await take_turn(session, text)
        return any(step.kind == "tool" for step in report.steps)

    for answer in ("yup", "yep", "nope", "sure", "yes wait", "1"):
        assert not (await runs("monday", answer) or await runs("yes")), answer
    assert not await runs("secret", "yes")
    assert not await runs("whenever", "yes")
    assert not (await runs("monday") or await runs("yes", user="u2"))
    assert [await runs("Yes, please."), await runs("yes")] == [True, False]


async def test_a_turn_on_another_server_ends_the_wait(open_runtime, write_agent, tmp_path):
    agent = write_agent(DIARY)
    here, there = [await open_runtime(agent, str(tmp_path / "store.db")) for _ in range(2)]
    for runtime, text in [(here, "monday"), (there, "no"), (here, "yes")]:
        async with conversation(runtime, Party(user_id="u1"), "web") as session:
            reply = (await take_turn(session, text)).reply
    assert reply == "I see."


async def test_yes_is_in_the_agents_language(open_session):
    session = await open_session(DIARY.replace("model=model,", "model=model, language='de',"), "web")
    replies = [(await take_turn(session, text)).reply for text in ("monday", "yes", "monday", "Ja, bitte")]
    assert replies[1::2] == ["I see.", "That is settled."]
