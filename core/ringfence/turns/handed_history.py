"""The history of a call that another agent has handed over. None of it reaches the model until our guards pass it.

Each of the caller's turns goes through the chain again, as the other agent's guards left it. That agent's replies may
quote any turn before them, so they are kept only as far as every turn has passed unchanged. Its tool calls and their
results, which no guard reads, are never kept.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from ..api.actions import Effect
from ..api.agent import AgentConfig
from ..api.call import VOICE, Input
from ..api.messages import text_of
from ..api.party import Party
from ..common.failure import Failure
from ..versions.processor_chain import ProcessorInfo
from .history import Exchange, History
from .jobs import JobRunner
from .languages import Languages
from .processing import Processing
from .turn import State, Turn

MAX_CHECKED_TURNS = 50


@dataclass
class _Rehearsal:
    """Owns turns that are never committed, so what guards say, set and ask for in them has no effect on the call."""

    party: Party
    channel: str
    state: State
    languages: Languages

    def turn_committed(self, turn: Turn, effects: Sequence[Effect]) -> None: ...

    def turn_ended(self, turn: Turn) -> None: ...


def seconds_for(agent: AgentConfig, guards: Sequence[ProcessorInfo]) -> float:
    return agent.deadline(VOICE) + sum(agent.deadline(VOICE, guard.timeout) for guard in guards)


async def take_over(
    theirs: History, ours: History, agent: AgentConfig, jobs: JobRunner, guards: Sequence[ProcessorInfo]
) -> Failure | None:
    """After a failure nothing is taken over: the turn that failed may have been the rest of one that passed."""
    given = theirs.exchanges[-MAX_CHECKED_TURNS:]
    seconds = seconds_for(agent, guards)
    try:
        async with asyncio.timeout(seconds):  # the caller's next turn waits for this
            checked = await _check(given, ours, agent, jobs, guards)
    except TimeoutError:
        return Failure(f"the guards took over {seconds:g} s in all")
    except Failure as failure:
        return failure
    may_quote_unchecked = theirs.was_trimmed or len(given) < len(theirs.exchanges)
    for before, after in zip(given, checked, strict=True):
        if may_quote_unchecked := may_quote_unchecked or after.asked != before.asked:
            after.answer.clear()
    ours.begin_with([each for each in checked if each.asked or each.answer])
    return None


async def _check(
    given: Sequence[Exchange], ours: History, agent: AgentConfig, jobs: JobRunner, guards: Sequence[ProcessorInfo]
) -> list[Exchange]:
    so_far, checked = History("", agent.max_history_chars), []
    so_far.recent = ours.recent  # from which a guard may withdraw the first half of a number
    processing, owner = Processing(agent, jobs, so_far), _Rehearsal(jobs.party, VOICE, dict(jobs.state), jobs.languages)
    for before in given:
        turn = Turn(owner, before.asked, Input("spoken", text_of(before.asked), is_history=True))
        turn.supersede()
        if before.asked:
            await processing.preprocess(guards, turn)
            if turn.failed:
                raise Failure(f"the preprocessor {turn.metadata.get('failedPreprocessor')!r} failed")
            owner.state = turn.state
            so_far.recent.append(turn.exchange)
        if heard := before.words()["assistant"]:
            turn.exchange.add_heard(heard)
        so_far.add(turn.exchange)
        checked.append(turn.exchange)
    return checked
