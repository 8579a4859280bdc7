"""Card and Social Security numbers, however they are given, and the numbers that must be left alone."""

import re
import wave

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dictation import utterance
from ringfence import Input, Proceed, TextMessage, User
from ringfence.api.actions import Withdraw
from ringfence.api.party import Party
from ringfence.guards import redact_card_numbers, redact_reply, redact_ssn
from ringfence.guards.cards import passes_luhn
from ringfence.runtime.text import conversation
from ringfence.turns.history import Exchange
from ringfence_voice.testing.replay import replay
from ringfence_voice.testing.simulator import Simulator
from support import last_asked, take_turn

CARD, CALLER = "4539148803436467", "+15550100"
GROUPS = re.findall("....", CARD)
NAMES = "zero one two three four five six seven eight nine".split()
ECHOING = """
from ringfence.guards import *
def model(conversation): return f"I heard {conversation[-1]['content']}, so please go on."
agent = Agent(model=model, pre_processors=[rate_limit(int(env("LIMIT", "100"))), redact_card_numbers(), redact_ssn()])
"""


def redact(guard, *turns, source="typed"):
    """Each turn as the model would first be given it."""
    earlier = []
    for text in turns:
        earlier += guard.execute.redact([text], Input(source, earlier=earlier))[0]
    return earlier


def in_words(digits):
    return " ".join(NAMES[int(digit)] for digit in digits)


@st.composite
def cards(draw):
    prefix, length = draw(st.sampled_from([("4", 16), ("51", 16), ("2221", 16), ("6011", 16), ("37", 15)]))
    body = prefix + draw(st.text("0123456789", min_size=length - len(prefix) - 1, max_size=length - len(prefix) - 1))
    card = next(body + check for check in "0123456789" if passes_luhn(body + check))
    return re.findall("....", card) if length == 16 else [card[:4], card[4:10], card[10:]]


FORMS = [
    *(between.join(GROUPS) for between in ("", " ", "-", "/", "\xad", " · ", "\n", "x", "|", " \u200b ", "%20")),
    *(f" {word} ".join(GROUPS) for word in ("dash", "and", "uh", "banana", "and then it's")),
    "4539 1488 and 0343 6467",
    "4539, the next four are 1488, then 0343 and the last 4 digits are 6467",
    in_words(CARD),
    ", ".join(map(in_words, GROUPS)),
    " dash ".join(in_words(CARD).split()),
    "forty five thirty nine fourteen eighty-eight oh three forty three sixty four sixty seven",
    "four five three nine 1 4 double eight 0343 6467",
    "four thousand 0566 5566 5556",
    "4539 148 ate 0343 6467",
    "4539148803 banana 36467",
    "4111 1111 1111 1112",
    "4111111111111112",
    "1539 1488 0343 6467",
    "4539 1488 0343 646",
    "3782 822463 10005",
    "3056 930902 5904",
    "45391488034364670128",
    "4539 1488 0343 6467 01/28",
    "12 4539148803436467",
    CARD.translate(str.maketrans("0123456789", "".join(map(chr, range(0xFF10, 0xFF1A))))),
]


@pytest.mark.parametrize("card", FORMS)
def test_a_card_is_redacted_in_any_form_coming_in_or_going_out(card):
    (text,) = redact(redact_card_numbers(), f"it is {card}, thanks")
    reply = (
        redact_reply(replacement="[card number]").execute(None, "", f"it is {card}, thanks", "web").modified_response
    )
    for each in (text, reply):
        assert re.fullmatch(r"it is \[card number\](.*\[card number\])?, thanks", each)
        assert not re.search(r"\d\d|five|three", each)


@pytest.mark.parametrize(
    "text",
    [
        "order 4539148803436468",
        "call 4155550137",
        "my phone is 415-555-0137 and my order is 482913",
        "4155550137 and 482913",
        "march 14th 1985 4155550137",
        "4155550137, born 14 March 1985",
        "415 555 0137 03/14/1985",
        "1985-03-14 4155550137",
        "03141985 4155550137",
        "4155550137 or 4155550138",
        "+44 7922 123456",
        "+44 20 7946 0958",
        "my order number is 4829 1377 5521",
        "call me on 447922123456",
        "402-1234567-1234567 is my order, number 112-3456789-1234567",
        "orders 482913, 482914 and 551234",
        "$4,539.14 on 12/03/2026 at 10:30, then $880.34 at 11:45",
        "four hundred twenty five thousand six hundred seventy eight",
        "sizes 36, 38, 40, 42, 44, 46",
        "one moment, which one, the two for one offer",
        "550e8400-e29b-41d4-a716-446655440000x",
    ],
)
@pytest.mark.parametrize("source", ["typed", "spoken"])
def test_other_numbers_arrive_whole(text, source):
    if (text, source) != ("order 4539148803436468", "spoken"):  # which may be a card with one digit misheard
        assert redact(redact_card_numbers(), text, source=source) == [text]


