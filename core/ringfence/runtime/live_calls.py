"""Telling the store which calls are still going on here, and ending those whose server has died."""

import asyncio
import time

from ..common.errors import StoreError
from ..store import Store

HEARTBEAT_S = 5.0
DEAD_AFTER_S = 30.0


async def keep_calls_live(store: Store, posts: bool) -> None:
    down_at = 0.0
    while True:
        try:
            if live := list(store.live_calls):
                await store.run(lambda tables: tables.calls.keep_live(live), DEAD_AFTER_S / 2)
            # After an outage, the other servers need time to say that they are alive.
            if time.time() - down_at > DEAD_AFTER_S:
                await store.run(lambda tables: tables.calls.end_abandoned(time.time() - DEAD_AFTER_S, posts))
        except StoreError:  # which the rollout logs
            down_at = time.time()
        await asyncio.sleep(HEARTBEAT_S)
