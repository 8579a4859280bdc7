"""The meter on a made-up machine, since a real one's other programs cannot be told what to do."""

import os
import subprocess
import sys
from types import SimpleNamespace

import pytest

from ringfence_voice.common import cores
from ringfence_voice.server import cpu_meter
from ringfence_voice.server.cpu_meter import CpuMeter


@pytest.fixture
def cgroups(tmp_path, monkeypatch):
    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)

    monkeypatch.setattr(cores, "MEMBERSHIPS", tmp_path / "memberships")
    monkeypatch.setattr(cores, "CGROUPS", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 2}, raising=False)
    return write


VERSION_1 = {"cpu/cpu.cfs_period_us": "100000\n", "cpuacct/cpuacct.usage": "3000000000\n"}


@pytest.mark.parametrize(
    ("files", "share"),
    [
        ({}, 2),
        ({"memberships": "0::/\n", "cpu.max": "max 100000\n"}, 2),
        ({"memberships": "0::/\n", "cpu.max": "50000 100000\n"}, 0.5),
        ({"memberships": "0::/\n", "cpu.max": "800000 100000\n"}, 2),
        ({"memberships": "0::/a/b\n", "a/b/cpu.max": "150000 100000\n", "a/cpu.max": "75000 100000\n"}, 0.75),
        ({"memberships": "2:cpu,cpuacct:/docker/1\n", "cpu/cpu.cfs_quota_us": "25000\n", **VERSION_1}, 0.25),
        ({"memberships": "1:cpu:/\n0::/\n", "cpu/cpu.cfs_quota_us": "-1\n", **VERSION_1}, 2),
    ],
)
def test_the_tightest_quota_above_the_process_counts(cgroups, files, share):
    cgroups(files)
    assert cores.processor_share() == share


@pytest.mark.parametrize(
    ("used", "idle", "quota", "used_by_group", "threads_share", "available"),
    [
        pytest.param(0.5, 1.5, "max", 0, None, 2, id="alone"),
        pytest.param(0.5, 0.5, "max", 0, None, 1, id="beside a program that takes a fixed amount"),
        pytest.param(0, 0, "max", 0, 0.5, 1, id="beside programs that take all they can"),
        pytest.param(0, 0, "max", 0, 0.95, 1.9, id="beside ones of low priority"),
        pytest.param(0.2, 1.8, "50000", 0.2, None, 0.5, id="under a quota"),
        pytest.param(0.2, 1.3, "100000", 0.7, None, 0.5, id="sharing a quota"),
    ],
)
def test_what_is_available(cgroups, monkeypatch, used, idle, quota, used_by_group, threads_share, available):
    def at(seconds):
        usage = f"usage_usec {round(used_by_group * seconds * 1e6)}\nuser_usec 0\n"
        cgroups({"memberships": "0::/\n", "cpu.max": f"{quota} 100000\n", "cpu.stat": usage})
        ours, another = SimpleNamespace(idle=idle / 2 * seconds), SimpleNamespace(idle=seconds)
        process.cpu_times = lambda: (used * seconds, 0, 0, 0)
        system = SimpleNamespace(
            Process=lambda _: process, cpu_times=lambda percpu: [ours, another, ours], Error=OSError
        )
        monkeypatch.setattr(cpu_meter, "psutil", system)
        monkeypatch.setattr(cpu_meter, "time", SimpleNamespace(monotonic=lambda: seconds))

    process = SimpleNamespace(children=lambda recursive: [])
    monkeypatch.setattr(CpuMeter, "_share_given_up", lambda *_: threads_share)
    at(0)
    meter = CpuMeter(0)
    at(4)
    assert meter.read() == pytest.approx((used, available))


def test_the_work_of_a_child_that_has_ended_counts():
    burn = "import time\nwhile time.process_time() < 0.1: pass"
    parent = (
        f"import subprocess, sys; input(); subprocess.run([sys.executable, '-c', {burn!r}]); print(flush=True); input()"
    )
    with subprocess.Popen([sys.executable, "-c", parent], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        meter = CpuMeter(server.pid)
        os.write(server.stdin.fileno(), b"\n")
        server.stdout.readline()
        usage, (before, after) = meter.read(), meter._counters
        server.communicate(b"\n")
    assert usage.used * (after.at - before.at) >= 0.07
    assert 0 < CpuMeter(os.getpid())._share_given_up(0) <= 1.1


def test_a_program_that_has_just_started_counts_at_once_and_one_that_has_ended_only_in_time(monkeypatch):
    def counters():
        idle = 0.0
        for second, spare in enumerate([0, 1, 1, 1, 1, 0.5, 0.5, 0.5, 0.5, 0.5, 1, 1, 1, 1, 1]):
            yield cpu_meter._Counters(second, 0, idle := idle + spare, 0)

    made_up = counters()
    monkeypatch.setattr(cpu_meter, "processor_share", lambda: 1)
    monkeypatch.setattr(CpuMeter, "_count", lambda _: next(made_up))
    meter = CpuMeter(0)
    assert [meter.read().available for _ in range(14)] == [1] * 4 + [0.5] * 5 + [0.6, 0.7, 0.8, 0.9, 1]


@pytest.mark.parametrize(("used_by_calls", "slowness", "available"), [(0, 2, 0.5), (0.3, 2 / 0.7, 0.5), (0, 4, 0.3)])
def test_only_the_calls_own_work_excuses_a_slow_probe(monkeypatch, used_by_calls, slowness, available):
    made_up = (cpu_meter._Counters(second, 0.3 * second, 0, 0) for second in range(2))
    clock = SimpleNamespace(cpu=0, thread_time=lambda: clock.cpu, monotonic=lambda: clock.cpu * slowness)
    monkeypatch.setattr(cpu_meter, "time", clock)
    monkeypatch.setattr(cpu_meter, "hashlib", SimpleNamespace(sha3_256=lambda _: setattr(clock, "cpu", 0.02)))
    monkeypatch.setattr(cpu_meter, "processor_share", lambda: 1)
    monkeypatch.setattr(CpuMeter, "_count", lambda _: next(made_up))
    assert CpuMeter(0).read(used_by_calls).available == pytest.approx(available)