@pytest.mark.parametrize(
    "turns",
    [
        ["4155550137", "482913", "03141985", "94107"],
        ["482913", "482914", "order 551234"],
        ["4155550137", "the order number is 482914"],
        list("454352453451"),
    ],
)
def test_other_numbers_in_one_turn_after_another_arrive_whole(turns):
    assert redact(redact_card_numbers(), *turns, source="keyed") == turns


@pytest.mark.parametrize("between", [["wait", "sorry", "it's upstairs", "got it"], ["give me 2 minutes"]])
def test_a_card_is_recognized_after_the_caller_has_gone_to_fetch_it(between):
    assert redact(redact_card_numbers(), "4539 1488", *between, "0343 6467")[1:] == [*between, "[card number]"]


def test_a_cards_last_group_is_not_taken_for_a_sum():
    assert redact(redact_card_numbers(), "4539 1488 0343 6467 dollars") == ["[card number] dollars"]


def test_withdrawing_from_a_long_turn_searches_a_bounded_part_of_it():
    text, searched = "1 " * 40_000 + "and 4539 1488", []
    exchange = Exchange("", {"": text, "guard": text}, [TextMessage(text)] * 2)
    exchange.rewrite(lambda part: searched.append(len(part)) or Withdraw(CARD, "X", 1).apply(part))
    assert (exchange.asked[-1].text == text.replace("4539 1488", "X"), sum(searched) < 3000) == (True, True)
    assert exchange.as_left_by("guard").endswith("and X")


def test_a_number_of_the_length_that_was_asked_for_is_not_held_back_as_the_start_of_a_card():
    redactor = redact_card_numbers().execute
    assert redactor.redact([CARD[:12]], Input("keyed", expected_digits=12))[0] == [CARD[:12]]
    assert redactor.redact([CARD[:12]], Input("keyed"))[0] == ["[card number]…"]


@pytest.mark.parametrize(
    ("earlier", "text", "prompt", "is_hidden"),
    [
        ("4155550137", "482914", "Go on.", True),  # together they pass the Luhn check
        ("4155550137", "482914", "Thanks. And your order number, please?", False),
        ("453914", "880343", "Go on.", True),
        ("453914", "880343", "I can't find that order. What was the number again?", False),
        ("4539148", "803436", "Go on.", False),
        ("4539148", "803436", "And the rest of the card?", True),
    ],
)
def test_what_the_agent_asked_settles_a_doubtful_case(earlier, text, prompt, is_hidden):
    assert (
        redact_card_numbers().execute.redact([text], Input(prompt=prompt, earlier=[earlier]))[0] != [text]
    ) == is_hidden


@given(
    cards(), st.lists(st.sampled_from([" ", "", " and ", "\0", "\0then ", "\0hold on\0"]), min_size=3), st.booleans()
)
def test_no_more_than_the_first_ten_digits_of_a_card_are_ever_shown(groups, gaps, spoken):
    turns = "".join(group + gap for group, gap in zip(groups, [*gaps[: len(groups) - 1], ""], strict=True)).split("\0")
    shown = re.sub(r"\D", "", "".join(redact(redact_card_numbers(), *turns, source="spoken" if spoken else "typed")))
    assert "".join(groups)[:10].startswith(shown)


@given(cards(), st.integers(0, 14), st.sampled_from(["for", "banana", "7"]))
def test_a_spoken_card_with_any_one_digit_misheard_is_redacted(groups, place, heard):
    card = "".join(groups)
    text = f"{card[:place]}{heard if heard.isdigit() else f' {heard} '}{card[place + 1 :]}"
    assert not re.search(r"\d{3}", *redact(redact_card_numbers(), text, source="spoken"))


def test_a_card_over_several_parts_of_a_message():
    result = redact_card_numbers().execute(User("u"), [TextMessage("it is 4539 1488"), TextMessage("0343 6467")], "web")
    assert result == Proceed([TextMessage("it is [card number]"), TextMessage("[card number]")], {"cardRedacted": True})


@pytest.mark.parametrize(
    "turns",
    [["078-05-1120"], ["078051120"], ["078 and 05 then 1120"], [in_words("078051120")], ["078", "05", "1120"],
     ["my social is 07805112"], ["my ssn is 0780", "51120"]],
)  # fmt: skip
def test_a_social_security_number_is_redacted(turns):
    assert not re.search(r"\d|zero", redact(redact_ssn(), *turns)[-1])


