import contextlib
import math
import os
from pathlib import Path


def processor_share() -> float:
    """The cores that this process may use, which a container's quota can make a fraction."""
    cores: float = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with contextlib.suppress(OSError, ValueError):
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        cores = min(cores, quota / period)
    return cores


def usable_cores() -> int:
    return math.ceil(processor_share())
