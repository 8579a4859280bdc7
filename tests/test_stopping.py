"""Signals, and the exit status."""

import asyncio
import signal
from contextlib import closing

import aiohttp
import pytest

from ringfence.store import Store
from store_lock import locked
from support import Server, until

pytestmark = pytest.mark.slow
AGENT = """
from pathlib import Path
here = Path(__file__).parent
def work() -> str:
    (here / "began").touch()
    while not (here / "go").exists():
        time.sleep(0.01)
    return "Done."
def model(conversation, tools):
    last = conversation[-1]["content"]
    yield ToolCall("work") if last == "work" else last
agent = Agent(model=model, tools=[Tool(work, timeout=60)])
"""


async def chat(server, message):
    async with aiohttp.ClientSession(server.url) as http:
        return (await (await http.post("/chat/generate", json={"message": message})).json())["text"]


@pytest.mark.parametrize("workers", ["1", "2"])
async def test_sighup_lets_a_tool_finish(write_agent, tmp_path, workers):
    def with_a_terminal():
        signal.signal(signal.SIGHUP, signal.SIG_DFL)

    with Server(tmp_path, "--workers", workers, agent=write_agent(AGENT), prepare=with_a_terminal) as server:
        reply = asyncio.create_task(chat(server, "work"))
        await until((tmp_path / "began").exists)
        server.process.send_signal(signal.SIGHUP)
        await until(lambda: "stopping" in server.log)
        (tmp_path / "go").touch()
        assert (await reply, await asyncio.to_thread(server.process.wait, 30)) == ("Done.", 0)


async def test_under_nohup_sighup_is_ignored(write_agent, tmp_path):
    def nohup():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)

    with Server(tmp_path, agent=write_agent(AGENT), prepare=nohup) as server:
        server.process.send_signal(signal.SIGHUP)
        assert (await chat(server, "hello"), "stopping" in server.log) == ("hello", False)


@pytest.mark.parametrize(("workers", "released"), [("1", True), ("1", False), ("2", False)])
async def test_turns_behind_a_lock_are_kept_or_reported(write_agent, tmp_path, store_url, workers, released):
    """A wait for PostgreSQL's lock has no end, so there it is the last resort that reports."""
    with Server(tmp_path, "--workers", workers, "--store", store_url, agent=write_agent(AGENT)) as server:
        with locked(store_url):
            assert [await chat(server, word) for word in "abc"] == list("abc")
            server.process.terminate()
            await until(lambda: "stopping" in server.log if released else server.process.poll() is not None)
        status = await asyncio.to_thread(server.process.wait, 30)
    with closing(Store(store_url, "agent")) as store:
        kept = len(store.open().turns.steps(9, kind="model"))
    assert (status, kept, "were lost" in server.log) == ((0, 3, False) if released else (1, 0, True))
