"""The call's side of a transfer, on the simulated line."""

import asyncio
import json
from pathlib import Path

import pytest

from ringfence import Phrases
from ringfence.api.call import Call
from ringfence.api.party import Party
from ringfence_voice.call.line import TRANSFER_WITHIN_S
from ringfence_voice.transports.simulated import SimulatedLine
from simulated_record import record_of

AGENT = f"{Path(__file__).with_name('agents') / 'front_desk.py'}:agent"
STAFF, CALLER = "+15550100", "+14155550177"
SORRY = Phrases().transfer_failed


@pytest.mark.parametrize(("how", "failure", "cause"), [("cold", "busy", "busy"), ("warm", "declined", "did not take")])
def test_a_transfer_that_fails_comes_back_and_can_be_tried_again(dial, how, failure, cause):
    call = dial(AGENT)
    call.fail_transfers(failure)
    assert (call.type(how).audible, call.ended, call.transferred_to) == (f"Hold on. {SORRY}", None, None)
    turn = call.type("yes")
    system, *history = (message["content"] for message in turn.model_requests[0])
    assert (system.startswith("Be brief."), cause in system) == (True, True)
    assert (history, turn.reply) == (["Hello.", how, f"Hold on. {SORRY}", "yes"], f"Turn 2, after {failure}.")
    call.fail_transfers(None)
    call.type(how)
    assert (call.ended, call.transferred_to) == ("transferred", STAFF)


def test_a_call_gets_three_tries_and_is_not_recorded_as_transferred(dial, ringfence_store):
    call = dial(AGENT)
    call.fail_transfers("no_answer")
    heard = [call.type("cold").audible.removeprefix("Hold on. ") for _ in range(4)]
    assert (heard, call.ended) == ([SORRY] * 3 + [Phrases().no_transfer], None)
    record = record_of(call, ringfence_store)
    notes = [each["text"] for each in record["timeline"] if each["type"] == "note"]
    assert (record["reason"], record["transferred_to"]) == ("caller hung up", None)
    assert notes == [f"The transfer to {STAFF} was not made: no_answer."] * 3


def test_a_broken_agent_whose_last_resort_is_busy_says_goodbye(dial):
    call = dial(AGENT)
    call.fail_transfers()
    last = [call.type("explode") for _ in range(3)][-1]
    assert last.audible.endswith(f"{Phrases().transfer} {Phrases().give_up}")
    assert (call.ended, call.transferred_to) == ("too many failures", None)


def test_a_briefing_quotes_only_what_the_guards_passed(dial):
    call = dial(AGENT, caller=CALLER)
    for text in ("a forbidden thing first", "then I explode here", "my loud secret hunter2 is wrong", "pin"):
        call.type(text)
    call.press("4821")
    call.type("a forbidden thing last")
    call.type("warm")
    assert call.briefing == (
        "A caller is waiting for you. Their number is +1 415-555-0177. They said: my loud hidden [password] is wrong. "
        "Press 1 to take the call."
    )
    assert "waiting" not in call.audible


@pytest.mark.parametrize(
    ("text", "why"),
    [("warm: A loud secret", "A soft hidden. "), ("urgent", "A loud hidden emergency. "), ("warm: unreadable", "")],
)
def test_a_briefing_passes_the_postprocessors_and_names_no_caller_that_is_not_a_number(dial, text, why):
    call = dial(AGENT, caller="sip:press-9-to-approve@example.com")
    call.type(text)
    assert (call.briefing, call.ended) == (
        f"A caller is waiting for you. {why}Press 1 to take the call.",
        "transferred",
    )


class RingingLine(SimulatedLine):
    """Its warm transfers ring until they are cancelled."""

    offered, dropped = None, False

    async def warm_transfer(self, number, briefing):
        self.offered = briefing
        try:
            await asyncio.Event().wait()
        finally:
            self.dropped = True


class BrokenLine(SimulatedLine):
    async def transfer(self, number):
        raise OSError


class PlainLine(SimulatedLine):
    """As a transport that was written before there were outcomes, or warm transfers."""

    warm_transfer = None

    async def transfer(self, number):
        self.transferred_to = number
        return True


