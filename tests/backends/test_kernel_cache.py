"""The kernels on disk: privacy, damage, races, size, and what may reach a compiler."""

import gc
import os
import re
import shlex
import shutil
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from support import run_script

import afarray as af
import afarray.numpy as xp
from afarray.backend_api import cached_build
from afarray.backends.cpu import toolchain
from afarray.backends.cpu.batches import batches
from afarray.toolkit import disk_cache

SUM = "assert float(af.jit(lambda x: xp.sum(x * 3))(np.ones(100))) == 300"


class Compiler:
    """Stands in for one: the binary is the source, and builds are counted."""

    def __init__(self, folder):
        self.kernels, self.builds = folder / "kernels", 0

    def __call__(self, source="source", load=bytes):
        before = self.builds
        assert cached_build(source, "compiler", self._build, load) == source.encode()
        return "built" if self.builds > before else "read"

    def _build(self, source):
        self.builds += 1
        return source.encode()

    def entries(self):
        return list(self.kernels.glob("*/*"))


@pytest.fixture
def build(tmp_path, monkeypatch):
    monkeypatch.setenv("AF_CACHE_DIR", str(tmp_path))
    return Compiler(tmp_path)


def write_compiler(path, body):
    path.write_text(f'#!/bin/sh\n{body}\nexec {shutil.which("cc")} "$@"\n')
    path.chmod(0o755)
    return shlex.quote(str(path))


def test_a_second_process_skips_the_passes_of_the_same_program_only(real_backend, tmp_path):
    def run(factor):
        script = f"""
            def step(xp, x):
                for n in range(6):
                    x = xp.sort(xp.tanh(x * {factor}) + n)[::-1] - x.mean()
                return x

            x = expected = np.linspace(-1, 1, 999)
            for _ in range(3):
                expected = step(np, expected)
            assert np.allclose(af.lax.fori_loop(0, 3, lambda i, x: step(xp, x), x), expected)
        """
        options = {"AF_CACHE_DIR": str(tmp_path), "AF_BACKEND": str(real_backend), "AF_TRACE": "1"}
        return "compiled program" in run_script(script, **options).stderr

    assert [run(0.5), run(0.5), run(0.25)] == [True, False, True]


def test_a_second_process_skips_the_passes_of_its_first_small_programs(real_backend, tmp_path):
    script = """
        from afarray.toolkit import program_cache
        program_cache._MOST_SMALL = 2
        for size in range(2, 6):
            assert af.jit(lambda x: x + x)(np.ones(size, "f4")).tolist() == [2] * size
    """
    options = {"AF_CACHE_DIR": str(tmp_path), "AF_BACKEND": str(real_backend), "AF_TRACE": "1"}
    logs = [run_script(script, **options).stderr for _ in range(2)]
    assert [log.count("compiled program") for log in logs] == [2, 0]


def test_a_second_process_takes_kernels_from_the_disk(real_backend, tmp_path):
    def run():
        options = {"AF_CACHE_DIR": str(tmp_path), "AF_BACKEND": str(real_backend), "AF_TRACE": "1"}
        return run_script(SUM, **options).stderr

    assert ("compiled kernel" in run()) != getattr(real_backend._driver, "has_own_cache", False)
    assert "compiled kernel" not in run()


def test_the_cache_is_private_whatever_the_umask(build):
    previous = os.umask(0)
    try:
        build()
    finally:
        os.umask(previous)
    modes = [stat.S_IMODE(x.stat().st_mode) for x in (build.kernels, *build.kernels.rglob("*"))]
    assert modes == [0o700, 0o700, 0o600]


def test_what_another_user_could_have_written_is_not_run(build, monkeypatch):
    assert [build(), build()] == ["built", "read"]
    build.entries()[0].chmod(0o666)
    assert [build(), build()] == ["built", "read"]
    build.kernels.chmod(0o777)
    assert [build(), build("other")] == ["built", "built"]
    build.kernels.chmod(0o700)
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    assert [build(), build("other")] == ["built", "built"]
    assert len(build.entries()) == 1


@pytest.mark.parametrize("damage", [lambda x: b"", lambda x: x[:-1], lambda x: x[:-1] + b"?"])
def test_a_damaged_entry_is_rebuilt(build, damage):
    build()
    (entry,) = build.entries()
    entry.write_bytes(damage(entry.read_bytes()))
    assert [build(), build()] == ["built", "read"]


def test_an_entry_under_another_name_or_that_does_not_load_is_rebuilt(build):
    build("first"), build("second")
    one, other = build.entries()
    shutil.copy(one, other)
    assert sorted([build("first"), build("second")]) == ["built", "read"]
    before = build.builds

    def load(binary):
        if build.builds == before:
            raise OSError("made for another system")
        return binary

    assert build("first", load) == "built"


