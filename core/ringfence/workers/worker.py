"""The server's hold on one worker process."""

import asyncio
import contextlib
import logging
import os
import socket
from collections.abc import Callable
from typing import Any, Self

from ..api.actions import Action
from ..common.failure import Failure
from . import wire
from .fork_server_main import kill_group
from .store_link import StoreServer
from .worker_main import REPORT_SIGNAL

log = logging.getLogger("ringfence")


class Worker(asyncio.Protocol):
    """It listens between jobs too, so that nothing sent then is taken for part of the next."""

    def __init__(self, store: StoreServer) -> None:
        self.alive = True
        self._store = store
        self._pid = 0
        self._user: object = None
        self._call_id = ""
        self._job_number = 0
        self._on_action: Callable[[Action], None] | None = None  # while a job runs
        self._unread = bytearray()
        self._stopped_at = ""
        self._answer: asyncio.Future[wire.Message | Failure] = asyncio.get_running_loop().create_future()
        self._located = asyncio.Event()

    @classmethod
    async def connect(cls, link: socket.socket, store: StoreServer) -> Self:
        _, worker = await asyncio.get_running_loop().create_unix_connection(lambda: cls(store), sock=link)
        try:
            if isinstance(greeting := await worker._answer, Failure):
                raise EOFError("The worker died as it started.")
        except BaseException:
            worker._transport.abort()
            raise
        worker._pid = greeting["pid"]
        return worker

    async def run(self, job: wire.Message, on_action: Callable[[Action], None]) -> wire.Message:
        """The worker's answer to a job. It may never come: the deadline is the caller's to keep."""
        self._job_number += 1
        # The worker keeps the last user that it was sent, whose recent turns are most of a small job.
        user = None if job["user"] == self._user else job["user"]
        try:
            packed = wire.pack(job | {"number": self._job_number, "user": user})
        except (ValueError, TypeError, RecursionError):
            raise Failure("the call's state is not JSON") from None
        self._user, self._call_id, self._on_action = job["user"], job["call"]["id"], on_action
        self._answer = asyncio.get_running_loop().create_future()
        self._transport.write(packed)
        try:
            answer = await self._answer
        except asyncio.CancelledError:
            self._on_action = None
            self._store.stop_answering()
            raise
        if isinstance(answer, Failure):
            raise answer
        return answer

    def connection_made(self, transport: Any) -> None:
        self._transport: asyncio.Transport = transport

    def data_received(self, data: bytes) -> None:
        self._unread += data
        try:
            for message in wire.take_messages(self._unread):
                self._handle(message)
        except (ValueError, TypeError, KeyError, RecursionError) as error:
            self._end_job(Failure("what it sent could not be read", type(error).__name__))
            self.kill()

    def _handle(self, message: wire.Message) -> None:
        if "action" in message:
            if self._on_action and message["job"] == self._job_number:
                self._on_action(wire.parse_action(message))
            else:
                log.warning("call %s: %s was refused: its job had ended", self._call_id, message["action"])
        elif "stopped_at" in message:
            self._stopped_at = message["stopped_at"]
            self._located.set()
        else:
            self._end_job(Failure(message["failed"], message["trace"]) if "failed" in message else message)

    def connection_lost(self, exc: Exception | None) -> None:
        self.alive = False
        self._store.stop_answering()
        self._located.set()
        self._end_job(Failure("its process died", self._stopped_at))

    def _end_job(self, answer: wire.Message | Failure) -> None:
        self._on_action = None
        if not self._answer.done():
            self._answer.set_result(answer)

    async def locate(self, patience: float) -> str:
        """Ask a worker that has overrun where it is. Any result that it sends now is ignored."""
        with contextlib.suppress(OSError):  # which a timeout is, too
            if self.alive:
                os.kill(self._pid, REPORT_SIGNAL)
            await asyncio.wait_for(self._located.wait(), patience)
        return self._stopped_at or "No traceback: it was in native code, or had the signal blocked."

    def kill(self) -> None:
        if self.alive:  # a dead worker's id may be another process's by now
            self.alive = False
            kill_group(self._pid)
        self._transport.abort()
