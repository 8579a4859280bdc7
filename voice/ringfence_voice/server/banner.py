"""What a server says of itself when it starts."""

from ringfence.store.location import without_password
from ringfence.versions.processor_chain import POST, PRE

from ..stt.paired import name_of
from .context import ServerContext


def banner(context: ServerContext) -> str:
    runtime, settings, parts = context.runtime, context.settings, context.engine.parts
    chain, host = runtime.rollout.chain, settings.phone_host or settings.host
    peers = ", ".join(map(str, settings.allow_peers)) or "loopback"
    limit = f"{'at most' if settings.max_calls else 'about'} {context.admission.limit} at once"
    facts = {
        "Preprocessors": ", ".join(map(str, chain.of_kind(PRE))) or "none",
        "Postprocessors": ", ".join(map(str, chain.of_kind(POST))) or "none",
        "Deactivated": ", ".join(f"{each.kind} {each}" for each in chain.deactivated) or "none",
        "Store": without_password(str(runtime.store.url)),
        "Recognizer": name_of(parts.recognizer),
        "Calls": limit + (f", on {settings.workers} server processes" if settings.workers > 1 else ""),
        "Recording to": str(parts.record_to or ""),
    }
    for transport in context.transports:
        is_hidden = transport.needs_public_url and not settings.public_url
        hint = " (out of the carrier's reach: set --public-url)" * is_hidden
        facts |= {label: fact + hint for label, fact in transport.describe().items()}
        if port := context.listeners.ports.get(transport.name):
            facts[transport.title] = f"{host} port {port}, for {peers}"
    lines = [f"Ringfence is serving {runtime.agent.name!r}. Open {context.url}/"]
    lines += [f"  {name + ':':<15} {fact}" for name, fact in facts.items() if fact]
    if not (settings.is_local or settings.api_key):
        lines.append("  WebRTC calls and text are refused until RINGFENCE_API_KEY is set.")
    return "\n".join(lines)