def test_another_compiler_or_processor_builds_again(build, tmp_path, monkeypatch):
    version = tmp_path / "version"
    wrapper = write_compiler(tmp_path / "cc", f'[ "$1" = --version ] && exec cat "{version}"')
    monkeypatch.setenv("CC", wrapper)

    def entries_after_loading():
        assert (
            toolchain.Toolchain.candidates()[0].load("int answer(void) { return 42; }").answer()
            == 42
        )
        return len(build.entries())

    version.write_text("1")
    assert [entries_after_loading(), entries_after_loading()] == [1, 1]
    version.write_text("2")
    assert entries_after_loading() == 2
    monkeypatch.setattr(toolchain, "_processor", lambda: {"flags": "fpu"})
    assert entries_after_loading() == 3


def test_one_run_of_the_compiler_builds_many_kernels_each_as_if_alone(tmp_path, monkeypatch):
    runs = tmp_path / "runs"
    x = np.linspace(0, 9, 50)
    functions = [lambda x: xp.sin(x) * x, lambda x: xp.sin(x) + 1j, lambda x: xp.exp(x * 1j)]
    with af.use_backend("cpu") as device:
        expected = [af.jit(f)(x) for f in functions]
        sources = [af.explain(f, x).kernels[0].source for f in functions]
        monkeypatch.setenv("CC", write_compiler(tmp_path / "cc", f'echo "$@" >> "{runs}"'))
        monkeypatch.setenv("AF_CACHE_DIR", str(tmp_path))
        for _ in range(2):  # the second time, from the disk
            load = toolchain.Toolchain.candidates()[0].kernel_loader(sources)
            monkeypatch.setattr(device._driver, "load", load)
            for f, result in zip(functions, expected, strict=True):
                np.testing.assert_array_equal(af.jit(f)(x), result)
    assert runs.read_text().count("kernel.c") == 1


