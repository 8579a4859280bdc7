# /// script
# requires-python = ">=3.11,<3.13"
# dependencies = [
#     "pipecat-ai[websocket]==1.15.0",
#     "espeakng-loader==0.2.4", "fastapi==0.170.9", "piper-tts==1.8.0", "pyttsx3==2.99", "soxr", "uvicorn==0.58.0",
#     "vosk==0.3.45", "websockets==17.4",
# ]
# ///
"""Pipecat's usual pipeline for Twilio, with its default turn-taking: Silero and Smart Turn."""

from collections.abc import AsyncGenerator

import peer
from fastapi import WebSocket
from loguru import logger
from pipecat.audio.vad.silero import SileroVADAnalyzer
from pipecat.frames import frames
from pipecat.pipeline.pipeline import Pipeline
from pipecat.pipeline.worker import PipelineParams, PipelineWorker
from pipecat.processors.aggregators.llm_context import LLMContext
from pipecat.processors.aggregators.llm_response_universal import LLMContextAggregatorPair, LLMUserAggregatorParams
from pipecat.processors.frame_processor import FrameDirection
from pipecat.serializers.twilio import TwilioFrameSerializer
from pipecat.services.openai.llm import OpenAILLMService
from pipecat.services.settings import STTSettings, TTSSettings
from pipecat.services.stt_service import STTService
from pipecat.services.tts_service import TTSService
from pipecat.transports.websocket.fastapi import FastAPIWebsocketParams, FastAPIWebsocketTransport
from pipecat.utils.time import time_now_iso8601
from pipecat.workers.runner import WorkerRunner


class SpeechToText(STTService):
    """Every transcript is marked as final, so that Pipecat waits for no other."""

    def __init__(self, recognizer: peer.Recognizer) -> None:
        super().__init__(settings=STTSettings(model=None, language=None), ttfs_p99_latency=0.3)
        self._vosk = recognizer

    async def run_stt(self, audio: bytes) -> AsyncGenerator[None, None]:
        self._vosk.backlog += audio
        await self._report(await self._vosk.catch_up())
        yield

    async def process_frame(self, frame: frames.Frame, direction: FrameDirection) -> None:
        await super().process_frame(frame, direction)
        if isinstance(frame, frames.VADUserStoppedSpeakingFrame):
            await self._report(await self._vosk.finish())

    async def _report(self, words: str) -> None:
        if words:
            await self.push_frame(frames.TranscriptionFrame(words, "caller", time_now_iso8601(), finalized=True))


class TextToSpeech(TTSService):
    async def run_tts(self, text: str, context_id: str) -> AsyncGenerator[frames.Frame, None]:
        yield frames.TTSAudioRawFrame(await peer.speak(text), peer.PHONE_RATE, num_channels=1, context_id=context_id)


async def take_call(socket: WebSocket, stream_id: str, recognizer: peer.Recognizer) -> None:
    twilio = TwilioFrameSerializer(stream_id, params=TwilioFrameSerializer.InputParams(auto_hang_up=False))
    line = FastAPIWebsocketTransport(
        socket, FastAPIWebsocketParams(serializer=twilio, audio_in_enabled=True, audio_out_enabled=True)
    )
    history = LLMContextAggregatorPair(
        LLMContext(), user_params=LLMUserAggregatorParams(vad_analyzer=SileroVADAnalyzer())
    )
    no_settings = TTSSettings(model=None, voice=None, language=None)
    stages = [
        line.input(),
        SpeechToText(recognizer),
        history.user(),
        OpenAILLMService(**peer.MODEL),
        TextToSpeech(settings=no_settings, push_start_frame=True, push_stop_frames=True),
        line.output(),
        history.assistant(),
    ]
    rates = PipelineParams(audio_in_sample_rate=peer.VOSK_RATE, audio_out_sample_rate=peer.PHONE_RATE)
    runner = WorkerRunner(handle_sigint=False)

    async def on_hang_up(transport: object, client: object) -> None:
        await runner.cancel()

    line.add_event_handler("on_client_disconnected", on_hang_up)
    await runner.add_workers(PipelineWorker(Pipeline(stages), params=rates))
    await runner.run()


if __name__ == "__main__":
    logger.remove()  # by default it logs at the debug level, which takes time
    peer.serve(take_call)
