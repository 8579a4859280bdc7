"""The server's hold on one worker process."""

import asyncio
import contextlib
import logging
import os
import socket
from collections.abc import Callable
from typing import Self

from ..api.actions import Action
from ..common.failure import Failure
from . import wire
from .fork_server_main import kill_group
from .worker_main import REPORT_SIGNAL

log = logging.getLogger("ringfence")


class Worker:
    def __init__(self, pid: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._pid = pid
        self._user: object = None
        self._jobs_sent = 0
        self._reader = reader
        self._writer = writer

    @classmethod
    async def connect(cls, link: socket.socket) -> Self:
        reader, writer = await asyncio.open_unix_connection(sock=link)
        try:
            return cls((await wire.receive(reader))["pid"], reader, writer)
        except BaseException:
            writer.close()
            raise

    @property
    def alive(self) -> bool:
        return not (self._reader.at_eof() or self._writer.is_closing())

    async def run(self, job: wire.Message, on_action: Callable[[Action], None]) -> wire.Message:
        """The worker's answer to a job. It may never come: the deadline is the caller's to keep."""
        trace = ""
        self._jobs_sent += 1
        job = job | {"number": self._jobs_sent}
        try:
            # The worker keeps the last user that it was sent, whose recent turns are most of a small job.
            self._writer.write(wire.pack(job | {"user": None} if job["user"] == self._user else job))
            self._user = job["user"]
            while not {"result", "raised"} & (message := await wire.receive(self._reader)).keys():
                if "action" in message and message["job"] == job["number"]:
                    on_action(wire.parse_action(message))
                elif "action" in message:
                    log.warning("call %s: %s was refused: its job had ended", job["call"]["id"], message["action"])
                trace = message.get("stopped_at", trace)
        except (EOFError, OSError):
            self.kill()
            raise Failure("its process died", trace) from None
        except (ValueError, TypeError, KeyError, RecursionError) as error:
            self.kill()
            raise Failure("its result, or the call's state, is not JSON", f"{type(error).__name__}: {error}") from None
        if "raised" in message:
            raise Failure(f"it raised {message['raised']}", message["trace"])
        return message

    async def locate(self, patience: float) -> str:
        """Ask a worker that has overrun where it is. Any result that it sends now is ignored."""
        with contextlib.suppress(EOFError, OSError, ValueError, TypeError):
            if self.alive:
                os.kill(self._pid, REPORT_SIGNAL)
            async with asyncio.timeout(patience):
                while "stopped_at" not in (message := await wire.receive(self._reader)):
                    pass
            return str(message["stopped_at"])
        return "No traceback: it was in native code, or had the signal blocked."

    def kill(self) -> None:
        if self.alive:  # a dead worker's id may be another process's by now
            kill_group(self._pid)
        self._writer.close()
