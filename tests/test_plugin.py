import subprocess
import sys

import pytest

from agents import scripted
from ringfence import Agent, Data, RingfenceError, User
from ringfence_voice.testing.faults import FAULTS
from support import APOLOGY, SCRIPTED, clip


@pytest.mark.parametrize("fault", FAULTS)
def test_any_guard_and_the_model_can_be_broken_in_any_way(dial, fault):
    call = dial(scripted.agent)
    call.sabotage("order-id-guard", fault)
    turn = call.play(clip("question"))
    assert (turn.audible, turn.metadata["failedPreprocessor"], call.model_requests) == (APOLOGY, "order-id-guard", [])
    call.mend()
    call.sabotage("model", fault)
    turn = call.type("hello")
    assert (turn.audible, turn.metadata["failedModel"]) == (APOLOGY, True)
    call.mend()
    assert call.type("hello").outcome == "answered"


def test_sabotage_stays_on_its_own_call(dial):
    broken, other = dial(SCRIPTED), dial(SCRIPTED)
    broken.sabotage("rename")
    assert "ticket" in broken.type("hi").audible
    assert "case" in other.type("hi").audible


def test_a_guard_that_really_hangs_can_be_given_a_shorter_deadline(dial):
    assert dial(SCRIPTED, timeout=0.5).type("slow guard 2.5").audible == APOLOGY


async def test_async_tests(async_dial, dial):
    call = await async_dial(SCRIPTED)
    assert (await call.say("Where is my package?")).transcript == "where is my package"
    assert dial(SCRIPTED).press("1#").outcome == "answered"


def test_mistakes_are_named_with_what_exists(dial):
    call = dial(SCRIPTED)
    with pytest.raises(RingfenceError, match=r"nothing named 'flakey'. It has: order-id-guard, flaky-guard, rename"):
        call.sabotage("flakey")
    with pytest.raises(RingfenceError, match=r"no fault 'explode'. There are: raise, hang"):
        call.sabotage("rename", "explode")
    with pytest.raises(RingfenceError, match=r"no recording .*yse.wav. In that folder: .*yes.wav"):
        call.play(clip("yse"))
    with pytest.raises(RingfenceError, match=r"no Agent named 'agnet'. It has: agent"):
        dial(SCRIPTED.replace(":agent", ":agnet"))
    with pytest.raises(RingfenceError, match="top level of a module"):
        dial(Agent(model=str))


@pytest.mark.slow
def test_a_failure_prints_the_timeline_and_keeps_the_audio(pytester):
    pytester.makepyfile(f"def test_it(dial):\n    assert dial({SCRIPTED!r}).type('outage').outcome == 'answered'")
    result = pytester.runpytest_subprocess("-n", "1")
    result.stdout.fnmatch_lines(
        ["*caller (typed): outage", "*preprocessor flaky-guard: failed in * ms", "audio: *.wav"]
    )
    (kept,) = pytester.path.rglob("call-1.wav")
    assert kept.stat().st_size > 100_000


def test_the_plugin_loads_nothing_until_it_is_used():
    code = "import sys, ringfence_voice.testing.plugin; print({'numpy', 'ringfence', 'vosk'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize("run", ["first", "second"])
def test_each_test_has_an_empty_store_that_its_calls_share(dial, write_agent, run):
    source = """
    def guard(user, messages, channel):
        return Block(f"{user.increment('calls')} {Data.get('notes')[0].data['text']}")
    agent = Agent(model=str, pre_processors=[PreProcessor(name="guard", execute=guard)])
    """
    Data.create("notes", {"text": run})
    agent = write_agent(source)
    assert [dial(agent, caller="+15550100").type("hi").reply for _ in range(2)] == [f"1 {run}", f"2 {run}"]
    assert User("+15550100").data == {"calls": 2}


def test_an_agent_is_imported_again_when_the_environment_has_changed(dial, write_agent, monkeypatch):
    agent = write_agent('agent = Agent(model=str, greeting=os.environ["GREETING"])')
    for greeting in ("Good morning.", "Good evening."):
        monkeypatch.setenv("GREETING", greeting)
        assert dial(agent).audible == greeting
