"""Callers in noisy rooms, and lines that send the agent's voice back. All the speech here is synthesized."""

import numpy as np
import pytest

from agents.scripted import SPEECH
from ringfence import Pacing, Phrases
from ringfence_voice import Transcript
from ringfence_voice.audio.pcm import PHONE_BAND, WIDEBAND, resample, to_pcm, to_samples
from ringfence_voice.call import events as e
from ringfence_voice.call.floor import Floor
from ringfence_voice.listening.echo.canceller import EchoCanceller
from ringfence_voice.listening.levels import LevelMeter
from support import SCRIPTED, clip, pcm_of

QUESTION = "what time do you open tomorrow"


def clatter(seconds, rate):
    """Dishes: ringing knocks, several a second, over a fan."""
    random, time = np.random.default_rng(1), np.arange(rate // 4) / rate
    track = random.normal(0, 60, (seconds + 1) * rate)
    for at in random.integers(seconds * rate, size=7 * seconds):
        ring = sum(np.sin(2 * np.pi * hertz * time) for hertz in random.uniform(500, 3500, 3))
        track[at : at + len(time)] += 900 * (ring + random.normal(size=len(time))) * np.exp(-30 * time)
    return track[: seconds * rate]


@pytest.mark.parametrize("lead_s", [1, 1.8, 2.6])
def test_speech_over_clatter_is_heard_whole_and_answered_while_it_goes_on(dial, lead_s):
    call = dial(SCRIPTED, phone=True)
    room, speech = clatter(8, call.rate), to_samples(pcm_of("question", call.rate))
    room[round(lead_s * call.rate) :][: len(speech)] += speech
    call.send(to_pcm(room))
    (turn,) = call.turns
    words = turn.transcript.split()  # Vosk alone mistakes a word under a knock, so it is the ends that count
    assert (words[:3], words[-1], turn.outcome) == (["what", "time", "do"], "tomorrow", "answered")


@pytest.fixture
def slow_to_find_words(ringfence_simulator, monkeypatch):
    """A recognizer that has nothing but fillers to show until the pause, as Vosk has for slow spelling."""

    class Ears:
        def __init__(self, phone_band):
            self.seconds = 0

        def feed(self, pcm):
            self.seconds += len(pcm) / 2 / WIDEBAND

        def words_so_far(self):
            return "ah oh"

        def transcript(self, expect):
            return Transcript("r o w e" if self.seconds > 5 else "r o")

        def next_utterance(self):
            self.seconds = 0

        close = next_utterance

    monkeypatch.setattr(ringfence_simulator.speech.recognizer(), "open", Ears)


def test_slow_spelling_is_not_taken_for_music(dial, slow_to_find_words):
    call = dial(SCRIPTED)
    call.play((pcm_of("yes", call.rate) + bytes(call.rate // 8)) * 7)
    assert [turn.transcript for turn in call.turns] == ["r o w e"]


def test_speech_that_we_stop_listening_to_is_asked_for_again(dial, slow_to_find_words):
    call = dial(SCRIPTED)
    call.play(pcm_of("question", call.rate)[4800:-4800] * 3)
    assert (call.turns, call.audible) == ([], Phrases().repeat)


def test_the_end_of_a_turn_that_cannot_be_made_out_is_asked_for_after_the_reply():
    floor = Floor(Pacing(), 0)
    script = [e.SpeechStarted(0), e.SpeechEnded("words", "send it"), e.SpeechStarted(0), e.SpeechEnded("unclear")]
    script += [e.ReplyStarted(1), e.VoiceStarted(), e.TurnSettled(1), e.VoiceFinished(), e.Committed(1), e.TimePassed()]
    asked = [e.SayPhrase("repeat") in floor.handle(event, step / 4) for step, event in enumerate(script)]
    assert asked == [False] * 8 + [True, False]


@pytest.mark.parametrize("interruptible", [True, False])
def test_a_caller_who_speaks_as_the_greeting_begins_is_heard_whole(dial, write_agent, interruptible):
    greet = f"lambda call: call.say({SPEECH[:100]!r}, interruptible={interruptible})"
    call = dial(write_agent(f"agent = Agent(model=lambda _: 'Good.', on_call_start={greet})"), phone=True, wait=False)
    call.send(bytes(call.rate // 2) + to_pcm(to_samples(pcm_of("six_digits", call.rate)) / 2))
    call.wait()
    assert [turn.transcript for turn in call.turns] == ["482913"]


@pytest.mark.parametrize(("level", "delay"), [(0, 0.03), (-6, 0.2), (-30, 0.9), (-12, 2.5)])
def test_echo_makes_no_turn_and_hides_no_interruption(dial, level, delay):
    call = dial(SCRIPTED, phone=True, echo_db=level, echo_delay=delay)
    call.type("speech", wait=False)
    call.interrupt(clip("question"), after=4)
    call.wait(3)
    assert [turn.transcript for turn in call.turns] == ["speech", QUESTION]
    assert call.audible.startswith("This is sentence number 1 of a rather long reply.")


@pytest.mark.parametrize("echo_db", [None, -10])
@pytest.mark.parametrize("choice", ["my last payment", "a new order"])  # the voice model hears no voice in the second
def test_a_caller_who_repeats_a_choice_in_the_agents_own_voice_is_heard(dial, ringfence_simulator, echo_db, choice):
    call = dial(SCRIPTED, phone=True, echo_db=echo_db, model=lambda _: f"Is it about billing, or {choice}?")
    voice = ringfence_simulator.speech.synthesizer()
    spoken = resample(to_samples(b"".join(voice.synthesize(f"{choice}."))), voice.sample_rate, call.rate)
    call.type("hello")
    assert call.play(to_pcm(spoken / 2)).transcript == choice


@pytest.mark.parametrize("rate", [PHONE_BAND, WIDEBAND])
def test_an_echo_that_is_filtered_distorted_and_moved_is_still_removed(rate):
    played, size = to_samples(pcm_of("address", rate) * 3)[: 8 * rate], rate // 50
    path = np.random.default_rng(0).normal(size=rate // 100) * np.exp(-np.arange(rate // 100) * 800 / rate)
    echo = np.convolve(12000 * np.tanh(played / 12000), 0.4 * path / np.linalg.norm(path))
    echo = np.r_[np.zeros(rate // 2), echo[: 3 * rate], np.zeros(size + 7), echo[3 * rate :]][: len(played)]
    canceller, meter, left, taken_for_caller = EchoCanceller(rate), LevelMeter(rate), [], ""
    canceller.played(to_pcm(played), 0)
    for index, frame in enumerate(echo[: len(echo) // size * size].reshape(-1, size), 1):
        left.append(canceller.cancel(to_pcm(frame), index / 50))
        level = meter.level(left[-1])
        taken_for_caller += "x" if not canceller.is_echo(level, in_utterance=True) and level > 31 else " "
    assert "xxx" not in taken_for_caller[75:]
    assert to_samples(b"".join(left[200:])).std() < echo[200 * size :].std() / 4


def test_an_echo_delay_in_milliseconds_is_refused(dial):
    with pytest.raises(ValueError, match="`echo_delay` is in seconds"):
        dial(SCRIPTED, echo_db=-10, echo_delay=200)
