"""Keys as tones. The tones are synthesized."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from key_tones import KEYS, keyed
from ringfence_voice.audio.dtmf import ToneDetector
from ringfence_voice.audio.files import read_audio
from ringfence_voice.audio.pcm import to_pcm, to_samples
from ringfence_voice.call.key_tones import KeyTones
from ringfence_voice.listening.listener import Listener
from support import FIXTURES, SCRIPTED, noise

PRESSED = KEYS + "5500"


def hear(pcm, rate=8000, size=None, thorough=False):
    detector, size = ToneDetector(rate), size or rate // 25
    heard = [detector.hear(pcm[at : at + size], thorough) for at in range(0, len(pcm), size)]
    return b"".join(each[0] for each in heard), "".join(each[1] for each in heard)


@pytest.mark.parametrize("rate", [8000, 16_000])
def test_what_must_be_a_key_is_one_and_what_must_not_is_not(rate):
    for options in [
        *({"on": 0.04, "off": 0.04}, {"on": 0.5}, {"dbm": -40}, {"dbm": -4}, {"twist": -8}, {"twist": 4}, {"snr": 12}),
        *({"detune": (low, high)} for low in (-0.015, 0.015) for high in (-0.015, 0.015)),
    ]:
        assert hear(keyed(PRESSED, rate, **options), rate)[1] == PRESSED, options
    for options in [{"on": 0.022}, {"dbm": -55}, {"twist": 16}, {"detune": (0.035, 0)}, {"detune": (0, -0.035)}]:
        assert hear(keyed(PRESSED, rate, **options), rate)[1] == "", options


def test_a_dropout_or_a_lost_packet_does_not_make_one_key_two():
    for start, size in [(at, 160) for at in range(6400, 6560, 20)] + [(6400, 320)]:
        pcm = bytearray(keyed("7", on=0.3))
        pcm[start : start + size] = bytes(size)
        assert hear(bytes(pcm))[1] == "7"


@pytest.mark.parametrize("rate", [8000, 16_000])
def test_speech_is_no_key_and_passes_untouched_and_undelayed(rate):
    speech = b"".join(pcm for path in sorted(FIXTURES.glob("*.wav")) for pcm in read_audio(path, rate))
    assert hear(speech, rate) == (speech, "")


@settings(max_examples=60)
@given(st.text(KEYS, max_size=4), st.integers(20, 2000), st.sampled_from([0.021, 0.04, 0.1]), st.integers(0, 99))
def test_in_pieces_of_any_size_the_keys_are_the_same_and_thoroughness_leaves_no_trace(keys, samples, on, seed):
    pcm = keyed(keys, on=on, seed=seed)
    left, heard = hear(pcm, size=2 * samples, thorough=True)
    assert (heard, any(left), len(pcm) - len(left)) == (keys * (on > 0.03), False, 960)


def test_a_key_that_comes_as_both_a_tone_and_an_event_counts_once():
    def keys_from(pcm, events):
        tones, keys = KeyTones(8000), []
        for frame in range(len(pcm) // 320 + 100):
            keys += tones.hear(pcm[frame * 320 :][:320].ljust(320, b"\0"), frame / 50, private=False)[1]
            keys += [key for key in events.get(frame, "") if tones.is_new_event(key, frame / 50)]
        return "".join(keys)

    for lag in (-3, 0, 2, 5, 30):  # in frames: events may come first, or several keys late
        assert keys_from(keyed("1121"), {15 + 8 * at + lag: key for at, key in enumerate("1121")}) == "1121"
    assert keys_from(keyed("4", on=5), {270: "4", 300: "4"}) == "44"  # the event comes when the key is let go


@pytest.mark.parametrize("snr", [None, 25])
def test_tones_are_a_keyed_turn_and_not_speech(dial, snr):
    call = dial(SCRIPTED, phone=True)
    call.type("input")
    pcm = keyed("482913#", call.rate, snr=snr)
    call.send(pcm[: call.rate // 2] * 8 + pcm + pcm[: call.rate // 2] * 8)
    call.wait()
    assert [(turn.transcript, turn.metadata["input"]["source"]) for turn in call.turns[1:]] == [("482913", "keyed")]


def test_the_tones_of_a_private_entry_reach_no_recognizer(dial, monkeypatch):
    fed, feed = bytearray(), Listener.feed
    call = dial(SCRIPTED, phone=True)
    call.type("pin")
    monkeypatch.setattr(Listener, "feed", lambda self, pcm, now: (fed.extend(pcm), feed(self, pcm, now)))
    tones = to_samples(keyed("4821", call.rate))
    turn = call.play(to_pcm(tones + to_samples(noise(len(tones) / call.rate + 1, call.rate, 20))[: len(tones)]))
    assert (turn.reply, "4821" in repr(call.events), len(fed) > 2 * len(tones)) == ("That is right.", False, True)
    assert np.abs(to_samples(fed)).max() < 150
