"""Keeps a running agent's lineup in step with the store."""

import asyncio
import logging
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from ..common.errors import StoreError
from ..store import Store
from ..versions.processor_chain import Lineup, Member, Override, compose
from ..versions.snapshot import Snapshot
from ..workers.fork_server import Spawner

log = logging.getLogger("ringfence")
POLL_S = 0.4


class Rollout:
    def __init__(self, written: list[Member], spawner: Spawner, store: Store, overrides: Sequence[Override]) -> None:
        self.lineup = compose(written)
        self._written, self._store, self._overrides = written, store, overrides
        self._spawners: dict[str | None, Spawner] = {None: spawner}
        self._folders = ExitStack()

    def spawner_for(self, snapshot: str | None) -> Spawner:
        return self._spawners[snapshot]

    async def refresh(self, patience: float | None = None) -> bool:
        """Take up what is deployed, once it has loaded or failed to. True if the lineup changed."""
        if self._store.url is None:
            return False
        wanted = compose(
            self._written, await self._store.run(lambda tables: tables.versions.deployed()), self._overrides
        )
        changed = wanted != self.lineup and await self._load(wanted, patience)
        if changed:
            self.lineup = wanted
        for digest, spawner in self._spawners.items():
            if digest and spawner.idle and digest not in wanted.snapshots | self.lineup.snapshots:
                spawner.close()  # it starts again if a turn that began earlier still needs it
        return changed

    async def _load(self, wanted: Lineup, patience: float | None) -> bool:
        loading = {}
        for digest in filter(None, wanted.snapshots - self.lineup.snapshots):
            if digest not in self._spawners:
                snapshot = await self._fetch(digest)
                self._spawners.setdefault(digest, spawner_of(snapshot, self._folders))
            loading[digest] = self._spawners[digest].loading(retry=False)
        if loading and (await asyncio.wait(loading.values(), timeout=patience))[1]:
            return False
        for member in wanted.active:
            if member.snapshot in loading and (problem := loading[member.snapshot].result()):
                log.error("%s %s will not load, so it fails on every turn: %s", member.kind, member, problem)
        return True

    async def _fetch(self, digest: str) -> Snapshot:
        return await self._store.run(lambda tables: tables.versions.snapshot(digest))

    async def follow(self) -> None:
        """While the store is down, the last lineup stays."""
        down = False
        while True:
            await asyncio.sleep(POLL_S)
            try:
                if await self.refresh(POLL_S):
                    log.info("now running: %s", ", ".join(map(str, self.lineup.active)) or "no processors")
            except (StoreError, OSError) as error:
                if not down:
                    log.error("cannot follow deploys: %s", error)
                down = True
            else:
                if down:
                    log.warning("following deploys again")
                down = False

    async def aclose(self) -> None:
        for spawner in self._spawners.values():
            await spawner.aclose()
        self.close()

    def close(self) -> None:
        for spawner in self._spawners.values():
            spawner.close()
        self._folders.close()


def spawner_of(snapshot: Snapshot, cleanup: ExitStack) -> Spawner:
    folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="ringfence-version-")))
    return Spawner(snapshot.reference, frozen=snapshot.unpack(folder))