@pytest.mark.parametrize(
    ("lengths", "builders", "expected"),
    [
        ([], 2, []),
        ([2, 9], 2, [[9, 2]]),
        ([4, 4, 9, 3], 16, [[9], [4, 4, 3]]),
        ([9, 9, 9, 9], 2, [[9, 9], [9, 9]]),
        ([30, 30, 30], 1, [[30], [30], [30]]),
    ],
)
def test_batches_are_few_even_and_not_long(lengths, builders, expected):
    dealt = batches(["x" * 1000 * length for length in lengths], builders)
    assert [[len(source) // 1000 for source in batch] for batch in dealt] == expected


def test_the_size_is_bounded_and_what_is_used_stays(build, monkeypatch):
    limit = 32 * 1024
    monkeypatch.setenv("AF_CACHE_BYTES", str(limit))
    build("kept")
    for number in range(400):
        for entry in build.entries() if number % 10 == 0 else ():  # file times are coarse
            os.utime(entry, (entry.stat().st_mtime - 1,) * 2)
        assert build("kept") == "read"
        build(f"{number:100}")
    assert limit / 2 < sum(entry.stat().st_size for entry in build.entries()) <= limit
    monkeypatch.setenv("AF_CACHE_BYTES", "a lot")
    with pytest.raises(ValueError, match="AF_CACHE_BYTES=a lot"):
        build()


def test_small_entries_are_bounded_in_number(build, monkeypatch):
    monkeypatch.setattr(disk_cache, "_FILES", 3)
    for number in range(400):
        build(str(number))
    assert len(build.entries()) == 3 * 32


def test_racing_processes_never_see_half_an_entry(tmp_path):
    script = f"""
        from afarray.backend_api import cached_build
        for iteration in range(300):
            binary = bytes([iteration % 150]) * 100_000
            assert cached_build(str(iteration % 150), "", lambda source: binary) == binary
        {SUM}
    """
    options = {"AF_CACHE_DIR": str(tmp_path), "AF_CACHE_BYTES": str(2**23), "AF_TRACE": "1"}
    with ThreadPoolExecutor(3) as pool:
        runs = [pool.submit(run_script, script, AF_BACKEND="cpu", **options) for _ in range(3)]
    log = "".join(run.result().stderr for run in runs)
    assert "comes from the disk cache" in log
    assert "damaged" not in log
    assert {len(entry.name) for entry in tmp_path.glob("kernels/*/*")} == {64}


def test_an_unwritable_cache_costs_only_time(real_backend, tmp_path):
    (tmp_path / "file").touch()
    done = run_script(SUM, AF_CACHE_DIR=str(tmp_path / "file"), AF_BACKEND=str(real_backend))
    assert not done.stderr


def test_a_full_disk_costs_only_time(tmp_path):
    script = f"""
        import resource
        from afarray.backend_api import cached_build
        for size in (0, 1000, 6000):  # too little for a folder, a source and a binary
            resource.setrlimit(resource.RLIMIT_FSIZE, (size, -1))
            assert cached_build("", "", lambda source: bytes(20_000)) == bytes(20_000)
            {SUM}
            assert af.lax.fori_loop(0, 9, lambda n, x: x + n, 0) == 36
        resource.setrlimit(resource.RLIMIT_FSIZE, (-1, -1))
        import pathlib, pickle
        from afarray.toolkit.disk_cache import _read
        files = lambda: [x for x in pathlib.Path(sys.argv[1]).rglob("*") if x.is_file()]
        programs = [pickle.loads(_read(x)) for x in files()]  # all that fitted, and whole
        {SUM}
        assert len(files()) > len(programs)
    """
    folders = {"AF_CACHE_DIR": str(tmp_path), "TMPDIR": str(tmp_path)}
    done = run_script(script, tmp_path, AF_BACKEND="cpu", **folders)
    assert done.stderr.count("RuntimeWarning") == done.stderr.count("TMPDIR") == 1
    assert list(tmp_path.glob("kernels/*/*"))


def test_a_failed_build_reports_its_log_and_source(real_backend):
    with pytest.raises(af.AfError) as caught:
        real_backend._driver.load("\nint a = missing_name;")
    log, source = str(caught.value).split("Its source:")
    assert "missing_name" in log
    assert "2 int a = missing_name;" in source
    assert caught.value.code == 103


def test_a_compiler_that_is_killed_is_error_103(build, tmp_path, monkeypatch):
    monkeypatch.setenv("CC", write_compiler(tmp_path / "cc", "kill -9 $$"))
    with pytest.raises(af.AfError, match=r"(?s)status -9.*int a;.*103"):
        toolchain.Toolchain.candidates()[0].load("int a;")


def test_a_compiler_that_ctrl_c_reached_is_run_again(build, tmp_path, monkeypatch):
    once = f'[ "$1" != --version ] && mkdir "{tmp_path}/once" && kill -INT $$'
    monkeypatch.setenv("CC", write_compiler(tmp_path / "cc", once))
    assert (
        toolchain.Toolchain.candidates()[0].load("int answer(void) { return 42; }").answer() == 42
    )
    assert (tmp_path / "once").exists()


def test_kernels_that_nothing_holds_are_unloaded():
    def mappings():
        gc.collect()
        return Path("/proc/self/maps").read_text().count("kernel.so")

    driver = type(af.devices("cpu")[0]._driver)()
    driver._loaded._capacity, before = 1, mappings()
    driver.load("int first;")
    one = mappings() - before
    held = driver.load("int answer(void) { return 42; }")
    for source in ("int first;", "int second;") * 10:
        driver.load(source)
    assert mappings() - before == 2 * one > 0
    assert held.answer() == 42


TEXT = "*/ INJECTED\n#error \"'; $(touch INJECTED)"


def loud(kind):
    """Return a subclass of a number that prints as TEXT."""
    methods = dict.fromkeys(("__str__", "__repr__", "__format__"), lambda *_: TEXT)
    return type(TEXT, (kind,), methods)


def test_no_text_of_the_users_reaches_a_source(backend):
    n, real = loud(int), loud(float)

    def function(x, label):
        y = xp.reshape(x, (n(6), n(7)))[n(1) :: n(2), n(3)] * real(1.5) + n(4)
        y = xp.pad(xp.roll(y, n(1), n(0)), n(2), constant_values=real(2)) ** n(2)
        y = af.lax.fori_loop(n(0), n(3), lambda _, y: xp.cumsum(y, axis=n(0)), y)
        return {label: y.at[n(1)].set(real(3)) + xp.arange(n(7)) + xp.eye(n(7), k=n(1)).sum(n(1))}

    function.__name__ = function.__qualname__ = function.__doc__ = TEXT
    function.__code__ = function.__code__.replace(co_filename=TEXT, co_name=TEXT)
    report = af.explain(af.jit(function, static_argnums=1), xp.ones(42, dtype=xp.float32), TEXT)
    assert report.kernels
    assert not any("INJECTED" in kernel.source for kernel in report.kernels)


def test_no_text_of_the_users_is_run_by_a_shell_or_taken_for_an_option(tmp_path):
    folder, log = tmp_path / f"-o {TEXT.replace('/', '')}", tmp_path / "arguments"
    folder.mkdir()
    compiler = write_compiler(folder / "cc", f'printf "%s\\0" "$@" >> "{log}"')
    script = f"import os; os.chdir(sys.argv[1]); {SUM}"
    folders = {"AF_CACHE_DIR": folder.name, "TMPDIR": folder.name}
    assert not run_script(script, tmp_path, AF_BACKEND="cpu", CC=compiler, **folders).stderr
    naming = [word for word in log.read_text().split("\0") if "INJECTED" in word]
    file = re.escape(str(folder)) + r"/afarray-\w+/kernel\.(c|so)"
    assert naming
    assert all(re.fullmatch(file, word) for word in naming)
    assert not list(tmp_path.rglob("INJECTED"))
    assert len(list(folder.glob("kernels/*/*"))) == 3  # the program, its kernel and the runner
