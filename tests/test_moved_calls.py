"""What stays private, and what is kept, when a call is transferred, comes back or is handed off."""

import asyncio
import json
import re

import pytest

from key_tones import keyed
from ringfence import Phrases, ToolCall
from ringfence.api.call import PRIVATE_ENTRY
from ringfence.api.party import Party
from ringfence.store.call_reader import CallFilter, joined
from ringfence_voice.call.private_entry import SpillFilter
from ringfence_voice.server.console.pytest_case import pytest_case
from ringfence_voice.testing.simulator import Simulator
from simulated_record import everything_in, record_of
from support import ROOT, last_asked, pcm_of, ringfence, take_turn, user_texts
from test_recording import sides_of

DESK, BILLING = (f"{ROOT}/tests/agents/cashier.py:{name}" for name in ("agent", "billing"))


@pytest.fixture
def moved(dial, monkeypatch):
    """Takes these turns, of which the last transfers. Gives the call as another process goes on with it."""

    def move(*inputs):
        first, saved = dial(DESK), []

        async def transfer(number):
            saved.append(json.dumps(first._line.call.save()))
            return "moved"

        monkeypatch.setattr(first._line, "transfer", transfer)
        for each in inputs:
            first.press(each) if each.isdigit() else first.type(each)
        first.hang_up()
        second = dial(DESK)

        async def resume():
            second._line.call.resume(json.loads(saved[0]), "busy")

        second._run(resume())
        second.wait()
        return second, saved[0]

    return move


def test_a_card_that_is_finished_in_another_process_is_withdrawn_from_the_first_part(moved, ringfence_store):
    call, _ = moved("my card is 4242 4242", "transfer")
    call.type("4242 4242")
    call.hang_up()
    ringfence_store.flush()
    reader = ringfence_store.open().call_reader
    kept = [reader.read(each["id"])[0]["transcript"] for each in reader.find(CallFilter(), 5)]
    assert ("my card is" in str(kept), "4242" in str(kept), "4242" in str(call.model_requests)) == (True, False, False)


def test_a_private_entry_is_not_saved_and_stays_hidden_when_it_is_repeated_in_another_process(moved):
    call, saved = moved("pin", "4821", "transfer")
    assert not re.search(r"\b4821\b", saved)
    call.type("it was 4821")
    call.type("order 123456")
    assert user_texts(call.model_requests[-1])[-2:] == [f"it was {PRIVATE_ENTRY}", "order 123456"]


def test_a_number_as_long_as_an_entry_elsewhere_is_hidden_in_groups_and_from_a_remote_recognizer():
    spill = SpillFilter()
    spill.entered_elsewhere([1, 8])
    assert [spill.mask(each, None) for each in ("1234 and 5678", "1")] == [f"{PRIVATE_ENTRY} and {PRIVATE_ENTRY}", "1"]
    assert (spill.has_secrets, spill.may_hold_secret("1234"), spill.lengths) == (True, True, [8])


def test_a_private_entry_that_was_due_still_is_in_another_process(moved):
    call, _ = moved("pin transfer")
    assert (call.press("4821").reply, call.model_requests) == ("Got 4.", [])


def test_a_private_entry_that_was_due_still_is_after_a_hand_off_to_nobody(dial):
    call = dial(DESK)
    call.type("pin hand nobody")
    assert (call.press("4821").reply, last_asked(call)) == ("Got 4.", "pin hand nobody")


def test_digits_that_are_given_again_after_their_handler_has_failed_stay_private(dial):
    call = dial(DESK)
    call.type("pin")
    assert call.press("9999").outcome == "failed"
    for text in ("sorry about that, I think it is 9998", "order 1234"):
        call.type(text)
    expected = [f"sorry about that, I think it is {PRIVATE_ENTRY}", "order 1234"]
    assert user_texts(call.model_requests[-1])[1:] == expected


def test_a_failed_turn_is_not_saved_and_the_last_resort_is_tried_once(moved):
    call, saved = moved("hello", "break one", "break two", "break three")
    assert ("hello" in saved, "break" in saved, call.ended) == (True, False, "too many failures")


def test_a_briefing_does_not_quote_a_turn_that_failed(dial):
    call = dial(DESK)
    call.type("I lost my parcel")
    call.type("warm transfer and then break")
    assert ("parcel" in call.briefing, "break" in call.briefing) == (True, False)


