"""What each adapter adds to its service's own time, against the tests' stand-ins on loopback.

    python benchmarks/speech_services.py

A recognizer is timed from when a 5 s utterance's words are wanted until it has them, and a voice until its first audio
is at the line's rate. Only the stand-in's fixed delay is taken off, so its own parsing counts against the adapter.
"""

import asyncio
import statistics
import sys
import time
from contextlib import aclosing, closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from ringfence_voice import Expect, SpeechSettings
from ringfence_voice.audio.pcm import PHONE_BAND, WIDEBAND, size_of
from ringfence_voice.call.speech_engines import SpeechEngines
from ringfence_voice.tts.voice import Voice
from stand_in_speech import KEY, StandInSpeech

DELAY_S, ROUNDS = 0.05, 60


def engines_for(kind: str, name: str, services: StandInSpeech) -> SpeechEngines:
    options = {kind: name, f"{kind}_url": services.url_of(name), f"{kind}_key": KEY}
    return SpeechEngines(SpeechSettings(local_stt="off", language="en", **options))


def time_recognizer(engines: SpeechEngines, services: StandInSpeech) -> list[float]:
    times = []
    with closing(engines.recognizer().open(True)) as recognition:
        for _ in range(ROUNDS):
            services.ears.texts.append("some words")
            recognition.begin(Expect())
            for _ in range(25):
                recognition.feed(bytes(size_of(0.2, WIDEBAND)))
            began = time.perf_counter()
            heard = recognition.transcript(Expect())
            times.append(time.perf_counter() - began)
            assert heard.text == "some words"
            recognition.next_utterance()
    return times


async def time_voice(engines: SpeechEngines) -> list[float]:
    times = []
    with closing(Voice(engines.synthesizer(), "en", "Sorry.")) as voice:
        for number in range(ROUNDS):
            began = time.perf_counter()
            async with aclosing(voice.render(f"Your order will come in about {number} days.", PHONE_BAND)) as pieces:
                await anext(pieces)
                times.append(time.perf_counter() - began)
                async for _ in pieces:
                    pass
    return times


def main() -> None:
    adapters = {"stt": ["openai", "wyoming", "deepgram"], "tts": ["openai", "wyoming", "elevenlabs", "cartesia"]}
    with StandInSpeech(delay_s=DELAY_S) as services:
        for kind, names in adapters.items():
            for name in names:
                with closing(engines_for(kind, name, services)) as engines:
                    times = time_recognizer(engines, services) if kind == "stt" else asyncio.run(time_voice(engines))
                added = [(each - DELAY_S) * 1000 for each in times]
                median, p95 = statistics.median(added), statistics.quantiles(added, n=20)[-1]
                print(f"--{kind} {name:<11} median {median:4.1f} ms, p95 {p95:4.1f} ms")


if __name__ == "__main__":
    main()
