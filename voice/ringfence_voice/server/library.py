"""`serve` and `asgi`: the server, started from Python."""

import asyncio
import logging
import os
import sys
import threading
from collections.abc import Mapping
from contextlib import nullcontext
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any

from ringfence import RingfenceError
from ringfence.loading.importing import stop_if_importing

from ..call.settings import SpeechSettings
from ..common.environment import load_environment, set_error_messages, start_logging, use_one_matrix_thread
from .logs import server_log
from .plan import Agents, Plan, entries_of
from .running import run_plan
from .settings import ServerSettings

if TYPE_CHECKING:
    from .mounting import VoiceApp

SETTINGS = {*ServerSettings.model_fields, *SpeechSettings.model_fields, "store", "log_level", "log_error_messages"}
THE_APPLICATIONS_OWN = {"port", "workers", "log_format", "log_level"}


def serve(agents: Agents, /, **settings: Any) -> None:
    """Serve an agent, or several by their numbers and paths, until Ctrl-C or SIGTERM. Raises RingfenceError.

    The settings are the flags of `ringfence serve`, as in `port=8000` and `public_url="https://voice.example.com"`.
    """
    stop_if_importing()  # this is a worker or a command, which wants only the agent
    if threading.current_thread() is not threading.main_thread() or _is_in_event_loop():
        raise RingfenceError("serve() needs the main thread, with no event loop running. Inside one, use asgi().")
    plan = _plan("serve", agents, settings)
    has_own_log = bool(logging.getLogger().handlers)
    level = plan.flags.get("log_level") or os.environ.get("RINGFENCE_LOG_LEVEL")
    if level or not has_own_log:
        start_logging(level or "info")
    use_one_matrix_thread()
    import uvloop

    output = sys.stdout
    with nullcontext() if has_own_log else server_log(plan.settings.log_format):
        status = uvloop.run(run_plan(plan, output))
    if status:
        raise RingfenceError("The server has stopped, but the store may lack some of its turns. See the log.")


def asgi(agents: Agents, /, **settings: Any) -> "VoiceApp":
    """The server as an ASGI application, for `app.mount("/voice", asgi(agent))`. It takes what `serve` does."""
    from .mounting import VoiceApp

    if refused := THE_APPLICATIONS_OWN & settings.keys():
        raise TypeError(f"asgi() takes no `{min(refused)}`, which is up to the application that mounts it.")
    return VoiceApp(_plan("asgi", agents, settings | {"workers": 1}))


def _plan(function: str, agents: Agents, settings: Mapping[str, Any]) -> Plan:
    for name in sorted(settings.keys() - SETTINGS):
        near = get_close_matches(name, SETTINGS, 1)
        raise TypeError(f"{function}() has no setting `{name}`.{f' Did you mean `{near[0]}`?' if near else ''}")
    entries, flags = entries_of(agents), {name: _as_text(name, value) for name, value in settings.items()}
    load_environment()
    if not isinstance(shows_messages := settings.get("log_error_messages"), bool | None):
        raise TypeError("`log_error_messages` takes True or False.")
    set_error_messages(shows_messages)
    return Plan(entries, flags)


def _as_text(name: str, value: object) -> str | None:
    """As on the command line, so that both are checked alike, and a server process can be told the same."""
    if value is None:
        return None
    if isinstance(value, list | tuple) and all(isinstance(each, str) for each in value):
        return ",".join(value)
    if isinstance(value, str | int | float | os.PathLike):
        return os.fspath(value) if isinstance(value, os.PathLike) else str(value)
    advice = f" Give an engine of your own to the agent, as Agent({name}=...)." * (name in ("stt", "tts"))
    raise TypeError(f"`{name}` takes text, a number, a path or a list of text, not a {type(value).__name__}.{advice}")


def _is_in_event_loop() -> bool:
    try:
        return bool(asyncio.get_running_loop())
    except RuntimeError:
        return False
