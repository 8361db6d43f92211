"""Random programs give NumPy's results and touch no memory but their own. See tests/fuzz.py."""

import contextlib
import functools
import inspect
import re
import textwrap

import numpy as np
import pytest
from fuzzing import reference
from fuzzing.balls import Ball
from fuzzing.generator import draw
from fuzzing.judge import Judge
from fuzzing.operations import DTYPES
from fuzzing.programs import Input, loop_depth
from support import assert_same, run_python

import afarray as af
import afarray.numpy as xp

SEEDS = {"cpu": range(50), "opencl": range(100, 104), "cuda": range(100, 140)}
LOOP_SEEDS = {"cpu": range(8), "opencl": range(2), "cuda": range(20)}
CHECKED_SEEDS, CHECKED_SIZE = range(200, 225), 2000  # Oclgrind interprets each thread


@pytest.fixture(scope="module")
def judges():
    """Return the one worker of this module for a backend."""
    with contextlib.ExitStack() as stack:
        yield functools.cache(lambda backend: stack.enter_context(Judge(backend)))


@pytest.fixture
def agree(real_backend, judges):
    """Require a program to give NumPy's results op by op, deferred and jitted."""

    def check(program, *inputs, **options):
        verdict = judges(str(real_backend.backend)).case(source_of(program), inputs, **options)
        assert not verdict.failure, f"{verdict.failure}: {verdict.detail}"
        assert verdict.sharp == verdict.elements

    return check


def source_of(program):
    return textwrap.dedent(inspect.getsource(program))


def assert_all_pass(judge, seeds):
    verdicts = dict(judge.seeds(seeds))
    limits = " ".join(f"--{name} {value}" for name, value in judge.limits.items())
    for seed, verdict in verdicts.items():
        command = f"python tests/fuzz.py {judge.tool or judge.backend} {seed} {seed + 1}"
        assert not verdict.failure, f"{verdict}\nShrink it: {command} {limits}"
    assert sum(x.sharp == x.elements for x in verdicts.values()) > 0.7 * len(seeds)


def test_random_programs_give_numpys_results(real_backend, judges):
    name = str(real_backend.backend)
    assert_all_pass(judges(name), SEEDS[name])


def test_random_loop_nests_give_numpys_results(real_backend):
    name = str(real_backend.backend)
    with Judge(name, largest=2000, lines=40, loops=2) as judge:
        assert_all_pass(judge, LOOP_SEEDS[name])


def test_random_programs_pass_between_threads(real_backend):
    name = str(real_backend.backend)
    with Judge(name, threads=True, largest=20_000, lines=10) as judge:
        assert_all_pass(judge, LOOP_SEEDS[name])


def test_random_programs_are_clean_under_oclgrind(need):
    need("oclgrind"), need("opencl")
    programs = [draw(seed, CHECKED_SIZE) for seed in CHECKED_SEEDS]
    indices = [x for p in programs for x in p.inputs.values() if isinstance(x.style, int)]
    assert any((x.values() >= x.style).any() for x in indices), "none is out of range"
    with Judge("opencl", "oclgrind", largest=CHECKED_SIZE) as judge:
        assert_all_pass(judge, CHECKED_SEEDS)


def test_traced_indices_out_of_range_are_clean_under_oclgrind(need):
    def program(af, xp, lax, x, many, one):
        def traced(x, many, one):
            block = lax.dynamic_slice(x, [one, one], (2, 3))
            updates = [x.at[many].set(1), x.at[one, many].add(1), x.at[one].max(0)]
            return [x[many], x[one, many], lax.dynamic_update_slice(x, block, [one, 0]), *updates]

        return af.jit(traced)(x, many, one)

    need("oclgrind"), need("opencl")
    with Judge("opencl", "oclgrind") as judge:
        for dtype, style, seed in (
            ("int32", 7, 0),
            ("int64", "special", 3),
            ("uint64", "rough", 0),
        ):
            indices = Input((40,), dtype, style, seed), Input((), dtype, "rough", seed)
            verdict = judge.case(
                source_of(program), [Input((5, 7), "float32", "small", 0), *indices]
            )
            assert verdict.sharp and not verdict.failure, verdict


@pytest.mark.parametrize(("bug", "report"), [("overrun", "Invalid write"), ("race", "data race")])
def test_oclgrind_sees_a_planted_bug(need, bug, report):
    def program(af, xp, lax, x):
        return [x + 1]

    need("oclgrind"), need("opencl")
    with Judge("opencl", "oclgrind", bug) as judge:
        assert report in judge.case(source_of(program), [Input((5,), "int8", "small", 0)]).detail


def test_a_seed_gives_one_program_in_every_process():
    script = "from fuzzing.generator import draw; print([draw(n).case() for n in range(10)])"
    printed = run_python("-c", script, cwd="tests/helpers", PYTHONHASHSEED="1").stdout
    assert printed == f"{[draw(n).case() for n in range(10)]}\n"


