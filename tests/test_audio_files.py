import io
import struct
import tracemalloc
import wave

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ringfence import RingfenceError
from ringfence_voice.audio.files import frame_of, read_audio
from ringfence_voice.audio.pcm import to_pcm, to_samples
from support import likeness, pcm_of

RATE = 8000
PCM = pcm_of("six_digits", RATE)
SPEECH = to_samples(PCM)
TAGS = b"LIST" + struct.pack("<I", 400) + b"INFO" + b"\x7f" * 396


def wav(*channels):
    with wave.open(file := io.BytesIO(), "wb") as out:
        out.setparams((len(channels), 2, RATE, 0, "NONE", ""))
        out.writeframes(to_pcm(np.stack(channels, axis=1)))
    return file.getvalue()


def with_length(content, size):
    return (
        content[:4]
        + struct.pack("<I", min(size + 36, 2**32 - 1))
        + content[8:40]
        + struct.pack("<I", size)
        + content[44:]
    )


@pytest.fixture(scope="module")
def heard(tmp_path_factory):
    def read(content):
        (path := tmp_path_factory.getbasetemp() / "recording").write_bytes(content)
        return b"".join(read_audio(path, RATE))

    return read


def encoded(format, codec, *tracks, rate=RATE):
    with av.open(file := io.BytesIO(), "w", format=format) as container:
        streams = [container.add_stream(codec, rate=rate, layout="mono") for _ in tracks]
        for stream, pcm in zip(streams, tracks, strict=True):
            container.mux(stream.encode(frame_of(pcm, RATE)) + stream.encode(None))
    return file.getvalue()


@given(st.integers(0, len(PCM) - 8) | st.sampled_from([0, len(PCM) // 2, len(PCM) * 2, 2**31 - 1, 2**32 - 1]))
def test_a_wav_is_heard_whole_whatever_length_its_header_gives(heard, size):
    assert heard(with_length(wav(SPEECH), size)) == PCM


@pytest.mark.parametrize("tags", [TAGS, TAGS * 2, b"TAG" + b"x" * 125, b"ID3\3\0" + b"x" * 500], ids=range(4))
def test_tags_after_the_sound_are_not_played(heard, tags):
    assert heard(wav(SPEECH) + tags) == PCM


def test_sound_that_cannot_be_reached_is_named(heard):
    with pytest.raises(RingfenceError, match="several files joined"):
        heard(wav(SPEECH) * 2)
    aiff = encoded("aiff", "pcm_s16be", PCM)
    assert heard(aiff) == PCM
    at = aiff.index(b"SSND") + 4
    with pytest.raises(RingfenceError, match="too short a length"):
        heard(aiff[:at] + struct.pack(">I", len(PCM) // 2) + aiff[at + 4 :])


@pytest.mark.parametrize(("channels", "used"), [(3, 2), (4, 2), (4, 3), (6, 3), (8, 7), (9, 4), (16, 11)])
def test_speech_on_any_one_channel_keeps_its_level(heard, channels, used):
    assert heard(wav(*(SPEECH * (each == used) for each in range(channels)))) == PCM


@pytest.mark.parametrize("signs", [(1, -1), (1, -1, 1, -1), (0, 0, 1, -1, 0, 0)])
def test_channels_in_opposite_phase_do_not_cancel(heard, signs):
    assert np.abs(to_samples(heard(wav(*(SPEECH * sign for sign in signs)))) - SPEECH).max() <= 1


def test_the_two_sides_of_a_call_are_averaged(heard):
    agent = np.resize(to_samples(pcm_of("question", RATE)), len(SPEECH))
    caller = to_samples(to_pcm(SPEECH - agent / 10))  # with an echo
    assert np.abs(to_samples(heard(wav(caller, agent))) - (caller + agent) / 2).max() <= 1


def test_a_silent_first_track_is_passed_over(heard):
    assert heard(encoded("matroska", "pcm_s16le", bytes(len(PCM)), PCM)) == PCM


def test_floats_on_the_scale_of_integers_are_not_clipped(heard):
    content = encoded("wav", "pcm_f32le", PCM)[: -len(PCM) * 2] + SPEECH.astype("<f4").tobytes()
    assert np.corrcoef(to_samples(heard(content)), SPEECH)[0, 1] > 0.999


def test_a_change_of_rate_within_a_file(heard):
    second = pcm_of("question", RATE)
    both = heard(encoded("adts", "aac", PCM, rate=16000) + encoded("adts", "aac", second, rate=44100))
    assert min(likeness(both, PCM, RATE), likeness(both, second, RATE)) > 0.9


@pytest.mark.slow
def test_a_long_file_is_never_in_memory(tmp_path):
    long = np.resize(SPEECH, 600 * RATE)
    (path := tmp_path / "long.wav").write_bytes(with_length(wav(long, -long), 0))
    tracemalloc.start()
    size, (_, peak) = sum(map(len, read_audio(path, RATE))), tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (size, peak < size / 10) == (len(long) * 2, True)
