"""How much processor time the server uses, with all its children, and how much it could have."""

import contextlib
import hashlib
import time
from collections import deque
from itertools import pairwise
from typing import NamedTuple

import psutil

from ..common.cores import allowed_cores, processor_share, tightest_quota

WINDOW_S = 5.0
CONTENDED_BELOW = 0.04  # of the cores, left unused
PROBE_EVERY_S, PROBE_CPU_S, KEPT_PROBES = 2.0, 0.025, 4
_BLOCK = bytes(1 << 20)


class Usage(NamedTuple):
    """In cores, over the last few seconds."""

    used: float
    available: float  # what is used, and what more could be had


class _Counters(NamedTuple):
    at: float
    used: float
    idle: float  # on the cores that we may run on
    used_by_group: float  # that shares our quota


def processor_seconds(pid: int) -> float:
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
        self._counters = deque([self._count()])
        self._probes: deque[float] = deque(maxlen=KEPT_PROBES)
        self._probed_at = -PROBE_EVERY_S

    def _count(self) -> _Counters:
        used, used_by_group = processor_seconds(self._server), 0.0
        with contextlib.suppress(OSError):
            used_by_group = quota.used_seconds() if (quota := tightest_quota()) else 0
        ours, cores = allowed_cores(), enumerate(psutil.cpu_times(percpu=True))
        idle = sum(each.idle + getattr(each, "iowait", 0) for index, each in cores if index in ours)
        return _Counters(time.monotonic(), used, idle, used_by_group)

    def read(self) -> Usage:
        self._counters.append(last := self._count())
        while len(self._counters) > 2 and self._counters[0].at < last.at - WINDOW_S:
            self._counters.popleft()
        first, cores = self._counters[0], processor_share()
        # A process that dies unreaped takes its count with it, so only the rises are added up.
        rises = (max(after.used - before.used, 0) for before, after in pairwise(self._counters))
        seconds = last.at - first.at
        used = sum(rises) / seconds
        within_quota = cores - (last.used_by_group - first.used_by_group) / seconds
        spare = max(min((last.idle - first.idle) / seconds, within_quota), 0)
        available = used + spare
        if spare < CONTENDED_BELOW * cores and used < (1 - 2 * CONTENDED_BELOW) * cores:
            # Programs that take all there is give some of it back, by their number and priority.
            available = max(available, cores * self._share_of_a_thread() / (1 - used / cores))
        else:
            self._probes.clear()
        return Usage(used, min(available, cores))

    def _share_of_a_thread(self) -> float:
        """Of a core, found by asking for all of one for a moment."""
        if not self._probes or time.monotonic() - self._probed_at > PROBE_EVERY_S:
            self._probed_at, began = time.monotonic(), time.thread_time()
            while (spent := time.thread_time() - began) < PROBE_CPU_S:
                hashlib.sha3_256(_BLOCK)  # outside the GIL
            self._probes.append((time.monotonic() - self._probed_at) / spent)
        return len(self._probes) / sum(self._probes)
