"""Every command and its arguments."""

import argparse
import os
import pkgutil
from pathlib import Path
from typing import Any

from ..common.environment import LOG_LEVELS
from .flags import add_settings

DEMO_AGENT = "ringfence_voice.order_line:agent"
KINDS = ("preprocessor", "postprocessor")
VERDICTS = ("passed", "replaced", "blocked", "failed", "interrupted")
OUTCOMES = ("answered", "machine", "busy", "no_answer", "failed")
MOMENT = "today, yesterday, 15m, 2h, 7d, or an ISO date and time"
SERVER = "ringfence_voice.server.settings:ServerSettings"
SPEECH = "ringfence_voice.call.settings:SpeechSettings"


class _Command(argparse.ArgumentParser):
    """Imports its settings only if it is the command that was chosen."""

    settings: tuple[str, ...] = ()

    def parse_known_args(self, *arguments: Any, **options: Any) -> Any:
        for name in self.settings:
            add_settings(self, pkgutil.resolve_name(name))
        self.settings = ()
        return super().parse_known_args(*arguments, **options)


class _Commands:
    def __init__(self, parser: argparse.ArgumentParser) -> None:
        self._commands = parser.add_subparsers(required=True, metavar="COMMAND", parser_class=_Command)

    def add(
        self,
        name: str,
        handler: str,
        summary: str,
        *settings: str,
        log_level: str = "warning",
        agent: str = "",
        store: bool = False,
    ) -> argparse.ArgumentParser:
        """`agent` is "required" or "optional" for a command that takes --agent."""
        sub = self._commands.add_parser(name, help=summary, description=summary)
        sub.set_defaults(handler=handler, is_demo=False)
        if agent:
            given, optional = os.environ.get("RINGFENCE_AGENT"), agent == "optional"
            help = f"app.py:agent or module:agent; {'default: the built-in order line ' * optional}[RINGFENCE_AGENT]"
            sub.add_argument("--agent", default=given or DEMO_AGENT, required=not (given or optional), help=help)
        default = os.environ.get("RINGFENCE_LOG_LEVEL", log_level)
        sub.add_argument("--log-level", default=default, help=f"{', '.join(LOG_LEVELS)} [RINGFENCE_LOG_LEVEL]")
        help = "put errors' messages in logs, though they may quote a caller [RINGFENCE_LOG_ERROR_MESSAGES]"
        sub.add_argument("--log-error-messages", action=argparse.BooleanOptionalAction, help=help)
        if store:
            help = "an SQLite file or a postgresql:// URL; default: in .ringfence, beside the agent [RINGFENCE_STORE]"
            sub.add_argument("--store", metavar="…", help=help)
        sub.settings = settings
        return sub


class _ShowVersion(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version  # slow to import

        print(version("ringfence"))
        parser.exit()


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="ringfence", description="A voice front end whose guards fail closed.")
    parser.add_argument("--version", action=_ShowVersion, nargs=0, help="show the version and exit")
    commands = _Commands(parser)
    _add_serving(commands)
    _add_trying(commands)
    _add_hearing(commands)
    _add_releasing(commands)
    _add_record(commands)
    return parser


def _add_serving(commands: _Commands) -> None:
    def add(name: str, handler: str, summary: str, **options: Any) -> argparse.ArgumentParser:
        return commands.add(name, handler, summary, SERVER, SPEECH, store=True, **options)

    agent = os.environ.get("RINGFENCE_AGENT")
    demo = add("demo", "serve", "Serve the built-in order line.", log_level="info")
    demo.set_defaults(agents=[DEMO_AGENT], is_demo=True)

    serve = add("serve", "serve", "Serve agents to browsers, phones and chats.", log_level="info")
    help = "app.py:agent or module:agent; of several, each may follow +15550001= or /path= [RINGFENCE_AGENT]"
    serve.add_argument("agents", nargs="*" if agent else "+", default=[agent], metavar="agent", help=help)

    add("doctor", "doctor", "Check all that `serve` needs, with the same settings.", agent="optional")

    summary = "Fetch the models that an agent needs with these settings, so that it starts offline."
    download = commands.add("download", "download", summary, SPEECH, agent="optional")
    download.add_argument("named_agent", nargs="?", metavar="agent", help="the same as --agent")

    dial = commands.add("dial", "dial", "Have a running server call a number. Give it RINGFENCE_API_KEY if it has one.")
    dial.add_argument("number", help="such as +15550123; the server's --allow-dial must cover it")
    dial.add_argument("--via", help="sip, twilio, telnyx, plivo or your own; needed only if several can call out")
    dial.add_argument("--state", metavar="JSON", help="what call.state begins as; or @FILE, or - for stdin")
    dial.add_argument("--wait", action="store_true", help="print the outcome too; exit with 3 unless answered")
    dial.add_argument("--ring-for", type=int, metavar="SECONDS", help="from 5 to 120; default: 60")
    dial.add_argument("--agent", help="its name, number or path, if the server has several")
    dial.add_argument("--json", action="store_true", help="print call_id, via, outcome and cause as JSON")
    dial.add_argument("--server", help="default: http://127.0.0.1, at RINGFENCE_PORT or else 8000")


