"""Postprocessors that work on a reply while it is being written."""

import asyncio

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ringfence.guards import redact_reply
from support import APOLOGY, take_turn

REDACTOR = r"""redact_reply(["the vault code is tangerine"], patterns=[r"\d{3}-\d{2}-\d{4}", r"(?s)BEGIN.*END"])"""
SWAP = "PostProcessor(name='swap', look_ahead=8, execute=lambda u, m, r, c: Rewrite(r.replace('red. Fox', 'x')))"


def agent_with(*rewriters):
    return f"from ringfence.guards import *\nagent = Agent(model=str, post_processors=[{', '.join(rewriters)}])"


async def stream(session, *pieces):
    """The report, and what had been passed on once each piece had been looked at."""
    sent, by_then, running, run = [], [], set(), session.jobs.run

    async def counted(job, *arguments, **options):
        running.add(id(job))
        try:
            return await run(job, *arguments, **options)
        finally:
            running.discard(id(job))

    async def model(conversation):
        for piece in pieces:
            yield piece
            await asyncio.sleep(0.01)
            while running:
                await asyncio.sleep(0.005)
            by_then.append("".join(sent))

    session.runtime.agent.model, session.jobs.run = model, counted
    return await take_turn(session, "go", on_text=sent.append), by_then, "".join(sent)


@pytest.mark.parametrize("channel", ["voice", "web"])
async def test_a_sentence_goes_out_at_once_unless_a_secret_may_have_begun_in_it(open_session, channel):
    session = await open_session(agent_with(REDACTOR), channel)
    turn, by_then, _ = await stream(session, "Hello. ", "The vault. ", "Code is tangerine, ", "so there. ", "Bye.")
    assert by_then[:4] == ["Hello. ", "Hello. ", "Hello. redacted, ", "Hello. redacted, so there. "]
    assert turn.reply == "Hello. redacted, so there. Bye."
    assert [(step.kind, step.verdict) for step in turn.steps] == [("model", "passed"), ("postprocessor", "replaced")]


async def test_a_look_ahead_holds_back_a_cut_that_later_text_would_change(open_session):
    session = await open_session(agent_with(SWAP))
    turn, by_then, sent = await stream(session, "Hi. It is red. ", "Fox is all there is. ", "And that is that.")
    assert (by_then[:2], sent, turn.reply) == (
        ["Hi. ", "Hi. "],
        *["Hi. It is x is all there is. And that is that."] * 2,
    )


@pytest.mark.parametrize(
    "other",
    ["PostProcessor(name='whole', execute=lambda *_: Rewrite(''))", "redact_reply(name='back', patterns=['(?<=: )x'])"],
)
async def test_one_that_needs_the_whole_reply_holds_it(open_session, other):
    turn, by_then, _ = await stream(await open_session(agent_with(REDACTOR, other)), "One. ", "Two.")
    assert (by_then, turn.reply) == (["", ""], "One. Two.")


def test_a_required_one_that_fails_part_way_stops_the_reply(dial, write_agent):
    source = """
    async def model(conversation):
        for piece in ("This is fine. ", "This is not. ", "Nor is this."):
            yield piece
            await asyncio.sleep(0.3)
    check = lambda user, message, response, channel: Rewrite("") if "not" not in response else None
    checker = PostProcessor(name="check", execute=check, required=True, look_ahead=0)
    agent = Agent(model=model, post_processors=[checker])
    """
    turn = dial(write_agent(source)).type("go")
    assert (turn.audible, turn.metadata["failedPostprocessor"]) == (f"This is fine. {APOLOGY}", "check")


PARTS = [
    "The vault",
    "code is",
    "tangerine",
    "4539",
    "1488",
    "0343",
    "6467",
    "078-05-",
    "1120",
    "BEGIN",
    "END",
    "fine",
    "one",
]


@given(
    st.lists(
        st.tuples(st.sampled_from(PARTS), st.sampled_from([" ", ". ", ", ", ".\n", " and then. ", ""])), max_size=12
    )
)
@settings(max_examples=600, suppress_health_check=list(HealthCheck))
def test_the_redactor_hides_in_pieces_all_that_it_hides_in_the_whole(parts):
    execute = eval(REDACTOR, {"redact_reply": redact_reply}).execute
    held = sent = ""
    for word, gap in parts:
        held += word + gap
        if gap.strip() and not (piece := execute(None, "", held, "voice")).wait:
            held, sent = "", sent + piece.modified_response
    sent += execute(None, "", held, "voice").modified_response
    whole = execute(None, "", "".join(map("".join, parts)), "voice").modified_response
    assert all(sent.count(word) <= whole.count(word) for word in PARTS)
