"""Each kind of report of the benchmark runs, on the least that it can be given."""

import pytest
from support import ROOT, run_python


@pytest.fixture
def benchmark(need, tmp_path):
    need("peers")

    def run(*arguments):
        done = run_python("-m", "benchmarks.run", *arguments, "--only=cpu", "--output", tmp_path)
        assert done.returncode == 0, done.stdout + done.stderr
        assert (tmp_path / "cpu.md").read_text() == done.stdout
        return done.stdout

    return run


def test_a_case_that_has_no_peer_is_shown_and_not_rated(benchmark):
    report = benchmark("running/sum", "order/top_k", "--without", "JAX")
    for line in ("| running/ | 1 of 1 |", "| order/ | 0 of 1 |", "| **all** | 1 of 2 |"):
        assert line in report


def test_loops_are_rated_without_time_warp_and_by_their_first_calls_too(benchmark):
    report = benchmark("loop/time", "loop/viterbi")
    assert "| loop/ | 2 of 2 |" in report
    for label in ("against JAX", "against NumPy", "cold first call, against JAX"):
        assert f"| {label} | 1 of 1 |" in report


def test_a_thinned_sweep_is_narrowed_to_neighbours(benchmark):
    report = benchmark("sweep/softmax", "--sections=short-axis", "--lengths", 20, 22, "--every=4")
    assert "| softmax | 20 22 |" in report
    assert "x, 20 to 21" in report or "x, 21 to 22" in report


def test_two_versions_take_turns(benchmark):
    assert "| small_products | " in benchmark("small_products", "--against", ROOT)