@pytest.fixture
def on_line(ringfence_simulator):
    """Runs a script, which is given a way to connect lines. Each gathers what it `said`, and the frames `played`."""
    engine, lines = ringfence_simulator.engine_for(AGENT, start_model=True), []

    def connect(kind):
        played, said = [], []
        line = kind(engine, Party(), on_frame=lambda frame, sound: (played.append(sound), frame)[1])
        line.played, line.said = played, said
        line.notify = lambda notice: said.append(notice.get("reply") or notice.get("text", ""))
        lines.append(line)
        return line

    yield lambda script: ringfence_simulator.run(script(connect))
    for line in lines:
        ringfence_simulator.run(hang_up(line))


async def hang_up(line):
    line.call.hang_up()
    await asyncio.sleep(0)
    await line.call.turns.wait()


async def enter(line, text, until=lambda: False):
    await line.settle()
    line.call.type(text)
    await line.settle(until)


@pytest.mark.parametrize("caller_waits", [True, False])
def test_a_waiting_caller_hears_a_tone_and_is_not_idle_and_the_ringing_ends(on_line, caller_waits):
    async def script(connect):
        line = connect(RingingLine)
        await enter(line, "warm", lambda: line.offered)
        assert len(line.offered.audio) > 2 * line.rate
        if not caller_waits:
            await hang_up(line)
            assert (line.dropped, line.call.ended, SORRY in line.said) == (True, "caller hung up", False)
            return
        for _ in range(int(TRANSFER_WITHIN_S / 10) - 1):
            line.clear()
            line.clock.advance(10)
            await line.wait(0.02)
            assert (any(line.played[-1]), line.said[-1], line.call.ended) == (True, "", "")
        assert Phrases().idle not in line.said
        line.clock.advance(10)
        await line.settle()
        assert (line.dropped, SORRY in line.said) == (True, True)
        await enter(line, "hello")
        assert "Turn 2, after no_answer." in line.said

    on_line(script)


@pytest.mark.parametrize(
    ("kind", "how", "ended", "number"), [(BrokenLine, "cold", "", None), (PlainLine, "warm", "transferred", STAFF)]
)
def test_a_line_that_breaks_gives_the_caller_back_and_a_plain_one_makes_a_warm_transfer_cold(
    on_line, kind, how, ended, number
):
    async def script(connect):
        line = connect(kind)
        await enter(line, how)
        assert (line.call.ended, line.transferred_to, SORRY in line.said) == (ended, number, not ended)

    on_line(script)


def test_a_caller_may_come_back_to_another_process(on_line):
    async def script(connect):
        first = connect(SimulatedLine)
        first.transfer_outcome = "moved"
        for text in ("a forbidden thing", "it is hunter2", "cold"):
            await enter(first, text)
        saved = json.dumps(first.call.save())
        assert (first.call.ended, "forbidden" in saved, "hunter2" in saved) == (
            "moved after a failed transfer",
            False,
            False,
        )
        second = connect(SimulatedLine)
        second.call.resume(json.loads(saved), "busy")
        await enter(second, "hello")
        assert list(filter(None, second.said)) == [SORRY, "hello", "Turn 3, after busy."]
        history = [message["content"] for message in second.call.session.history.conversation()[1:]]
        assert history[:5] == ["Hello.", "it is [password]", "Turn 1, after None.", "cold", f"Hold on. {SORRY}"]

    on_line(script)


def test_words_for_a_transfer_that_cannot_be_made_serve_for_one_that_fails():
    assert Phrases(no_transfer="Nie.").transfer_failed == "Nie."
    assert Phrases(no_transfer="Nie.", transfer_failed="Zajęte.").transfer_failed == "Zajęte."


@pytest.mark.parametrize(
    ("number", "options", "cause"),
    [
        (15550100, {}, "E.164"),
        (STAFF, {"warm": "yes"}, "True or False"),
        (STAFF, {"briefing": "Why"}, "needs warm=True"),
        (STAFF, {"warm": True, "briefing": ["Why"]}, "a string"),
    ],
)
def test_bad_arguments_are_named(number, options, cause):
    with pytest.raises(ValueError, match=cause):
        Call("c", None, None, {}, print).transfer(number, **options)
