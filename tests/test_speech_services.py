"""The adapters one by one: the forms in which servers answer, URLs and keys, and the commands."""

import asyncio
import datetime
import io
import json
import ssl
import struct
import subprocess
import sys
import wave
from ipaddress import ip_address

import numpy as np
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from hypothesis import given
from hypothesis import strategies as st
from websockets.asyncio.server import serve

from ringfence import RingfenceError
from ringfence_voice import (
    CartesiaSynthesizer,
    DeepgramRecognizer,
    ElevenLabsSynthesizer,
    Expect,
    OpenAIRecognizer,
    OpenAISynthesizer,
    WyomingRecognizer,
)
from ringfence_voice.audio.files import write_audio
from ringfence_voice.audio.pcm import to_samples
from ringfence_voice.audio.streams import decoded
from ringfence_voice.common.engine_calls import ServiceFailure
from ringfence_voice.common.services import key_terms
from ringfence_voice.stt.whisper_text import transcript_of
from stand_in_speech import KEY, StandInSpeech, deepgram_result, sound_of, streaming_wav_header
from support import SCRIPTED, clip, free_port, ringfence

RATE, TEXT = 24_000, "twenty letters long."


def decode(data, content_type="", size=4096):
    async def pieces():
        for start in range(0, len(data), size):
            yield data[start : start + size]

    async def gather():
        return b"".join([pcm async for pcm in decoded(pieces(), content_type, RATE)])

    return asyncio.run(gather())


def wav(samples, rate, width=2, channels=1):
    with wave.open(file := io.BytesIO(), "wb") as sound:
        sound.setparams((channels, width, rate, 0, "NONE", ""))
        sound.writeframes(samples)
    return file.getvalue()


def check_tone(pcm):
    samples = to_samples(pcm)
    assert len(samples) == pytest.approx(RATE, rel=0.08)
    assert np.abs(np.fft.rfft(samples)).argmax() * RATE / len(samples) == pytest.approx(440, abs=3)
    assert samples.std() == pytest.approx(3600, rel=0.15)


def test_audio_is_read_in_each_form_that_servers_send(tmp_path):
    samples = to_samples(sound_of(TEXT, 44_100))
    floats = bytearray(wav((samples / 32768).astype("<f4").tobytes(), 44_100, 4))
    floats[20] = 3
    check_tone(decode(bytes(floats)))
    check_tone(decode(wav((samples.astype("<i4") << 16).repeat(2).tobytes(), 44_100, 4, 2)))
    check_tone(decode(wav((samples / 256 + 128).astype(np.uint8).tobytes(), 44_100, 1)))
    check_tone(decode(sound_of(TEXT, 22_050), "audio/pcm; rate=22050"))
    check_tone(decode(b"\xff\xff" + sound_of(TEXT, RATE), "application/octet-stream"))
    for suffix in (".mp3", ".flac", ".ogg"):
        with write_audio(path := tmp_path / f"tone{suffix}", 16_000) as write:
            write(sound_of(TEXT, 16_000))
        check_tone(decode(path.read_bytes(), "audio/mpeg"))


@given(st.integers(1, 300), st.sampled_from(["streamed", "whole", "tagged", "understated"]))
def test_a_wav_gives_its_samples_and_nothing_else_however_it_is_cut(size, kind):
    pcm = sound_of("a", RATE)[:200]
    whole, tag = wav(pcm, RATE), b"LIST" + struct.pack("<I", 8) + b"INFOtext"
    tagged = b"RIFF" + struct.pack("<I", len(whole) + len(tag) - 8) + whole[8:] + tag
    forms = {"streamed": streaming_wav_header(RATE) + pcm, "whole": whole, "tagged": tagged}
    assert decode(forms.get(kind) or wav(pcm[:50], RATE) + pcm[50:], size=size) == pcm


