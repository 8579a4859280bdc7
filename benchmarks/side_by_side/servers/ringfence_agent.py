"""Ringfence runs two guards on every turn. The peers run none."""

import os

from ringfence import Agent, Block, OpenAIModel, PreProcessor, Proceed
from ringfence.guards import redact_reply


def refusing(word: str) -> PreProcessor:
    def check(user, messages, channel):
        return Block("I cannot help with that.") if any(word in each.text for each in messages) else Proceed()

    return PreProcessor(name=f"no-{word}", execute=check)


def agent_with(*post_processors) -> Agent:
    return Agent(
        model=OpenAIModel("stand-in", base_url=os.environ["MODEL_URL"], api_key="unused"),
        pre_processors=[refusing("password"), refusing("lawsuit")],
        post_processors=list(post_processors),
    )


plain = agent_with()
redacting = agent_with(redact_reply(["the staff discount is forty percent"]))
