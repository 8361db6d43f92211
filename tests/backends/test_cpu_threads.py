"""The CPU's pool of threads, and the cores that it may use."""

import os
from pathlib import Path

import numpy as np
import pytest
from support import run_script

import afarray as af
import afarray.numpy as xp
from afarray.toolkit import cores


def test_no_result_depends_on_the_number_of_threads(monkeypatch):
    """With more threads than cores, many are late, and others take their shares."""

    def step(i, x):
        return xp.tanh(xp.roll(x, 1, 0) - x.mean(1, keepdims=True))

    results = []
    with af.use_backend("cpu"):
        x = xp.asarray(np.random.default_rng(0).random((301, 200), np.float32))
        for count in (1, 3, 16):
            monkeypatch.setattr(os, "sched_getaffinity", lambda _, n=count: range(n), raising=False)
            monkeypatch.setattr(cores, "_quotas", lambda root: [])
            results.append(af.jit(lambda x: af.lax.fori_loop(0, 300, step, x))(x))
    for result in results[1:]:
        np.testing.assert_array_equal(result, results[0])


@pytest.mark.parametrize(
    ("groups", "files", "expected"),
    [
        ("0::/", {"cpu.max": "max 100000"}, []),
        ("0::/a/b", {"a/b/cpu.max": "800000 100000", "a/cpu.max": "150000 100000"}, [8, 2]),
        ("0::/unseen", {"cpu.max": "20000 100000"}, [1]),
        ("1:cpu,cpuacct:/", {"cpu/cpu.cfs_quota_us": "400", "cpu/cpu.cfs_period_us": "100"}, [4]),
        ("1:cpu:/\n0::/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100"}, []),
        ("nonsense", {}, []),
    ],
)
def test_the_quotas_of_control_groups(tmp_path, groups, files, expected):
    files = {Path("sys/fs/cgroup", name): text for name, text in files.items()}
    for name, text in {**files, "proc/self/cgroup": groups}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert cores._quotas(tmp_path) == expected


def test_a_quota_bounds_the_cores(monkeypatch):
    monkeypatch.setattr(cores, "_quotas", lambda root: [1000, 1])
    assert cores.usable_cores() == 1


def test_a_setting_lowers_the_cores(monkeypatch):
    monkeypatch.setenv("AF_NUM_THREADS", "1")
    assert cores.usable_cores() == 1
    for bad in ("0", "all"):
        monkeypatch.setenv("AF_NUM_THREADS", bad)
        with pytest.raises(ValueError, match=f"AF_NUM_THREADS={bad}"):
            cores.usable_cores()


@pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="counts Linux's threads")
def test_the_pool_leaves_a_core_to_each_caller_that_works_alone():
    script = """
        import os, threading, time
        from afarray.toolkit import cores
        os.sched_getaffinity, cores._quotas = lambda _: range(4), lambda root: []
        spin = af.jit(lambda n: af.lax.while_loop(lambda v: v < n, lambda v: xp.sin(v), 0.5))
        spin(0.0)
        caller = threading.Thread(target=spin, args=(9.0,), daemon=True)
        caller.start()
        while time.clock_gettime(time.pthread_getcpuclockid(caller.ident)) < 0.05:
            time.sleep(0.01)
        x, before = xp.asarray(np.ones(2**20)), set(os.listdir("/proc/self/task"))
        assert af.jit(xp.log)(x)[0] == 0
        print(len(set(os.listdir("/proc/self/task")) - before), flush=True)
        os._exit(0)
    """
    assert run_script(script, AF_BACKEND="cpu").stdout == "2\n"  # beside the two callers
