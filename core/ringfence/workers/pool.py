"""Runs one call's jobs in that call's own workers, each under a deadline."""

import asyncio
import contextlib
import logging
from collections.abc import Callable

from ..api.actions import Action
from ..common.errors import RingfenceError
from ..common.failure import Failure
from ..common.tasks import Tasks
from .fork_server import ForkServer
from .store_link import Serve
from .wire import Message
from .worker import Worker

log = logging.getLogger("ringfence")
LOCATE_WAIT_S = 4.0  # a spinning worker has the lowest priority, so on a busy machine it is slow to answer


class NoWorker(Failure):
    """The job never began, and nor would any other from the same code."""


class WorkerPool:
    """Usually one worker for each snapshot in use. A second is forked only while an abandoned job is still running."""

    def __init__(self, fork_server_for: Callable[[str | None], ForkServer], call_id: str, serve: Serve) -> None:
        self._fork_server_for, self._call_id, self._serve = fork_server_for, call_id, serve
        self._spares: dict[str | None, list[asyncio.Task[Worker]]] = {}
        self._tasks = Tasks()

    def prepare(self, snapshots: set[str | None]) -> None:
        """Fork now, so that the next jobs do not wait for it, and let go of versions that have been replaced."""
        for snapshot in self._spares.keys() - snapshots - {None}:
            self._dismiss(snapshot)
        for snapshot in snapshots - self._spares.keys():
            self._warm(snapshot)

    def _warm(self, snapshot: str | None) -> list[asyncio.Task[Worker]]:
        if not (spares := self._spares.setdefault(snapshot, [])):
            spares.append(asyncio.create_task(self._fork_server_for(snapshot).spawn(self._serve)))
        return spares

    async def run(self, job: Message, seconds: float, on_action: Callable[[Action], None]) -> Message | Failure:
        """The job's answer, or its failure, which is logged.

        Cancelling this leaves the job to finish, so that no side effect is cut in half.
        """
        return await self._tasks.see_through(self._run(job, seconds, on_action))

    async def _run(self, job: Message, seconds: float, on_action: Callable[[Action], None]) -> Message | Failure:
        def report(failure: Failure) -> Failure:
            log.error("call %s: %s %r failed: %s", self._call_id, job["kind"], job["name"], failure.describe())
            return failure

        worker, snapshot = None, job["snapshot"]
        outcome: Message | Failure
        try:
            async with asyncio.timeout(seconds):
                worker = await self._take(snapshot)
                outcome = await worker.run(job, on_action)
        except TimeoutError:
            if worker:
                outcome = Failure(f"it passed its deadline of {seconds:g} s")
                self._tasks.start(_put_down(worker, str(outcome), report))
                worker = None
            else:
                outcome = report(NoWorker(f"no worker process was ready in {seconds:g} s"))
        except Failure as failure:
            outcome = report(failure)
        except asyncio.CancelledError:  # the event loop is closing
            if worker:
                worker.kill()
            raise
        if worker and worker.alive:
            self._spares.setdefault(snapshot, []).append(asyncio.create_task(asyncio.sleep(0, worker)))
        self._warm(snapshot)
        return outcome

    async def _take(self, snapshot: str | None) -> Worker:
        while True:
            fresh = not self._spares.get(snapshot)
            try:
                worker = await self._warm(snapshot).pop()
            except (RingfenceError, OSError, EOFError) as error:
                if fresh:
                    raise NoWorker("no worker process could be started", str(error)) from None
                continue
            if worker.alive:
                return worker
            worker.kill()

    def _dismiss(self, snapshot: str | None) -> None:
        for spare in self._spares.pop(snapshot):
            self._tasks.start(self._retire(spare, snapshot))

    async def _retire(self, spare: asyncio.Task[Worker], snapshot: str | None) -> None:
        with contextlib.suppress(RingfenceError, OSError, EOFError):
            self._fork_server_for(snapshot).retire(await asyncio.wait_for(spare, LOCATE_WAIT_S))

    async def close(self) -> None:
        await self._tasks.wait()
        for snapshot in list(self._spares):
            self._dismiss(snapshot)
        await self._tasks.wait()


async def _put_down(worker: Worker, reason: str, report: Callable[[Failure], object]) -> None:
    try:
        trace = await worker.locate(LOCATE_WAIT_S)
    finally:
        worker.kill()
    report(Failure(reason, trace))