def _add_trying(commands: _Commands) -> None:
    init = commands.add("init", "init", "Write a small agent, its test and a .env. No file is overwritten.")
    init.add_argument("folder", nargs="?", type=Path, default=Path(), help="default: the current one")

    summary = "Play recordings into one call, faster than real time."
    call = commands.add("call", "call", summary, SPEECH, store=True, agent="optional")
    call.add_argument("recordings", nargs="+", type=Path, help="WAV, MP3, Ogg, FLAC, M4A or .ulaw files, in order")
    call.add_argument("--out", type=Path, help="write what the agent said to this audio file")
    call.add_argument("--json", action="store_true", help="print a line of JSON for each turn")
    call.add_argument("--caller", help="the caller's number, as processors will see it")

    summary = "Talk to the working copy in the terminal, in a sandbox."
    chat = commands.add("chat", "chat", summary, store=True, agent="optional")
    chat.add_argument("--message", "-m", action="append", help="send this and leave; may be repeated")
    chat.add_argument("--channel", default="web", help="the text channel that processors see; default: web")
    chat.add_argument("--user-id", default="sandbox", help="the user that processors see; default: sandbox")

    test = commands.add("test", "test", "Run one processor's working copy, in a sandbox.", agent="optional")
    test.add_argument("kind", choices=KINDS)
    test.add_argument("--name", required=True, help="the processor")
    help = 'JSON such as {"message":"hi","channel":"web"}, with "response" for a postprocessor; - for standard input'
    test.add_argument("--input", required=True, help=help)

    summary = "Break each processor in each way, on a call."
    audit = commands.add("audit", "audit", summary, SPEECH, agent="required")
    audit.add_argument("--recordings", nargs=2, type=Path, metavar=("PROBE", "FOLLOW_UP"), help="callers of your own")
    audit.add_argument("--junit", type=Path, help="write JUnit XML to this file")
    audit.add_argument("--html", type=Path, help="write a report with each call's audio to this file")
    audit.add_argument("--strict", action="store_true", help="count a postprocessor that is not required as a breach")

    summary = "Measure the wait, and the calls that fit at once."
    bench = commands.add("bench", "bench", summary, SPEECH, agent="optional")
    bench.add_argument("--recordings", nargs="+", type=Path, help="callers of your own, a sentence to a file")
    bench.add_argument("--with-model", action="store_true", help="ask the agent's real model, not a stand-in")
    bench.add_argument("--seconds", type=float, default=15, help="for each number of calls; default: 15")
    bench.add_argument("--max-calls", type=int, default=128, help="try no more than this; default: 128")
    bench.add_argument("--slack-ms", type=int, help="how far load may raise the p95 wait; default: to 1200, or by 400")
    bench.add_argument("--json", action="store_true", help="print lines of JSON")


def _add_hearing(commands: _Commands) -> None:
    hear = commands.add("hear", "hear", "Measure how well labelled recordings are heard.", SPEECH, agent="required")
    help = "CSV or JSON Lines, with file, and phrases or transcript; optionally kind, speaker and expecting"
    hear.add_argument("labels", type=Path, help=help)
    hear.add_argument("--phrases-column", metavar="NAME", help="take the phrases from this column where it is filled")
    hear.add_argument("--kinds", nargs="+", metavar="KIND", help="only these")
    hear.add_argument("--clips", type=int, metavar="N", help="at most this many of each kind")
    speakers = hear.add_mutually_exclusive_group()
    speakers.add_argument("--tuning", action="store_true", help="leave out a fixed third of the speakers")
    speakers.add_argument("--held-out", action="store_true", help="only the third that --tuning leaves out")
    hear.add_argument("--expecting", metavar="WHAT", help='what the agent has asked for, such as "digits 6"')
    hear.add_argument("--wideband", action="store_true", help="16 kHz, as from a browser; default: a phone line")
    hear.add_argument("--keep-level", action="store_true", help="do not bring recordings to a line's usual level")
    hear.add_argument("--noise", type=Path, metavar="FILE", help="mix this recording in")
    hear.add_argument("--snr-db", type=float, metavar="DB", help="how far the noise is below the speech; default: 12")
    hear.add_argument("--min-right", type=float, default=0, metavar="PERCENT", help="exit with 1 if fewer are right")
    hear.add_argument("--max-wrong", type=float, default=100, metavar="PERCENT", help="exit with 1 if more are wrong")
    hear.add_argument("--verbose", action="store_true", help="also print each recording's label and what was heard")
    hear.add_argument("--json", action="store_true", help="print lines of JSON, the totals last")


