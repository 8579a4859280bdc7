"""Running the processors of a turn, in order. This is where a call fails closed."""

import time
from collections.abc import Sequence
from typing import Any, Protocol

from .agent import Agent
from .context import VOICE
from .messages import ChatMessage, dump_message, text_of
from .results import Block, parse_verdict
from .turn import Turn

FAILED: Any = object()


class RunJob(Protocol):
    async def __call__(self, kind: str, name: str, seconds: float, private: Sequence[str], **arguments: Any) -> Any:
        """The result of the user's function, or FAILED."""


async def preprocess(agent: Agent, channel: str, turn: Turn, run: RunJob) -> None:
    """Set `turn.passed` if the model may be asked; otherwise settle the turn as blocked or failed."""
    messages: Sequence[ChatMessage] = turn.messages
    for processor in agent.pre_processors:
        began = time.perf_counter()
        result = await run(
            "preprocessor",
            processor.name,
            agent.deadline(channel, processor),
            [turn.transcript, turn.input.words, text_of(messages)],
            messages=list(map(dump_message, messages)),
            input=vars(turn.input),
        )
        if result is FAILED:
            turn.add_step("preprocessor", processor.name, "failed", began)
            if channel == VOICE:
                turn.fail(agent.phrases.apology, failedPreprocessor=processor.name)
                return
            continue
        verdict = parse_verdict(result)
        turn.add_metadata(verdict.metadata)
        if isinstance(verdict, Block):
            turn.add_step("preprocessor", processor.name, "blocked", began)
            turn.outcome, turn.reply, turn.blocked_by = "blocked", verdict.response, processor.name
            return
        replacement = verdict.modified_message
        turn.add_step("preprocessor", processor.name, "passed" if replacement is None else "replaced", began)
        messages = messages if replacement is None else replacement
    turn.passed = list(messages)
    if not messages:  # replaced with nothing, so there is nothing to ask
        turn.outcome = "blocked"


async def postprocess(agent: Agent, channel: str, turn: Turn, reply: str, run: RunJob) -> None:
    """Settle the turn with the rewritten reply, or as failed if a required postprocessor did."""
    for processor in agent.post_processors if reply else ():
        began = time.perf_counter()
        result = await run(
            "postprocessor",
            processor.name,
            agent.deadline(channel, processor),
            [text_of(turn.passed), reply],
            messages=list(map(dump_message, turn.passed)),
            response=reply,
        )
        if result is FAILED:
            turn.add_step("postprocessor", processor.name, "failed", began)
            if processor.required:
                turn.fail(agent.phrases.apology, failedPostprocessor=processor.name)
                return
            continue
        turn.add_step("postprocessor", processor.name, "passed" if result in ("", reply) else "replaced", began)
        reply = result or reply
    turn.outcome, turn.reply = "answered", reply
