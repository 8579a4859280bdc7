"""An MCP server's tools, against real servers on the official SDK."""

import json
import sys

import psutil
import pytest

from programs import running
from ringfence import MCPServer, RingfenceError
from ringfence.loading.importing import load_agent
from support import ROOT, free_port, ringfence, take_turn, until

DIARY = str(ROOT / "tests/agents/mcp_diary.py")
STDIO = f"{[sys.executable, DIARY]}, env={{'DIARY_KEY': 'k1'}}"
CONFIRM = "confirm={'diary.book': 'Book {seats} for {day}?'}"
AGENT = """
import json
def model(conversation, tools):
    "Calls what the user names, twice if told, and replies with the last result."
    last = conversation[-1]
    if last["role"] == "tool" and not (conversation[-3]["content"] or "").startswith("twice"):
        return last["content"]
    asked = conversation[-3] if last["role"] == "tool" else last
    name, _, arguments = asked["content"].removeprefix("twice ").partition(" ")
    return json.dumps(tools) if name == "list" else ToolCall(name, arguments)
def crash() -> str: ...
agent = Agent(model=model, tools=[{}])
"""


def agent_with(server, timeout=60, more=""):
    return AGENT.format(f"{more}MCPServer({server}, timeout={timeout})")


async def say(session, text):
    return (await take_turn(session, text)).reply


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == "zombie"
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(
    "arguments",
    [{"address": "python server.py"}, {"address": []}, {"tools": "book"}, {"env": {"A": "b"}}, {"timeout": 0}],
)
def test_bad_options_are_refused_at_once(arguments):
    with pytest.raises((TypeError, ValueError), match=r"MCPServer|timeout"):
        MCPServer(**{"address": "http://127.0.0.1/mcp"} | arguments)


@pytest.mark.peers
async def test_over_stdio_each_call_has_a_server_of_its_own_that_dies_with_it(open_session, capfd):
    first, second = [await open_session(agent_with(STDIO)) for _ in range(2)]
    described = json.loads(await say(first, "list"))[0]["function"]
    assert (described["name"], described["description"]) == ("diary_book", "Books a table.")
    assert await say(first, 'diary_book {"day": "Monday"}') == "Booked: Monday"
    assert json.loads(await say(first, 'twice diary_book {"day": "Friday"}'))["result"] == "Booked: Monday, Friday"
    assert await say(second, 'diary_book {"day": "Friday"}') == "Booked: Friday"
    assert "closed" in json.loads(await say(first, 'diary_book {"day": "Sunday"}'))["error"]
    for arguments in ('{"day": 3}', "{", "[]", ""):
        assert "Invalid arguments" in await say(first, f"diary_book {arguments}")

    assert "failed" in await say(first, "crash")
    pid, key = (await say(first, "whoami")).split()
    first.runtime.agent.tools_by_name["stall"].timeout = 0.5
    assert (key, "failed" in await say(first, "stall")) == ("k1", True)
    await until(lambda: is_gone(int(pid)))
    assert await say(second, 'diary_book {"day": "Monday"}') == "Booked: Friday, Monday"
    pid, _ = (await say(second, "whoami")).split()
    await second.close()
    await until(lambda: is_gone(int(pid)))
    assert "Sunday" not in "".join(capfd.readouterr())


@pytest.mark.peers
async def test_over_http_with_a_key_a_question_and_a_restart(open_session, tmp_path):
    port = free_port()
    source = agent_with(f"'http://127.0.0.1:{port}/mcp', headers={{'X-Key': 'k2'}}, {CONFIRM}")
    session = None
    for _ in range(2):
        with running(tmp_path, sys.executable, DIARY, port) as server:
            await until(lambda: "running on" in server.log.read_text(), 120)
            session = session or await open_session(source, "web")
            assert await say(session, "whoami") == f"{server.pid} k2"
            assert await say(session, 'diary_book {"day": "Monday"}') == "Book 2 for Monday?"
            assert await say(session, "yes") == "Booked: Monday"
        assert "failed" in await say(session, "whoami")


@pytest.mark.peers
@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (agent_with("['no-such-program']"), "(?s)'no-such-program' did not list.*not found"),
        (agent_with("'http://user:hunter2@127.0.0.1:PORT/mcp'"), r"server '127.0.0.1:\d+' did not list"),
        (agent_with(f"{STDIO}, confirm={{'book': 'Sure?'}}"), "no tool 'book'. It has: diary.book"),
        (agent_with(f"{STDIO}, confirm={{'diary.book': '{{date}}?'}}"), "has {date}"),
        (agent_with(STDIO, more="crash, "), "second tool named 'crash'"),
    ],
    ids=["program", "address", "name", "question", "twice"],
)
async def test_start_up_names_what_is_wrong(open_session, source, cause):
    with pytest.raises(RingfenceError, match=cause) as refusal:
        await open_session(source.replace("PORT", str(free_port())))
    assert "hunter2" not in str(refusal.value)


@pytest.mark.peers
async def test_a_chosen_few_by_every_way_in(write_agent, dial):
    agent = write_agent(agent_with(f"{STDIO}, tools=['whoami']", more="crash, "))
    assert "ok   MCP tools: whoami\n" in ringfence("doctor", "--agent", agent, "--port", "0").stdout
    assert dial(agent).type("whoami").reply.endswith("k1")
    assert (await load_agent(agent).invoke("whoami")).text.endswith("k1")