def test_programs_cover_the_language():
    programs = [draw(seed) for seed in range(150)]
    inputs = [x for program in programs for x in program.inputs.values()]
    text = "\n".join(program.source() for program in programs)
    words = """broadcast_to transpose reshape xp.sum argmax cumsum xp.sort @ ].get ].set ].add
        'drop' dynamic_update fori_loop while_loop lax.scan lax.cond vmap af.grad af.jvp af.jit
        top_k median partition .fft( .rfft( af.hessian"""
    assert [word for word in words.split() if word not in text] == []
    assert {x.dtype for x in inputs} == set(DTYPES)
    sizes = {int(np.prod(x.shape)) if x.shape else None for x in inputs}
    assert {None, 0} <= sizes and max(sizes - {None}) > 2**17


def test_loop_nests_cover_their_forms():
    programs = [draw(seed, largest=200, loops=3) for seed in range(12)]
    assert min(map(loop_depth, programs)) == 3
    text = "\n".join(program.source() for program in programs)
    inside = [rf"\n {{8,}}\w.* = .*{x}" for x in "while_loop scan cond solve cholesky @".split()]
    triangular, traced_entry = r"fori_loop\(v\d+ \+ 1, ", r"\.at\[v\d+, v\d+\]"
    forms = [*inside, triangular, traced_entry, "af.vmap", "af.grad"]
    assert [form for form in forms if not re.search(form, text)] == []


@pytest.mark.parametrize("name", ["solve", "cholesky"])
def test_the_bound_on_a_factorisation_holds_and_is_narrow(name):
    half = Input((5, 5), "float32", "small", 0).values()
    operands = [half @ half.T + 9 * np.eye(5, dtype="float32"), half][: 1 + (name == "solve")]
    ball = getattr(reference.xp.linalg, name)(*map(Ball, operands))
    exact = getattr(np.linalg, name)(*(x.astype("float64") for x in operands))
    assert not ball.excludes(exact).any() and ball.excludes(exact + 0.001).all()


def test_the_bound_excuses_only_what_rounding_can_change():
    with np.errstate(all="ignore"):
        x = Ball(np.float32([0.1, 3.0, 1000.1]))
        square = x * x
        assert (square.radius > 0).tolist() == [True, False, True]
        assert square.excludes(square.middle * np.float32(1.000001)).all()
        cancelled = square - Ball(square.middle)
        fused = np.float32(np.float64(x.middle) ** 2 - square.middle)
        assert fused.any() and not cancelled.excludes(fused).any()
        assert (cancelled > 0).unknown.tolist() == [True, False, True]
        assert reference.xp.sum(Ball(np.full(100_000, 0.25, "float32"))).exact


def test_a_planted_bug_is_found_and_shrunk_to_a_test(judges):
    in_a_body = re.compile(r"\n {8}\w+ = xp\.abs")
    with Judge("cpu", bug="wrong", largest=99) as judge:
        likely = (n for n in range(1000) if in_a_body.search(draw(n, 99).source()))
        seed = next(seed for seed, verdict in judge.seeds(likely) if verdict.failure)
    done = run_python("tests/fuzz.py", "cpu", seed, seed + 1, "--largest=99", "--plant=wrong")
    assert done.returncode == 1 and f"1 failed [{seed}]" in done.stdout, done.stdout + done.stderr
    printed = re.search(r"def test_.*agree\(program.*?\n", done.stdout, re.DOTALL)[0]
    assert printed.count(" = ") == 1 and "xp.abs" in printed, printed

    def run(program, *inputs):
        assert sum(x.values().size for x in inputs) <= 4
        source = textwrap.dedent("\n".join(printed.splitlines()[1:-1]))
        assert callable(program) and judges("cpu").case(source, inputs).sharp

    definitions = {"Input": Input}
    exec(printed, definitions)
    definitions[f"test_seed_{seed}"](run)  # without the bug, it passes


def test_a_crash_is_a_verdict_and_the_next_program_runs():
    inputs = [Input((3,), "int32", "small", 0)]
    with Judge("cpu", bug="crash") as judge:
        verdicts = [
            judge.case(f"program = lambda af, xp, lax, x: [xp.{name}(x)]", inputs).failure
            for name in ("abs", "negative")
        ]
    assert verdicts == ["it crashes", None]


def test_a_scatter_into_one_element_keeps_the_old_value(agree):
    def program(af, xp, lax, x, i):
        return [x.at[i].add(x, mode="drop"), x.at[i + 9].set(x + 1, mode="drop")]

    agree(program, Input((1,), "float64", "rough", 3), Input((3,), "int64", 1, 0))


