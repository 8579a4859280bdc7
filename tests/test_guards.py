import pytest

from ringfence import Block, Proceed, TextMessage, User
from ringfence.api.party import Party
from ringfence.guards import block_list, redact_card_numbers, redact_reply
from ringfence.runtime.text import conversation
from support import take_turn

ANYONE = User("someone")


def verdict(guard, text, user=ANYONE):
    return guard.execute(user, [TextMessage(text)], "voice")


@pytest.mark.parametrize(
    "card",
    [
        "4539148803436467",
        "4539 1488 0343 6467",
        "4539-1488-0343-6467",
        "378282246310005",
        "45391488034364670128",
        "12 4539148803436467",
    ],
)
def test_card_numbers_are_redacted(card):
    assert verdict(redact_card_numbers(), f"it is {card}, thanks").modified_message == [
        TextMessage("it is [card number], thanks")
    ]


@pytest.mark.parametrize("text", ["order 4539148803436468", "call 4155550137", "no digits"])
def test_other_numbers_are_left(text):
    assert verdict(redact_card_numbers(), text) == Proceed()


@pytest.mark.parametrize(
    ("text", "blocked"),
    [("a Wire-Transfer now", True), ("wíre tran\u200bsfer", True), ("rewire transfers", False), ("wire", False)],
)
def test_the_block_list_matches_whole_words_however_written(text, blocked):
    assert isinstance(verdict(block_list(["wire transfer"]), text), Block) == blocked


def test_the_block_list_matches_callers():
    guard = block_list(callers=["+1 555-0100"])
    assert isinstance(verdict(guard, "hi", User("+15550100", "+15550100")), Block)
    assert verdict(guard, "hi") == Proceed()
    with pytest.raises(TypeError, match="not one string"):
        block_list("word")


def test_the_reply_redactor():
    redactor = redact_reply(["swordfish"], patterns=[r"\d{3}-\d{2}-\d{4}"], replacement="")
    result = redactor.execute(ANYONE, "", "<Sword**fish**> <123-45-6789> <4539 1488 0343 6467>", "voice")
    assert (result.modified_response, redactor.required) == ("<**> <> <>", True)
    assert redactor.execute(ANYONE, "", "swordfish", "voice").modified_response == " "


async def test_the_rate_limit_follows_a_caller_across_calls(open_session):
    source = "from ringfence.guards import *\nagent = Agent(model=lambda _: 'ok', pre_processors=[rate_limit(2)])"
    outcomes = []
    for caller in ["+15550100"] * 3 + ["+15550101", None, None, None]:
        outcomes.append((await take_turn(await open_session(source, party=Party(caller=caller)), "hi")).outcome)
    assert outcomes == ["answered", "answered", "blocked", *["answered"] * 4]


async def test_the_rate_limit_counts_turns_that_another_server_took(open_runtime, write_agent, tmp_path):
    source = "from ringfence.guards import *\nagent = Agent(model=lambda _: 'ok', pre_processors=[rate_limit(2)])"
    first, second = [await open_runtime(write_agent(source), str(tmp_path / "store.db")) for _ in range(2)]
    outcomes = []
    for runtime in (first, second, first):
        async with conversation(runtime, Party(user_id="u"), "web") as session:
            outcomes.append((await take_turn(session, "hi")).outcome)
    assert outcomes == ["answered", "answered", "blocked"]
