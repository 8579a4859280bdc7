"""The `ringfence` command. Each subcommand imports what it needs only when it runs."""

import contextlib
import gc
import importlib
import logging
import os
import sys
from collections.abc import Sequence

from ringfence import RingfenceError
from ringfence.common.failure import without_error_messages

from .options import load_environment, set_error_messages
from .parser import LOG_LEVELS, build_parser


def finish_loading() -> None:
    gc.freeze()  # a full collection over all the libraries would be an audible gap
    gc.enable()


def main(arguments: Sequence[str] | None = None) -> int:
    gc.disable()  # until the command has loaded: it would walk every new module again and again
    try:
        load_environment()
        args = build_parser().parse_args(arguments)
        # Vosk and NumPy would each start a thread for every core, for matrices too small to gain by it.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        args.output, args.arguments = sys.stdout, sys.argv[1:] if arguments is None else arguments
        if args.log_level.lower() not in LOG_LEVELS:
            raise RingfenceError(f"--log-level must be one of {', '.join(LOG_LEVELS)}, not {args.log_level!r}.")
        set_error_messages(args.log_error_messages)
        logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.WARNING)
        logging.getLogger().handlers[0].addFilter(without_error_messages)
        logging.getLogger("ringfence").setLevel(args.log_level.upper())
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
