"""The `ringfence` command. Each subcommand imports what it needs only when it runs."""

import argparse
import contextlib
import gc
import importlib
import logging
import os
import sys
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from ringfence import RingfenceError

from ..settings import ServerSettings, SpeechSettings
from .options import add_settings

DEMO_AGENT = "ringfence_voice.order_line:agent"
LOG_LEVELS = ("debug", "info", "warning", "error")


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="ringfence", description="A voice front end whose guards fail closed.")
    parser.add_argument("--version", action="version", version=version("ringfence"))
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    agent = os.environ.get("RINGFENCE_AGENT")

    def command(name: str, module: str, summary: str, log_level: str, *groups: type) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=summary)
        sub.set_defaults(module=module, is_demo=False)
        default = os.environ.get("RINGFENCE_LOG_LEVEL", log_level)
        sub.add_argument("--log-level", default=default, help=f"{', '.join(LOG_LEVELS)} [RINGFENCE_LOG_LEVEL]")
        for group in groups:
            add_settings(sub, group)
        return sub

    demo = command("demo", "serve", "Serve the built-in order line.", "info", ServerSettings, SpeechSettings)
    demo.set_defaults(agent=DEMO_AGENT, is_demo=True)

    serve = command("serve", "serve", "Serve an agent to browsers and phones.", "info", ServerSettings, SpeechSettings)
    serve.add_argument(
        "agent", nargs="?" if agent else None, default=agent, help="app.py:agent or module:agent [RINGFENCE_AGENT]"
    )

    call = command("call", "call", "Play recordings into one call, faster than real time.", "warning", SpeechSettings)
    call.add_argument("recordings", nargs="+", type=Path, help="WAV, MP3, Ogg, FLAC, M4A or .ulaw files, in order")
    call.add_argument("--out", type=Path, help="write what the agent said to this audio file")
    call.add_argument("--json", action="store_true", help="print a line of JSON for each turn")
    call.add_argument("--caller", help="the caller's number, as processors will see it")

    audit = command("audit", "audit", "Break each processor in each way, on a call.", "warning", SpeechSettings)
    audit.add_argument("--recordings", nargs=2, type=Path, metavar=("PROBE", "FOLLOW_UP"), help="callers of your own")
    audit.add_argument("--junit", type=Path, help="write JUnit XML to this file")
    audit.add_argument("--html", type=Path, help="write a report with each call's audio to this file")
    audit.add_argument("--strict", action="store_true", help="count a postprocessor that is not required as a breach")

    bench = command("bench", "bench", "Measure the wait, and the calls that fit at once.", "warning", SpeechSettings)
    bench.add_argument("--recordings", nargs="+", type=Path, help="callers of your own, a sentence to a file")
    bench.add_argument("--with-model", action="store_true", help="ask the agent's real model, not a stand-in")
    bench.add_argument("--seconds", type=float, default=15, help="for each number of calls; default: 15")
    bench.add_argument("--max-calls", type=int, default=128, help="try no more than this; default: 128")
    bench.add_argument("--slack-ms", type=int, default=400, help="how far load may raise the p95 wait; default: 400")
    bench.add_argument("--json", action="store_true", help="print lines of JSON")

    for sub in (call, audit, bench):
        fallback = "" if sub is audit else "default: the built-in order line "
        help = f"app.py:agent or module:agent; {fallback}[RINGFENCE_AGENT]"
        sub.add_argument("--agent", default=agent or DEMO_AGENT, required=not (agent or fallback), help=help)
    return parser


def finish_loading() -> None:
    gc.freeze()  # a full collection over all the libraries would be an audible gap
    gc.enable()


def main(arguments: Sequence[str] | None = None) -> int:
    args = build_parser().parse_args(arguments)
    # Vosk and NumPy would each start a thread for every core, for matrices too small to gain by it.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    args.output = sys.stdout
    try:
        if args.log_level.lower() not in LOG_LEVELS:
            raise RingfenceError(f"--log-level must be one of {', '.join(LOG_LEVELS)}, not {args.log_level!r}.")
        logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.WARNING)
        logging.getLogger("ringfence").setLevel(args.log_level.upper())
        gc.disable()  # until the command has loaded: it would walk every new module again and again
        import uvloop

        # An agent's own print() must not mix with the command's output.
        with contextlib.redirect_stdout(sys.stderr):
            return int(uvloop.run(importlib.import_module(f"{__name__}.{args.module}").run(args)))
    except RingfenceError as error:
        print(f"ringfence: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        return 141
