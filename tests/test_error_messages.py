"""An error's message may quote a caller, so only its type and frames are kept."""

import json

import pytest

from dictation import GARBLED, utterance
from support import clip, ringfence

QUOTING = """
import json, urllib.parse
def fail(text):
    try:
        try: {}[text.split()[-1]]
        except KeyError: raise ValueError(urllib.parse.quote(text), json.dumps(text.replace(" ", "\\n")))
    except ValueError as error:
        error.add_note(text)
        raise ExceptionGroup(text, [error, LookupError(text.encode().hex())])
def guard(user, messages, channel):
    current_call().state.setdefault("said", text_of(messages))
    return fail(current_call().state["said"]) if "wait" in text_of(messages) else Proceed()
class Mouth:
    sample_rate = 8000
    def synthesize(self, text): return fail(text) if "open" in text else [bytes(range(256)) * 20]
mouth = Mouth()
def model(conversation):
    return fail(current_call().state["said"]) if "pay" in conversation[-1]["content"] else conversation[-1]["content"]
agent = Agent(model=model, pre_processors=[PreProcessor(name="guard", execute=guard)],
              on_call_end=lambda call, reason: fail(call.state["said"]))
"""


@pytest.mark.parametrize("opted_in", [False, True])
@pytest.mark.slow
def test_from_a_guard_a_hook_the_model_or_the_voice(write_agent, tmp_path, opted_in):
    agent = write_agent(QUOTING)
    variables = {"RINGFENCE_STORE": str(tmp_path / "store.db"), "RINGFENCE_LOG_ERROR_MESSAGES": str(opted_in)}
    voice = ("--tts", agent.replace(":agent", ":mouth"))
    log = ringfence(
        "call", *map(clip, ("question", "wait", "pay_for_two")), "--agent", agent, *voice, **variables
    ).stderr
    stored = ringfence("logs", "--agent", agent, "--verdict", "failed", "--json", **variables).stdout
    assert [json.loads(line)["kind"] for line in stored.splitlines()] == ["voice", "preprocessor", "model"]
    for text in (log, stored):
        assert all(name in text for name in ("KeyError", "ValueError", "LookupError", "in fail"))
        assert ("tomorrow" in text, b"tomorrow".hex() in text) == (opted_in, opted_in)
    assert "hook 'on_call_end' failed" in log


def test_a_recognizer_that_fails_is_in_the_log_of_turns(dictate, ringfence_store):
    dictate("agent = Agent(model=str)").play(utterance(GARBLED))
    ringfence_store.flush()
    assert [(step["kind"], step["verdict"]) for step in ringfence_store.open().turns.steps(9)] == [
        ("recognizer", "failed")
    ]
