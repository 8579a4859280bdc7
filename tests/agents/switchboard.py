"""An agent that transfers at a key, and notes how each transfer failed."""

import os
from pathlib import Path

from ringfence import Agent, Phrases, current_call


def model(conversation):
    call, text = current_call(), conversation[-1]["content"]
    if text == "9":
        (Path(os.environ["NOTES"]) / call.caller).write_text(str(call.failed_transfer))
    else:  # each caller has a person of their own, whose number ends as theirs does
        call.transfer(f"+155502{call.caller[-2:]}", warm=text != "1")
    return "Okay."


agent = Agent(model=model, phrases=Phrases(briefing="A caller.", briefing_number="", briefing_accept="Press one."))
