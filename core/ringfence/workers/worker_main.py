"""The inside of a worker: run each job that arrives, and say where it was if it is cut short."""

import asyncio
import faulthandler
import inspect
import json
import os
import signal
import socket
import threading
import traceback
from collections.abc import Callable
from contextvars import ContextVar
from functools import partial
from types import FrameType
from typing import Any, NoReturn

from ..api.actions import Action
from ..api.agent import AgentConfig
from ..api.call import Call, Input
from ..api.scope import Scope, inside
from ..api.user import User
from ..common.failure import MAX_FRAMES, format_frames, trace_of
from . import wire
from .jobs import Prepared
from .limits import MAX_STATE_BYTES, MAX_TRACE_CHARS, ActionBudget, Refused, check_size
from .store_link import StoreClient

REPORT_SIGNAL = signal.SIGUSR1
MAX_REASON_CHARS = 500
HEAVY_JOB_CPU_S = 0.05
Preparer = Callable[[AgentConfig, wire.Message, Scope], Prepared]
leave = os._exit
_job_number: ContextVar[int] = ContextVar("job_number")  # a task keeps that of the job which started it


class WorkerMain:
    def __init__(self, agent: AgentConfig, link: socket.socket, store_link: socket.socket, prepare: Preparer) -> None:
        self._agent = agent
        self._link = link
        self._sending = threading.RLock()
        self._store = StoreClient(store_link)
        self._prepare = prepare
        self._pid = os.getpid()
        self._loop = asyncio.new_event_loop()
        self._awaited: Any = None
        self._user: object = None
        self._running: int | None = None  # the job's number
        self._budget = ActionBudget()
        self._refused: set[tuple[int, str]] = set()

    def serve(self) -> None:
        asyncio.set_event_loop(self._loop)
        faulthandler.enable()
        signal.signal(REPORT_SIGNAL, lambda _, frame: self._report(frame))
        # A job that burns CPU gives way to everybody's audio.
        signal.signal(signal.SIGPROF, lambda *_: os.nice(19))
        os._exit = self._report_and_exit
        self._send({"pid": self._pid})
        jobs = asyncio.StreamReader(loop=self._loop)
        self._loop.add_reader(self._link, self._feed, jobs)
        while True:
            # The loop runs between jobs too, so that tasks which a handler left behind go on.
            self._run(self._loop.run_until_complete(wire.receive(jobs)))

    def _feed(self, jobs: asyncio.StreamReader) -> None:
        try:
            jobs.feed_data(self._link.recv(1 << 18) or leave(0))
        except OSError:
            leave(0)

    def _run(self, job: wire.Message) -> None:
        self._user = job["user"] = job["user"] or self._user
        heard = Input(**job["input"]) if job.get("input") else None
        call = Call(**job["call"], _request=partial(self._request, job["number"]), input=heard)
        _job_number.set(job["number"])
        self._budget, self._running = ActionBudget(), job["number"]
        state_before = json.dumps(call.state)
        signal.setitimer(signal.ITIMER_PROF, HEAVY_JOB_CPU_S)
        try:
            with inside(scope := Scope(self._store.ask, job["channel"], User(**job["user"]), call)):
                handler, check = self._prepare(self._agent, job, scope)
                result = handler()
                if inspect.isawaitable(result):
                    self._awaited = result
                    result = self._loop.run_until_complete(result)
            self._end_job({"result": check(result), **_changed_state(call.state, state_before)})
        except BaseException as error:
            reason = str(error) if isinstance(error, Refused) else f"it raised {type(error).__name__}"
            trace = trace_of(error, _users_frames, private=job["kind"] == "private entry")
            self._end_job({"failed": reason[:MAX_REASON_CHARS], "trace": trace[-MAX_TRACE_CHARS:]})
        finally:
            self._awaited = None
            signal.setitimer(signal.ITIMER_PROF, 0)

    def _end_job(self, answer: wire.Message) -> None:
        with self._sending:
            self._running = None
            self._send(answer)

    def _request(self, given_to: int, action: Action) -> None:
        """A plain thread has no context, so it acts for the job that was given the `Call`."""
        job, kind = _job_number.get(given_to), type(action).__name__
        with self._sending:
            if job == self._running:
                self._budget.spend(action)
                self._send(wire.dump_action(action) | {"job": job})
            elif (job, kind) not in self._refused:  # once, for the log, and without its words
                self._refused.add((job, kind))
                self._send({"action": kind, "job": job})

    def _send(self, message: wire.Message) -> None:
        with self._sending:
            self._link.sendall(wire.pack(message))

    def _report(self, frame: FrameType | None) -> None:
        frames = list(traceback.extract_stack(frame))
        suspended = self._awaited
        if inspect.iscoroutine(suspended) and not suspended.cr_running:
            frames = []
            while inspect.iscoroutine(suspended) and suspended.cr_frame:
                frames += traceback.extract_stack(suspended.cr_frame, limit=1)
                suspended = suspended.cr_await
        self._send({"stopped_at": format_frames(_users_frames(frames)[-MAX_FRAMES:])[-MAX_TRACE_CHARS:]})

    def _report_and_exit(self, status: int) -> NoReturn:
        if os.getpid() == self._pid:
            self._report(inspect.currentframe())
        leave(status)


def _changed_state(state: dict[str, Any], before: str) -> wire.Message:
    try:
        after = json.dumps(state)
    except (TypeError, ValueError, RecursionError) as error:
        raise Refused("the call's state is not JSON") from error
    if after == before:
        return {}
    check_size("the call's state", len(after), MAX_STATE_BYTES)
    return {"state": state}


def _users_frames(frames: list[traceback.FrameSummary]) -> list[traceback.FrameSummary]:
    plumbing = (os.path.dirname(__file__), asyncio.base_events.__file__, asyncio.events.__file__, "<frozen", "<string>")
    return [frame for frame in frames if not frame.filename.startswith(plumbing)] or frames