def _add_releasing(commands: _Commands) -> None:
    def add(name: str, handler: str, summary: str) -> argparse.ArgumentParser:
        return commands.add(name, handler, summary, store=True, agent="required")

    push = add("push", "releases:push", "Store a processor's code as a version that never changes.")
    deploy = add("deploy", "releases:deploy", "Make a version live on running servers.")
    for sub, help in ((push, "a new name, such as 1.0.0"), (deploy, "a pushed version, or latest")):
        sub.add_argument("kind", choices=KINDS)
        sub.add_argument("--name", required=True, help="the processor")
        sub.add_argument("--set-version", required=True, metavar="VERSION", help=help)
    push.add_argument("--include", action="append", default=[], type=Path, help="also keep this file or folder")
    deploy.add_argument("--force", action="store_true", help="do not ask at a terminal")

    for kind in KINDS:
        manage = add(f"{kind}s", "processors", f"List {kind}s and their versions, or turn one on or off.")
        manage.set_defaults(kind=kind)
        actions = ("list", "versions", "activate", "deactivate", "undeploy")
        manage.add_argument("action", nargs="?", default="list", choices=actions)
        manage.add_argument(f"--{kind}-name", "--name", dest="name", help=f"the {kind}")
        manage.add_argument("--json", action="store_true", help="print lines of JSON")

    logs = add("logs", "logs", "Show what processors, tools and the model did on each turn.")
    logs.add_argument("--type", choices=(*KINDS, "tool", "model"), help="default: all")
    logs.add_argument("--name", help="only this processor or tool")
    logs.add_argument("--verdict", choices=VERDICTS, help="only steps that ended so")
    logs.add_argument("--call-id", help="only this call")
    logs.add_argument("--user-id", help="only this user or number")
    logs.add_argument("--channel", help="only this channel")
    logs.add_argument("--since", help=MOMENT)
    logs.add_argument("--limit", type=int, default=50, help="how many of the latest; default: 50")
    logs.add_argument("--follow", "-f", action="store_true", help="keep printing new ones")
    logs.add_argument("--json", action="store_true", help="print lines of JSON")


def _add_record(commands: _Commands) -> None:
    calls = commands.add("calls", "calls", "List the latest calls, or show one whole.", store=True)
    help = "app.py:agent or module:agent; default: every agent in --store, or in ./.ringfence [RINGFENCE_AGENT]"
    calls.add_argument("--agent", default=os.environ.get("RINGFENCE_AGENT"), help=help)
    calls.add_argument("action", nargs="?", default="list", choices=("list", "show"))
    calls.add_argument("id", nargs="?", help="the call to show")
    calls.add_argument("--since", help=MOMENT)
    calls.add_argument("--until", help="in the same forms")
    calls.add_argument("--number", help="only calls from or to this number")
    calls.add_argument("--user-id", help="only this user")
    calls.add_argument("--direction", choices=("inbound", "outbound"))
    calls.add_argument("--outcome", choices=OUTCOMES)
    calls.add_argument("--failed", action="store_true", help="only calls in which something failed")
    calls.add_argument("--blocked", action="store_true", help="only calls in which a guard blocked a turn")
    calls.add_argument("--live", action="store_true", help="only calls that are going on")
    calls.add_argument("--limit", type=int, default=50, help="how many of the latest; default: 50")
    calls.add_argument("--json", action="store_true", help="print a line of JSON for each call")

    summary = "Print the secret with which an agent's webhook is signed."
    commands.add("webhook-secret", "webhook_secret", summary, store=True, agent="required")

    summary = "Delete one user's data, calls, recordings, history, logs and entries."
    erase = commands.add("erase-user", "erase", summary, store=True, agent="required")
    help = "also search this folder for recordings that the store does not know of [RINGFENCE_RECORD]"
    erase.add_argument("--record", metavar="…", default=os.environ.get("RINGFENCE_RECORD"), help=help)
    erase.add_argument("user_id", help="their id, or their number as +15550100")
