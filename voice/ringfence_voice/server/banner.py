"""What a server says of itself when it starts."""

from ringfence.store.location import without_password
from ringfence.versions.processor_chain import POST, PRE

from ..call.engine import Engine
from ..stt.paired import name_of
from .context import ServerContext


def banner(context: ServerContext) -> str:
    settings, engines = context.settings, context.routing.engines
    host = settings.phone_host or settings.host
    peers = ", ".join(map(str, settings.allow_peers)) or "loopback"
    limit = f"{'at most' if settings.max_calls else 'about'} {context.admission.limit} at once"
    facts = {
        "Calls": limit + (f", on {settings.workers} server processes" if settings.workers > 1 else ""),
        "Recording to": str(context.engine.parts.record_to or ""),
    }
    for transport in context.transports:
        is_hidden = transport.needs_public_url and not settings.public_url
        hint = " (out of the carrier's reach: set --public-url)" * is_hidden
        facts |= {label: fact + hint for label, fact in transport.describe().items()}
        if port := context.listeners.ports.get(transport.name):
            facts[transport.title] = f"{host} port {port}, for {peers}"
    names = ", ".join(repr(runtime.agent.name) for runtime in context.runtimes)
    lines = [f"Ringfence is serving {names}." + f" Open {context.url}/" * context.knows_url]
    for engine in engines:
        lines += _listed(_ways_to(engine, context) | _facts_of(engine)) + [""] * (len(engines) > 1)
    lines += _listed(facts)
    if not (settings.is_local or settings.api_key):
        lines.append("  WebRTC calls and text are refused until RINGFENCE_API_KEY is set.")
    return "\n".join(lines)


def _ways_to(engine: Engine, context: ServerContext) -> dict[str, str]:
    routing, base = context.routing, context.url if context.knows_url else ""
    paths = [f"{base}{path}/" for path, each in routing.paths.items() if each is engine]
    numbers = [number for number, each in routing.numbers.items() if each is engine]
    if len(routing.engines) == 1:
        return {"Path": ", ".join(paths)}
    numbers += ["any that no other agent has"] * (engine is routing.first)
    return {"Agent": engine.parts.runtime.agent.name, "Path": ", ".join(paths), "Numbers": ", ".join(numbers)}


def _facts_of(engine: Engine) -> dict[str, str]:
    runtime = engine.parts.runtime
    chain = runtime.rollout.chain
    return {
        "Preprocessors": ", ".join(map(str, chain.of_kind(PRE))) or "none",
        "Postprocessors": ", ".join(map(str, chain.of_kind(POST))) or "none",
        "Deactivated": ", ".join(f"{each.kind} {each}" for each in chain.deactivated) or "none",
        "Store": without_password(str(runtime.store.url)),
        "Recognizer": name_of(engine.parts.recognizer),
    }


def _listed(facts: dict[str, str]) -> list[str]:
    return [f"  {name + ':':<15} {fact}" for name, fact in facts.items() if fact]
