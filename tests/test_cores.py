"""The default number of threads, on machines that are described to it."""

import os
import subprocess
import sys

import psutil
import pytest

from nano_tts.cores import default_threads


@pytest.fixture
def linux(tmp_path, monkeypatch):
    """The threads on a machine whose `cores` each have two hyperthreads, numbered n and n + `cores`."""

    def threads(cores, allowed=None, cgroup=None):
        files = {f"cpu{n}/topology/thread_siblings_list": f"{n % cores},{n % cores + cores}" for n in range(2 * cores)}
        for name, text in (files | (cgroup or {})).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        monkeypatch.setattr(sys, "platform", "linux")
        monkeypatch.setattr(os, "sched_getaffinity", lambda _: allowed or range(2 * cores), raising=False)
        return default_threads(tmp_path, tmp_path)

    return threads


@pytest.mark.parametrize(
    ("cores", "allowed", "threads"), [(4, None, 4), (4, {0, 4}, 1), (4, {0, 1, 5}, 2), (32, None, 8), (0, {0, 1, 2}, 3)]
)
def test_on_linux_each_physical_core_within_the_affinity_gets_one(linux, cores, allowed, threads):
    assert linux(cores, allowed) == threads


@pytest.mark.parametrize(
    ("files", "threads"),
    [
        ({"cpu.max": "200000 100000"}, 2),
        ({"cpu.max": "50000 100000"}, 1),
        ({"cpu.max": "max 100000"}, 8),
        ({"cpu/cpu.cfs_quota_us": "300000", "cpu/cpu.cfs_period_us": "100000"}, 3),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 8),
    ],
)
def test_a_containers_quota_limits_the_threads(linux, files, threads):
    assert linux(32, cgroup=files) == threads


@pytest.mark.parametrize(("answers", "threads"), [({"hw.perflevel0.physicalcpu": b"4\n"}, 4), ({}, 7)])
def test_on_a_mac_only_the_performance_cores_count(tmp_path, monkeypatch, answers, threads):
    def sysctl(command, **_):
        return subprocess.CompletedProcess(command, 0, answers.get(command[-1], b""))

    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(subprocess, "run", sysctl)
    monkeypatch.setattr(psutil, "cpu_count", lambda logical: 7)
    assert default_threads(tmp_path) == threads


@pytest.mark.parametrize(("allowed", "threads"), [(12, 6), (2, 2)])
def test_on_windows_it_is_the_physical_cores_within_the_affinity(tmp_path, monkeypatch, allowed, threads):
    monkeypatch.setattr(sys, "platform", "win32")
    monkeypatch.setattr(psutil, "cpu_count", lambda logical: 12 if logical else 6)
    monkeypatch.setattr(psutil.Process, "cpu_affinity", lambda _: list(range(allowed)), raising=False)
    assert default_threads(tmp_path) == threads
