"""A tool runs once for one request."""

import json

import pytest

from dictation import utterance
from ringfence import Data, ToolCall
from ringfence.api.party import Party
from ringfence.runtime.text import conversation
from stand_in_model import tool_call, words
from support import ROOT, take_turn

BANK = '''
def pay(to: str, amount: float, note: str = "rent") -> str:
    """Sends money."""
    time.sleep(float(env("BANK_DELAY", "0")))
    Data.create("payments", {"to": to}, shared=True)
    return "Paid."
def balance() -> int:
    """What is left."""
    return 100 - len(Data.get("payments"))
agent = Agent(model=str, tools=[pay, balance])
'''
RENT = '{"to": "Sam", "amount": 50}'
LONG = "That has gone through, and it should show on your statement within two working days."


def scripted(*replies):
    remaining = list(replies)

    def model(conversation, tools):
        if isinstance(reply := remaining.pop(0), Exception):
            raise reply
        return reply

    return model


def pay(arguments=RENT):
    return ToolCall("pay", arguments)


@pytest.mark.parametrize("again", [RENT, '{"amount":50.0,"to":"Sam"}', '{"to": "Sam", "amount": "50", "note": "rent"}'])
def test_interruptions_do_not_repeat_a_payment_however_it_is_written(dictate, again):
    call = dictate(BANK, model=scripted(pay(), LONG, LONG, pay(again), LONG, pay(again), LONG))
    for text in ("pay Sam", "hello?", "I said pay Sam"):
        call.type(text, wait=False)
    call.type("did you?")
    assert len(Data.get("payments")) == 1
    assert json.loads(call.model_requests[-1][-1]["content"])["result"] == "Paid."


def test_nor_does_an_apology_but_asking_after_the_answer_does(dictate):
    call = dictate(BANK, model=scripted(pay(), RuntimeError(), pay(), LONG, pay(), LONG))
    assert [(call.type("pay Sam").outcome, len(Data.get("payments"))) for _ in range(3)] == [
        ("failed", 1),
        ("answered", 1),
        ("answered", 2),
    ]


def test_within_a_turn_a_call_runs_again_only_if_another_tool_came_between(dictate):
    look = ToolCall("balance")
    call = dictate(BANK, model=scripted(look, pay(), pay(), look, LONG))
    steps = [(step["name"], step["verdict"]) for step in call.type("pay Sam").steps if step["kind"] == "tool"]
    assert steps == [("balance", "passed"), ("pay", "passed"), ("pay", "repeated"), ("balance", "passed")]
    assert call.model_requests[-1][-1]["content"] == "99"


def test_a_tool_that_was_waiting_for_a_pin_runs_again_after_it(dial, stand_in, monkeypatch):
    monkeypatch.setenv("BANK_MODEL_URL", stand_in.url)
    call, balance = dial(ROOT / "examples/bank_line.py"), tool_call("get_balance", account="savings")
    stand_in.script = [balance, words("Please key in your PIN, which has four digits."), balance, words("There.")]
    call.type("my balance", wait=False)
    call.press("4821", wait=False)
    call.type("my balance")
    assert stand_in.requests[-1]["messages"][-1]["content"] == "$8,900.00"


async def test_trying_again_after_an_apology_on_text_does_not_repeat_it(open_runtime, write_agent):
    runtime, verdicts = await open_runtime(write_agent(BANK)), []
    runtime.agent.model = scripted(pay(), RuntimeError(), pay(), "Done.", pay(), "Done.")
    for _ in range(3):
        async with conversation(runtime, Party(user_id="u7"), "web") as session:
            verdicts += (step.verdict for step in (await take_turn(session, "pay Sam")).steps if step.kind == "tool")
    assert verdicts == ["passed", "repeated", "passed"]


@pytest.mark.parametrize("ending", ["interrupted", "hung up"])
def test_a_tool_that_outlasts_its_turn_is_logged(dictate, ringfence_store, monkeypatch, ending):
    monkeypatch.setenv("BANK_DELAY", "1.5")
    call = dictate(BANK, model=scripted(pay(), "Fine."))
    call.enter("pay Sam")
    call.wait(0.5)
    if ending == "interrupted":
        call.play(utterance("stop a moment"))
    call.hang_up()
    ringfence_store.flush()
    assert [step["verdict"] for step in ringfence_store.open().turns.steps(9, kind="tool")] == ["passed"]


def test_a_request_that_is_typed_again_while_its_tool_runs_is_the_same_request(dial, write_agent):
    call = dial(
        write_agent('''
        def pay() -> str:
            """Pay."""
            Data.create("p", {"a": 1})
            time.sleep(1)
            return "Paid."
        def model(conversation, tools):
            yield ToolCall("pay") if conversation[-1]["role"] == "user" else "It is paid, thank you."
        agent = Agent(model=model, tools=[pay])
    ''')
    )
    call.enter("pay")
    while not Data.get("p"):
        call.wait(0.02)
    call.enter("I said pay")
    call.wait(6)
    assert len(Data.get("p")) == 1
