# /// script
# requires-python = ">=3.11,<3.13"
# dependencies = [
#     "livekit-agents==1.8.10", "livekit-local-inference==0.2.7", "livekit-plugins-openai==1.8.9",
#     "espeakng-loader==0.2.4", "fastapi==0.170.9", "piper-tts==1.8.0", "pyttsx3==2.99", "soxr", "uvicorn==0.58.0",
#     "vosk==0.3.45", "websockets==17.4",
# ]
# ///
"""LiveKit Agents with its self-hosted turn detector. A session reads the carrier's socket, and pays for no room."""

import asyncio
import audioop
import base64
import time
from collections.abc import Callable

import livekit.agents.ipc._preload  # noqa: F401 - the warm-up that LiveKit's own worker does
import peer
from fastapi import WebSocket
from livekit import rtc
from livekit.agents import DEFAULT_API_CONNECT_OPTIONS, Agent, AgentSession, inference, stt, tts, utils
from livekit.agents.voice import io
from livekit.plugins import openai


class SpeechToText(stt.STT):
    def __init__(self, recognizer: peer.Recognizer) -> None:
        super().__init__(capabilities=stt.STTCapabilities(streaming=True, interim_results=False, manual_flush=True))
        self.vosk = recognizer
        self.is_in_turn = False

    def note_state(self, change) -> None:
        self.is_in_turn = self.is_in_turn or change.new_state == "speaking"

    def stream(self, *, conn_options=DEFAULT_API_CONNECT_OPTIONS, **_) -> stt.RecognizeStream:
        return Transcripts(stt=self, conn_options=conn_options, sample_rate=peer.VOSK_RATE)

    async def _recognize_impl(self, buffer, **_) -> stt.SpeechEvent:
        raise NotImplementedError("it only streams")


class Transcripts(stt.RecognizeStream):
    async def _run(self) -> None:
        """In a turn, phrases are kept until LiveKit flushes, lest it answer the first of them alone."""
        owner, text = self._stt, ""
        async for frame in self._input_ch:
            if isinstance(frame, rtc.AudioFrame):
                owner.vosk.backlog += frame.data.tobytes()
                phrase = await owner.vosk.catch_up() if self._input_ch.empty() else ""
            else:
                phrase, owner.is_in_turn = await owner.vosk.finish(), False
            if (text := f"{text} {phrase}".strip()) and not owner.is_in_turn:
                final = stt.SpeechEventType.FINAL_TRANSCRIPT
                self._event_ch.send_nowait(stt.SpeechEvent(final, alternatives=[stt.SpeechData("en", text)]))
                text = ""


class TextToSpeech(tts.TTS):
    def synthesize(self, text: str, *, conn_options=DEFAULT_API_CONNECT_OPTIONS) -> tts.ChunkedStream:
        return Synthesis(tts=self, input_text=text, conn_options=conn_options)


class Synthesis(tts.ChunkedStream):
    async def _run(self, output_emitter: tts.AudioEmitter) -> None:
        output_emitter.initialize(
            request_id=utils.shortuuid(), mime_type="audio/pcm", sample_rate=peer.PHONE_RATE, num_channels=1
        )
        output_emitter.push(await peer.speak(self.input_text))


class LineIn(io.AudioInput):
    def __init__(self, frames: utils.aio.Chan[rtc.AudioFrame]) -> None:
        super().__init__(label="twilio")
        self._frames = frames

    async def __anext__(self) -> rtc.AudioFrame:
        return await anext(self._frames)


class LineOut(io.AudioOutput):
    """Hands the carrier all the audio that it has, so a busy core causes no dropout, and takes it back to pause."""

    def __init__(self, send: Callable[[dict], None]) -> None:
        super().__init__(label="twilio", sample_rate=peer.PHONE_RATE, capabilities=io.AudioOutputCapabilities(True))
        self._send = send
        self._is_paused = False
        self._ending: asyncio.TimerHandle | None = None
        self._start_segment()

    def _start_segment(self) -> None:
        self._given, self._held = b"", b""  # μ-law that the carrier has had, and has not
        self._is_complete = False
        self._plays_until: float | None = None

    async def capture_frame(self, frame: rtc.AudioFrame) -> None:
        await super().capture_frame(frame)
        self._held += audioop.lin2ulaw(frame.data.tobytes(), 2)
        self._play()

    def flush(self) -> None:
        super().flush()
        self._is_complete = bool(self._given or self._held)
        self._play()

    def pause(self) -> None:
        self._is_paused = True
        self._take_back()

    def resume(self) -> None:
        self._is_paused = False
        self._play()

    def clear_buffer(self) -> None:
        self._take_back()
        if self._given or self._held:
            super().flush()
            self._end_segment(interrupted=True)

    def _play(self) -> None:
        if self._is_paused:
            return
        if self._held:
            if self._plays_until is None:
                self.on_playback_started(created_at=time.time())
            self._send({"event": "media", "media": {"payload": base64.b64encode(self._held).decode()}})
            self._plays_until = time.monotonic() + self._unplayed_s() + len(self._held) / peer.PHONE_RATE
            self._given, self._held = self._given + self._held, b""
        if self._is_complete and not self._ending:
            self._ending = asyncio.get_running_loop().call_later(self._unplayed_s(), self._end_segment)

    def _take_back(self) -> None:
        if self._ending:
            self._ending.cancel()
            self._ending = None
        if unplayed := round(self._unplayed_s() * peer.PHONE_RATE):
            self._send({"event": "clear"})
            self._given, self._held = self._given[:-unplayed], self._given[-unplayed:] + self._held
            self._plays_until = time.monotonic()

    def _unplayed_s(self) -> float:
        return max(0.0, (self._plays_until or 0.0) - time.monotonic())

    def _end_segment(self, interrupted: bool = False) -> None:
        played_s, self._ending = len(self._given) / peer.PHONE_RATE, None
        self._start_segment()
        self.on_playback_finished(playback_position=played_s, interrupted=interrupted)


async def take_call(socket: WebSocket, stream_id: str, recognizer: peer.Recognizer) -> None:
    incoming, outgoing = utils.aio.Chan(), utils.aio.Chan()

    async def forward() -> None:
        async for message in outgoing:
            await socket.send_json({"streamSid": stream_id, **message})

    session = AgentSession(
        stt=(speech_to_text := SpeechToText(recognizer)),
        llm=(model := openai.LLM(**peer.MODEL)),
        tts=TextToSpeech(capabilities=tts.TTSCapabilities(False), sample_rate=peer.PHONE_RATE, num_channels=1),
        turn_handling={
            # Its defaults away from LiveKit's cloud, whatever keys are in the environment.
            "turn_detection": inference.TurnDetector(version="v1-mini"),
            "interruption": {"mode": "vad"},
            "preemptive_generation": {"enabled": False},  # a request that it threw away would count as a split
        },
        aec_warmup_duration=None,  # or it could not be interrupted in its first three seconds
    )
    session.on("user_state_changed", speech_to_text.note_state)
    session.input.audio, session.output.audio = LineIn(incoming), LineOut(outgoing.send_nowait)
    await session.start(Agent(instructions=""), record=False)
    forwarding = asyncio.create_task(forward())
    async with model, session:
        async for message in socket.iter_json():
            if "media" in message:
                pcm = audioop.ulaw2lin(base64.b64decode(message["media"]["payload"]), 2)
                incoming.send_nowait(rtc.AudioFrame(pcm, peer.PHONE_RATE, 1, len(pcm) // 2))
        await utils.aio.cancel_and_wait(forwarding)


if __name__ == "__main__":
    peer.serve(take_call)
