"""Speech engines and an agent that break when a file of the fault's name is in the folder FAULTS."""

import json
import logging
import os
import time
from pathlib import Path

from ringfence import Agent, OpenAIModel, Proceed, preprocessor, text_of
from ringfence_voice.call.audience import Audience
from ringfence_voice.stt.protocol import BatchRecognizer, Transcript

FAULTS = Path(os.environ["FAULTS"])


class Ears(BatchRecognizer):
    def transcribe(self, pcm):
        if (FAULTS / "deaf").exists():
            raise BrokenPipeError("the recognizer's process has gone")
        while (FAULTS / "stuck").exists():
            time.sleep(0.1)
        return Transcript("what time is it")


@preprocessor()
def guard(user, messages, channel):
    if text_of(messages) == "1":
        (FAULTS / "worker").write_text(str(os.getpid()))
        time.sleep(4)
    if text_of(messages) == "2":
        user.update(note=os.urandom(20_000).hex())
    return Proceed()


def log_and_show(audience, number, turn, show=Audience.show_turn):
    """The tests read each reply from the log, since the store is among the things that they break."""
    facts = json.dumps({"reply": turn.reply, "metadata": turn.metadata})
    logging.getLogger("ringfence").info("call %s: replied %s", turn.party.call_id, facts)
    show(audience, number, turn)


Audience.show_turn = log_and_show
ears = Ears()
agent = Agent(model=OpenAIModel("any", base_url=os.environ["MODEL_URL"]), model_timeout=2, pre_processors=[guard])
