"""Prometheus metrics. No label holds a caller's number or words."""

import os
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

from ringfence.api.call import VOICE
from ringfence.api.party import Party
from ringfence.turns.report import TurnReport
from ringfence.turns.views import for_telemetry
from ringfence.versions.processor_chain import PRE, ProcessorChain

from ..call.active_call import ActiveCall
from ..call.line import Notice
from .process_link import SHARED_FOLDER

SECONDS = (0.005, 0.025, 0.1, 0.2, 0.3, 0.5, 0.75, 1, 1.5, 2.5, 5, 10)


class Metrics:
    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        ours: dict[str, Any] = {"namespace": "ringfence", "registry": self._registry}
        self._calls = Counter("calls", "Calls answered or placed.", ["transport"], **ours)
        self._live = Gauge("calls_active", "Calls under way.", multiprocess_mode="livesum", **ours)
        self._ends = Counter("calls_ended", "Calls that ended.", ["reason"], **ours)
        self._refusals = Counter("refusals", "Calls refused.", ["transport", "reason"], **ours)
        self._turns = Counter("turns", "Turns taken.", ["channel", "outcome"], **ours)
        self._waits = Histogram("wait_seconds", "A spoken turn's wait, by stage.", ["stage"], buckets=SECONDS, **ours)
        self._closed = Counter("fail_closed", "Turns that got the apology.", ["cause", "processor"], **ours)
        self._failures = Counter("step_failures", "Failures, skipped ones too.", ["kind", "name", "channel"], **ours)

    def expect(self, chain: ProcessorChain) -> None:
        """A series must exist at zero for `increase` to see its first rise."""
        for processor in chain.active:
            self._closed.labels(
                "failedPreprocessor" if processor.kind == PRE else "failedPostprocessor", processor.name
            )

    def follow(self, call: ActiveCall, transport: str) -> None:
        self._calls.labels(transport).inc()
        self._live.inc()
        call.finished.add_done_callback(lambda _: self._live.dec())

    def refused(self, transport: str, reason: str) -> None:
        self._refusals.labels(transport, reason).inc()

    def observe(self, report: TurnReport) -> None:
        turn = for_telemetry(report)
        kind = VOICE if turn.channel == VOICE else "text"
        self._turns.labels(kind, turn.outcome).inc()
        for step in turn.steps:
            if step.verdict == "failed":
                self._failures.labels(step.kind, step.name, kind).inc()
        for cause, processor in turn.causes.items():
            self._closed.labels(cause, processor).inc()
        for stage, milliseconds in turn.timings.items() if turn.outcome != "interrupted" else ():
            self._waits.labels("total" if stage == "wait" else stage).observe(milliseconds / 1000)

    def watch(self, party: Party, notice: Notice) -> None:
        if notice["type"] == "ended":
            self._ends.labels(notice["reason"]).inc()

    def render(self) -> bytes:
        if SHARED_FOLDER not in os.environ:
            return generate_latest(self._registry)
        MultiProcessCollector(every_process := CollectorRegistry())  # type: ignore[no-untyped-call]
        return generate_latest(every_process)
