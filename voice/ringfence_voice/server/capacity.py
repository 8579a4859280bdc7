"""How many calls this process can serve well, from what calls cost and the processor time that it can have."""

import math
from collections import deque

from .cpu_meter import Usage

TICK_S = 0.1
MOST_CORES = 2.0  # that one process can use: about a third of a call's work is under its GIL
# Turns queue for the processor. The fewer calls fill it, the longer each turn takes, and the more must be kept free.
BUDGET, SPARE_CALLS = 0.85, 3.5
FEWEST = 1 / 6  # of the calls that would fill its cores, taken however busy the machine is
STRAINED_ABOVE, STRAINED_LAG_S, STRAIN_TICKS = 0.92, 0.04, 30
# What calls cost is a regression on their number, so that a lone call, which bears all the overheads, counts little.
MEMORY_S = 60.0
FIRST_COST_WEIGHT = 0.25**2 * 15.0  # as much as the calls that take a quarter of a core, for 15 s
OVERHEAD, OVERHEAD_WEIGHT = 0.1, 100.0  # at most so much of a core is not the calls' own, so a few dear ones do count
CHEAPEST = 0.5  # of the first cost: callers who are silent now may all begin to talk


class Capacity:
    def __init__(self, cost: float, cores: float, processes: int = 1) -> None:
        """`cores` and each `Usage` are for all the server processes."""
        self.first_cost = cost  # of a core, for each call
        self._processes = processes
        self._cores = cores
        self._usage = Usage(0, cores / 2)  # until it is known what other programs take
        self._ticks: deque[float] = deque(maxlen=STRAIN_TICKS + 1)
        self._use_by_load = self._load_squared = self._load = 0.0

    def tick(self, now: float) -> None:
        """Call this every TICK_S, as nearly as the event loop allows."""
        self._ticks.append(now)

    def observe(self, usage: Usage, load: float, seconds: float) -> None:
        """`load` is the calls that caused that usage."""
        self._usage, kept = usage, math.exp(-seconds / MEMORY_S)
        self._use_by_load = self._use_by_load * kept + usage.used * load * seconds
        self._load = self._load * kept + load * seconds
        self._load_squared = self._load_squared * kept + load**2 * seconds

    @property
    def cost(self) -> float:
        weight = FIRST_COST_WEIGHT / self.first_cost**2
        found = (self._use_by_load + self.first_cost * weight) / (self._load_squared + weight)
        at_least = (self._use_by_load - OVERHEAD * self._processes * self._load) / (
            self._load_squared + OVERHEAD_WEIGHT
        )
        return max(found, at_least, self.first_cost * CHEAPEST)

    def calls(self, load: float = 0) -> float:
        """No more than it has, if it is struggling."""
        fitting = self._fitting(self._usage.available)
        if load and self._is_strained:
            fitting = min(fitting, load)
        return max(fitting, self.fewest)

    @property
    def on_idle_cores(self) -> int:
        return int(max(self._fitting(self._cores), self.fewest))

    @property
    def fewest(self) -> float:
        return max(FEWEST * self._filling(self._cores), 1)

    def _fitting(self, cores: float) -> float:
        return BUDGET * self._filling(cores) - SPARE_CALLS

    def _filling(self, cores: float) -> float:
        return min(cores / self._processes, MOST_CORES) / self.cost

    @property
    def _is_strained(self) -> bool:
        is_late = len(self._ticks) > STRAIN_TICKS and (
            (self._ticks[-1] - self._ticks[0]) / STRAIN_TICKS - TICK_S > STRAINED_LAG_S
        )
        return is_late or self._usage.used > STRAINED_ABOVE * self._usage.available
