"""What workers print reaches stderr, holds up nobody, and has no error's message."""

import asyncio
import os
import signal
import subprocess
import sys

import aiohttp

from support import Server, ringfence

PRINTING = """
def guard(user, messages, channel):
    for number in range(int(messages[0].text)):
        print(number, "x" * 1000)
    os.system("echo from a program >&2")
    return Proceed(metadata={"checked": True})
agent = Agent(model=lambda _: print("asked") or "Fine.", timeout=20,
              pre_processors=[PreProcessor(name="guard", execute=guard)])
"""
CARELESS = """
import gc, logging, threading
from concurrent.futures import Future
def fail(*_): raise ValueError(fail.said)
async def fail_later(): fail()
class Finalized:
    __del__ = fail
async def guard(user, messages, channel):
    fail.said = messages[0].text
    (thread := threading.Thread(target=fail)).start(); thread.join()
    asyncio.create_task(fail_later())
    asyncio.get_running_loop().call_soon(fail, fail.said)
    Finalized()
    (future := Future()).add_done_callback(fail); future.set_result(1)
    await asyncio.sleep(0.01); gc.collect()
    try: fail()
    except ValueError: logging.exception("caught")
    return Proceed()
agent = Agent(model=lambda _: "Fine.", pre_processors=[PreProcessor(name="guard", execute=guard)])
"""


def invoke(reference, text):
    program = "import asyncio, sys; from app import agent; print('before'); asyncio.run(agent.invoke(sys.argv[1]))"
    folder = os.path.dirname(reference)
    return subprocess.run([sys.executable, "-c", program, text], cwd=folder, capture_output=True, text=True, timeout=60)


async def test_a_stderr_that_nobody_reads_stops_neither_calls_nor_the_exit(write_agent, tmp_path):
    unread, stderr = os.pipe()
    os.set_inheritable(stderr, True)
    with Server(tmp_path, agent=write_agent(PRINTING), prepare=lambda: os.dup2(stderr, 2)) as server:
        async with aiohttp.ClientSession(server.url) as http:
            for lines in ("20000", "100"):
                reply = await (await http.post("/chat/generate", json={"message": lines})).json()
                assert (reply["text"], reply["metadata"]) == ("Fine.", {"checked": True})
        server.process.send_signal(signal.SIGINT)
        assert await asyncio.to_thread(server.process.wait, 20) == 0
    os.close(unread)
    os.close(stderr)


def test_a_command_that_ends_at_once_still_shows_every_line(write_agent):
    arguments = ["preprocessor", "--name", "guard", "--input", '{"message": "2000"}', "--agent", write_agent(PRINTING)]
    lines = ringfence("test", *arguments).stderr.splitlines()
    assert lines == [*(f"{number} {'x' * 1000}" for number in range(2000)), "from a program"]


def test_under_invoke_prints_go_where_the_programs_own_do(write_agent):
    result = invoke(write_agent(PRINTING), "1")
    assert (sorted(result.stdout.split()), result.stderr) == (["0", "asked", "before", "x" * 1000], "from a program\n")


def test_an_error_that_nobody_catches_is_shown_without_its_message(write_agent):
    printed = invoke(write_agent(CARELESS), "hunter2").stderr
    assert (printed.splitlines().count("ValueError"), "hunter2" in printed) == (6, False)