@pytest.mark.parametrize(
    "data",
    [wav(bytes(2000), RATE)[:-500], wav(b"", RATE)[:30], wav(bytes(20), 7), b"RIFF" * 9],
)
def test_damaged_audio_is_a_failure(data):
    with pytest.raises(ServiceFailure):
        decode(data)


def test_what_whisper_writes_for_no_speech_is_no_words():
    terms = ["refund", "cancel my order", "manager"]
    for text in (" [BLANK_AUDIO]", "(coughing)", "*door slams*", "♪♪", "Refund, cancel my order, manager."):
        assert transcript_of(text, terms).text == ""
    for text in ("Call (415) 555-0137.", "I want a refund (a full one).", "Press *72 then *"):
        assert transcript_of(text, terms).text == text
    assert transcript_of("Refund.", ["refund"]).text == "Refund."


def test_the_most_specific_terms_are_kept():
    assert key_terms(["a long example sentence", "refund", "yes", "no", "yes"], 20) == ["refund", "no", "yes"]


@pytest.mark.parametrize(
    ("given", "path"),
    [("", "/v1"), ("/v1/", "/v1"), ("/openai/v1", "/openai/v1"), ("/v1/audio/speech?api-version=1", "/v1")],
)
def test_a_url_may_have_any_of_its_path(given, path):
    server = "http://127.0.0.1:1"
    assert OpenAISynthesizer(server + given).request("")["url"] == f"{server}{path}/audio/speech"
    assert (
        ElevenLabsSynthesizer(f"{server}/v1", voice="a/b")
        .request("")["url"]
        .endswith(":1/v1/text-to-speech/a%2Fb/stream")
    )


@pytest.mark.parametrize(
    "url", ["127.0.0.1:80", "ftp://127.0.0.1", "http://me:hunter2@127.0.0.1", "http://127.0.0.1:x"]
)
def test_a_wrong_url_is_refused_and_not_shown(url):
    for adapter in (OpenAIRecognizer, WyomingRecognizer, CartesiaSynthesizer):
        with pytest.raises(RingfenceError, match=f"^{adapter.__name__} takes a URL that begins [a-z:/ ]+, with"):
            adapter(url)


def test_a_vendor_needs_its_key_and_no_key_is_shown(monkeypatch):
    monkeypatch.delenv("DEEPGRAM_API_KEY", raising=False)
    with pytest.raises(RingfenceError, match="Set DEEPGRAM_API_KEY"):
        DeepgramRecognizer().check_key()
    engine = DeepgramRecognizer("ws://127.0.0.1:1?key=hunter2", api_key=KEY)
    assert "hunter2" not in repr(engine) and KEY not in repr(engine)
    assert engine.failure("no", f"bad key '{KEY[:7]}***{KEY[-4:]}'.").service_says == "bad key [key]"


@pytest.mark.parametrize(
    ("url", "is_sent"),
    [
        ("", True),
        ("wss://api.eu.deepgram.com", True),
        ("ws://127.0.0.1:9000", True),
        ("ws://api.deepgram.com", False),
        ("wss://notdeepgram.com", False),
        ("wss://api.deepgram.com.example", False),
    ],
)
def test_a_vendors_variable_is_not_sent_to_other_hosts(monkeypatch, url, is_sent):
    monkeypatch.setenv("DEEPGRAM_API_KEY", KEY)
    assert DeepgramRecognizer(url).key == (KEY if is_sent else "")
    assert DeepgramRecognizer(url, api_key="mine").key == "mine"


