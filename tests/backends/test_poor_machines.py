"""Machines with no C compiler or a broken one, and OpenCL devices that offer little."""

import importlib.util
import os
import shutil
import subprocess
import sys

import pytest
from support import ROOT, run_python, run_script

POOR_DEVICE = ROOT / "tests/helpers/poor_device.py"
# It compiles in each of the ways that a program can come to: jit, a loop, and deferred calls.
PROGRAM = """
    import warnings
    warnings.simplefilter("always")
    x, host = xp.linspace(-3, 3, 2**18), np.linspace(-3, 3, 2**18)
    for _ in range(40):
        np.testing.assert_allclose(((x * x + 1) * x - x + 2) * x, host**4 + 2 * host, 1e-14, 1e-14)
    np.testing.assert_allclose(af.jit(af.nn.softmax)(x), np.exp(host) / np.exp(host).sum(), 1e-13)
    assert af.lax.while_loop(lambda n: n < 1000, lambda n: n * 3, 1) == 2187
    assert af.lax.fori_loop(0, 9, lambda i, y: y.at[i].set(i), xp.zeros(9)).sum() == 36
    print(len(af.explain(xp.exp, x).kernels), af.devices()[0]._driver.versions["C compiler"])
"""


def test_with_no_compiler_at_all_everything_runs_on_numpy_after_one_warning(tmp_path):
    hide_zig = "    sys.modules['ziglang'] = None"
    done = run_script(hide_zig + PROGRAM, PATH=str(tmp_path), CC="", AF_BACKEND="cpu")
    assert done.stdout.startswith("0 none")
    assert done.stderr.count("RuntimeWarning") == 1
    assert "found no C compiler" in done.stderr and "`cc` extra" in done.stderr


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ("#!/bin/sh\necho cannot find crti.o >&2; exit 1", "cannot find crti.o"),
        ("#!/bin/sh\nexit 0", "could not build or load"),
        ("\x7fELF for another machine", "could not build or load"),
    ],
    ids=["fails", "writes nothing", "does not start"],
)
def test_a_compiler_that_builds_nothing_counts_as_none(tmp_path, script, said):
    compiler = tmp_path / "cc"
    compiler.write_text(script)
    compiler.chmod(0o755)
    done = run_script(PROGRAM, CC=str(compiler), AF_BACKEND="cpu")
    assert done.stderr.count("RuntimeWarning") == 1
    assert said in done.stderr


@pytest.mark.parametrize("has_broken_cc", [False, True])
def test_the_cc_extra_is_used_where_no_other_compiler_works(tmp_path, has_broken_cc):
    """Without the extra, a package of its name passes the work to the system's compiler."""
    if has_broken_cc:
        (tmp_path / "cc").write_text("#!/bin/sh\necho no developer tools were found >&2; exit 1")
        (tmp_path / "cc").chmod(0o755)
    settings = {"PATH": str(tmp_path), "CC": "", "AF_BACKEND": "cpu"}
    if not importlib.util.find_spec("ziglang"):
        (tmp_path / "ziglang").mkdir()
        (tmp_path / "ziglang/__init__.py").touch()
        (tmp_path / "ziglang/__main__.py").write_text(
            "import os, sys\nassert sys.argv[1] == 'cc'\n"
            f"os.environ['PATH'] = {os.environ['PATH']!r}\n"
            f"os.execv({shutil.which('cc')!r}, ['cc', *sys.argv[2:]])"
        )
        settings["PYTHONPATH"] = os.pathsep.join([str(tmp_path), *sys.path])
    done = run_script(PROGRAM, **settings)
    assert done.stdout.startswith("1 ") and done.stdout.endswith("-m ziglang cc\n")
    assert not done.stderr


@pytest.mark.parametrize(
    ("limits", "options", "group"),
    [
        ("--max-wgsize 6 --local-mem-size 1024", "--without float64 atomics --modes jit", 4),
        ("--max-wgsize 1", "reductions scatters histograms sort algebra --modes jit", 1),
        ("--local-mem-size 512", "histograms --modes eager", 4),
        ("", "algebra sort reductions --modes jit --kernel-limit 24", 16),
    ],
)
def test_a_poor_device_on_oclgrind(need, tmp_path, limits, options, group):
    need("opencl"), need("oclgrind")
    log = tmp_path / "log"
    # Oclgrind cannot run some of what its own optimiser makes.
    tool = ["oclgrind", "--build-options", "-cl-opt-disable", "--data-races", "--log", log]
    done = subprocess.run(
        [*tool, *limits.split(), sys.executable, POOR_DEVICE, *options.split()],
        env={**os.environ, "PYTHONPATH": str(ROOT), "AF_CACHE_DIR": str(tmp_path)},
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert done.stdout == f"groups of {group}: all agree\n", done.stderr
    assert not log.read_text()


def test_small_work_groups_on_pocl(need):
    if "pocl" not in need("opencl")._driver.versions["platform"].lower():
        pytest.skip("the OpenCL device is not PoCL's")
    done = run_python(POOR_DEVICE, "sort", "--modes", "jit", POCL_MAX_WORK_GROUP_SIZE="3")
    assert done.stdout == "groups of 2: all agree\n", done.stderr


def test_what_a_device_cannot_do_is_refused_with_its_code(need):
    need("opencl")
    script = """
        import pytest
        sys.path.append("tests/helpers")
        from poor_device import impoverish
        impoverish(["float64"], kernel_limit=0)
        def code_of(call):
            with pytest.raises(af.AfError) as caught:
                call()
            return caught.value.code
        x = xp.asarray([1.0, 2.0])
        assert x.dtype == xp.float32 and "no float64" in str(af.info())
        with af.use_backend("cpu"):
            elsewhere = xp.ones(2)
        for call in (
            lambda: x.astype(xp.float64),
            lambda: x + np.ones(2),
            lambda: x * np.complex128(1j),
            lambda: x.sum(dtype=xp.float64),
            lambda: af.device_put(elsewhere),
            lambda: xp.from_dlpack(np.ones(2)),
            lambda: af.randu(2, dtype=xp.float64),
            lambda: af.random.normal(np.uint64(0), (), xp.float64),
            lambda: af.jit(lambda x: x)(np.ones(2)),
            lambda: af.lax.fori_loop(0, 2, lambda _, x: x.astype(xp.float64).astype(x.dtype), x),
        ):
            assert code_of(call) == 401, call.__code__.co_firstlineno
        assert code_of(lambda: x + x) == 301
        assert x.tolist() == [1, 2]
    """
    run_script(script)
