"""Digits that spill from a private entry stay private."""

import pytest

from dictation import utterance
from ringfence import Data
from support import last_asked

ASKING = """
def take(digits):
    Data.create("entries", {"digits": digits})
    return "Thank you, I have got that now."
def model(conversation):
    if conversation[-1]["content"] == "balance":
        current_call().private_entry(take, digits=DIGITS)
        return "Please give me the number, one digit at a time."
    return "Fine."
agent = Agent(model=model)
"""


def ask(dictate, digits):
    call = dictate(ASKING.replace("DIGITS", str(digits)))
    call.type("balance")
    return call


def entries():
    return [entry.data["digits"] for entry in Data.get("entries")]


@pytest.mark.parametrize("digits", [12, None])
@pytest.mark.parametrize("pause", [3, 5])
def test_a_spoken_entry_waits_for_the_rest_as_a_keyed_one_does(dictate, digits, pause):
    call = ask(dictate, digits)
    call.play(utterance("7391", pause, "0264", pause, "8153"))
    assert (entries(), len(call.model_requests)) == (["739102648153"], 1)


@pytest.mark.parametrize("more", [(0.6, "7391"), (0.6, "0264", 0.8, "8153"), (1.8, "it is 0264"), (9, "7391")])
def test_digits_past_the_end_of_an_entry_and_repeats_of_it_reach_no_model(dictate, more):
    call = ask(dictate, 4)
    call.play(utterance("7391", *more))
    assert entries() == ["7391"]
    assert not any(group in repr([call.model_requests, call.events]) for group in ("7391", "0264", "8153"))


def test_the_rest_of_an_entry_that_ended_short_is_hidden_and_later_numbers_are_not(dictate):
    call = ask(dictate, 8)
    call.play(utterance("7391", 10, "0264"))
    assert last_asked(call) == "[private entry]"
    assert call.play(utterance("482913")).transcript == "482913"


def test_words_beside_a_repeated_entry_arrive_and_so_does_the_next_number(dictate):
    call = ask(dictate, 4)
    call.press("7391")
    assert call.play(utterance("order 482913")).transcript == "order 482913"
    assert call.type("I keyed 7391, and want 500 dollars").transcript == "I keyed [private entry], and want 500 dollars"


@pytest.mark.parametrize("how", ["spoken", "keyed", "typed"])
def test_an_entry_that_is_only_pending_already_takes_the_digits(dictate, how):
    call = dictate(ASKING.replace("DIGITS", "4"))
    call.play(utterance("balance"), wait=False)
    {"spoken": lambda digits: call.play(utterance(digits)), "keyed": call.press, "typed": call.type}[how]("7391")
    assert (entries(), len(call.model_requests)) == (["7391"], 1)


def test_a_pending_entry_is_dropped_with_its_turn(dictate):
    call = dictate(ASKING.replace("DIGITS", "4"))
    call.play(utterance("balance", 0.6, "no wait opening hours"))
    assert (call.type("2").transcript, entries()) == ("2", [])
