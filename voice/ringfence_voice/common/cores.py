"""The processor time that this process is allowed, by its affinity and its control groups."""

import contextlib
import math
import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

MEMBERSHIPS, CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


class Quota(NamedTuple):
    cores: float
    usage: Path

    def used_seconds(self) -> float:
        """By every process of the group. Raises OSError."""
        match self.usage.read_text().split():
            case "usage_usec", microseconds, *_:
                return int(microseconds) / 1e6
            case [nanoseconds]:
                return int(nanoseconds) / 1e9
        return 0.0


def tightest_quota() -> Quota | None:
    """Of this process's group and those above it, in either version of cgroups."""
    return min(_quotas(), default=None)


def _quotas() -> Iterator[Quota]:
    for line in MEMBERSHIPS.read_text().splitlines() if MEMBERSHIPS.exists() else ():
        _, controllers, name = line.split(":", 2)
        own = PurePosixPath(name.lstrip("/"))
        for group in (own, *own.parents):  # a container sees only the last few
            with contextlib.suppress(OSError, ValueError):
                if not controllers:
                    quota, period = map(int, (CGROUPS / group / "cpu.max").read_text().split())
                    yield Quota(quota / period, CGROUPS / group / "cpu.stat")
                elif "cpu" in controllers.split(","):
                    files = (CGROUPS / "cpu" / group / f"cpu.cfs_{each}_us" for each in ("quota", "period"))
                    quota, period = (int(each.read_text()) for each in files)
                    if quota > 0:
                        yield Quota(quota / period, CGROUPS / "cpuacct" / group / "cpuacct.usage")


def allowed_cores() -> set[int]:
    return os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set(range(os.cpu_count() or 1))


def processor_share() -> float:
    """The cores that this process may use, which a quota can make a fraction."""
    quota = tightest_quota()
    return min(len(allowed_cores()), quota.cores if quota else math.inf)


def usable_cores() -> int:
    return math.ceil(processor_share())


def instruction_sets() -> set[str]:
    """Those that the processor has, where the system lists them."""
    with contextlib.suppress(OSError), open("/proc/cpuinfo") as described:
        return next((set(line.split()[2:]) for line in described if line.startswith(("flags", "Features"))), set())
    return set()
