"""One suite for every recognizer and every voice, on calls, with faults. Services are stand-ins on loopback."""

import logging

import numpy as np
import pytest

from ringfence import Data
from ringfence_voice.audio.pcm import WIDEBAND, size_of, to_samples
from ringfence_voice.call.built_in_engines import RECOGNIZERS, SYNTHESIZERS
from ringfence_voice.testing.simulator import Simulator
from stand_in_speech import FAULTS, KEY, StandInSpeech
from support import APOLOGY, clip, likeness, loudness, pcm_of

pytestmark = pytest.mark.slow
MOONSHINE, PIPER = (pytest.param(name, marks=pytest.mark.peers) for name in ("moonshine", "piper"))  # they download
LOCAL_EARS, REMOTE_EARS = ["vosk", MOONSHINE], ["openai", "wyoming", "deepgram"]
LOCAL_MOUTHS, REMOTE_MOUTHS = ["pyttsx3", PIPER], ["openai", "wyoming", "elevenlabs", "cartesia"]
PAIRS = [("vosk", "pyttsx3"), ("moonshine", "piper"), ("openai", "openai"), ("wyoming", "wyoming")]
PAIRS += [("deepgram", "elevenlabs"), ("vosk", "cartesia")]
CLASSES = {"openai": "OpenAI", "elevenlabs": "ElevenLabs"}
QUESTION = "what time do you open tomorrow"
SOURCE = """
from ringfence import *
from ringfence_voice import *

def take(digits):
    Data.create("entries", {{"digits": digits}})
    return "Thank you."

def model(conversation):
    said = conversation[-1]["content"]
    if said == "pay":
        current_call().private_entry(take, digits=6)
    if said == "choose":
        current_call().add_vocabulary(["tomorrow"])
        current_call().expect_one_of(["chorizo", "halloumi"])
    return said.removeprefix("say ") if said.startswith("say ") else "Fine."

agent = Agent(model=model, stt={stt}, tts={tts}, pacing=Pacing(holding_after=60))
"""


def test_the_suite_has_every_engine():
    assert {"auto", *(stt for stt, _ in PAIRS)} == RECOGNIZERS.keys()
    assert {tts for _, tts in PAIRS} == SYNTHESIZERS.keys()


class Bench:
    def __init__(self, simulator, services, folder):
        self.simulator, self.services, self._agents = simulator, services, {}
        for stt, tts in PAIRS:
            ears = self._made(stt, "Recognizer") if stt in REMOTE_EARS else repr(stt)
            mouth = self._made(tts, "Synthesizer", "voice='ada'") if tts in REMOTE_MOUTHS else repr(tts)
            (path := folder / f"{stt}_{tts}.py").write_text(SOURCE.format(stt=ears, tts=mouth))
            self._agents = {("stt", stt): f"{path}:agent", ("tts", tts): f"{path}:agent"} | self._agents

    def _made(self, name, kind, more=""):
        return f"{CLASSES.get(name, name.title())}{kind}({self.services.url_of(name)!r}, api_key={KEY!r}, {more})"

    def agent(self, kind, name):
        return self._agents[kind, name]

    def parts(self, kind, name):
        return self.simulator.engine_for(self.agent(kind, name)).parts


@pytest.fixture(scope="module")
def bench(ringfence_speech, tmp_path_factory):
    settings = ringfence_speech.model_copy(update={"service_timeout": 8, "language": "en", "local_stt": "vosk"})
    with StandInSpeech() as services, Simulator(settings) as simulator:
        yield Bench(simulator, services, tmp_path_factory.mktemp("engines"))


@pytest.fixture
def place(bench, ringfence_store, caplog, monkeypatch):
    """A call on one engine. No key may reach a log, however much is logged."""
    calls = []
    monkeypatch.setattr("ringfence.common.failure.shows_messages", lambda: True)
    caplog.set_level(logging.DEBUG)

    def dial(kind, name, **options):
        bench.services.reset()
        calls.append(bench.simulator.dial(bench.agent(kind, name), store=ringfence_store, **options))
        bench.services.mouth.texts.clear()
        return calls[-1]

    yield dial
    for call in calls:
        call.hang_up()
    assert KEY not in "".join(logging.Formatter().format(each) for each in caplog.get_records("call"))


def plain(text):
    return text.lower().strip("?.")


@pytest.mark.parametrize("name", LOCAL_EARS + REMOTE_EARS)
def test_guards_get_each_utterance_apart_with_its_numbers_written(place, bench, name):
    call = place("stt", name, phone=True)
    bench.services.ears.texts += ["What time do you open tomorrow?", "four eight two nine one three"]
    assert plain(call.play(clip("question")).transcript) == QUESTION
    assert plain(call.play(clip("six_digits")).transcript).replace(",", "") == "482913"