def test_making_an_adapter_opens_nothing_and_loads_no_client():
    code = """import os, sys, threading, ringfence_voice as voice
engines = [getattr(voice, name)() for name in voice.__all__ if name.startswith(("OpenAI", "Wy", "Deep", "Ele", "Cart"))]
print(len(engines), threading.active_count())
print(*{"httpx2", "websockets", "vosk", "av", "onnxruntime"} & {*sys.modules})"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["7", "1"]


async def test_deepgram_may_answer_a_finalize_late_or_never():
    script = [
        [deepgram_result("four one", 0, 0.95)],  # reaches the pause, and is not marked as an answer
        [deepgram_result("", 0.95, 1, from_finalize=True), deepgram_result("five", 1, 1.5)],
    ]
    script[1].append(deepgram_result("six", 1.5, 2, from_finalize=True))

    async def answer(socket):
        async for message in socket:
            for result in script.pop(0) if message == json.dumps({"type": "Finalize"}) else ():
                await socket.send(json.dumps(result))
                await (await socket.ping())

    async with serve(answer, "127.0.0.1", 0) as server:
        recognition = await DeepgramRecognizer(f"ws://127.0.0.1:{server.sockets[0].getsockname()[1]}").open(False)
        for heard in ("four one", "four one five six"):
            await recognition.feed(bytes(32_000))
            assert [(await recognition.transcript(Expect())).text for _ in range(2)] == [heard] * 2
        await recognition.close()


def certificate_for_loopback(path):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=stand-in"), datetime.timedelta(1)
    draft = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    draft = draft.add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), False)
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(draft.sign(key, hashes.SHA256()).public_bytes(pem) + private)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(path)
    return context


async def test_a_tls_connection_is_made_ahead_of_the_request(tmp_path, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(path := tmp_path / "stand-in.pem"))
    with StandInSpeech(certificate_for_loopback(path)) as services:
        voice = CartesiaSynthesizer(services.url, api_key=KEY)
        await voice.warm()
        check_tone(b"".join([pcm async for pcm in voice.synthesize(TEXT)]))
        await voice.close()
        assert services.mouth.connections == services.warmed


def test_a_call_by_flags_and_the_vendors_variables():
    with StandInSpeech() as services:
        services.ears.texts.append("Far away.")
        flags = ["--stt", "deepgram", "--stt-url", services.url, "--tts", "elevenlabs", "--tts-url", services.url]
        flags += ["--voice", "ada", "--stt-service-model", "nova-2", "--local-stt", "off", "--agent", SCRIPTED]
        flags += ["--service-timeout", "8"]
        result = ringfence("call", clip("question"), "--json", *flags, DEEPGRAM_API_KEY=KEY, ELEVENLABS_API_KEY=KEY)
    assert (json.loads(result.stdout)["transcript"], result.stderr) == ("Far away.", "")
    assert (services.ears.requests[0]["model"], services.mouth.requests[-1]) == ("nova-2", {"voice": "ada"})


def test_doctor_shows_what_a_service_said_but_not_the_key():
    with StandInSpeech() as services:
        services.ears.fault = "refuse"
        flags = ["--stt", "openai", "--stt-url", services.url, "--tts", "openai", "--tts-url", services.url]
        result = ringfence("doctor", "--port", free_port(), "--local-stt", "off", *flags, OPENAI_API_KEY=KEY)
    assert "FAIL hearing: OpenAIRecognizer failed: it answered HTTP 401 (Incorrect API key provided" in result.stdout
    assert "ok   voice: OpenAISynthesizer speaks; Pyttsx3 speaks" in result.stdout
    assert KEY not in result.stdout + result.stderr


@pytest.mark.peers
def test_after_a_download_all_of_it_is_there_offline(tmp_path):
    flags, cache = ["--tts", "piper", "--second-stt", "auto"], {"RINGFENCE_CACHE": str(tmp_path)}
    result = ringfence("download", SCRIPTED, *flags, **cache)
    assert [line.split()[-1] for line in result.stdout.splitlines()[:3]] == ["Vosk", "Piper", "Moonshine"]
    offline = ringfence("download", SCRIPTED, *flags, **cache, HF_HUB_OFFLINE="1")
    assert (offline.stdout, offline.stderr) == (result.stdout, "")
    missing = ringfence("download", "--stt", "moonshine", **cache, RINGFENCE_STT_MODEL="", HF_HUB_OFFLINE="1")
    assert (missing.returncode, "Cannot download" in missing.stderr) == (1, True)
