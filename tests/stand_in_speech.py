"""Speech services on loopback, built from their documents and SDKs. They keep what they get, and can break."""

import asyncio
import io
import json
import struct
import threading
import wave
from dataclasses import dataclass, field

import numpy as np
from aiohttp import WSMsgType, web

from ringfence_voice.audio.pcm import to_pcm

KEY = "sk-stand-in-0123456789"
FAULTS = ("refuse", "stall", "drop", "garbage")
PIECE = 2401  # which ends within a sample


def sound_of(text, rate):
    """A second for every 20 characters: hiss, under a 440 Hz tone by which its rate can be told."""
    time = np.arange(len(text) * rate // 20) / rate
    hiss = np.random.default_rng(list(text.encode())).normal(0, 800, len(time))
    return to_pcm(5000 * np.sin(2 * np.pi * 440 * time) + hiss)


def streaming_wav_header(rate):
    unknown, form = b"\xff" * 4, struct.pack("<IHHIIHH", 16, 1, 1, rate, rate * 2, 2, 16)
    return b"RIFF" + unknown + b"WAVEfmt " + form + b"data" + unknown


@dataclass
class Side:
    """Recognition or synthesis."""

    fault: str | None = None
    requests: list = field(default_factory=list)  # each one's options
    connections: set = field(default_factory=set)
    audio: bytearray = field(default_factory=bytearray)
    texts: list = field(default_factory=list)  # to be heard, or that were spoken
    terms: list = field(default_factory=list)
    sent_before_fault_s: float = 0.3
    stalled: threading.Event = field(default_factory=threading.Event)
    hung_up_on: threading.Event = field(default_factory=threading.Event)

    def next_text(self):
        return self.texts.pop(0) if self.texts else ""


class StandInSpeech:
    def __init__(self, tls=None, delay_s=0.0):
        self.reset()
        self._tls, self._delay_s = tls, delay_s
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()

    def reset(self):
        self.ears, self.mouth, self.warmed = Side(), Side(), set()

    def url_of(self, name):
        return self.wyoming_url if name == "wyoming" else self.url + "/v1" * (name == "openai")

    async def _start(self):
        app = web.Application(client_max_size=1 << 24)
        app.router.add_post("/v1/audio/transcriptions", self._openai_transcription)
        app.router.add_post("/v1/audio/speech", self._openai_speech)
        app.router.add_post("/v1/text-to-speech/{voice}/stream", self._elevenlabs)
        app.router.add_post("/tts/bytes", self._cartesia)
        app.router.add_get("/v1/listen", self._deepgram)
        app.router.add_head("/", self._root)
        self._runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.01, access_log=None)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, ssl_context=self._tls).start()
        self.url = f"http{'s' * bool(self._tls)}://127.0.0.1:{self._runner.addresses[0][1]}"
        self._wyoming_server = await asyncio.start_server(self._wyoming, "127.0.0.1", 0)
        self.wyoming_url = f"tcp://127.0.0.1:{self._wyoming_server.sockets[0].getsockname()[1]}"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        async def stop():
            self._wyoming_server.close()
            await self._runner.cleanup()

        asyncio.run_coroutine_threadsafe(stop(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _root(self, request):
        self.warmed.add(request.transport.get_extra_info("peername"))
        return web.Response(status=404)

    def _admit(self, side, request, header, value):
        if request.method == "POST":
            side.connections.add(request.transport.get_extra_info("peername"))
        if request.headers.get(header) != value or side.fault == "refuse":
            raise web.HTTPUnauthorized(text=f"Incorrect API key provided: {request.headers.get(header)}")

    @staticmethod
    async def _break(side, request):
        try:
            if side.fault == "stall":
                side.stalled.set()
                await asyncio.Event().wait()
        except asyncio.CancelledError:
            side.hung_up_on.set()
            raise
        if side.fault == "drop":
            request.transport.close()

    async def _openai_transcription(self, request):
        ears, form = self.ears, await request.post()
        with form["file"].file as file, wave.open(io.BytesIO(file.read())) as sound:
            assert sound.getparams()[:3] == (1, 2, 16_000)
            ears.audio += sound.readframes(sound.getnframes())
        self._admit(ears, request, "Authorization", f"Bearer {KEY}")
        ears.requests.append({name: form[name] for name in ("model", "language")})
        ears.terms = form.get("prompt", "").split(", ")
        await asyncio.sleep(self._delay_s)
        await self._break(ears, request)
        if ears.fault:
            return web.Response(text="<html>Sign in</html>", content_type="text/html")
        return web.json_response({"text": f" {ears.next_text()}"})

    async def _deepgram(self, request):
        self._admit(self.ears, request, "Authorization", f"Token {KEY}")
        assert (request.query["encoding"], request.query["sample_rate"]) == ("linear16", "16000")
        socket, start, end = web.WebSocketResponse(), 0.0, 0.0
        await socket.prepare(request)
        async for message in socket:
            ears = self.ears
            if message.type == WSMsgType.BINARY:
                ears.connections.add(id(socket))
                ears.terms = request.query.getall("keyterm", [])
                ears.audio += message.data
                end += len(message.data) / 32_000
            elif message.json()["type"] == "Finalize" and end > start:
                ears.requests.append({name: request.query[name] for name in ("model", "language")})
                await asyncio.sleep(self._delay_s)
                await self._break(ears, request)
                if ears.fault:
                    await socket.send_str("<html>") if ears.fault == "garbage" else await socket.close(code=1011)
                    break
                await socket.send_json(deepgram_result("a guess", start, end, is_final=False))
                await socket.send_json(deepgram_result(ears.next_text(), start, end, from_finalize=True))
                start = end
        return socket

    async def _openai_speech(self, request):
        body = await request.json()
        self._admit(self.mouth, request, "Authorization", f"Bearer {KEY}")
        assert body["response_format"] == "wav" and body["model"]
        return await self._speak(request, body["input"], body["voice"], 22_050, streaming_wav_header(22_050))

    async def _elevenlabs(self, request):
        body = await request.json()
        self._admit(self.mouth, request, "xi-api-key", KEY)
        codec, rate = request.query["output_format"].split("_")
        assert codec == "pcm" and body["model_id"]
        return await self._speak(request, body["text"], request.match_info["voice"], int(rate))

    async def _cartesia(self, request):
        body = await request.json()
        self._admit(self.mouth, request, "Authorization", f"Bearer {KEY}")
        wanted = body["output_format"]
        assert (wanted["container"], wanted["encoding"]) == ("raw", "pcm_s16le")
        assert request.headers["Cartesia-Version"] and body["model_id"]
        return await self._speak(request, body["transcript"], body["voice"]["id"], wanted["sample_rate"])

    async def _speak(self, request, text, voice, rate, header=b""):
        mouth, pcm = self.mouth, sound_of(text, rate)
        mouth.texts.append(text)
        mouth.requests.append({"voice": voice})
        if mouth.fault == "garbage":
            return web.json_response({"error": "busy"})
        await asyncio.sleep(self._delay_s)
        response = web.StreamResponse(headers={"Content-Type": "audio/wav" if header else "audio/pcm"})
        await response.prepare(request)
        await response.write(header)
        for start in range(0, len(pcm), PIECE):
            if mouth.fault and start >= mouth.sent_before_fault_s * rate * 2:
                await self._break(mouth, request)
                break
            await response.write(pcm[start : start + PIECE])
        return response

    async def _wyoming(self, reader, writer):
        def send(kind, data, payload=b""):
            header = {"type": kind, "data": data, "payload_length": len(payload)}
            writer.write(json.dumps(header).encode() + b"\n" + payload)

        async def misbehave(side):
            if side.fault == "refuse":
                send("error", {"text": "no such model"})
            elif side.fault == "garbage":
                writer.write(b"HTTP/1.1 400 Bad Request\r\n")
            elif side.fault == "stall":
                side.stalled.set()
                await reader.read()
                side.hung_up_on.set()

        ears, mouth, form = self.ears, self.mouth, {"rate": 16_000, "width": 2, "channels": 1}
        try:
            while line := await reader.readline():
                header = json.loads(line)
                data = json.loads(await reader.readexactly(header["data_length"]))
                payload = await reader.readexactly(header["payload_length"])
                if header["type"] == "transcribe":
                    ears.requests.append({"model": data.get("name"), "language": data["language"]})
                    ears.terms = data.get("transcript_terms", [])
                elif header["type"] == "audio-chunk":
                    assert data == form
                    ears.audio += payload
                elif header["type"] == "audio-stop":
                    await asyncio.sleep(self._delay_s)
                    return await misbehave(ears) if ears.fault else send("transcript", {"text": ears.next_text()})
                elif header["type"] == "synthesize":
                    mouth.texts.append(data["text"])
                    mouth.requests.append({"voice": data["voice"].get("name")})
                    pcm = sound_of(data["text"], 16_000)
                    await asyncio.sleep(self._delay_s)
                    send("audio-start", form)
                    for start in range(0, len(pcm), 2048):
                        if mouth.fault and start >= mouth.sent_before_fault_s * 32_000:
                            return await misbehave(mouth)
                        send("audio-chunk", form, pcm[start : start + 2048])
                    send("audio-stop", {})
        except ConnectionError:
            mouth.hung_up_on.set()
        finally:
            writer.close()


def deepgram_result(text, start, end, is_final=True, from_finalize=False):
    words = [{"word": word, "start": start, "end": end, "confidence": 0.98} for word in text.split()]
    channel = {"alternatives": [{"transcript": text, "confidence": 0.98 * bool(text), "words": words}]}
    times = {"start": start, "duration": end - start}
    return {"type": "Results", "is_final": is_final, "from_finalize": from_finalize, "channel": channel, **times}
