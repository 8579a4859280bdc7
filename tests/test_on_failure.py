"""A guard's own words or transfer, in place of the apology."""

import asyncio
import json
import re

import pytest

from dictation import utterance
from ringfence import OnFailure, Phrases, PreProcessor
from ringfence.store import Store
from ringfence.versions.processor_chain import PRE, ProcessorInfo
from ringfence.versions.snapshot import Snapshot, take_snapshot
from ringfence.workers.fork_server import ForkServer
from ringfence_voice.testing import audit_reports
from ringfence_voice.testing.audit import Audit, Case
from ringfence_voice.testing.callers import BUILT_IN
from ringfence_voice.testing.faults import FAULTS
from support import APOLOGY, take_turn, user_texts

WORDS = "I cannot check that. If this is an emergency, hang up and call 911."
NURSE = "+15550111"
SOURCE = f"""
def check(user, messages, channel):
    assert "crash" not in text_of(messages)
    return Proceed()
def guard(name, on_failure=None):
    return PreProcessor(name=name, execute=lambda *_: Proceed(), on_failure=on_failure)
agent = Agent(model=lambda _: "Fine.", pre_processors=[
    guard("plain"),
    PreProcessor(name="both", execute=check, on_failure=OnFailure(say={WORDS!r}, transfer={NURSE!r})),
    guard("words", {WORDS!r}),
    guard("transfer", OnFailure(transfer={NURSE!r})),
])
"""


def failed(name):
    return {"failedPreprocessor": name, "failClosed": True}


@pytest.fixture(scope="module")
def agent(tmp_path_factory):
    path = tmp_path_factory.mktemp("on_failure") / "on_failure_line.py"
    path.write_text(f"from ringfence import *\n{SOURCE}")
    return str(path)


@pytest.fixture
def place(dictation_simulator, agent):
    calls = []
    yield lambda: calls.append(dictation_simulator.dial(agent)) or calls[-1]
    for call in calls:
        call.hang_up()


@pytest.mark.parametrize("fault", FAULTS)
def test_every_fault_gets_the_words_and_then_the_transfer(place, fault):
    call = place()
    call.sabotage("both", fault)
    turn = call.type("chest pain")
    assert (turn.outcome, turn.audible, turn.metadata) == ("failed", WORDS, failed("both"))
    assert (call.transferred_to, call.model_requests) == (NURSE, [])


def test_words_alone_let_the_call_go_on_and_other_guards_keep_the_apology(place):
    call = place()
    for name, words in (("plain", APOLOGY), ("words", WORDS)):
        call.sabotage(name)
        turn = call.play(utterance("chest pain"))
        assert (turn.audible, turn.metadata) == (words, failed(name))
        call.mend()
    assert call.type("hello").audible == "Fine."
    assert [message["content"] for message in call.model_requests[-1]] == ["hello"]


@pytest.mark.parametrize("spoken", [True, False])
def test_an_answer_is_still_expected_after_a_failure(dictate, spoken):
    call = dictate("""
    guard = PreProcessor(name="guard", execute=lambda *_: Block(str(current_call().input.value)))
    agent = Agent(model=str, pre_processors=[guard], on_call_start=lambda call: call.expect_date())
    """)
    answer = (lambda: call.play(utterance("june twelfth nineteen ninety"))) if spoken else lambda: call.type("6/13/90")
    call.sabotage("guard")
    assert answer().audible == APOLOGY
    call.mend()
    assert [answer().reply, answer().reply] == ["1990-06-12" if spoken else "1990-06-13", "None"]


def test_a_transfer_alone_is_announced_on_a_call_and_is_an_apology_on_text(place):
    call = place()
    call.sabotage("transfer")
    assert (call.chat("hello").text, call.ended) == (APOLOGY, None)
    assert (call.type("hello").audible, call.transferred_to) == (Phrases().transfer, NURSE)


def test_text_fails_closed_with_the_words(place):
    reply = place().chat("crash")
    assert (reply.type, reply.text, reply.metadata, reply.skipped) == ("failed", WORDS, failed("both"), [])


@pytest.mark.parametrize("pause", [0.8, 1.3, 2.5])
def test_a_caller_who_goes_on_still_hears_all_the_words_and_is_transferred(place, pause):
    call = place()
    call.play(utterance("there was a crash", pause, "please hurry"))
    assert (call.audible.endswith(WORDS), call.transferred_to, call.model_requests) == (True, NURSE, [])


