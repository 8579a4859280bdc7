import os
import zipfile
from pathlib import Path

import pytest

from ringfence import RingfenceError
from ringfence_voice.audio.pcm import resample, to_pcm, to_samples
from ringfence_voice.call.settings import SpeechSettings
from ringfence_voice.call.speech_engines import SpeechEngines
from ringfence_voice.common import downloads
from ringfence_voice.stt.vosk.engine import Vosk
from ringfence_voice.tts.piper import Piper
from ringfence_voice.tts.pyttsx3.engine import Pyttsx3
from support import SCRIPTED, clip, loudness


def test_piper_is_understood(dial):
    piper = Piper(steady=True)
    samples = to_samples(b"".join(piper.synthesize("The weather is fine today.")))
    assert "weather is fine" in dial(SCRIPTED).play(to_pcm(resample(samples, piper.sample_rate, 16000))).transcript


def test_pyttsx3_speaks_each_text_in_turn_and_comes_back_from_a_crash():
    voice = Pyttsx3(language="de")
    try:
        sizes = [len(voice.synthesize(text)[0]) for text in ["Ja.", "Das ist ein viel längerer Satz."] * 100]
        assert max(sizes[::2]) * 2 < min(sizes[1::2])
        voice._host.kill()
        voice._host.wait()
        assert loudness(voice.synthesize("Wieder da.")[0]) > 500
    finally:
        voice.close()


@pytest.mark.parametrize(("folder", "language"), [("model", "en"), ("vosk-model-small-de-0.15", "de")])
def test_a_vosk_models_language(tmp_path, folder, language):
    (tmp_path / folder).symlink_to(os.environ["RINGFENCE_STT_MODEL"])
    assert Vosk(tmp_path / folder).language == language


@pytest.mark.slow
def test_other_callers_do_not_make_vosk_mishear(dial):
    for _ in range(6):  # nobody hangs up
        other = dial(SCRIPTED, phone=True)
        for _ in range(3):
            other.play(clip("question"))
        assert dial(SCRIPTED, phone=True).play(clip("refund_no_number")).transcript == "i would like a refund please"


def test_without_its_model_vosk_fails_by_name_and_auto_falls_back_aloud(monkeypatch, caplog):
    def refuse(*_):
        raise downloads.ModelUnavailable("Cannot download it.")

    monkeypatch.setattr("ringfence_voice.stt.vosk.engine.fetch_folder", refuse)
    monkeypatch.delenv("RINGFENCE_STT")
    monkeypatch.delenv("RINGFENCE_STT_MODEL")
    with pytest.raises(RingfenceError, match="--stt-model"):
        SpeechEngines(SpeechSettings(stt="vosk")).recognizer()
    assert type(SpeechEngines(SpeechSettings()).recognizer()).__name__ == "Moonshine"
    assert "Moonshine will listen instead" in caplog.text


def test_a_broken_download_leaves_nothing_and_a_good_one_happens_once(tmp_path, monkeypatch):
    fetched = []

    def download(repository, name, local_dir):
        fetched.append(path := Path(local_dir) / name)
        path.parent.mkdir(parents=True, exist_ok=True)
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("model/first", "whole")
            archive.writestr("model/second", "weights")
        if len(fetched) == 1:
            path.write_bytes(path.read_bytes().replace(b"weights", b"garbled"))

    monkeypatch.setenv("RINGFENCE_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    with pytest.raises(RingfenceError, match="Cannot unpack"):
        downloads.fetch_folder("owner/repo", "en/model.zip")
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
    for _ in range(2):
        assert (downloads.fetch_folder("owner/repo", "en/model.zip") / "second").read_text() == "weights"
    assert len(fetched) == 2


def test_espeak_reads_no_further_than_the_text():
    """A sentence rarely lies near the end of its memory. This one always does."""
    voice = Pyttsx3()
    try:
        assert len(voice.synthesize("Hello." + "\0" * 300_000)[0]) == pytest.approx(
            len(voice.synthesize("Hello.")[0]), rel=0.2
        )
    finally:
        voice.close()
