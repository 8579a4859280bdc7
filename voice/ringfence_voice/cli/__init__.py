"""The `ringfence` command. Each subcommand imports what it needs only when it runs."""

import contextlib
import gc
import importlib
import io
import sys
from collections.abc import Sequence

from ringfence import RingfenceError

from ..common.environment import load_environment, set_error_messages, start_logging, use_one_matrix_thread
from .parser import build_parser


def finish_loading() -> None:
    gc.freeze()  # a full collection over all the libraries would be an audible gap
    gc.enable()


def _print_any_letter() -> None:
    """A caller's words may have letters that the locale lacks."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        if sys.stdout.encoding == "ascii":  # which means that no locale was chosen
            sys.stdout.reconfigure(encoding="utf-8", errors=sys.stdout.errors)
        if sys.stdout.errors == "strict":
            sys.stdout.reconfigure(errors="backslashreplace")


def main(arguments: Sequence[str] | None = None) -> int:
    gc.disable()  # until the command has loaded: it would walk every new module again and again
    _print_any_letter()
    try:
        load_environment()
        args = build_parser().parse_args(arguments)
        args.output = sys.stdout
        use_one_matrix_thread()
        start_logging(args.log_level)
        set_error_messages(args.log_error_messages)
        import uvloop

        module, _, function = args.handler.partition(":")
        run = getattr(importlib.import_module(f"{__name__}.{module}"), function or "run")
        # An agent's own print() must not mix with the command's output.
        with contextlib.redirect_stdout(sys.stderr):
            return int(uvloop.run(run(args)))
    except RingfenceError as error:
        print(f"ringfence: {error}", file=sys.stderr)
        error.__traceback__ = None  # a frozen task would keep its frames, and soxr would report a leak on exit
        return 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        return 141
    finally:
        if not gc.isenabled():
            gc.freeze()  # or a short command would spend much of its time on leaving
