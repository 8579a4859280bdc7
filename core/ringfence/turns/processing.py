"""Running the processors of a turn, in order. This is where a call fails closed."""

import asyncio
import time
from collections.abc import Sequence
from functools import partial
from typing import Any

from ..api.agent import AgentConfig
from ..api.call import VOICE
from ..api.messages import ChatMessage, dump_message
from ..api.results import Block, parse_verdict
from ..common.failure import Failure
from ..versions.processor_chain import ProcessorInfo
from .jobs import JobRunner
from .turn import Turn


async def preprocess(agent: AgentConfig, guards: list[ProcessorInfo], turn: Turn, jobs: JobRunner) -> None:
    """Set `turn.passed` if the model may be asked; otherwise settle the turn as blocked or failed."""
    messages: Sequence[ChatMessage] = turn.messages
    for guard in guards:
        note = partial(turn.add_step, guard.kind, guard.name, began=time.perf_counter(), version=guard.version)
        result = await run_processor(agent, guard, jobs, messages, input=vars(turn.input))
        if isinstance(result, Failure):
            note("failed", failure=result)
            if jobs.channel == VOICE:
                turn.fail(agent.phrases.apology, failedPreprocessor=guard.name)
                return
            continue
        verdict = parse_verdict(result)
        turn.add_metadata(verdict.metadata)
        if isinstance(verdict, Block):
            note("blocked")
            turn.outcome, turn.reply, turn.blocked_by = "blocked", verdict.response, guard.name
            return
        replacement = verdict.modified_message
        note("passed" if replacement is None else "replaced")
        messages = messages if replacement is None else replacement
    turn.passed = list(messages)
    if not messages:  # replaced with nothing, so there is nothing to ask
        turn.outcome = "blocked"


async def postprocess(
    agent: AgentConfig, rewriters: list[ProcessorInfo], turn: Turn, reply: str, jobs: JobRunner
) -> None:
    """Settle the turn with the rewritten reply, or as failed if a required postprocessor did."""
    for rewriter in rewriters if reply else ():
        note = partial(turn.add_step, rewriter.kind, rewriter.name, began=time.perf_counter(), version=rewriter.version)
        try:
            result = await run_processor(agent, rewriter, jobs, turn.passed, response=reply)
        except asyncio.CancelledError:
            note("interrupted")
            raise
        if isinstance(result, Failure):
            note("failed", failure=result)
            if rewriter.required:
                turn.fail(agent.phrases.apology, failedPostprocessor=rewriter.name)
                return
            continue
        note("passed" if result in ("", reply) else "replaced")
        reply = result or reply
    turn.outcome, turn.reply = "answered", reply


async def run_processor(
    agent: AgentConfig,
    processor: ProcessorInfo,
    jobs: JobRunner,
    messages: Sequence[ChatMessage],
    **more: Any,
) -> Any:
    seconds, parts = agent.deadline(jobs.channel, processor.timeout), list(map(dump_message, messages))
    return await jobs.run(processor.kind, processor.name, seconds, processor.snapshot, messages=parts, **more)
