"""What a server says of itself when it starts."""

from ringfence.store.location import without_password
from ringfence.versions.processor_chain import POST, PRE

from ..transports.carriers import dialects_for
from .context import Site
from .listeners import AUDIOSOCKET, SIP


def banner(site: Site, ports: dict[str, int]) -> str:
    runtime, settings, parts = site.runtime, site.settings, site.engine.parts
    chain, host = runtime.rollout.chain, settings.phone_host or settings.host
    peers = ", ".join(map(str, settings.allow_peers)) or "loopback"
    limit = f"{'at most' if settings.max_calls else 'about'} {site.admission.limit} at once"
    facts = {
        "Preprocessors": ", ".join(map(str, chain.of_kind(PRE))) or "none",
        "Postprocessors": ", ".join(map(str, chain.of_kind(POST))) or "none",
        "Deactivated": ", ".join(f"{each.kind} {each}" for each in chain.deactivated) or "none",
        "Store": without_password(str(runtime.store.url)),
        "Recognizer": type(parts.recognizer).__name__,
        "Calls": limit + (f", on {settings.workers} workers" if settings.workers > 1 else ""),
        "Recording to": str(parts.record_to or ""),
    }
    for dialect in dialects_for(settings):
        hint = "" if settings.public_url else " (out of the carrier's reach: set --public-url)"
        facts[f"{dialect.name.title()} webhook"] = f"{site.url}/{dialect.name}/voice{hint}"
    for name, kind in (("SIP", SIP), ("AudioSocket", AUDIOSOCKET)):
        if kind in ports:
            facts[name] = f"{host} port {ports[kind]}, for {peers}"
    lines = [f"Ringfence is serving {runtime.agent.name!r}. Open {site.url}/"]
    lines += [f"  {name + ':':<16}{fact}" for name, fact in facts.items() if fact]
    if not (settings.is_local or settings.api_key):
        lines.append("  WebRTC calls and text are refused until RINGFENCE_API_KEY is set.")
    return "\n".join(lines)
