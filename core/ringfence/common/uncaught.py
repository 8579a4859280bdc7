"""Errors that nobody catches. Python would print their messages, which may quote a caller."""

import logging
import sys
import threading

from .failure import trace_of

log = logging.getLogger("ringfence")


def log_uncaught_errors() -> None:
    threading.excepthook = lambda raised: _log("a thread", raised.exc_value)
    sys.unraisablehook = lambda raised: _log("a finalizer or callback", raised.exc_value)


def _log(what: str, error: BaseException | None) -> None:
    if error is not None and not isinstance(error, SystemExit):
        log.error("%s failed\n%s", what, trace_of(error))