@pytest.mark.parametrize("name", REMOTE_EARS)
def test_a_service_is_sent_a_card_number_once_on_one_connection(place, bench, name):
    call = place("stt", name)
    ears, speech = bench.services.ears, pcm_of("card", WIDEBAND)
    groups = ["my card is 4539", "1488", "0343", "6467"]
    ears.texts += groups if name == "deepgram" else [" ".join(groups)]
    assert call.play(speech).transcript == "my card is 4539148803436467"
    assert len(ears.audio) < len(speech) + size_of(0.6, WIDEBAND)
    assert likeness(bytes(ears.audio), speech[: size_of(1.5, WIDEBAND)], WIDEBAND) > 0.8
    assert name == "deepgram" or len(ears.requests) == 1
    call.play(clip("question"))
    assert len(ears.connections) <= 1


@pytest.mark.parametrize("name", REMOTE_EARS)
def test_a_service_is_told_the_vocabulary_and_the_choices(place, bench, name):
    call = place("stt", name)
    call.type("choose")
    call.wait(2)
    call.play(clip("yes"))
    assert bench.services.ears.terms == ["tomorrow", "chorizo", "halloumi"]


@pytest.mark.parametrize("name", LOCAL_EARS + REMOTE_EARS)
def test_a_private_entry_is_heard_and_never_sent(place, bench, name):
    call = place("stt", name)
    call.type("pay")
    call.play(clip("six_digits"))
    assert ([each.data["digits"] for each in Data.get("entries")], bench.services.ears.audio) == (["482913"], b"")


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("name", REMOTE_EARS)
def test_the_local_recognizer_takes_over_for_a_turn(place, bench, name, fault, monkeypatch):
    with monkeypatch.context() as patch:
        if fault == "stall":
            patch.setattr(bench.parts("stt", name).recognizer, "timeout", 0.1)
        call = place("stt", name)
        bench.services.ears.fault = fault
        assert call.play(clip("question")).transcript == QUESTION
    bench.services.reset()
    bench.services.ears.texts += ["far away"] * 2  # the request that was given up on may yet take one
    assert "far away" in call.play(clip("question")).transcript


@pytest.mark.parametrize("name", LOCAL_EARS)
def test_a_local_recognizer_that_fails_is_apologized_for(place, bench, name, monkeypatch):
    call = place("stt", name)
    with monkeypatch.context() as patch:
        recognition = bench.parts("stt", name).recognizer.open(False)
        recognition.close()
        patch.setattr(type(recognition), "transcript", lambda *_: 1 / 0)
        assert call.play(clip("question")).audible == APOLOGY
    assert plain(call.play(clip("question")).transcript) == QUESTION


@pytest.mark.parametrize("name", LOCAL_MOUTHS + REMOTE_MOUTHS)
def test_a_reply_is_spoken_whole_at_the_lines_level(place, bench, name):
    call = place("tts", name, phone=True)
    reply = "Your order left today. It comes on Friday."
    assert call.type(f"say {reply}").audible == reply
    assert 1200 < loudness(bytes(call.agent_audio).strip(b"\0")[: size_of(1, call.rate)]) < 4000
    if name in REMOTE_MOUTHS:
        mouth, samples = bench.services.mouth, to_samples(call.agent_audio)
        assert (" ".join(mouth.texts), mouth.requests[-1], len(mouth.connections) <= 1) == (
            reply,
            {"voice": "ada"},
            True,
        )
        assert np.abs(np.fft.rfft(samples)).argmax() * call.rate / len(samples) == pytest.approx(440, abs=5)


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("name", REMOTE_MOUTHS)
def test_the_local_voice_takes_over_for_a_reply(place, bench, name, fault, monkeypatch):
    call, reply = place("tts", name), f"This one has a {fault} in it. This one follows the {fault}."
    with monkeypatch.context() as patch:
        if fault == "stall":
            patch.setattr(bench.parts("tts", name).voice._renderers[0], "_timeout", 0.1)
        bench.services.mouth.fault = fault
        turn = call.type(f"say {reply}")
    assert (turn.audible, turn.metadata) == (reply, {})
    assert not any("follows" in text for text in bench.services.mouth.texts)
    bench.services.mouth.fault = None
    assert call.type(f"say {reply}").audible == reply
    assert any("follows" in text for text in bench.services.mouth.texts)


@pytest.mark.parametrize("name", LOCAL_MOUTHS)
def test_a_local_voice_that_fails_is_apologized_for(place, bench, name, monkeypatch):
    call = place("tts", name)
    with monkeypatch.context() as patch:
        patch.setattr(bench.parts("tts", name).voice.synthesizer, "synthesize", lambda _: 1 / 0)
        assert call.type("say It breaks.").audible == APOLOGY
    assert call.type("say It works.").audible == "It works."


@pytest.mark.parametrize("name", REMOTE_MOUTHS)
def test_an_interruption_stops_a_services_stream(place, bench, name):
    call, mouth = place("tts", name), bench.services.mouth
    mouth.fault, mouth.sent_before_fault_s = "stall", 6
    call.type(f"say {'and on ' * 25}and on.", wait=False)
    assert mouth.stalled.wait(30)
    call.type("stop")
    assert mouth.hung_up_on.wait(30)
    assert len(mouth.texts) <= 2
