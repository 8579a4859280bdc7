"""How much processor time the server uses, with all its children, and how much it could have."""

import contextlib
import hashlib
import math
import time
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

import psutil

from ..common.cores import allowed_cores, processor_share, tightest_quota

WINDOW_S, LATELY_S = 5.0, 1.2
CONTENDED_BELOW = 0.04  # of the cores, left unused
PROBE_EVERY_S, PROBE_KEPT_S = 2.0, 8.0
PROBE_BYTES = 12 << 20  # to hash, which takes several of the scheduler's slices


class Usage(NamedTuple):
    """In cores, over the last few seconds."""

    used: float
    available: float  # what is used, and what more could be had


class _Counters(NamedTuple):
    at: float
    used: float
    idle: float  # on the cores that we may run on
    used_by_group: float  # that shares our quota


def _processor_seconds(pid: int) -> float:
    """Of a process and all its descendants, those that have been reaped included."""
    seconds = 0.0
    for process in (root := psutil.Process(pid), *root.children(recursive=True)):
        with contextlib.suppress(psutil.Error):
            seconds += sum(process.cpu_times()[:4])
    return seconds


class CpuMeter:
    """Its methods block."""

    def __init__(self, server: int) -> None:
        self._server = server
        self._counters = [self._count()]
        self._probes: list[tuple[float, float]] = []  # when, and how many times slower other programs made it

    def _count(self) -> _Counters:
        used, used_by_group = _processor_seconds(self._server), 0.0
        with contextlib.suppress(OSError):
            used_by_group = quota.used_seconds() if (quota := tightest_quota()) else 0
        ours, cores = allowed_cores(), enumerate(psutil.cpu_times(percpu=True))
        idle = sum(each.idle + getattr(each, "iowait", 0) for index, each in cores if index in ours)
        return _Counters(time.monotonic(), used, idle, used_by_group)

    def read(self, used_by_calls: float = math.inf) -> Usage:
        """Time that another program takes is missed at once, and is counted on only when it has long been free.

        `used_by_calls` is an estimate, of the work that goes on while we measure.
        """
        self._counters.append(self._count())
        self._counters = self._within(WINDOW_S)
        usage, lately = (self._usage(each, used_by_calls) for each in (self._counters, self._within(LATELY_S)))
        return Usage(usage.used, min(usage.available, lately.available))

    def _within(self, seconds: float) -> list[_Counters]:
        *older, before, last = self._counters
        return [*(each for each in older if each.at >= last.at - seconds), before, last]

    def _usage(self, counters: list[_Counters], used_by_calls: float) -> Usage:
        first, last, cores = counters[0], counters[-1], processor_share()
        seconds = last.at - first.at
        # A process that dies unreaped takes its count with it, so only the rises are added up.
        used = sum(max(after.used - before.used, 0) for before, after in pairwise(counters)) / seconds
        within_quota = cores - (last.used_by_group - first.used_by_group) / seconds
        spare = max(min((last.idle - first.idle) / seconds, within_quota), 0)
        available = used + spare
        if spare < CONTENDED_BELOW * cores and used < (1 - 2 * CONTENDED_BELOW) * cores:
            # Programs that take all there is give some of it back, by their number and priority.
            available = max(available, cores * self._share_given_up(min(used, used_by_calls) / cores))
        return Usage(used, min(available, cores))

    def _share_given_up(self, ours: float) -> float:
        """Of a core, found by asking for all of one for a moment. Our calls, with the share `ours`, ask too."""
        now, began = time.monotonic(), time.thread_time()
        self._probes = [each for each in self._probes if each[0] > now - PROBE_KEPT_S]
        if not self._probes or now - self._probes[-1][0] > PROBE_EVERY_S:
            hashlib.sha3_256(bytes(PROBE_BYTES))  # all outside the GIL
            slowness = (time.monotonic() - now) / max(time.thread_time() - began, 1e-3)
            self._probes.append((now, slowness * (1 - ours)))
        return 1 / fmean(slowness for _, slowness in self._probes)