def test_an_empty_traced_mask_selects_nothing(agree):
    def program(af, xp, lax, x):
        return [x.at[x > 0].set(0), x[x > 0]]

    agree(program, Input((2, 0), "float32", "small", 0))


def test_an_unsigned_position_past_int64_is_not_negative(real_backend):
    def program(x, i):
        return [
            af.lax.dynamic_slice(x, [i], (2,)),
            af.lax.dynamic_update_slice(x, x[:1], [i]),
            xp.roll(x, i),
            xp.take(x, i, mode="wrap"),
            *xp.unravel_index(i, (2, 3)),
            *(xp.ravel_multi_index((i,), (7,), mode=mode) for mode in ("clip", "wrap")),
        ]

    huge, x = 2**64 - 3, np.arange(7)
    expected = [[5, 6], [*range(6), 0], np.roll(x, huge % 7), huge % 7, 1, 2, 6, huge % 7]
    for found, wanted in zip(af.jit(program)(x, np.uint64(huge)), expected, strict=True):
        assert_same(found, wanted)


@pytest.mark.parametrize("dtype", ["int8", "float32"])
def test_an_index_made_by_a_comparison_reads_the_right_element(agree, dtype):
    def program(af, xp, lax, table, x):
        index = (x > 0).astype("int64")
        return [xp.searchsorted(xp.sort(table, 0), x, "left"), table.at[index].get(mode="clip")]

    agree(program, Input((2,), dtype, "rough", 6), Input((130,), dtype, "rough", 3))


@pytest.mark.parametrize("dtype", ["bool", "int16"])
def test_gcc_keeps_integer_sums_that_are_multiplied(agree, dtype):
    def program(af, xp, lax, x, weights):
        return [xp.sum(x, (0,), keepdims=True) @ weights]

    agree(program, Input((32, 3), dtype, "small", 43), Input((3, 1), "int64", "small", 86))


def test_gcc_keeps_a_kernel_that_reads_backwards(agree):
    def program(af, xp, lax, x):
        x = xp.sort(x, 0)
        return [x.at[1:].add(xp.flip(x)[1:])]

    agree(program, Input((5, 2), "float16", "small", 7))


@pytest.mark.parametrize(("wide", "narrow"), [("f8", "f4"), ("c16", "c8")])
def test_gcc_keeps_a_rounding_that_is_widened_again(real_backend, wide, narrow):
    def program(x):
        return x.astype(narrow).astype(wide)

    for size in (2, 6, 19):
        x = Input((size,), wide, "rough", 51).values()
        assert_same(af.jit(program)(x), program(x))


def test_a_sum_that_gcc_fails_to_vectorise_still_compiles(agree):
    def program(af, xp, lax, x):
        moved = x.at[:, 1:-1].set(x[:, 2:] + x[:, :-2])
        return [xp.sum(xp.sign(x + moved[:, :, :1]), (1,), keepdims=True), moved]

    agree(program, Input((16, 2, 3), "int64", "small", 53))


@pytest.mark.parametrize(
    "negate",
    [
        lambda x: -x,
        lambda x: 0 - x,
        lambda x: x * -1,
        lambda x: x // -1,
        lambda x: ~x + 1,
        lambda x: (-x.astype("i4")).astype("i2"),
        lambda x: (-x.view("u2")).view("i2"),
    ],
)
@np.errstate(over="ignore")
def test_the_lowest_int16_is_its_own_negative_when_it_is_widened(backend, negate):
    def program(x):
        return negate(x).astype("i8"), negate(x) < x[::-1]

    x = np.array([-32768, -32767, 0, 32767], "i2")
    for ours, theirs in zip(af.jit(program)(x), program(x), strict=True):
        assert_same(ours, theirs)


def test_a_network_may_give_a_single_column(agree):
    def program(af, xp, lax, pairs, single):
        return [lax.top_k(pairs, 1, axis=0)[1], xp.partition(single, 0, 0)]

    agree(program, Input((2, 130, 2), "float32", "small", 30), Input((1, 256), "bool", "small", 55))


def test_a_trace_tells_a_waiting_array_from_one_that_it_captured_earlier():
    """A computed array lets go of its pending call, and a new call takes that address."""
    base = xp.zeros(2**18)

    def loss(w):
        total = 0
        for number in range(1, 30):
            total += xp.mean(w * (base + number))
            af.sync()
        return total

    assert af.grad(loss)(1.0) == sum(range(1, 30))


def test_a_branch_may_capture_an_array_before_and_after_it_is_computed():
    waiting = xp.zeros(2**18) + 2

    def branch(x):
        first = x * waiting
        waiting.block_until_ready()
        return xp.max(first + waiting)

    assert af.lax.cond(xp.asarray(True), branch, lambda x: x, xp.asarray(3.0)) == 8
