"""An agent with `async` engines of its own, which keep what they are sent and break when they are told to."""

import asyncio

import numpy as np

from ringfence import Agent, Data, Pacing, current_call
from ringfence_voice import BatchRecognizer, Transcript

REPLY = "We open at nine in the morning. We close at five."


async def misbehave(fault):
    if fault == "raise":
        raise ConnectionError
    if fault == "stall":
        await asyncio.Event().wait()


class Ears(BatchRecognizer):
    def __init__(self):
        self.uploads, self.texts, self.fault = [], [], None

    async def transcribe(self, pcm):
        self.uploads.append(pcm)
        await misbehave(self.fault)
        return Transcript(self.texts.pop(0) if self.texts else "Heard far away.")


class Stream:
    def __init__(self, ears):
        self._ears = ears

    async def feed(self, pcm):
        self._ears.uploads.append(pcm)

    async def transcript(self, expect):
        return Transcript("Heard far away.")

    async def next_utterance(self):
        pass

    close = next_utterance


class Streaming:
    language, remote = "en", True

    def __init__(self):
        self.uploads = []

    def open(self, phone_band):
        return Stream(self)


class Mouth:
    sample_rate = 16_000

    def __init__(self):
        self.texts, self.fault, self.fault_after_s, self.stopped = [], None, 0, 0

    async def synthesize(self, text):
        self.texts.append(text)
        pcm = np.random.default_rng(len(self.texts)).normal(0, 3000, len(text) * 1000).astype(np.int16).tobytes()
        try:
            for start in range(0, len(pcm), 1001):
                if start >= self.fault_after_s * 32_000:
                    while self.fault == "wait":
                        await asyncio.sleep(0.01)
                    await misbehave(self.fault)
                yield pcm[start : start + 1001]
        except (asyncio.CancelledError, GeneratorExit):
            self.stopped += 1
            raise


def take(digits):
    Data.create("entries", {"digits": digits})
    return "Thank you, I have got that now."


async def model(conversation):
    said = conversation[-1]["content"]
    if said == "pay":
        current_call().private_entry(take, digits=6)
        return "Please give me the number, one digit at a time."
    return said.removeprefix("say ") if said.startswith("say ") else REPLY


patient = Pacing(holding_after=60)
agent = Agent(model=model, stt=Ears(), tts=Mouth, pacing=patient)
streaming = Agent(model=model, stt=Streaming(), pacing=patient)
