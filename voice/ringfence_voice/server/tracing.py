"""OpenTelemetry spans: one for each turn, with one inside it for each step. They hold no caller's words or number."""

import contextlib
import time
from collections.abc import Callable, Iterator

from ringfence import RingfenceError
from ringfence.turns.report import TurnReport
from ringfence.turns.views import for_telemetry

try:
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor
    from opentelemetry.trace import StatusCode, set_span_in_context
except ImportError:
    raise RingfenceError("--otlp-url needs the otel extra: pip install 'ringfence[otel]'") from None

EXPORT_WITHIN_S = 3


@contextlib.contextmanager
def tracing(url: str, agent: str) -> Iterator[Callable[[TurnReport], None]]:
    # Not the global provider, through which libraries would trace URLs that are credentials.
    provider = TracerProvider(resource=Resource.create({"service.name": "ringfence", "ringfence.api.agent": agent}))
    endpoint = url.rstrip("/").removesuffix("/v1/traces") + "/v1/traces"
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(endpoint, timeout=EXPORT_WITHIN_S)))
    tracer = provider.get_tracer("ringfence")

    def observe(report: TurnReport) -> None:
        turn = for_telemetry(report)
        began = round(turn.at * 1e9)
        facts = {"call.id": turn.call_id, "turn.id": turn.turn_id, "channel": turn.channel, "outcome": turn.outcome}
        whole = tracer.start_span("turn", attributes=facts, start_time=began)
        for step in turn.steps:
            start, facts = began + round(step.start * 1e6), {"verdict": step.verdict, "version": step.version or ""}
            span = tracer.start_span(
                f"{step.kind} {step.name}", set_span_in_context(whole), attributes=facts, start_time=start
            )
            span.set_status(StatusCode.ERROR if step.verdict == "failed" else StatusCode.UNSET)
            span.end(start + round(step.duration * 1e6))
        whole.set_status(StatusCode.ERROR if turn.outcome == "failed" else StatusCode.UNSET)
        whole.end(time.time_ns())

    try:
        yield observe
    finally:
        provider.shutdown()
