"""What a worker may tell the server: actions of the job that is running, and results of a bounded size."""

from contextlib import asynccontextmanager

import pytest

from ringfence.api.actions import Say
from ringfence.api.party import Party
from support import APOLOGY, take_turn, until

LATE = """
import threading
go, done, kept = threading.Event(), threading.Event(), []
def act(call):
    go.wait()
    call.say("hunter2")
    call.transfer("+15550199")
    done.set()
async def in_a_task(call):
    while not go.is_set():
        await asyncio.sleep(0.01)
    act(current_call())
async def hook(call, how):
    if how == "thread":
        threading.Thread(target=act, args=[call]).start()
    elif how == "task":
        kept.append(asyncio.create_task(in_a_task(call)))
    else:
        go.set()
        await asyncio.to_thread(done.wait)
        kept[0].say("through a handle that was kept")
    kept.insert(0, call)
agent = Agent(model=str, on_call_end=hook)
"""


@asynccontextmanager
async def hook_runner(runtime):
    """Runs the agent's `on_call_end` in one call's worker, and returns its outcome and its actions."""
    pool = runtime.new_pool(Party())

    async def run(argument, seconds=30):
        call, actions = {"id": "c1", "caller": None, "called": None, "state": {}}, []
        job = {"kind": "hook", "name": "on_call_end", "snapshot": None, "channel": "voice", "user": {"id": "u"}}
        return await pool.run(job | {"call": call, "arguments": [argument]}, seconds, actions.append), actions

    try:
        yield run
    finally:
        await pool.close()


@pytest.mark.parametrize("how", ["thread", "task"])
async def test_an_action_that_outlives_its_job_is_refused(open_runtime, write_agent, caplog, how):
    async with hook_runner(await open_runtime(write_agent(LATE))) as run:
        assert (await run(how))[1] == []
        assert (await run("the next job"))[1] == [Say("through a handle that was kept")]
    await until(lambda: "call c1: Transfer was refused" in caplog.text)
    assert "hunter2" not in caplog.text
    assert "5550199" not in caplog.text


RETURNING = """
def guard(user, messages, channel):
    call = current_call()
    return eval(messages[0].text, globals() | locals()) or Proceed()
def fail(error): raise error
agent = Agent(model=lambda _: "Fine.", timeout=30, pre_processors=[PreProcessor(name="guard", execute=guard)])
"""


@pytest.mark.parametrize(
    ("result", "reason"),
    [
        ("Block('no. ' * 250_000)", "its response is over the limit of 25,000 characters"),
        ("Proceed(metadata={'a': [0] * 10**6})", "its metadata is over the limit of 256 KB"),
        ("Proceed([TextMessage('x' * 10**6)])", "its message is over the limit of 256 KB"),
        ("Proceed([TextMessage('')] * 5000)", "its message is over the limit of 1,000 parts"),
        ("call.state.update(a='x' * 10**6)", "the call's state is over the limit of 256 KB"),
        ("call.say('x' * 10**6)", "what it said is over the limit of 25,000 characters"),
        ("[call.say('') for _ in range(10**7)]", "over the limit of 100 actions"),
        ("call.expect_one_of(['x' * 10**6])", "what it asked of the call is over the limit of 256 KB"),
        ("call.state.update(hunter2={1})", "the call's state is not JSON"),
        ("Proceed(metadata={('hunter2',): 1})", "its metadata is not JSON"),
        ("{'action': 'proceed', 'hunter2': 1}", "and no unknown key, and returned a dict of another shape"),
        ("Proceed([{'hunter2': 1}])", "returned a Proceed of another shape"),
        ("'hunter2'", "it must return Proceed([messages], {metadata}) or Block("),
        (r"fail(ValueError('hunter2\n' * 300_000))", "it raised ValueError"),
    ],
)
async def test_a_result_that_is_refused_has_a_reason_in_our_own_words(open_session, caplog, result, reason):
    session = await open_session(RETURNING)
    assert (await take_turn(session, result)).reply == APOLOGY
    assert (reason in caplog.text, "hunter2" in caplog.text, len(caplog.text) < 10_000) == (True, False, True)
    assert (await take_turn(session, "None")).reply == "Fine."


async def test_a_text_channel_takes_a_replaced_message_of_ten_megabytes(open_session, caplog):
    session = await open_session(RETURNING, "web")
    turn = await take_turn(session, "Proceed([ImageMessage('A' * (10 << 20), 'image/png')], {'replaced': True})")
    assert (turn.reply, turn.metadata) == ("Fine.", {"replaced": True})
    await take_turn(session, "Proceed([ImageMessage('A' * (13 << 20), 'image/png')])")
    assert "its message is over the limit of 12 MB" in caplog.text


async def test_a_tools_result_is_limited(open_session, caplog):
    source = """
def fetch(size: int) -> str: return "x" * size
def model(conversation, tools):
    last = conversation[-1]
    yield ToolCall("fetch", '{"size": %s}' % last["content"]) if last["role"] == "user" else last["content"][:5]
agent = Agent(model=model, tools=[Tool(fetch, timeout=30)])
"""
    session = await open_session(source)
    assert [(await take_turn(session, size)).reply for size in ("1000000", "50000000")] == ["xxxxx", '{"err']
    assert "its result is over the limit of 1 MB" in caplog.text


async def test_a_models_result_of_the_wrong_shape_is_not_quoted_either(open_session, caplog):
    session = await open_session("agent = Agent(model=lambda _: iter([{'hunter2': 1}]))")
    assert (await take_turn(session, "hi")).reply == APOLOGY
    assert ("not a value of type dict" in caplog.text, "hunter2" in caplog.text) == (True, False)
