"""Calls and iterations that CUDA replays as graphs give what they give when launched one by one."""

import sys
import threading
from functools import partial

import numpy as np
import pytest
from support import assert_same, run_script, sample

import afarray as af
import afarray.numpy as xp


@pytest.fixture
def replays(need, monkeypatch):
    """A list that gains an entry with each launch of a graph."""
    with af.use_backend(need("cuda")) as device:
        module = sys.modules[type(device._driver).__module__.replace("device", "replay")]
        launched, launch = [], module.launch
        monkeypatch.setattr(module, "launch", lambda *xs: launched.append(xs[-1]) or launch(*xs))
        yield launched


def layers(xp, weights, x, scale):
    for w in weights:
        x = xp.tanh(x @ w) * scale
    return x - x.mean(), [w * 0.5 + x.sum(0) / 1000 for w in weights]


def test_a_call_is_replayed_on_new_values_and_leaves_old_results_alone(replays):
    weights, x = [sample((200, 200), "float64", n) / 20 for n in range(3)], sample((90, 200), "f8")
    step, ours, kept = af.jit(lambda *xs: layers(xp, *xs)), af.device_put((weights, x)), []
    for number in range(40):
        scale = 1.0 + (number == 30)
        x, weights = layers(np, weights, x, scale)
        ours = step(*ours, scale)[::-1]
        if number in (20, 25):
            kept.append((ours[1], x))
    assert len(replays) > 10
    for actual, expected in [*kept, (ours[1], x), *zip(ours[0], weights, strict=True)]:
        assert_same(actual, expected, 256, 1)


def test_a_caller_who_keeps_the_last_result_records_only_twice(replays):
    inputs = af.device_put(([sample((300, 300))] * 3, sample((300, 300))))
    step = af.jit(lambda *xs: layers(xp, *xs, 1)[0])
    first = np.asarray(result := step(*inputs))
    for _ in range(30):
        result = step(*inputs)
    assert len(replays) > 25 and len({id(x) for x in replays[-20:]}) <= 2
    assert_same(result, first)


def test_a_recording_holds_no_memory_and_gives_the_same_bits(replays):
    inputs = af.device_put(([sample((300, 300))] * 3, sample((300, 300))))
    af.device_gc()
    before, step = af.memory_info(), af.jit(lambda *xs: layers(xp, *xs, 1)[0])
    first = np.asarray(step(*inputs))
    for _ in range(8):
        assert_same(step(*inputs), first)
    assert replays and af.memory_info().in_use == before.in_use
    af.device_gc()
    assert af.memory_info() == before
    assert_same(step(*inputs), first)


def test_a_loop_with_library_calls_is_replayed_in_batches(replays):
    def step(xp, w, i, x):
        return xp.fft.irfft(xp.fft.rfft(x @ w) / 2) + xp.sin(i + 0.5)

    w, x = sample((400, 400), "float64") / 20, sample((100, 400), "float64")
    ours = af.lax.fori_loop(3, 208, lambda i, x: step(xp, w, i, x), xp.asarray(x))
    for i in range(3, 208):
        x = step(np, w, i, x)
    assert len(replays) > 20 and len({id(x) for x in replays}) == 1
    assert_same(ours, x, 256, 1)


def test_a_while_with_library_calls_is_left_to_the_device(replays):
    def step(xp, w, state):
        x, y, count = state
        return y, xp.fft.irfft(xp.fft.rfft(xp.tanh(x @ w))) + 0.1, count + 1

    w, x = sample((400, 400), "float64") / 40, sample((100, 400), "float64")
    run = af.jit(
        lambda x, n: af.lax.while_loop(lambda s: s[2] < n, partial(step, xp, w), (x, -x, 0))
    )
    for steps in (0, 1, 101, 101, 4, 57):
        del replays[:]
        ours, state = run(x, xp.asarray(steps)), (x, -x, 0)
        for _ in range(steps):
            state = step(np, w, state)
        assert [x.has_loops for x in replays] == [True] * (steps > 1)
        assert_same(xp.stack(ours[:2]), np.stack(state[:2]), 256, 1)


@pytest.mark.parametrize("stack", [(), (3,)])
def test_a_while_with_factorisations_is_left_to_the_device(replays, stack):
    def step(xp, a, state):
        x, count = state
        factor = xp.linalg.cholesky(a + x @ x.mT)
        return xp.tanh(xp.linalg.solve(factor + 0.01, x + 1)), count + 1

    x, a = sample((*stack, 96, 2), "float64"), np.eye(96) * 3
    run = af.jit(lambda x, n: af.lax.while_loop(lambda s: s[1] < n, partial(step, xp, a), (x, 0)))
    ours, state = run(x, xp.asarray(20)), (x, 0)
    for _ in range(20):
        state = step(np, a, state)
    assert [x.has_loops for x in replays] == [True]
    assert_same(ours[0], state[0], 256, 1)


def test_loops_and_branches_inside_a_recorded_loop(replays):
    def nest(xp, lax, w, x):
        def outer(i, x):
            x = lax.fori_loop(1, i % 4, lambda j, x: xp.tanh(x @ w + j), x)
            x = lax.cond(i % 3 == 0, lambda x: xp.sort(x @ w.T), lambda x: x.at[0].set(1), x)
            return lax.while_loop(lambda x: abs(x).max() > 0.3, lambda x: x @ w / 2, x) + 0.5

        return lax.fori_loop(0, 70, outer, x)

    w, x = sample((400, 400), "float64") / 40, sample((100, 400), "float64")
    ours = af.jit(partial(nest, xp, af.lax))(w, x)
    assert sum(x.has_loops for x in replays) >= 4 and len(replays) < 60
    with af.use_backend("cpu"):
        expected = np.asarray(af.jit(partial(nest, xp, af.lax))(w, x))
    assert_same(ours, expected, 256, 1)


def test_ctrl_c_ends_a_recorded_loop(need):
    need("cuda")
    script = """
        import _thread, threading
        w = xp.eye(400)
        run = af.jit(lambda n: af.lax.while_loop(
            lambda s: s[1] < n, lambda s: (s[0] @ w, s[1] + 1), (w, 0))[1])
        assert run(xp.asarray(9)) == 9
        threading.Timer(0.5, _thread.interrupt_main).start()
        try:
            run(xp.asarray(2**60))
        except KeyboardInterrupt:
            assert run(xp.asarray(500)) == 500
    """
    run_script(script, AF_BACKEND="cuda")


def test_threads_replay_side_by_side(replays):
    step, results = af.jit(lambda w, x: layers(xp, [w, w.T], x, 1)[0]), {}
    w = sample((150, 150), "float64") / 20

    def work(number, device):
        with af.use_backend(device):
            inputs = af.device_put((w, sample((50, 150), "float64", number)))
            results[number] = [np.asarray(step(*inputs)) for _ in range(100)]

    threads = [threading.Thread(target=work, args=(n, af.devices()[0])) for n in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for number in range(4):
        expected = layers(np, [w, w.T], sample((50, 150), "float64", number), 1)[0]
        assert_same(np.stack(results[number]), np.stack([expected] * 100), 256, 1)
