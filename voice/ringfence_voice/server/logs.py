"""A server's log, as text or JSON. It is written from a thread, so that a stuck disk or pipe holds up no call."""

import contextlib
import json
import logging
import queue
import threading
from collections.abc import Iterator
from datetime import UTC, datetime
from logging.handlers import QueueHandler

from ringfence.common.failure import without_error_messages
from ringfence.turns.turn import turn_being_run

MAX_UNWRITTEN = 10_000


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        call_id, turn_id = turn_being_run.get((None, None))
        # Every message about a call begins so.
        if str(record.msg).startswith("call %s") and isinstance(record.args, tuple) and record.args[0] != call_id:
            call_id, turn_id = str(record.args[0]), None
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        entry = {"time": time, "level": record.levelname.lower(), "message": super().format(record)}
        return json.dumps(entry | {"call_id": call_id, "turn_id": turn_id, "pid": record.process})


class _Dropping(QueueHandler):
    def enqueue(self, record: logging.LogRecord) -> None:
        with contextlib.suppress(queue.Full):
            super().enqueue(record)


@contextlib.contextmanager
def server_log(log_format: str) -> Iterator[None]:
    root, records = logging.getLogger(), queue.Queue[logging.LogRecord | None](MAX_UNWRITTEN)
    direct, queued = root.handlers[0], _Dropping(records)
    queued.addFilter(without_error_messages)
    queued.setFormatter(JsonFormatter() if log_format == "json" else direct.formatter)

    def write() -> None:
        with open(2, "wb", buffering=0, closefd=False) as errors:
            while record := records.get():
                with contextlib.suppress(OSError):
                    errors.write(f"{record.msg}\n".encode(errors="replace"))

    writer = threading.Thread(target=write, name="log", daemon=True)
    writer.start()
    root.handlers[0] = queued
    logging.captureWarnings(True)
    try:
        yield
    finally:
        root.handlers[0] = direct
        with contextlib.suppress(queue.Full):
            records.put_nowait(None)
        writer.join(1)
