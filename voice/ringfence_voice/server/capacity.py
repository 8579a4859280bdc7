"""How many calls this process can serve well, from what a call should cost and what calls are costing now."""

import time
from collections import deque

from ..common.cores import processor_share

TICK_S = 0.1
BUDGET = 0.65  # of a core: past this, waits grow quickly
MOST_CORES = 1.5  # that one process can use, for all that recognition runs outside the GIL
RECOGNIZER_COST, SYNTHESIZER_COST = 0.032, 0.008  # of a core for each call, where an engine does not say
STRAINED_ABOVE, STRAINED_LAG_S, STRAIN_TICKS = 0.92, 0.04, 30
SETTLED_AFTER_S = 15.0  # a younger call has not yet shown what it costs


class Capacity:
    def __init__(self, recognizer: object, synthesizer: object, processes: int) -> None:
        self._cost = float(
            getattr(recognizer, "core_share", RECOGNIZER_COST) + getattr(synthesizer, "core_share", SYNTHESIZER_COST)
        )
        self._cores = min(processor_share() / processes, MOST_CORES)
        self.expected = max(round(self._cores * BUDGET / self._cost), 1)
        self._ticks: deque[tuple[float, float]] = deque(maxlen=round(SETTLED_AFTER_S / TICK_S))

    def tick(self, now: float, cpu: float | None = None) -> None:
        """Call this every TICK_S, as nearly as the event loop allows."""
        self._ticks.append((now, time.process_time() if cpu is None else cpu))

    def calls(self, load: float, unsettled: float) -> float:
        """The expected number; fewer if the process is struggling; up to twice as many if calls prove cheap."""
        if len(self._ticks) > STRAIN_TICKS:
            lag = (self._ticks[-1][0] - self._ticks[-1 - STRAIN_TICKS][0]) / STRAIN_TICKS - TICK_S
            if lag > STRAINED_LAG_S or self._busy(STRAIN_TICKS) > STRAINED_ABOVE * self._cores:
                return max(min(load, self.expected), self.expected // 4, 1)
        if len(self._ticks) == self._ticks.maxlen:
            spare = (self._cores * BUDGET - self._busy(len(self._ticks) - 1)) / self._cost - unsettled
            return max(self.expected, min(load + spare, 2 * self.expected))
        return self.expected

    def _busy(self, ticks: int) -> float:
        (began, cpu_then), (now, cpu_now) = self._ticks[-1 - ticks], self._ticks[-1]
        return (cpu_now - cpu_then) / (now - began)
