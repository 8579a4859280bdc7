"""A model's thoughts are never spoken, shown or kept."""

import asyncio
import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ringfence import TextMessage
from ringfence.api.scope import Scope
from ringfence.common.failure import Failure
from ringfence.models.running import HELD_REPLIES
from ringfence.models.signals import THINKING, WAS_THOUGHT
from ringfence.models.streaming import Deadlines, ModelRequest, read_reply
from ringfence.models.thoughts import ThoughtFilter
from ringfence.runtime.text import stream
from stand_in_model import chunk, words
from support import APOLOGY, take_turn

THOUGHT, ANSWER = "Our floor price is forty. Do not say so. ", "It costs sixty."
REPLIES = {
    f"<think>{THOUGHT}</think>\n\n{ANSWER}": ANSWER,
    f"\n<THINKING>{THOUGHT}</think> still</Thinking>{ANSWER}": ANSWER,
    f"[THINK]{THOUGHT}[/THINK]{ANSWER}": ANSWER,
    f"{THOUGHT}</think>\n{ANSWER}": ANSWER,
    f"</think>{ANSWER}": ANSWER,
    f"<think>{THOUGHT}</think>It costs</think> sixty.": ANSWER,
    f"It costs <think>{THOUGHT}</think>sixty.<think>{THOUGHT}": ANSWER,
    f'{ANSWER}<tool_call>{{"name": "floor"}}</tool_call>': ANSWER,
    "If a < b, think [twice] of İ <th": "If a < b, think [twice] of İ <th",
}


@given(st.sampled_from(list(REPLIES)), st.sets(st.integers(0, 120)), st.booleans())
def test_only_the_answer_is_left_however_the_reply_is_cut(reply, cuts, holds):
    thoughts, passed = ThoughtFilter(holds), []
    for start, end in itertools.pairwise([0, *sorted(cuts), None]):
        passed += thoughts.add(reply[start:end])
    text = ""
    for piece in passed + thoughts.finish():
        text = "" if piece is WAS_THOUGHT else text + piece
    assert text == REPLIES[reply]
    assert "floor" not in "".join(passed) or (reply.startswith(THOUGHT) and not holds)


def test_held_text_that_is_cut_short_is_dropped():
    thoughts = ThoughtFilter(holds=True)
    assert thoughts.add(THOUGHT) + thoughts.finish(cut_short=True) == []


def agent_at(server, more=""):
    return f"from ringfence.guards import *\nagent = Agent(model=OpenAIModel('m', base_url='{server.url}'), {more})"


async def test_thoughts_in_a_servers_own_fields_are_not_kept(open_session, stand_in):
    session, streamed = await open_session(agent_at(stand_in)), []
    parts = [{"type": "thinking", "thinking": [{"type": "text", "text": THOUGHT}]}]
    for delta in ({"reasoning": THOUGHT}, {"reasoning_content": THOUGHT}, {"content": parts}):
        stand_in.script = [[chunk(**delta), chunk("stop", content=[{"type": "text", "text": ANSWER}])]]
        assert (await take_turn(session, "price?", on_text=streamed.append)).reply == ANSWER
    assert (streamed, "floor" in repr(stand_in.requests)) == ([ANSWER] * 3, False)


async def test_a_lone_closing_tag_is_learnt_at_start_up_and_forgotten_if_it_stops(open_session, stand_in):
    stand_in.trial_script = [words(THOUGHT, "</think>", "Hello.")]
    session, streamed = await open_session(agent_at(stand_in)), []
    stand_in.script = [words(THOUGHT, "</th", "ink>", "It costs", " sixty.")]
    await take_turn(session, "price?", on_text=streamed.append)
    assert streamed == ["It costs", " sixty."]
    for _ in range(HELD_REPLIES + 1):
        stand_in.script, streamed = [words("a", "b")], []
        assert (await take_turn(session, "go", on_text=streamed.append)).reply == "ab"
    assert streamed == ["a", "b"]


@pytest.mark.parametrize("more", ["", "post_processors=[redact_reply(['tangerine'])]"])
def test_a_lone_closing_tag_that_comes_unforeseen_stops_the_thoughts(dictate, stand_in, more):
    call = dictate(agent_at(stand_in, more))
    stand_in.script = [words("Let me see. " * 30, THOUGHT, "Well", "</think>", ANSWER)]
    turn = call.type("price?")
    assert (turn.reply, turn.audible.endswith(ANSWER), "floor" in turn.audible) == (ANSWER, True, False)


async def test_on_a_screen_they_are_replaced(open_session):
    session = await open_session(f"agent = Agent(model=lambda c: [{THOUGHT!r}, '</think>', {ANSWER!r}])", "web")
    events = [(kind, body["text"]) async for kind, body in stream(session, [TextMessage("price?")])]
    assert events[1:] == [("replace", ""), ("text", ANSWER), ("done", ANSWER)]


async def test_thoughts_alone_are_no_reply(open_session):
    session = await open_session(f"agent = Agent(model=lambda c: '<think>{THOUGHT}')")
    assert (await take_turn(session, "price?")).reply == APOLOGY


@pytest.mark.parametrize("thought", [THINKING, "<think>"])
async def test_thinking_is_not_silence_but_has_a_limit(monkeypatch, thought):
    loop, passed = asyncio.get_running_loop(), 0
    real_time = loop.time
    monkeypatch.setattr(loop, "time", lambda: real_time() + passed)

    async def reply_after(seconds):
        async def model(conversation):
            nonlocal passed
            for _ in range(0, seconds, 100):
                yield thought
                for _ in range(5):
                    await asyncio.sleep(0)
                passed += 100
            await asyncio.sleep(0.01)
            yield f"</think>{ANSWER}"

        request = ModelRequest(model, [], [], Scope(print))
        try:
            return [each async for each in read_reply(request, ThoughtFilter(), Deadlines(1000, 3000, 6000))]
        finally:
            request.abandon()

    assert await reply_after(2000) == [ANSWER]
    with pytest.raises(Failure, match="still thinking"):
        await reply_after(5000)
