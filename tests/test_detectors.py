"""Speech and turn detectors from a user's file, and what very short answers are taken for."""

import sys
from contextlib import ExitStack

import numpy as np
import pytest

from ringfence import Phrases, RingfenceError
from ringfence_voice import BatchRecognizer, SpeechSettings, Transcript
from ringfence_voice.audio.pcm import to_pcm, to_samples
from ringfence_voice.call.speech_engines import load_detectors
from ringfence_voice.testing.simulator import Simulator
from support import SCRIPTED, clip, noise, pcm_of

QUESTION = "what time do you open tomorrow"
DETECTORS = """
import numpy as np

class Loudness:
    def __init__(self, answer): self.answer = answer
    def open(self, rate): return self
    def is_speech(self, frame): return self.answer(np.frombuffer(frame.pcm, np.int16).std())

class Unopenable:
    def open(self, rate): raise OSError

class Timer:
    def __init__(self, answer): self.endpointing_delay = answer

loud_only = Loudness(lambda rms: rms > 300)
raising_at_speech = Loudness(lambda rms: rms > 300 and 1 / 0)
giving_a_chance = Loudness(lambda rms: 0.01)
unopenable = Unopenable()
patient = Timer(lambda pause: 3 if pause.words[-1] == "tomorrow" and len(pause.pcm) > pause.rate else 0.2)
raising = Timer(lambda pause: {}[pause.text])
endless = Timer(lambda pause: float("inf"))
forgetful = Timer(lambda pause: None)
"""


@pytest.fixture
def dial_with(tmp_path):
    """Dials with the named objects of a user's file as settings."""
    with ExitStack() as stack:

        def place(source, **names):
            (tmp_path / "mine.py").write_text(source)
            stack.callback(sys.modules.pop, "ringfence_app_mine", None)
            settings = SpeechSettings(**{key: f"{tmp_path}/mine.py:{name}" for key, name in names.items()})
            call = stack.enter_context(Simulator(settings)).dial(SCRIPTED)
            stack.callback(call.hang_up)
            return call

        yield place


def test_a_users_speech_detector_decides_what_is_heard(dial, dial_with):
    call = dial_with(DETECTORS, vad="loud_only")
    whisper = to_pcm(to_samples(pcm_of("question", call.rate)) / 20)
    assert dial(SCRIPTED).play(whisper).transcript.endswith("do you open tomorrow")
    call.play(whisper)
    assert call.turns == []
    assert "tomorrow" in call.play(clip("question")).transcript


def test_a_users_turn_detector_decides_when_a_turn_ends(dial_with):
    call = dial_with(DETECTORS, turn_detector="patient")
    call.send(pcm_of("question", call.rate) + bytes(2 * 2 * call.rate))
    assert call.model_requests == []
    call.play(clip("wait"))
    assert call.model_requests == [[{"role": "user", "content": f"{QUESTION} wait stop"}]]


@pytest.mark.parametrize(
    ("setting", "name"),
    [("vad", name) for name in ("raising_at_speech", "giving_a_chance", "unopenable")]
    + [("turn_detector", name) for name in ("raising", "endless", "forgetful")],
)
@pytest.mark.slow
def test_the_default_takes_over_from_a_detector_that_fails(dial_with, caplog, setting, name):
    call = dial_with(DETECTORS, **{setting: name})
    turns = [call.play(clip("question")) for _ in range(2)]
    assert [(turn.transcript, turn.outcome) for turn in turns] == [(QUESTION, "answered")] * 2
    assert caplog.text.count("detector failed") == 1
    assert "tomorrow" not in caplog.text


def test_a_wrong_detector_is_named(tmp_path, fresh_imports):
    (tmp_path / "wrong.py").write_text(DETECTORS)
    with pytest.raises(RingfenceError, match=r"no TurnDetector named 'loud_only'\. It has: patient"):
        load_detectors(SpeechSettings(turn_detector=f"{tmp_path}/wrong.py:loud_only"))
    with pytest.raises(RingfenceError, match="--vad must be one of energy"):
        load_detectors(SpeechSettings(vad="silero"))


@pytest.fixture
def hearing(ringfence_simulator, monkeypatch):
    """Has the recognizer write a given word for any sound, since Vosk cannot be made to."""

    def hear_as(word, confidence):
        class Ears(BatchRecognizer):
            def transcribe(self, pcm):
                return Transcript(word, confidence)

        monkeypatch.setattr(ringfence_simulator.speech.recognizer(), "open", Ears().open)

    return hear_as


@pytest.mark.parametrize("choice", ["in", "up", "a", "it", "m"])
def test_an_expected_choice_is_never_noise(dial, write_agent, hearing, choice):
    source = (
        f"agent = Agent(model=lambda _: 'Good.', on_call_start=lambda call: call.expect_one_of([{choice!r}, 'out']))"
    )
    agent = write_agent(source)
    hearing(choice, 0.7)
    assert dial(agent).play(clip("yes")).transcript == choice
    hearing(choice, 0.2)
    doubted = dial(agent)
    doubted.play(clip("yes"))
    assert (doubted.turns, doubted.audible) == ([], Phrases().repeat)


@pytest.mark.parametrize(("word", "confidence"), [("to", 0.5), ("up", 0.95)])
def test_a_short_answer_is_a_turn_but_no_interruption(dial, hearing, word, confidence):
    hearing(word, confidence)
    call = dial(SCRIPTED)
    assert call.play(clip("yes")).transcript == word
    call.type("speech", wait=False)
    assert call.interrupt(clip("yes"), after=3).outcome == "none"


def test_words_found_in_a_sound_with_no_voice_do_not_interrupt(dial, hearing):
    hearing("well that", 0.8)
    call = dial(SCRIPTED)
    time = np.arange(call.rate // 2) / call.rate
    alarm = 3000 * (np.sin(2 * np.pi * 350 * time) + np.sin(2 * np.pi * 1050 * time))
    call.type("speech", wait=False)
    assert call.interrupt(to_pcm(alarm)).outcome == "none"
    assert call.audible.endswith("Shall I go on?")


@pytest.mark.parametrize(("word", "confidence", "is_voiced"), [("the", 1, True), ("up", 0.7, True), ("to", 1, False)])
def test_what_a_recognizer_makes_of_a_cough_is_no_turn(dial, hearing, word, confidence, is_voiced):
    hearing(word, confidence)
    call = dial(SCRIPTED)
    call.play(clip("yes") if is_voiced else noise(0.3, call.rate, 5000))
    assert (call.turns, call.audible) == ([], "")
