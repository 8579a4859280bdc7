"""What a worker may tell the server: actions of the job that is running, and results of a bounded size."""

from contextlib import asynccontextmanager

import pytest

from ringfence.api.actions import Say
from ringfence.api.party import Party
from support import until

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
