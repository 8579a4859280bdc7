"""What both peers share: Vosk, the voice, and Twilio's webhook. Neither ships a service for Vosk or pyttsx3.

Models load once, and all decoding and synthesis is off the event loop.
"""

import argparse
import asyncio
import gc
import json
import os
import subprocess
import sys
import tempfile
import wave
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import soxr
import uvicorn
import vosk
from fastapi import FastAPI, Response, WebSocket

PHONE_RATE, VOSK_RATE = 8000, 16000
BATCH_BYTES = VOSK_RATE // 10 * 2  # 100 ms
MODEL = {"base_url": os.environ["MODEL_URL"], "api_key": "unused"}
PYTTSX3_HOST = Path(__file__).parents[3] / "voice/ringfence_voice/tts/pyttsx3/host.py"


class Pyttsx3:
    """Through Ringfence's own host process, so the voice and its cost are the same."""

    threads = 1

    def __init__(self) -> None:
        self._file = tempfile.mkstemp(".wav")[1]
        command = [sys.executable, "-P", PYTTSX3_HOST, self._file, "", "en"]
        self._host = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def say(self, text: str) -> tuple[np.ndarray, int]:
        print(json.dumps(text), file=self._host.stdin, flush=True)
        if problem := json.loads(self._host.stdout.readline()):
            raise RuntimeError(f"pyttsx3 failed: {problem}")
        with wave.open(self._file) as sound:
            return np.frombuffer(sound.readframes(-1), np.int16), sound.getframerate()


class Piper:
    threads = 2

    def __init__(self, file: str) -> None:
        import onnxruntime
        from piper import PiperConfig, PiperVoice

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # it has one core
        config = PiperConfig.from_dict(json.loads(Path(f"{file}.json").read_bytes()))
        self._voice = PiperVoice(onnxruntime.InferenceSession(file, options), config)

    def say(self, text: str) -> tuple[np.ndarray, int]:
        pieces = [piece.audio_int16_array for piece in self._voice.synthesize(text)]
        return np.concatenate(pieces), self._voice.config.sample_rate


_parser = argparse.ArgumentParser()
_parser.add_argument("--port", type=int, required=True)
_parser.add_argument("--stt-model", required=True)
_parser.add_argument("--voice", help="Piper's .onnx file; without one, pyttsx3 speaks")
_options = _parser.parse_args()
_vosk_model = vosk.Model(_options.stt_model)
_voice = Piper(_options.voice) if _options.voice else Pyttsx3()
_voice_threads = ThreadPoolExecutor(_voice.threads)


async def speak(text: str) -> bytes:
    """As PCM at the phone's rate."""
    samples, rate = await asyncio.wrap_future(_voice_threads.submit(_voice.say, text))
    return soxr.resample(samples, rate, PHONE_RATE).tobytes()


class Recognizer:
    """One call's. It decodes while the caller speaks, so that little is left to do when they stop."""

    def __init__(self) -> None:
        self._kaldi = vosk.KaldiRecognizer(_vosk_model, VOSK_RATE)
        self.backlog = bytearray()

    async def catch_up(self) -> str:
        """The words of a phrase, if Vosk itself has just found its end."""
        return await self._decode(finish=False) if len(self.backlog) >= BATCH_BYTES else ""

    async def finish(self) -> str:
        return await self._decode(finish=True)

    async def _decode(self, finish: bool) -> str:
        pcm, self.backlog = bytes(self.backlog), bytearray()

        def run() -> str:
            phrase = json.loads(self._kaldi.Result())["text"] if self._kaldi.AcceptWaveform(pcm) else ""
            rest = json.loads(self._kaldi.FinalResult())["text"] if finish else ""
            return f"{phrase} {rest}".strip()

        return await asyncio.to_thread(run)


def serve(take_call: Callable[[WebSocket, str, Recognizer], Awaitable[None]]) -> None:
    app = FastAPI()
    app.get("/healthz")(lambda: "ok")
    stream = f'<Stream url="ws://127.0.0.1:{_options.port}/media"><Parameter name="token" value=""/></Stream>'
    twiml = f"<Response><Connect>{stream}</Connect></Response>"
    app.post("/twilio/voice")(lambda: Response(twiml, media_type="application/xml"))

    @app.websocket("/media")
    async def media(socket: WebSocket) -> None:
        await socket.accept()
        while "start" not in (message := await socket.receive_json()):
            pass
        await take_call(socket, message["start"]["streamSid"], await asyncio.to_thread(Recognizer))

    _voice.say("A voice that cannot speak fails now.")
    gc.freeze()
    uvicorn.run(app, host="127.0.0.1", port=_options.port, log_level="warning")
