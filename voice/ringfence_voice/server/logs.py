"""A server's log, as text or JSON. It is written from a thread, so that a stuck disk or pipe holds up no call."""

import contextlib
import json
import logging
import os
from collections.abc import Iterator
from datetime import UTC, datetime

from ringfence.common.failure import without_error_messages
from ringfence.common.output import LossyOutput, unbuffered_text
from ringfence.common.uncaught import log_uncaught_errors
from ringfence.turns.report import turn_being_run


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        call_id, turn_id = turn_being_run.get((None, None))
        # Every message about a call begins so.
        if str(record.msg).startswith("call %s") and isinstance(record.args, tuple) and record.args[0] != call_id:
            call_id, turn_id = str(record.args[0]), None
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        entry = {"time": time, "level": record.levelname.lower(), "message": super().format(record)}
        return json.dumps(entry | {"call_id": call_id, "turn_id": turn_id, "pid": record.process})


@contextlib.contextmanager
def server_log(log_format: str) -> Iterator[None]:
    """It takes what a model or a library prints too. Its handler stays, for what is logged as the process leaves."""
    root, output = logging.getLogger(), LossyOutput(2)
    first, queued = root.handlers[0], logging.StreamHandler(text := unbuffered_text(output))
    queued.addFilter(without_error_messages)
    queued.setFormatter(JsonFormatter() if log_format == "json" else first.formatter)
    root.handlers[0] = queued
    # A fork of this process, such as a script's fork server, does not have the thread.
    os.register_at_fork(after_in_child=lambda: root.handlers.__setitem__(slice(1), [first]))
    logging.captureWarnings(True)
    log_uncaught_errors()
    try:
        with contextlib.redirect_stdout(text), contextlib.redirect_stderr(text):
            yield
    finally:
        output.wait_until_written()