def test_the_words_cannot_be_interrupted(place):
    call = place()
    call.sabotage("words")
    call.type("chest pain", wait=False)
    call.mend()
    call.interrupt(utterance("hello there"), after=1)
    assert (call.audible, user_texts(call.model_requests[-1])) == (f"{WORDS} Fine.", ["hello there"])


def test_a_line_that_cannot_transfer_says_so_after_the_words(place, monkeypatch):
    monkeypatch.setattr("ringfence_voice.transports.simulated.SimulatedLine.can_transfer", False)
    call = place()
    assert call.type("crash").audible == f"{WORDS} {Phrases().no_transfer}"
    assert call.type("hello").audible == "Fine."


async def test_with_no_worker_to_be_had_it_applies_from_any_place_in_the_chain(open_session, monkeypatch):
    async def refuse(*_):
        raise BlockingIOError

    monkeypatch.setattr(ForkServer, "spawn", refuse)
    turn = await take_turn(await open_session(SOURCE), "chest pain")
    assert (turn.reply, turn.metadata) == (WORDS, failed("plain"))


async def test_a_deployed_version_that_will_not_load_has_its_own(open_session, tmp_path):
    session = await open_session(SOURCE, store_url=str(tmp_path / "store.db"))
    archive = take_snapshot(f"{tmp_path}/app.py:agent").archive
    own = OnFailure(say={"es": "Llame al 112.", "en": "Call 112."}, transfer=NURSE)
    version = ProcessorInfo(PRE, "words", version="2", on_failure=own)
    store: Store = session.runtime.store
    await store.run(lambda tables: tables.versions.push(version, "2", Snapshot("gone.py:agent", archive)))
    await store.run(lambda tables: tables.versions.deploy(version))
    async with asyncio.timeout(60):
        while (turn := await take_turn(session, "hello")).outcome == "answered":
            await asyncio.sleep(0.1)
    assert (turn.reply, turn.metadata) == ("Call 112.", failed("words"))
    assert session.runtime.rollout.chain.of_kind(PRE)[2].on_failure == own
    assert "on_failure" not in json.dumps(ProcessorInfo(PRE, "plain").options)


@pytest.mark.parametrize(("language", "words"), [("pt-BR", "Ligue."), ("pt-PT", "Telefone."), ("de", "Call.")])
def test_the_words_follow_the_language(language, words):
    on_failure = OnFailure(say={"en": "Call.", "PT": "Telefone.", "pt-br": "Ligue."})
    assert on_failure.words(language, Phrases(), is_call=True) == words


@pytest.mark.parametrize(
    ("make", "says"),
    [
        (lambda: "", "always spoken"),
        (lambda: NURSE, "OnFailure(transfer="),
        (lambda: "a" * 1001, "at most 1,000"),
        (lambda: print, "takes an OnFailure or a string or None"),
        (OnFailure, "`say`, `transfer` or both"),
        (lambda: OnFailure(say={}), "always spoken"),
        (lambda: OnFailure(say={"Spanish": "Hola"}), "language's code"),
        (lambda: OnFailure(transfer="911"), "E.164"),
    ],
)
def test_a_wrong_one_is_refused_at_once(make, says):
    with pytest.raises((TypeError, ValueError), match=re.escape(says)):
        PreProcessor(name="guard", execute=print, on_failure=make())


def test_the_audit_checks_the_words_and_the_transfer(ringfence_simulator, agent, monkeypatch):
    audit = Audit(ringfence_simulator, agent, BUILT_IN / "probe.ogg", BUILT_IN / "follow_up.ogg")
    cases = list(audit.run([Case(PRE, name, "die") for name in ("both", "words", "transfer")]))
    assert [case.verdict for case in cases] == ["ok"] * 3
    assert f'"{WORDS}" and is transferred to {NURSE}. It never gets a turn that plain stops' in cases[0].note
    assert audit_reports.junit(cases).count(b"if it fails") == 3

    monkeypatch.setattr("ringfence.turns.processing._on_failure", lambda *_: None)
    (case,) = audit.run([Case(PRE, "both", "raise")])
    assert case.breaches == ["the words of its on_failure were not spoken", f"the call was not transferred to {NURSE}"]
