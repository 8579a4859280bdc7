"""Handing a call to another agent, whose guards check the history that it takes over."""

import asyncio
import json

import pytest

import carrier
from carrier import CREDENTIALS
from ringfence.turns import handed_history
from support import APOLOGY, ROOT, Server, clip, until, user_texts

CLINIC, PHARMACY, LOOP = (f"{ROOT}/tests/agents/handing.py:{name}" for name in ("clinic", "pharmacy", "loop"))


@pytest.fixture
def call(dial):
    return dial(CLINIC, other_agents=[PHARMACY])


def told_after(call, *texts):
    """What the pharmacy's model is given, when these were said to the clinic."""
    for text in (*texts, "to pharmacy"):
        call.type(text)
    assert (call.agent, call.type("next").reply) == ("pharmacy", "Heard next.")
    return [each["content"] for each in call.model_requests[-1]]


def said(call):
    return [notice["text"] for _, notice in call.events if notice["type"] == "said"]


def test_the_new_agent_has_what_was_said_and_the_state_but_no_tool_result(call):
    assert told_after(call, "keep this", "lawsuit", "chart") == [
        *("You dispense.", "keep this", "Heard keep this.", "chart", "Found it."),
        *("to pharmacy", "One moment. Pharmacy here.", "next"),
    ]
    assert (call.type("state").reply, said(call), call.ended) == ("{'kept': 'this'}", ["Pharmacy here."], None)
    assert call.type("opioids").reply == "I cannot discuss that."
    assert call.press("123#").transcript == "123"
    assert "tomorrow" in call.play(clip("question")).reply


@pytest.mark.parametrize(
    ("text", "left"), [("about opioids", []), ("for Smith", ["for the patient"])], ids=["blocked", "replaced"]
)
def test_no_reply_is_taken_over_from_a_turn_that_a_guard_objects_to_onward(call, text, left):
    told = told_after(call, "hello", text, "thanks")
    assert told[1:] == ["hello", "Heard hello.", *left, "thanks", "to pharmacy", "Pharmacy here.", "next"]


def test_a_card_number_given_to_the_first_agent_in_two_turns_is_withheld_whole(call):
    assert "4242" not in " ".join(told_after(call, "my card is 4242 4242", "4242 4242"))


@pytest.mark.parametrize("text", ["outage", "crash"])
def test_when_a_guard_fails_no_history_is_taken_over_and_the_caller_is_told(call, text):
    assert told_after(call, "hello", text) == ["You dispense.", "Pharmacy here.", "next"]
    assert said(call) == ["Pharmacy here.", APOLOGY]


def test_a_check_that_takes_too_long_fails(call, monkeypatch):
    monkeypatch.setattr(handed_history, "seconds_for", lambda *_: 0.1)
    assert told_after(call, "slow") == ["You dispense.", "Pharmacy here.", "next"]
    assert APOLOGY in said(call)


def test_replies_that_may_quote_turns_beyond_the_limit_are_left_out(call, monkeypatch):
    monkeypatch.setattr(handed_history, "MAX_CHECKED_TURNS", 2)
    assert told_after(call, "opioids", "hello")[1:] == ["hello", "to pharmacy", "Pharmacy here.", "next"]


def test_the_history_can_be_left_behind_and_the_call_handed_back(call):
    for text in ("hello", "afresh pharmacy", "lawsuit", "to clinic", "next"):
        call.type(text)
    assert (call.agent, user_texts(call.model_requests[-1])) == ("clinic", ["to clinic", "next"])


def test_a_tool_hands_off_once_the_reply_has_been_heard(call):
    assert (call.type("pass").audible, call.agent) == ("Found it. Pharmacy here.", "pharmacy")


def test_a_caller_who_hangs_up_during_a_hand_off_ends_only_the_first_part(dial, tmp_path, monkeypatch):
    monkeypatch.setenv("LEDGER", str(ledger := tmp_path / "ledger"))
    call = dial(CLINIC, other_agents=[PHARMACY])
    call.type(f"keep {tmp_path}/go")  # for which its on_call_end then waits
    call.enter("to pharmacy")
    while not ledger.exists():
        assert not call.ended
        call.wait(0.1)

    async def hang_up():
        call._line.call.hang_up()

    call._run(hang_up())
    (tmp_path / "go").touch()
    call.hang_up()
    assert (ledger.read_text(), call.agent) == ("clinic: handed off\n", "clinic")


def test_a_hand_off_to_nobody_leaves_the_caller_with_the_same_agent(call):
    call.type("to billing")
    assert (call.agent, "can't transfer" in said(call)[0], call.type("hi").reply) == ("clinic", True, "Heard hi.")


def test_agents_cannot_pass_a_call_around_for_ever(dial, caplog):
    call = dial(LOOP)
    assert ("after 10 of them" in caplog.text, call.type("hi").reply) == (True, "Heard hi.")


def test_a_call_that_comes_back_from_a_transfer_elsewhere_is_with_the_agent_that_it_was_handed_to(call, dial):
    told_after(call, "hello")
    call.type("lawsuit")
    saved, elsewhere = call._line.call.save(), dial(CLINIC, other_agents=[PHARMACY])
    alone = dial(CLINIC)

    async def resume(each):
        each._line.call.resume(saved, "busy")

    for each in (elsewhere, alone):
        each._run(resume(each))
        each.wait()
        each.type("again")
    assert (elsewhere.agent, user_texts(elsewhere.model_requests[-1])[-2:]) == ("pharmacy", ["lawsuit", "again"])
    assert user_texts(alone.model_requests[-1]) == ["again"]


@pytest.mark.peers
async def test_on_a_server_each_agent_has_its_own_part_of_the_record(tmp_path):
    ledger, recordings = tmp_path / "ledger", tmp_path / "recordings"
    options = {"agent": [CLINIC, PHARMACY], "LEDGER": str(ledger), **CREDENTIALS}
    with Server(tmp_path, "--record", str(recordings), **options) as server:
        async with carrier.phone(server) as stream:
            await stream.press("9#")
            await until(lambda: "handed off to 'pharmacy'" in server.log and ledger.exists())

            async def parts(condition):
                async with asyncio.timeout(60):
                    while True:
                        first = await (await stream.http.get(f"{server.url}/record/calls/{stream.call_id}")).json()
                        if first.get("later_parts") and condition(first["later_parts"][0]):
                            return first, first["later_parts"][0]
                        await asyncio.sleep(0.1)

            await parts(lambda _: True)
            await stream.press("5#")
            await until(lambda: "turn 2 answered" in server.log)
            await stream.socket.close()
            first, second = await parts(lambda part: part["reason"])
    assert [first[key] for key in ("agent", "reason", "handed_to")] == ["clinic", "handed off", "pharmacy"]
    assert [second[key] for key in ("agent", "handed_from", "transport")] == ["pharmacy", "clinic", "twilio"]
    assert ledger.read_text() == "clinic: handed off\npharmacy: caller hung up\n"
    logs = [[json.loads(line) for line in path.read_text().splitlines()] for path in recordings.glob("*.jsonl")]
    assert sorted([each["text"] for each in log if each["type"] == "transcript"] for log in logs) == [["5"], ["9"]]
    assert len(list(recordings.glob("*.wav"))) == 2
