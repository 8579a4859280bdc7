"""The promises, for any order of interruptions, continuations, faults and late actions.

The floor, the session and the speaker are the real ones. Time, speech and the workers are scripted, so that a job
ends exactly when the script says.
"""

import asyncio
import re
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

from hypothesis import example, given, settings
from hypothesis import strategies as st

from ringfence import Agent, Input, PostProcessor, PreProcessor, ToolCall, current_call
from ringfence.api.actions import Transfer
from ringfence.api.party import Party
from ringfence.common.failure import Failure
from ringfence.runtime.runtime import Runtime
from ringfence.turns.views import for_store
from ringfence.workers.fork_server import ForkServer
from ringfence_voice import BatchRecognizer
from ringfence_voice.audio.playout import Playout
from ringfence_voice.call import events as e
from ringfence_voice.call.active_call import ActiveCall, Parts
from ringfence_voice.listening.detectors import Detectors
from ringfence_voice.transports.simulated import SimulatedClock
from support import APOLOGY

RATE, STEP_S, APOLOGY_S = 100, 0.1, 3
# Each word that the caller says is one of these with a number, and does what its name says.
WORDS = st.sampled_from(["plain", "plain", "crash", "forbidden", "secret", "break", "leak", "pay", "bye"])
STEPS = st.one_of(
    st.tuples(st.sampled_from(["say", "say", "type"]), WORDS),
    st.tuples(st.just("wait"), st.sampled_from([0.1, 0.5, 1.2, 2.5, 6])),
    st.tuples(st.just("finish"), st.integers(1, 7)),
    st.tuples(st.sampled_from(["cough", "lose", "late"]), st.none()),
)


def pay() -> str:
    """Runs as a scripted job."""


class Deaf(BatchRecognizer):
    def transcribe(self, pcm):
        raise AssertionError("the script speaks in events")


class Script(Playout):
    """A call's line, voice, workers and model."""

    rate, can_transfer = RATE, True

    def __init__(self, threads):
        super().__init__()
        self.clock, self.jobs, self.late_actions = SimulatedClock(), [], []
        self.requests, self.reports, self.spoken, self.log, self.said = [], [], [], [], []
        self.turns = self.apology_bytes = 0
        guards = [PreProcessor(name=name, execute=print) for name in ("redact", "note", "check")]
        rewriter = PostProcessor(name="rewrite", execute=print, required=True)
        agent = Agent(model=self.model, pre_processors=guards, post_processors=[rewriter], tools=[pay])
        self.runtime = Runtime(agent, ForkServer("never started"))
        self.runtime.new_pool, self.runtime.store.record = lambda party: self, lambda record: None
        self.runtime.observers.append(self.ended)
        parts = Parts(self.runtime, Deaf(), Detectors(), threads, self, None, ("+",))
        self.call = ActiveCall(parts, self, Party(), self.clock)

    def ended(self, report):
        self.reports.append(report)
        if report.outcome == "answered" and report.words["assistant"] == report.reply:
            self.log.append("told")

    # The line and the voice

    def notify(self, notice):
        self.turns += notice["type"] == "transcript"

    async def transfer(self, number):
        self.log.append("transferred")

    def end(self):
        pass

    def apology(self, rate):
        return b"AA" * APOLOGY_S * RATE

    def warm(self):
        pass

    async def render(self, text, rate, locally, context):
        self.spoken.append(text)
        yield b"RR" * 2 * RATE

    # The workers and the model

    def prepare(self, snapshots):
        pass

    async def close(self):
        pass

    async def until_finished(self):
        self.jobs.append(finished := asyncio.Event())
        await finished.wait()

    async def run(self, job, seconds, on_action):
        await self.until_finished()
        self.late_actions.append(lambda: on_action(Transfer("+15550199")))
        text = "".join(part["text"] for part in job.get("messages", ()))
        match job["name"]:
            case "redact" | "note":
                # Once more words follow it, the redactor would no longer know the secret.
                text = re.sub(r"secret\d+$", "[hidden]", text) if job["name"] == "redact" else f"noted {text}"
                return {"result": {"action": "proceed", "modifiedMessage": [{"type": "text", "text": text}]}}
            case "check" if "forbidden" in text:
                return {"result": {"action": "block", "response": "No."}}
            case "check" if "crash" not in text:
                return {"result": {"action": "proceed"}}
            case "rewrite" if "leak" not in text:
                return {"result": job["response"].replace("raw", "clean")}
            case "pay":
                self.log.append("paid")
                return {"result": "paid"}
        self.log.append("failed")
        return Failure("it was told to")

    async def model(self, conversation, tools):
        self.requests.append(conversation)
        call, asked = current_call(), next(each["content"] for each in conversation[::-1] if each["role"] == "user")
        try:
            if is_new := conversation[-1]["role"] == "user":
                call.state["heard"] = [*call.state.get("heard", []), asked]
            await self.until_finished()
            if "break" in asked:
                self.log.append("failed")
                raise RuntimeError
            if re.search(r"bye\d+$", asked):
                call.hang_up()
            return ToolCall("pay") if is_new and "pay" in asked else "A raw reply."
        finally:
            self.late_actions.append(lambda: call.transfer("+15550199"))

    # The caller

    async def pass_time(self, seconds):
        for _ in range(max(round(seconds / STEP_S), 1)):
            for _ in range(12):
                await asyncio.sleep(0)
            self.clock.advance(STEP_S)
            frame = self.take(round(2 * RATE * STEP_S)) or b""
            self.apology_bytes += frame.count(b"A")
            if self.apology_bytes >= 2 * APOLOGY_S * RATE * 0.95:
                self.log.append("apologized")
                self.apology_bytes = 0

    async def finish(self, count):
        for _ in range(count):
            if self.jobs:
                self.jobs.pop(0).set()
            for _ in range(30):
                await asyncio.sleep(0)

    async def sound(self, kind, text=""):
        self.call._speech_started()
        await self.pass_time(0.4)
        self.call._tell(e.SpeechEnded(kind, text, Input("spoken", text), 0.2))

    async def act(self, verb, what):
        if verb in ("say", "type"):
            what += str(len(self.said))
            self.said.append((verb, what, self.clock.time()))
        match verb:
            case "say":
                await self.sound("words", what)
            case "type":
                self.call.type(what)
            case "cough" | "lose":
                await self.sound("noise" if verb == "cough" else "lost")
            case "finish":
                await self.finish(what)
            case "late":
                for action in self.late_actions:
                    action()
        await self.pass_time(what if verb == "wait" else 0)