@pytest.mark.parametrize("text", ["order 482913482", "94107-1234", "415-555-0137", "03/14/1985", "415 555 0137 ext 4"])
def test_numbers_that_only_resemble_one_are_left(text):
    assert redact(redact_ssn(), text) == [text]


def assert_withdrawn(requests, kept):
    shown = [re.sub(r"\D", "", repr([each for each in request if each["role"] == "user"])) for request in requests]
    assert [digits for digits in shown if not CARD[:10].startswith(digits)] == []
    assert not re.search(r"\d", repr(requests[-1]) + repr([message["content"] for message in kept]))


@pytest.mark.parametrize("pause", [1.45, 2, 3, 8])
def test_a_card_spoken_with_pauses_is_withdrawn_from_the_history_and_the_store(dictate, pause):
    call = dictate(ECHOING, caller=CALLER)
    call.play(utterance(*[part for group in GROUPS for part in (group, pause)]))
    call.play(utterance("thanks for that"))
    assert_withdrawn(call.model_requests, User(CALLER).chat_history())
    assert call.type("482913").reply == "I heard 482913, so please go on."


async def test_and_so_is_one_typed_over_turns_that_different_servers_take(open_runtime, write_agent, store_url):
    servers, requests = [await open_runtime(write_agent(ECHOING), store_url) for _ in range(2)], []
    echo = servers[0].agent.model
    for index, text in enumerate([*GROUPS, "thanks"]):
        servers[index % 2].agent.model = lambda conversation: requests.append(conversation) or echo(conversation)
        async with conversation(servers[index % 2], Party(user_id="u7"), "web") as session:
            await take_turn(session, text)
    assert_withdrawn(requests, servers[0].store.open().turns.history("u7", 20))


@pytest.mark.parametrize("expected", [1, 4, 6, 10])
def test_a_card_keyed_past_an_expected_length(dictate, expected):
    source = ECHOING + f"agent.on_call_start = lambda call: call.expect_digits({expected})"
    call = dictate(source, caller=CALLER)
    call.press(CARD)
    assert last_asked(call) == "[card number]"
    assert_withdrawn(call.model_requests, User(CALLER).chat_history())


def test_menu_choices_keyed_ahead_are_still_apart(dictate):
    call = dictate("agent = Agent(model=lambda _: current_call().expect_digits(1) or 'Choose again.')")
    call.type("menu")
    call.press("213")
    assert [turn.transcript for turn in call.turns] == ["menu", "2", "1", "3"]


@pytest.mark.parametrize("limit", ["100", "1"], ids=["redacted", "blocked before the redactor"])
def test_a_recording_holds_none_of_a_card(ringfence_speech, write_agent, tmp_path, monkeypatch, limit):
    monkeypatch.setenv("LIMIT", limit)
    settings = ringfence_speech.model_copy(update={"stt": "dictation:ears", "record": tmp_path / "calls"})
    with Simulator(settings) as simulator:
        call = simulator.dial(write_agent(ECHOING))
        call.play(utterance("good morning"))
        began = call.seconds
        for part in ("4539", "1488", "0343 6467"):
            call.play(utterance(part))
        ended = call.seconds
        call.play(utterance(0.5, "goodbye then"))
        call.hang_up()
    (sound,) = (tmp_path / "calls").glob("*.wav")
    log = sound.with_suffix(".jsonl").read_text()
    words = " ".join(re.findall(r'"(?:text|transcript|reply|passed)": "(.*?)"', log))
    assert ("good morning" in words, "goodbye then" in words, re.findall(r"\d+", words)) == (True, True, [])
    with wave.open(str(sound)) as file:
        caller, agent = np.frombuffer(file.readframes(file.getnframes()), np.int16).reshape(-1, 2).T
    start, end = round(began * call.rate), round(ended * call.rate)
    assert (caller[:start].any(), caller[start:end].any(), caller[end:].any()) == (True, False, True)
    assert limit == "1" or not agent[start : start + 6 * call.rate].any()


def test_a_recording_whose_cards_were_silenced_is_replayed(ringfence_speech, write_agent, tmp_path):
    settings = ringfence_speech.model_copy(update={"stt": "dictation:ears", "record": tmp_path / "calls"})
    agent = write_agent(ECHOING)
    with Simulator(settings) as simulator:
        call = simulator.dial(agent)
        call.play(utterance(f"my card is {CARD}"))
        call.press("5425233430109903#")
        call.play(utterance("that is all"))
        call.hang_up()
        (sound,) = (tmp_path / "calls").glob("*.wav")
        again = simulator.dial(agent, wait=False)
        assert (replay(lambda *_, **__: again, agent, sound), len(again.turns)) == ([], 3)
        again.hang_up()
