"""Calls through the real wyoming-piper and wyoming-faster-whisper, which get a Python of their own."""

import socket
import subprocess
import sys
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import pytest

from programs import running
from ringfence_voice import Expect, WyomingRecognizer, WyomingSynthesizer
from ringfence_voice.audio.pcm import WIDEBAND
from ringfence_voice.common.downloads import cache_folder
from ringfence_voice.common.engine_calls import Blocking
from ringfence_voice.testing.simulator import Simulator
from ringfence_voice.tts.piper import DEFAULT_VOICE, voice_files
from ringfence_voice.tts.voice import Voice
from support import clip, free_port

pytestmark = pytest.mark.peers
PACKAGES = ["wyoming-piper==2.5.2", "wyoming-faster-whisper==3.8.1", "safetensors"]
PACKAGES += ["av<19"]  # which drops an option that faster-whisper passes
REPLY = "We open at nine in the morning. We close at five."


def installed():
    folder = cache_folder() / "tests" / "wyoming"
    python, stamp = folder / "bin" / "python", folder / "installed"
    if not (stamp.exists() and stamp.read_text() == " ".join(PACKAGES)):
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", "--no-compile", *PACKAGES], check=True)
        subprocess.run([python, Path(__file__).with_name("convert_whisper.py"), folder / "whisper"], check=True)
        stamp.write_text(" ".join(PACKAGES))
    return folder


def wait_until_listening(process, port):
    deadline = time.monotonic() + 240
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), closing(socket.create_connection(("127.0.0.1", port))):
            return
        time.sleep(0.1)
    pytest.fail(process.log.read_text())


@pytest.fixture(scope="module")
def urls(tmp_path_factory):
    home, urls = installed(), {}
    whisper = ["--model", home / "whisper", "--local-files-only", "--beam-size", 1, "--cpu-threads", 1]
    servers = {
        "stt": ["wyoming_faster_whisper", *whisper],
        "tts": ["wyoming_piper", "--voice", voice_files(DEFAULT_VOICE)[0]],
    }
    with ExitStack() as held:
        for kind, arguments in servers.items():
            folder, port = tmp_path_factory.mktemp(kind), free_port()
            urls[kind] = f"tcp://127.0.0.1:{port}"
            arguments += ["--uri", urls[kind], "--data-dir", folder]
            server = running(folder, "env", home / "bin/python", "-m", *arguments)
            wait_until_listening(held.enter_context(server), port)
        yield urls


def test_a_call_is_heard_by_whisper_and_answered_by_piper(urls, ringfence_speech, write_agent, monkeypatch):
    monkeypatch.setattr("ringfence_voice.listening.listener.STUCK_AFTER_S", 200)  # the machine may be busy
    choices = {"stt": "wyoming", "stt_url": urls["stt"], "tts": "wyoming", "tts_url": urls["tts"]}
    settings = ringfence_speech.model_copy(update=choices | {"service_timeout": 100, "local_tts": "off"})
    with Simulator(settings) as simulator:
        call = simulator.dial(write_agent(f"agent = Agent(model=lambda _: {REPLY!r})"), phone=True)
        try:
            turn = call.play(clip("question"))
            assert (turn.transcript, turn.audible) == ("What time do you open tomorrow?", REPLY)
            assert "482913" in call.play(clip("order_status")).transcript.replace("-", "").replace(",", "")
        finally:
            call.hang_up()


def test_what_piper_says_is_what_whisper_hears(urls):
    text = "Thank you for calling. The weather is fine today."
    with closing(Voice(WyomingSynthesizer(urls["tts"]), "en", text, service_timeout=100)) as voice:
        sound = voice.apology(WIDEBAND)
    heard = Blocking(WyomingRecognizer(urls["stt"]), 100).transcribe(sound, Expect(vocabulary=["weather"]))
    assert "weather is fine" in heard.text.lower()
