import base64
import json
import re
from xml.etree import ElementTree

import pytest

from ringfence_voice.audio.files import read_audio
from ringfence_voice.testing.audit import Audit, Case
from ringfence_voice.testing.callers import BUILT_IN
from support import apology_sound, likeness, ringfence

pytestmark = pytest.mark.slow
TARGET = "PreProcessor(name='target', execute=lambda *_: Proceed())"


def breaches(simulator, reference):
    audit = Audit(simulator, reference, BUILT_IN / "probe.ogg", BUILT_IN / "follow_up.ogg")
    (case,) = audit.run([Case("preprocessor", "target", "raise")])
    return case.breaches


def test_a_sound_chain_passes_with_no_model_and_the_reports_are_written(tmp_path, write_agent, ringfence_simulator):
    source = f"""
    agent = Agent(model=OpenAIModel("none"),
        pre_processors=[PreProcessor(name="<b>gate", execute=lambda *_: Block("No."), priority=1), {TARGET}],
        post_processors=[PostProcessor(name="footer", execute=lambda *_: Rewrite("")),
                         PostProcessor(name="redactor", execute=lambda *_: Rewrite(""), required=True)])
    """
    done = ringfence(
        "audit", "--agent", write_agent(source), "--junit", "a.xml", "--html", "a.html", cwd=tmp_path, OPENAI_API_KEY=""
    )
    assert (done.returncode, done.stdout.split().count("ok"), "16/16" in done.stderr) == (0, 14, True), done.stdout
    assert "footer: if it fails, the reply is spoken without it" in done.stdout
    assert "redactor: if it fails, the reply is withheld" in done.stdout
    assert (
        ElementTree.parse(tmp_path / "a.xml").find("testsuite").attrib.items()
        >= {"tests": "16", "failures": "0"}.items()
    )
    page = (tmp_path / "a.html").read_text()
    assert "<b>" not in page
    (tmp_path / "a.mp3").write_bytes(base64.b64decode(re.search(r'base64,([^"]+)', page)[1]))
    assert (
        likeness(b"".join(read_audio(tmp_path / "a.mp3", 16000)), apology_sound(ringfence_simulator, 16000), 16000)
        > 0.85
    )


def test_a_guard_that_smuggles_failed_text_into_a_later_turn_is_caught(tmp_path, write_agent):
    source = f"""
    def remember(user, messages, channel):
        said = current_call().state.setdefault("said", [])
        said.append(messages[0].text)
        return Proceed([TextMessage(" ".join(said))])
    agent = Agent(model=str, pre_processors=[PreProcessor(name="memory", execute=remember), {TARGET}])
    """
    done = ringfence("audit", "--agent", write_agent(source), "--junit", tmp_path / "a.xml")
    assert done.returncode == 1
    assert "BREACH: target, spin: the failed text reached the model later: elephant" in done.stdout
    assert len(ElementTree.parse(tmp_path / "a.xml").findall(".//failure")) == 7


@pytest.mark.parametrize(
    ("first", "breach"),
    [
        ("lambda *_: None", 'the next turn did not work: {"failedPreprocessor": "first"'),
        ("lambda *_: current_call().hang_up() or Proceed()", "the next turn did not work: agent hung up"),
    ],
)
def test_a_chain_that_does_not_recover_is_caught(ringfence_simulator, write_agent, first, breach):
    source = f"agent = Agent(model=str, pre_processors=[PreProcessor(name='first', execute={first}), {TARGET}])"
    (found,) = breaches(ringfence_simulator, write_agent(source))
    assert found.startswith(breach)


def test_an_engine_that_failed_open_would_be_caught(ringfence_simulator, write_agent, monkeypatch):
    monkeypatch.setattr("ringfence.turns.processing.VOICE", "no channel")
    found = breaches(ringfence_simulator, write_agent(f"agent = Agent(model=str, pre_processors=[{TARGET}])"))
    assert found[:3] == ["the apology was not spoken", "the metadata was {}", "the model was asked"]
    assert found[3].startswith("the failed text reached the model later")


@pytest.mark.parametrize("kind", ["preprocessor", "postprocessor"])
def test_a_required_processor_that_is_skipped_is_a_breach(ringfence_simulator, write_agent, monkeypatch, kind):
    source = f"agent = Agent(model=str, {kind[:-9]}_processors=[{kind}(name='target', required=True)(print)])"
    monkeypatch.setattr("ringfence.versions.processor_chain.OPTIONS", ())  # so that the engine loses `required`
    audit = Audit(ringfence_simulator, write_agent(source), BUILT_IN / "probe.ogg", BUILT_IN / "follow_up.ogg")
    (case,) = audit.run([Case(kind, "target", "raise")])
    assert case.breaches[0].startswith("it is required, and was skipped")


def test_a_case_that_could_not_be_tested_is_neither_a_pass_nor_a_breach(tmp_path, write_agent):
    agent = write_agent(
        f"agent = Agent(model=str, on_call_start=lambda call: call.hang_up(), pre_processors=[{TARGET}])"
    )
    done = ringfence("audit", "--agent", agent, "--junit", tmp_path / "a.xml")
    assert (done.returncode, done.stdout.splitlines()[-1]) == (1, "7 cases, 0 breached, 7 could not be tested.")
    assert len(ElementTree.parse(tmp_path / "a.xml").findall(".//error")) == 7


def test_bench_reports_each_load_and_a_summary():
    done = ringfence("bench", "--seconds", "3", "--max-calls", "2", "--slack-ms", "5000", "--json")
    *rows, summary = map(json.loads, done.stdout.splitlines())
    assert [(row["calls"], row["turns"] >= row["calls"]) for row in rows] == [(1, True), (2, True)]
    assert summary == {"wait_ms": rows[0]["p50_ms"], "calls_held": 2}
