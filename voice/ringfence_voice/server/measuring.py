"""Keeps a server process's `Capacity` told of what calls cost, and of the processor time that is left for them."""

import asyncio
import logging
import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from .call_cost import estimated_cost
from .capacity import Capacity
from .cpu_meter import CpuMeter
from .load_table import LoadTable

log = logging.getLogger("ringfence")
EVERY_S = 0.5
FIRST_AFTER_S = 0.25  # the system counts in hundredths of a second


async def keep_measuring(capacity: Capacity, recognizer: object, synthesizer: object, load_table: LoadTable) -> None:
    async def observe_after(seconds: float) -> None:
        await asyncio.sleep(seconds)
        load = sum(row.settled for row in load_table.rows())
        usage = await run(meter.read, load * capacity.cost)
        capacity.observe(usage, load, seconds)
        log.debug("%.1f calls use %.2f of %.2f cores, at %.4f each", load, *usage, capacity.cost)

    thread = ThreadPoolExecutor(1, "measuring")
    run = partial(asyncio.get_running_loop().run_in_executor, thread)
    try:
        meter = await run(CpuMeter, os.getppid() if load_table.processes > 1 else os.getpid())
        await observe_after(FIRST_AFTER_S)
        # Only a recognizer that offers it is run: another may charge for the audio, or log it as a call.
        if measure := getattr(recognizer, "measure_core_share", None):
            capacity.first_cost = await run(lambda: estimated_cost(recognizer, synthesizer, measure()))
        while True:
            await observe_after(EVERY_S)
    finally:
        thread.shutdown(wait=False)
