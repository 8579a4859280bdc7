import contextlib
import json
import shutil
import socket
import wave

import av
import pytest

from ringfence import RingfenceError
from ringfence_voice.audio.files import frame_of, read_audio, write_audio
from ringfence_voice.audio.pcm import to_ulaw
from support import APOLOGY, ROOT, SCRIPTED, Server, apology_sound, clip, likeness, pcm_of, ringfence


def encode(path, codec, rate, layout):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=rate, layout=layout)
        container.mux(stream.encode(frame_of(pcm_of("question", 16000), 16000)) + stream.encode(None))
    return path


@pytest.mark.slow
def test_recordings_of_every_kind_make_json_lines_and_a_reply_file(tmp_path, ringfence_simulator):
    (raw := tmp_path / "raw.ulaw").write_bytes(to_ulaw(pcm_of("question", 8000)))
    kinds = [
        ("a b:c.wav", "pcm_s24le", 96000, "5.1"),
        ("float.wav", "pcm_f32le", 11025, "mono"),
        ("phone.wav", "pcm_mulaw", 8000, "mono"),
        ("é.MP3", "libmp3lame", 44100, "stereo"),
        ("a.ogg", "libopus", 48000, "stereo"),
        ("a.flac", "flac", 22050, "mono"),
        ("a.m4a", "aac", 44100, "stereo"),
    ]
    files = [encode(tmp_path / name, *how) for name, *how in kinds]
    done = ringfence("call", *files, raw, clip("outage"), "--agent", SCRIPTED, "--json", "--out", tmp_path / "out.wav")
    *answered, failed = map(json.loads, done.stdout.splitlines())
    assert [turn["transcript"].endswith("do you open tomorrow") for turn in answered] == [True] * 8
    assert (failed["reply"], failed["metadata"]) == (APOLOGY, {"failedPreprocessor": "flaky-guard", "failClosed": True})
    assert failed["timings"]["wait"] > failed["timings"]["pause"] > 0
    assert "in flaky_guard" in done.stderr and "it raised ConnectionError" in done.stderr
    with wave.open(str(tmp_path / "out.wav")) as out:
        assert likeness(out.readframes(out.getnframes()), apology_sound(ringfence_simulator, 16000), 16000) > 0.85


@pytest.mark.parametrize("recognizer", ["vosk", "moonshine"])
def test_the_demo_call(recognizer):
    clips = map(clip, ("order_status", "refund_no_number", "outage"))
    model = {"RINGFENCE_STT_MODEL": ""} if recognizer == "moonshine" else {}
    lines = ringfence("call", *clips, "--stt", recognizer, **model).stdout
    assert "Order 482913 has shipped" in lines
    assert "[blocked by order-id-guard]" in lines
    assert '[failed closed: {"failedPreprocessor": "fraud-check", "failClosed": true}]' in lines


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b"", "is empty"),
        (b"not audio at all" * 100, "corrupt, or not audio"),
        (clip("yes").read_bytes()[:44], "holds no sound"),
        (b"ffconcat version 1.0\nfile other.wav\n", "corrupt, or not audio"),
    ],
    ids=range(5),
)
@pytest.mark.slow
def test_a_bad_recording_is_named_and_the_old_reply_file_is_kept(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "bad.wav").write_bytes(content)
    (tmp_path / "other.wav").write_bytes(clip("yes").read_bytes())
    (tmp_path / "out.wav").write_text("older")
    done = ringfence("call", clip("yes"), "bad.wav", "--out", "out.wav", cwd=tmp_path)
    assert (done.returncode, done.stdout, (tmp_path / "out.wav").read_text()) == (1, "", "older")
    assert "bad.wav" in done.stderr and cause in done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize("name", ["a.wav", "a.mp3", "a.flac", "a.ogg", "a.m4a"])
def test_reply_files_of_every_kind(tmp_path, name):
    with write_audio(tmp_path / name, 8000) as write:
        write(pcm_of("question", 8000))
    assert likeness(b"".join(read_audio(tmp_path / name, 8000)), pcm_of("question", 8000), 8000) > 0.9
    with pytest.raises(RingfenceError, match="No such file"), write_audio(tmp_path / "missing" / name, 8000):
        pass


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing.py:agent"], "There is no file missing.py. Python files in that folder: broken.py, good.py."),
        (["broken.py:agent"], "No module named 'nowhere'"),
        (["good.py:agnet"], "no Agent named 'agnet'. It has: agent."),
        (["good:agent", "--stt-model", "nowhere"], "The Vosk model nowhere is not a folder"),
        (["good.py", "--stt", "siri"], "--stt must be one of"),
        (["good.py", "--voice", "nobody"], "there is no voice 'nobody'"),
        (["good.py", "--max-calls", "many"], "--max-calls cannot be 'many'"),
        (["good.py", "--public-url", "voice.example.com"], "--public-url must look like"),
    ],
)
@pytest.mark.slow
def test_a_server_that_cannot_start_says_why(tmp_path, arguments, cause):
    (tmp_path / "broken.py").write_text("import nowhere")
    (tmp_path / "good.py").write_text("\ufefffrom ringfence import Agent\r\nagent = Agent(model=str)\r\n")
    done = ringfence("serve", *arguments, "--port", "0", cwd=tmp_path)
    assert (done.returncode, cause in done.stderr) == (1, True), done.stderr


def test_a_busy_port_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"port {port}: Address already in use" in ringfence("demo", RINGFENCE_PORT=str(port)).stderr


def test_engines_of_ones_own_and_prints_that_stay_out_of_the_json(tmp_path):
    (tmp_path / "mine.py").write_text("""
from ringfence import Agent, PreProcessor, Proceed
from ringfence_voice.speech import BatchRecognizer, Transcript
print("importing")
class Ears(BatchRecognizer):
    language = "sv"
    def transcribe(self, pcm): return Transcript("for to ate")
class Mouth:
    sample_rate = 8000
    def synthesize(self, text): yield bytes([0, 16, 0, 240]) * 4000
ears, mouth = Ears(), Mouth()
agent = Agent(model=lambda c: print("asked") or "ok",
              pre_processors=[PreProcessor(name="a", execute=lambda *_: print("hi") or Proceed())])
""")
    engines = ["--stt", "mine.py:ears", "--tts", "mine.py:mouth"]
    done = ringfence("call", clip("question"), "--agent", "mine.py", *engines, "--json", cwd=tmp_path)
    assert (json.loads(done.stdout)["transcript"], done.stderr.count("importing")) == ("for to ate", 2)


@pytest.mark.slow
def test_the_demo_keeps_the_store_that_it_was_released_with(tmp_path):
    (tmp_path / ".ringfence").mkdir()
    store = shutil.copy(ROOT / "tests/stores/format_0001.db", tmp_path / ".ringfence/ringfence_voice.order_line.db")
    ringfence("call", clip("order_status"), cwd=tmp_path, RINGFENCE_STORE="")
    logs = ringfence("logs", "--agent", "ringfence_voice.order_line:agent", cwd=tmp_path, RINGFENCE_STORE="").stdout
    assert ("order-id-guard" in logs, list(tmp_path.rglob("*.db"))) == (True, [store])
    with contextlib.chdir(tmp_path), Server(tmp_path, agent=None, RINGFENCE_STORE="") as demo:
        assert str(store) in demo.banner
