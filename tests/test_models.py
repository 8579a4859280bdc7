import json

import pytest

from stand_in_model import chunk, tool_call, words
from support import APOLOGY, take_turn

MODEL_FAILED = (APOLOGY, {"failedModel": True, "failClosed": True})


@pytest.mark.parametrize(
    "source",
    [
        "def model(c): return 'a b'",
        "async def model(c): return 'a b'",
        "def model(c): yield from ['a', '', ' b']",
        "async def model(c):\n yield 'a'\n yield ' b'",
        "class Model:\n async def __call__(self, c): return ['a ', 'b']\nmodel = Model()",
        "async def inner(): return 'a b'\nmodel = lambda c: inner()",
    ],
)
async def test_any_callable_is_a_model(open_session, source):
    session, streamed = await open_session(source + "\nagent = Agent(model=model)"), []
    assert (await take_turn(session, "hi", on_text=streamed.append)).reply == "".join(streamed) == "a b"


@pytest.mark.parametrize(
    "source",
    [
        "def model(c): raise KeyError(c[-1]['content'])",
        "def model(c): raise SystemExit",
        "def model(c): time.sleep(2)",
        "async def model(c): await asyncio.Event().wait()",
        "async def model(c):\n yield 'Half'\n await asyncio.sleep(60)",
        "def model(c): return {'text': 'hi'}",
        "def model(c): return ' '",
        "def model(c):\n while True: yield 'on and on '",
        "def model(c): return ToolCall('missing')",
    ],
)
async def test_a_failing_model_gets_the_apology(open_session, caplog, source):
    turn = await take_turn(await open_session(source + "\nagent = Agent(model=model, model_timeout=0.5)"), "hunter2")
    assert (turn.reply, turn.metadata) == MODEL_FAILED
    assert "the model failed" in caplog.text
    assert "hunter2" not in caplog.text


def openai_agent(stand_in, options="", tools=""):
    return f"{tools}\nagent = Agent(model=OpenAIModel('m', base_url='{stand_in.url}', temperature=0), {options})"


async def test_openai_persona_options_and_bounded_history(open_session, stand_in):
    session = await open_session(openai_agent(stand_in, "persona='Be brief.', max_history_chars=100"), "web")
    stand_in.script = [[{"choices": []}, *words("Hel", "lo.")]]
    assert (await take_turn(session, "hi")).reply == "Hello."
    for number in range(20):
        await take_turn(session, f"message number {number}")
    request = stand_in.requests[-1]
    assert (request["model"], request["temperature"], request["stream"]) == ("m", 0, True)
    assert [message["role"] for message in request["messages"][:3]] == ["system", "user", "assistant"]
    assert request["messages"][-1]["content"] == "message number 19"
    assert sum(len(message["content"]) for message in request["messages"][1:]) <= 100


@pytest.mark.parametrize("script", [[401], [500, 500], [[chunk(content="Cut o")]], [[{"error": {"message": "full"}}]]])
async def test_openai_errors_get_the_apology_and_the_next_turn_works(open_session, stand_in, script):
    session = await open_session(openai_agent(stand_in))
    stand_in.script = script
    turn = await take_turn(session, "hi")
    assert (turn.reply, turn.metadata) == MODEL_FAILED
    assert (await take_turn(session, "again")).reply == "Fine."


TOOLS = '''
def add(a: int, schema: int = 1) -> dict:
    """Adds."""
    return {"sum": a + schema, "call": current_call().id}
def stall() -> str:
    time.sleep(60)
'''


def results_in(request):
    return [json.loads(message["content"]) for message in request["messages"] if message["role"] == "tool"]


async def test_tools_are_described_and_their_calls_gathered_from_fragments(open_session, stand_in):
    session = await open_session(openai_agent(stand_in, "tools=[add]", TOOLS))
    fragments = [
        {"index": 0, "id": "x", "function": {"name": "add", "arguments": '{"a"'}},
        {"index": 0, "function": {"arguments": ": 2}"}},
        {"index": 0, "function": {"name": "add", "arguments": '{"a": 2}'}},
    ]
    stand_in.script = [[*(chunk(tool_calls=[each]) for each in fragments), chunk("stop")], words("Three, twice.")]
    assert (await take_turn(session, "sums")).reply == "Three, twice."
    described = stand_in.requests[0]["tools"][0]["function"]
    assert (described["name"], described["description"], described["parameters"]["required"]) == ("add", "Adds.", ["a"])
    assert [result["sum"] for result in results_in(stand_in.requests[1])] == [3, 3]


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (tool_call("add", a="x"), "Invalid arguments. a:"),
        (tool_call("nope"), "no such tool"),
        (tool_call("stall"), "failed"),
    ],
)
async def test_the_model_is_told_when_a_tool_call_goes_wrong(open_session, stand_in, call, error):
    session = await open_session(openai_agent(stand_in, "tools=[add, Tool(stall, timeout=0.3)]", TOOLS))
    stand_in.script = [call]
    assert (await take_turn(session, "go")).reply == "Fine."
    assert error in results_in(stand_in.requests[1])[0]["error"]


async def test_the_prompts_start_stays_put_for_many_turns_and_they_share_a_connection(open_session, stand_in):
    session = await open_session(openai_agent(stand_in, "max_history_chars=400"), "web")
    for number in range(60):
        await take_turn(session, f"message number {number}")
    assert len({request["messages"][0]["content"] for request in stand_in.requests}) <= 10
    assert len(stand_in.connections) == 1