def test_a_guards_transfer_that_fails_comes_back_and_cannot_ring_for_ever(dial, ringfence_store):
    call = dial(DESK)
    call.fail_transfers()
    for _ in range(3):
        assert call.type("explode").audible == f"Fetching a person. {Phrases().transfer_failed}"
        assert call.type("hello").reply == "Yes."
    assert call.type("explode").audible == f"Fetching a person. {Phrases().no_transfer}"
    record = record_of(call, ringfence_store)
    assert "explode" not in str(call.model_requests) + str(record["transcript"])


def test_a_tool_call_takes_a_dictionary(dial):
    assert dial(DESK).type("add").reply == "It is 3."
    with pytest.raises(TypeError, match="`arguments` must be a dictionary, or JSON as a string"):
        ToolCall("add", [1, 2])


def parts_of(call, store):
    """Ends a call that was handed off. Both parts are in the test's own store."""
    call.hang_up()
    store.flush()
    first, second = reversed(store.open().call_reader.read(call._line.call.id))
    return joined([first | {"agent": "desk"}, second | {"agent": "billing"}])


def test_a_card_that_is_finished_after_a_hand_off_is_withdrawn_from_the_first_agents_record(dial, ringfence_store):
    call = dial(DESK, other_agents=[BILLING])
    for text in ("order 123456 please", "my card is 4242 4242", "hand to billing", "4242 4242"):
        call.type(text)
    record = parts_of(call, ringfence_store)
    kept = str([part["transcript"] for part in (record, *record["later_parts"])])
    assert ("order 123456" in kept, "my card is" in kept, "4242" in kept) == (True, True, False)


def test_a_case_from_the_console_covers_each_agents_part(dial, ringfence_store):
    call = dial(DESK, other_agents=[BILLING])
    for text in ("hand to billing", "add", "break"):
        call.type(text)
    source = pytest_case(parts_of(call, ringfence_store), {"desk": DESK, "billing": BILLING})["source"]
    exec(source, names := {})
    first, second = (value for name, value in names.items() if name.startswith("test_"))
    assert (BILLING in source, "failedModel" in source) == (True, True)
    first(dial)
    second(dial)


def test_what_a_caller_says_while_a_transfer_rings_is_not_recorded(ringfence_speech, tmp_path, monkeypatch):
    with Simulator(ringfence_speech.model_copy(update={"record": tmp_path})) as simulator:
        call = simulator.dial(DESK, phone=True)
        ringing = []

        async def ring(number):
            ringing.append(number)
            await asyncio.Event().wait()

        monkeypatch.setattr(call._line, "transfer", ring)
        call.enter("transfer")
        while not ringing:
            call.wait(0.1)
        call.send(pcm_of("six_digits", 8000)[:16_000])
        call.hang_up()
    caller, agent = sides_of(next(tmp_path.glob("*.wav")))
    assert (any(call.caller_audio), any(caller), any(agent)) == (True, False, True)


def test_keys_as_tones_are_private_after_a_hand_off_and_after_a_failed_transfer(dial):
    call = dial(DESK, other_agents=[BILLING], phone=True)
    call.fail_transfers()
    for text in ("hand to billing", "pin transfer"):
        call.type(text)
    assert call.play(keyed("4821")).reply == "Got 4."
    call.wait(3)  # or they would count as stray keys of the same entry
    call.play(keyed("4821#"))
    assert (call.agent, last_asked(call)) == ("billing", PRIVATE_ENTRY)


async def test_erasing_a_caller_takes_the_other_agents_parts_of_their_calls(open_runtime, store_url, tmp_path):
    desk, billing = [await open_runtime(each, store_url) for each in (DESK, BILLING)]
    handed, direct = (Party(caller="+15550177") for _ in range(2))
    parts = [
        (desk, handed, {"handed_to": "billing"}),
        (billing, handed, {"handed_from": "desk"}),
        (billing, direct, {}),
    ]
    for number, (runtime, party, details) in enumerate(parts):
        session = runtime.session("voice", party)
        session.record.details, session.record.recording = details, str(tmp_path / f"part{number}")
        (tmp_path / f"part{number}.wav").touch()
        await session.open()
        await take_turn(session, f"marzipan{number}")
        await session.close()
        assert runtime.store.flush()
    billing.store.open().tickets.issue("unclaimed", {"user": "nougat"}, -1)
    done = await asyncio.to_thread(ringfence, "erase-user", "+15550177", "--agent", DESK, "--store", store_url)
    assert ("calls: 2, turns: 2" in done.stdout, "too: billing." in done.stderr) == (True, True), done
    assert re.findall(r"marzipan\d|nougat", everything_in(billing.store)) == ["marzipan2"]
    assert [each.name for each in tmp_path.glob("*.wav")] == ["part2.wav"]