async def play(steps):
    with ThreadPoolExecutor(1) as threads:
        script = Script(threads)
        running = asyncio.create_task(script.call.run())
        for step in steps:
            await script.act(*step)
        while not (script.call.ended or (script.call.floor.at_rest and not script.jobs)):
            await script.finish(8)
            await script.pass_time(0.5)
            assert script.clock.time() < 400, "the call is stuck"
        script.call.hang_up()
        while not running.done():
            await script.finish(1)
        script.runtime.close()
    return script


@given(st.lists(STEPS, min_size=3, max_size=25))
@example([("say", "bye"), ("finish", 5), ("say", "plain")])  # a hang-up that is taken back is seldom drawn
@settings(max_examples=400)
def test_no_promise_is_broken(steps):
    script = asyncio.run(play(steps))
    requests, kept = repr(script.requests), repr([for_store(report) for report in script.reports])

    assert not re.search("crash|forbidden|secret", requests + kept), "unchecked words got through"
    assert "noted noted" not in requests, "a guard's addition was joined to the caller's words"
    for (verb, first, began), (next_verb, second, next_began) in pairwise(script.said):
        goes_on = verb == next_verb == "say" and next_began - began < 1.2
        if first.startswith("crash") and goes_on:
            assert not re.search(rf"{second}\b", requests), "the rest of a failed sentence reached the model"
        if first.startswith("bye") and goes_on and "paid" not in script.log:
            ended_on_it = script.call.ended == "agent hung up" and script.reports[-1].transcript.endswith(first)
            assert not ended_on_it, "a caller who went on was hung up on"
    assert "failed" not in " ".join(script.log).rpartition("apologized")[2], "a failure was not spoken"
    assert "raw reply" not in repr(script.spoken) + requests + kept and APOLOGY not in requests

    assert len({report.id for report in script.reports}) == len(script.reports) == script.turns
    in_state = re.findall(r"\w+\d", " ".join(script.call.session.state.get("heard", [])))
    assert len(in_state) == len(set(in_state)), "a superseded turn left its mark on the state"
    for request in script.requests:
        asked = re.findall(r"\w+\d", " ".join(each["content"] for each in request if each["role"] == "user"))
        assert len(asked) == len(set(asked)), "a superseded turn stayed in the history"
    if script.call.ended == "agent hung up":
        assert any(re.search(r"bye\d+$", each.transcript) and not each.superseded for each in script.reports)
    assert "transferred" not in script.log, "a late action was carried out"
    assert "paid paid" not in " ".join(each for each in script.log if each in ("paid", "told"))
