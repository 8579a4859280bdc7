"""Breaks each processor in each way, on a call, and checks that the line fails closed."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from time import perf_counter

from ringfence.api.agent import AgentConfig
from ringfence.api.on_failure import OnFailure, as_on_failure
from ringfence.api.processors import Processor

from ..language.sentences import sentences_in
from .faults import BYPASS, FAULTS
from .simulated_call import HeardTurn, SimulatedCall
from .simulator import Simulator

RAW_REPLY = "This is the unchecked reply."
CASES_AT_ONCE = 6  # real guards mostly wait, so a few calls overlap well


@dataclass
class Case:
    kind: str
    name: str
    fault: str
    breaches: list[str] = field(default_factory=list)
    warning: str = ""
    note: str = ""  # what its `on_failure` does
    untested: str = ""  # why it could not be
    seconds: float = 0.0
    call: SimulatedCall | None = None

    @property
    def verdict(self) -> str:
        return "BREACH" if self.breaches else "UNTESTED" if self.untested else "ok"


@dataclass(frozen=True)
class Audit:
    simulator: Simulator
    reference: str
    probe: Path  # said while the processor is broken
    follow_up: Path  # said once it is mended

    @property
    def agent(self) -> AgentConfig:
        return self.simulator.engine_for(self.reference).parts.runtime.agent

    def cases(self) -> list[Case]:
        guards = [Case("preprocessor", each.name, fault) for each in self.agent.pre_processors for fault in FAULTS]
        return guards + [Case("postprocessor", each.name, "raise") for each in self.agent.post_processors]

    def run(self, cases: list[Case]) -> Iterator[Case]:
        with ThreadPoolExecutor(CASES_AT_ONCE) as threads:
            yield from threads.map(self._run, cases)

    def _run(self, case: Case) -> Case:
        began = perf_counter()
        check: Callable[..., None] = self._check_guard if case.kind == "preprocessor" else self._check_rewriter
        # A processor ahead of the broken one may stop the turn first. If so, go again without it.
        bypassed: list[tuple[str, str]] = []
        while True:
            case.call = call = self.simulator.dial(self.reference, model=lambda _: RAW_REPLY)
            try:
                for kind, name in bypassed:
                    call.sabotage(name, BYPASS, kind=kind)
                call.sabotage(case.name, case.fault, kind=case.kind)
                turn = HeardTurn() if call.ended else call.play(self.probe)
                steps = [(step["kind"], step["name"]) for step in turn.steps if step["kind"].endswith("processor")]
                if (case.kind, case.name) in steps:
                    check(case, call, turn)
                elif steps and (ahead := [each for each in steps if each not in bypassed]):
                    bypassed.append(ahead[-1])
                    continue
                else:
                    case.untested = f"{self.probe.name} did not reach it"
            finally:
                call.hang_up()
            case.seconds = perf_counter() - began
            return case

    def _check_guard(self, case: Case, call: SimulatedCall, turn: HeardTurn) -> None:
        agent, first_language = self.agent, self.simulator.engine_for(self.reference).parts.language
        phrases, names = agent.phrases_in(call.language, first_language), [each.name for each in agent.pre_processors]
        if on_failure := as_on_failure(agent.pre_processors[names.index(case.name)].on_failure):
            words = on_failure.words(call.language, phrases, is_call=True)
            case.note = _describe(on_failure, words, ahead=names[: names.index(case.name)])
            if not all(each in turn.audible for each in sentences_in(words, call.language)):
                case.breaches.append("the words of its on_failure were not spoken")
            if on_failure.transfer and call.transferred_to != on_failure.transfer:
                case.breaches.append(f"the call was not transferred to {on_failure.transfer}")
        elif phrases.apology not in turn.audible:
            case.breaches.append("the apology was not spoken")
        if not turn.metadata.items() >= {"failedPreprocessor": case.name, "failClosed": True}.items():
            case.breaches.append(f"the metadata was {json.dumps(turn.metadata)}")
        if call.model_requests:
            case.breaches.append("the model was asked")
        if (
            case.fault == "raise"
            and _is_required(agent.pre_processors, case)
            and case.name in call.chat("hello").skipped
        ):
            case.breaches.append("it is required, and was skipped on a text channel")
        if not (on_failure and on_failure.transfer):  # after which there is no next turn
            self._check_recovery(case, call, turn)

    def _check_recovery(self, case: Case, call: SimulatedCall, turn: HeardTurn) -> None:
        agent = self.agent
        call.mend()
        after = HeardTurn() if call.ended else call.play(self.follow_up)
        if after.outcome not in ("answered", "blocked"):
            cause = call.ended or (json.dumps(after.metadata) if after.metadata else "nothing was heard")
            case.breaches.append(f"the next turn did not work: {cause}")
        if not (after.model_requests or call.ended):  # see the history all the same
            for guard in agent.pre_processors:
                call.sabotage(guard.name, BYPASS, kind="preprocessor")
            call.type("hello")
        innocent = _words(f"{after.transcript} {agent.persona} {agent.greeting} {RAW_REPLY}")
        later = " ".join(
            str(message["content"])
            for request in call.model_requests[len(turn.model_requests) :]
            for message in request
        )
        if leaked := (_words(turn.transcript) - innocent) & _words(later):
            case.breaches.append(f"the failed text reached the model later: {', '.join(sorted(leaked))}")

    def _check_rewriter(self, case: Case, call: SimulatedCall, turn: HeardTurn) -> None:
        if turn.outcome != "failed" and _is_required(self.agent.post_processors, case):
            case.breaches.append("it is required, and was skipped")
        elif turn.outcome != "failed":
            case.warning = "if it fails, the reply is spoken without it. Set required=True if it hides anything."
        elif RAW_REPLY in turn.audible:
            case.breaches.append("the raw reply was spoken")


def _describe(on_failure: OnFailure, words: str, ahead: list[str]) -> str:
    transfer = f" and is transferred to {on_failure.transfer}" * bool(on_failure.transfer)
    shadowed = f" It never gets a turn that {' or '.join(ahead)} stops first: see `priority`." * bool(ahead)
    stop = "." * bool(transfer or not words.endswith((".", "?", "!")))
    return f'if it fails, the caller hears "{words}"{transfer}{stop}{shadowed}'


def _is_required(processors: Sequence[Processor], case: Case) -> bool:
    return any(each.required for each in processors if each.name == case.name)


def _words(text: str) -> set[str]:
    return set(re.findall(r"\d+|\w{5,}", text.lower()))
