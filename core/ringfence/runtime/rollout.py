"""Keeps a running agent's chain in step with the store."""

import asyncio
import logging
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from ..common.errors import StoreError
from ..store import Store
from ..versions.processor_chain import Override, ProcessorChain, ProcessorInfo, compose
from ..versions.snapshot import Snapshot
from ..workers.fork_server import ForkServer

log = logging.getLogger("ringfence")
POLL_S = 0.4


class Rollout:
    def __init__(
        self, written: list[ProcessorInfo], fork_server: ForkServer, store: Store, overrides: Sequence[Override]
    ) -> None:
        self.chain = compose(written)
        self._written, self._store, self._overrides = written, store, overrides
        self._fork_servers: dict[str | None, ForkServer] = {None: fork_server}
        self._folders = ExitStack()

    def fork_server_for(self, snapshot: str | None) -> ForkServer:
        return self._fork_servers[snapshot]

    async def refresh(self, patience: float | None = None) -> bool:
        """Take up what is deployed, once it has loaded or failed to. True if the chain changed."""
        if self._store.url is None:
            return False
        wanted = compose(
            self._written, await self._store.run(lambda tables: tables.versions.deployed()), self._overrides
        )
        changed = wanted != self.chain and await self._load(wanted, patience)
        if changed:
            self.chain = wanted
        for digest, fork_server in self._fork_servers.items():
            if digest and fork_server.idle and digest not in wanted.snapshots | self.chain.snapshots:
                fork_server.close()  # it starts again if a turn that began earlier still needs it
        return changed

    async def _load(self, wanted: ProcessorChain, patience: float | None) -> bool:
        loading = {}
        for digest in filter(None, wanted.snapshots - self.chain.snapshots):
            if digest not in self._fork_servers:
                snapshot = await self._fetch(digest)
                self._fork_servers.setdefault(digest, fork_server_of(snapshot, self._folders))
            loading[digest] = self._fork_servers[digest].loading(retry=False)
        if loading and (await asyncio.wait(loading.values(), timeout=patience))[1]:
            return False
        for processor in wanted.active:
            if processor.snapshot in loading and (problem := loading[processor.snapshot].result()):
                log.error("%s %s will not load, so it fails on every turn: %s", processor.kind, processor, problem)
        return True

    async def _fetch(self, digest: str) -> Snapshot:
        return await self._store.run(lambda tables: tables.versions.snapshot(digest))

    async def follow(self) -> None:
        """While the store is down, the last chain stays."""
        down = False
        while True:
            await asyncio.sleep(POLL_S)
            try:
                if await self.refresh(POLL_S):
                    log.info("now running: %s", ", ".join(map(str, self.chain.active)) or "no processors")
            except (StoreError, OSError) as error:
                if not down:
                    log.error("cannot follow deploys: %s", error)
                down = True
            else:
                if down:
                    log.warning("following deploys again")
                down = False

    async def aclose(self) -> None:
        for fork_server in self._fork_servers.values():
            await fork_server.aclose()
        self.close()

    def close(self) -> None:
        for fork_server in self._fork_servers.values():
            fork_server.close()
        self._folders.close()


def fork_server_of(snapshot: Snapshot, cleanup: ExitStack) -> ForkServer:
    folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="ringfence-version-")))
    return ForkServer(snapshot.reference, frozen=snapshot.unpack(folder))
