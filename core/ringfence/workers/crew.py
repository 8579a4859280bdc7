"""Runs one call's jobs in that call's own workers, each under a deadline."""

import asyncio
import logging
from collections.abc import Callable, Sequence

from ..actions import Action
from ..errors import Failure, RingfenceError
from ..tasks import Tasks
from .spawner import Spawner
from .wire import Message
from .worker import Worker

log = logging.getLogger("ringfence")
LOCATE_WAIT_S = 4.0  # a spinning worker has the lowest priority, so on a busy machine it is slow to answer


class Crew:
    """Usually one worker. A second is forked only while an abandoned job is still running."""

    def __init__(self, spawner: Spawner, call_id: str) -> None:
        self._spawner = spawner
        self._call_id = call_id
        self._spares: list[asyncio.Task[Worker]] = []
        self._tasks = Tasks()

    def warm(self) -> None:
        """Fork now, so that the next job does not wait for it."""
        if not self._spares:
            self._spares.append(asyncio.create_task(self._spawner.spawn()))

    async def run(
        self, job: Message, seconds: float, on_action: Callable[[Action], None], private: Sequence[str]
    ) -> Message | None:
        """The job's answer, or None if it failed, which is logged without the `private` texts.

        Cancelling this leaves the job to finish, so that no side effect is cut in half.
        """
        return await asyncio.shield(self._tasks.start(self._run(job, seconds, on_action, private)))

    async def _run(
        self, job: Message, seconds: float, on_action: Callable[[Action], None], private: Sequence[str]
    ) -> Message | None:
        def report(failure: Failure) -> None:
            log.error("call %s: %s %r failed: %s", self._call_id, job["kind"], job["name"], failure.describe(private))

        worker = None
        try:
            async with asyncio.timeout(seconds):
                worker = await self._take()
                answer = await worker.run(job, on_action)
        except TimeoutError:
            if worker:
                self._tasks.start(_put_down(worker, f"it passed its deadline of {seconds:g} s", report))
            else:
                report(Failure(f"no worker process was ready in {seconds:g} s"))
        except Failure as failure:
            report(failure)
            if worker:
                self._put_back(worker)
        else:
            self._put_back(worker)
            return answer
        self.warm()
        return None

    async def _take(self) -> Worker:
        while True:
            fresh = not self._spares
            self.warm()
            try:
                worker = await self._spares.pop()
            except (RingfenceError, OSError, EOFError) as error:
                if fresh:
                    raise Failure("no worker process could be started", str(error)) from None
                continue
            if worker.alive:
                return worker
            worker.kill()

    def _put_back(self, worker: Worker) -> None:
        if worker.alive:
            self._spares.append(asyncio.create_task(asyncio.sleep(0, worker)))

    async def close(self) -> None:
        await self._tasks.wait()
        for spare in self._spares:
            if not spare.done():
                await asyncio.wait([spare], timeout=LOCATE_WAIT_S)
                spare.cancel()
        for worker in await asyncio.gather(*self._spares, return_exceptions=True):
            if isinstance(worker, Worker):
                self._spawner.retire(worker)
        self._spares.clear()


async def _put_down(worker: Worker, reason: str, report: Callable[[Failure], None]) -> None:
    try:
        trace = await worker.locate(LOCATE_WAIT_S)
    finally:
        worker.kill()
    report(Failure(reason, trace))
