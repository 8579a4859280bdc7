"""Starting, loading, checking and closing models, and falling back from one to another."""

import asyncio
import io
import subprocess
import sys
import threading
from argparse import Namespace
from contextlib import aclosing

import pytest

from ringfence import Data, OpenAIModel, RingfenceError, TextMessage
from ringfence.models import running
from ringfence.runtime.runtime import Runtime
from ringfence.runtime.text import stream
from ringfence_voice.cli import doctor
from stand_in_model import chunk, tool_call, words
from support import APOLOGY, take_turn, until

PAY = """
def pay(to: str) -> str:
    Data.create("payments", {"to": to}, shared=True)
    return "Paid."
def balance() -> int:
    return 100
"""
OWN = """
class Own:
    async def start(self): print("started")
    def __call__(self, conversation):
        print("asked")
        return "Fine."
    def close(self): print("closed")
agent = Agent(model=Own())
"""


def agent_at(server, more=""):
    return f"{PAY}agent = Agent(model=OpenAIModel('m', base_url='{server.url}'), tools=[pay, balance], {more})"


def test_only_a_server_of_ones_own_is_kept_loaded(monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    options = [{}, {"base_url": "https://a.test"}, {"base_url": "http://a.test"}, {"keep_loaded": True}]
    assert [OpenAIModel("m", **each).keep_loaded for each in options] == [False, False, True, True]
    assert not OpenAIModel("m", base_url="http://a.test", keep_loaded=False).keep_loaded


async def test_start_up_waits_for_a_cold_model_past_its_timeout(write_agent, stand_in):
    stand_in.trial_script = [[loaded := threading.Event(), *words("Hi.")]]
    async with aclosing(Runtime.load(write_agent(agent_at(stand_in, "model_timeout=0.001")))) as runtime:
        starting = asyncio.create_task(runtime.start())
        await until(lambda: stand_in.trials)
        await runtime.fork_server.ready()
        assert not starting.done()
        loaded.set()
        await starting
        await runtime.start()
    assert (len(stand_in.trials), stand_in.requests) == (1, [])


async def test_an_idle_model_is_asked_again_and_one_that_was_down_too(
    open_runtime, write_agent, stand_in, monkeypatch, caplog
):
    monkeypatch.setattr(running, "KEEP_LOADED_EVERY_S", 0.05)
    monkeypatch.setattr(running, "RETRY_S", 0.01)
    stand_in.trial_script = [404, 404]
    session = (await open_runtime(write_agent(agent_at(stand_in)))).session("web")
    await take_turn(session, "hunter2")
    await session.close()
    await until(lambda: len(stand_in.trials) > 4)
    assert (caplog.text.count("the server's own words"), "hunter2" in repr(stand_in.trials)) == (1, False)


async def test_no_trial_turn_is_sent_while_callers_are_there(open_runtime, write_agent, stand_in, monkeypatch):
    monkeypatch.setattr(running, "KEEP_LOADED_EVERY_S", 0.01)
    runtime = await open_runtime(write_agent(agent_at(stand_in)))
    await until(lambda: len(stand_in.trials) > 1)
    session = runtime.session("voice")
    await take_turn(session, "Hello")
    before = len(stand_in.trials)
    await asyncio.sleep(0.3)
    await session.close()
    assert len(stand_in.trials) <= before + 1  # one may have been on its way


async def test_a_request_that_times_out_is_left_open_for_the_model_to_load(open_session):
    session = await open_session("""
        class Cold:
            keep_loaded, loaded, left = True, asyncio.Event(), []
            async def __call__(self, conversation):
                try:
                    if conversation[-1]["content"] == "cold":
                        await self.loaded.wait()
                except asyncio.CancelledError:
                    self.left.append(1)
                    raise
                return "Fine."
        agent = Agent(model=Cold(), model_timeout=0.05)
    """)
    model = session.runtime.agent.model
    assert [(await take_turn(session, "cold")).reply for _ in range(3)] == [APOLOGY] * 3
    await until(lambda: len(model.left) >= 2)
    assert len(model.left) == 2  # one is enough


async def test_a_model_of_ones_own_is_started_and_closed_once(write_agent, capsys):
    async with aclosing(Runtime.load(write_agent(OWN))) as runtime:
        await runtime.start()
        await runtime.start()
    assert capsys.readouterr().out.split() == ["started", "closed"]


def test_and_from_a_program_of_ones_own(write_agent):
    path = write_agent(OWN + "for _ in 'ab': asyncio.run(agent.invoke('hi'))").removesuffix(":agent")
    done = subprocess.run([sys.executable, path], capture_output=True, text=True, timeout=120)
    assert (done.stdout.split(), done.stderr) == (["started", "asked", "asked", "closed"], "")


async def test_one_that_cannot_start_stops_start_up(open_runtime, write_agent):
    with pytest.raises(RingfenceError, match=r"start\(\) failed: FileNotFoundError.*weights"):
        await open_runtime(write_agent(OWN.replace('print("started")', 'open("weights")')))


async def test_doctor_sends_a_first_turn_to_each_model_and_shows_its_error(write_agent, stand_in, tmp_path):
    more = "persona='Be brief.', greeting='Hello.', fallback_model=lambda c: current_call().state['missing']"
    agent, output = write_agent(agent_at(stand_in, more)), io.StringIO()
    stand_in.trial_script = [400]
    await doctor._check_agent(doctor._Report(output), Namespace(agent=agent, store=str(tmp_path / "store.db")))
    ours, own = output.getvalue().split("FAIL ")[1:]
    assert ("the server's own words" in ours, own) == (True, "fallback model: KeyError: 'missing'\n")
    (trial,) = stand_in.trials
    assert ([each["content"] for each in trial["messages"][:3:2]], len(trial["tools"])) == (["Be brief.", "Hello."], 2)


@pytest.mark.parametrize(("reply", "verdict"), [("current_call().state['day']", "warn"), ("open('weights')", "FAIL")])
async def test_doctor_only_warns_of_a_model_that_lacks_what_a_hook_would_set(write_agent, tmp_path, reply, verdict):
    agent = write_agent(
        f"agent = Agent(model=lambda _: {reply}, on_call_start=lambda call: call.state.update(day='1'))"
    )
    report = doctor._Report(output := io.StringIO())
    await doctor._check_agent(report, Namespace(agent=agent, store=str(tmp_path / "store.db")))
    assert (f"{verdict} model: " in output.getvalue(), report.problems) == (True, int(verdict == "FAIL"))


def test_the_fallback_answers_unless_the_caller_has_some_of_the_reply(dictate, stand_in):
    call = dictate(agent_at(stand_in, "fallback_model=lambda c: 'Backup here.', pacing=Pacing(holding_after=600)"))
    for script, heard in [
        (400, "Backup here."),
        (words(""), "Backup here."),
        ([chunk(content="Half a")], "Backup here."),
        ([chunk(content="One moment now. And"), chunk(content=" then")], f"One moment now. {APOLOGY}"),
        (words("First."), "First."),
    ]:
        stand_in.script = [script]
        assert call.type("go").audible == heard
    call.sabotage("model")
    turn = call.type("go")
    steps = [(step["name"], step["verdict"]) for step in turn.steps]
    assert (steps[-1], turn.metadata, len(turn.model_requests)) == (("<lambda>", "passed"), {}, 2)


def test_the_fallback_does_not_run_a_tool_again(dictate, stand_in):
    fallback = "lambda c, tools: 'Done.' if 'already' in c[-1]['content'] else ToolCall('pay', '{\"to\": \"Sam\"}')"
    call = dictate(agent_at(stand_in, f"fallback_model={fallback}"))
    stand_in.script = [tool_call("pay", to="Sam"), tool_call("balance"), 400]
    assert (call.type("pay Sam").reply, len(Data.get("payments")), len(stand_in.requests)) == ("Done.", 1, 3)


@pytest.mark.parametrize("look_ahead", [None, 0])
async def test_a_reply_that_was_held_back_is_replaced_whole(open_session, look_ahead):
    session = await open_session(f"""
        async def model(conversation):
            yield "One. Two"
            raise ConnectionError
        slow = PostProcessor(name="p", execute=lambda *_: Rewrite("", wait=True), look_ahead={look_ahead})
        agent = Agent(model=model, fallback_model=lambda c: "Backup.", post_processors=[slow])
    """)
    assert (await take_turn(session, "go", on_text=lambda _: None)).reply == "Backup."


async def test_on_a_screen_the_fallback_replaces_it_and_two_failures_get_the_apology(open_session):
    source = """
        def model(conversation):
            yield "One. Two"
            raise ConnectionError
        agent = Agent(model=model, fallback_model=lambda c: "Backup." * (c[-1]["content"] == "go"))
    """
    session = await open_session(source, "web")
    events = [(kind, body["text"]) async for kind, body in stream(session, [TextMessage("go")])]
    assert events == [("text", "One. Two"), ("replace", ""), ("text", "Backup."), ("done", "Backup.")]
    assert (await take_turn(session, "again")).metadata == {"failedModel": True, "failClosed": True}
