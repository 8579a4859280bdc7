"""`ringfence serve` and `ringfence demo`."""

import argparse
import asyncio
import signal

from ringfence.store.location import without_password
from ringfence.versions.lineup import POST, PRE

from ..engine import open_engine
from ..server.serving import listen, serving
from ..server.site import Site
from ..settings import ServerSettings, SpeechSettings
from . import finish_loading
from .live_store import store_url
from .options import read_settings


async def run(args: argparse.Namespace) -> int:
    settings, speech = read_settings(args, ServerSettings), read_settings(args, SpeechSettings)
    with listen(settings) as listener:
        async with (
            open_engine(args.agent, speech, store_url(args)) as engine,
            serving(engine, settings, listener, args.is_demo) as site,
        ):
            stop = asyncio.Event()
            for number in (signal.SIGINT, signal.SIGTERM):
                asyncio.get_running_loop().add_signal_handler(number, stop.set)
            finish_loading()
            print("\n".join(_banner(site)), file=args.output, flush=True)
            await stop.wait()
    return 0


def _banner(site: Site) -> list[str]:
    runtime, settings = site.engine.parts.runtime, site.settings
    lineup = runtime.rollout.lineup
    lines = [
        f"Ringfence is serving {runtime.agent.name!r}. Open {site.url}/",
        f"  Preprocessors:  {', '.join(map(str, lineup.of_kind(PRE))) or 'none'}",
        f"  Postprocessors: {', '.join(map(str, lineup.of_kind(POST))) or 'none'}",
        f"  Deactivated:    {', '.join(f'{each.kind} {each}' for each in lineup.deactivated) or 'none'}",
        f"  Store:          {without_password(str(runtime.store.url))}",
        f"  Recognizer:     {type(site.engine.parts.recognizer).__name__}",
    ]
    if site.engine.parts.record_to:
        lines.append(f"  Recording to:   {site.engine.parts.record_to}")
    if settings.twilio_auth_token:
        hint = "" if settings.public_url else " (Twilio cannot reach this: set --public-url)"
        lines.append(f"  Twilio webhook: {site.url}/twilio/voice{hint}")
    if not (settings.is_local or settings.api_key):
        lines.append("  WebRTC calls are refused until RINGFENCE_API_KEY is set.")
    return lines
