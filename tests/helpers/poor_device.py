"""Runs programs on the real OpenCL backend with its device reporting less than it has.

    python tests/helpers/poor_device.py [--without float64 atomics] [--kernel-limit N] [PROGRAM ...]

Results are compared with the CPU's, and each kernel is checked for what the device says it lacks.
`oclgrind --max-wgsize N --local-mem-size N` and POCL_MAX_WORK_GROUP_SIZE set the other limits.
"""

import argparse
import re
import threading

import numpy as np
from support import assert_same, sample

import afarray as af
import afarray.numpy as xp
from afarray.scipy import special

EXTENSIONS = {"float64": "cl_khr_fp64", "atomics": "cl_khr_int64_base_atomics"}
_DECIMAL = r"(\d+\.\d*|\.\d+)(e[-+]?\d+)?|\d+e[-+]?\d+"
_HEXADECIMAL = r"0x[\da-f.]+p[-+]?\d+"
_NEEDS = {
    # A number with a point or an exponent, and no suffix, is a double.
    "float64": rf"\b(double\d*|f64|c128|cl_khr_fp64|M_[A-Z0-9_]+(?<!_F)|DBL_\w+|HUGE_VAL)\b"
    rf"|(?<![\w.])({_HEXADECIMAL}|{_DECIMAL})(?![\w.])",
    "atomics": r"\batom_\w+|cl_khr_int64",
}


def uses(source, feature):
    """Return the first word of a kernel that needs a feature, if there is one."""
    found = re.search(_NEEDS[feature], re.sub(r"/\*.*?\*/", "", source, flags=re.DOTALL))
    return found and found[0]


def impoverish(without, kernel_limit=None):
    """Change what PyOpenCL reports and accepts. Call it before OpenCL is first used."""
    import pyopencl as cl

    hidden = {EXTENSIONS[feature] for feature in without}
    cl.Device.extensions = property(
        lambda device: " ".join(set(device.get_info(cl.device_info.EXTENSIONS).split()) - hidden)
    )
    make_kernel, start = cl.Kernel, cl.enqueue_nd_range_kernel

    class Kernel(make_kernel):
        def get_work_group_info(self, fact, device):
            value = super().get_work_group_info(fact, device)
            is_limit = fact == cl.kernel_work_group_info.WORK_GROUP_SIZE
            return min(value, kernel_limit) if is_limit else value

    def checked_start(queue, kernel, threads, group):
        assert group[0] <= kernel_limit
        return start(queue, kernel, threads, group)

    if kernel_limit is not None:
        cl.Kernel, cl.enqueue_nd_range_kernel = Kernel, checked_start

    af.set_backend("opencl")
    driver = af.devices()[0]._driver
    build, one_at_a_time = driver.build, threading.Lock()  # or Oclgrind crashes

    def checked_build(source):
        for feature in without:
            assert not uses(source, feature), f"{uses(source, feature)} in\n{source}"
        with one_at_a_time:
            return build(source)

    driver.build = checked_build


def reductions(x, z):
    rows = af.nn.softmax(x), x.argmax(1), (x > 0).sum(1), z.sum(1), x.astype(xp.int8).min(1)
    return *rows, x.sum(0), x.max(), xp.cumsum(x.reshape(-1))


def scatters(x, places):
    values = x.reshape(-1)[: len(places)]
    whole = values.astype(xp.int64)
    floats, integers = xp.zeros(9, x.dtype), xp.zeros(9, xp.int64)
    return (
        *(floats.at[places].add(values), floats.at[places].set(values)),
        *(integers.at[places].add(whole), integers.at[places].max(whole)),
        floats.astype(xp.complex64).at[places].add(values),
    )


def histograms(count):
    """Many values into few places, which go through local memory if those fit there."""
    places = xp.arange(2**15, dtype=xp.int32) * count
    return [xp.zeros(n, xp.int32).at[places % n].add(1) for n in (10, 1000)]


def random(key):
    floats = af.random.uniform, af.random.normal, af.random.exponential
    return (
        *(draw(key, (9,), xp.float32) for draw in floats),
        af.random.randint(key, (9,), 0, 1000),
        af.random.gamma(key, xp.float32(2.5), (3,), xp.float32),
        af.random.permutation(key, 20),
    )


def functions(x):
    small = xp.abs(x[0, :9]) / 3
    names = "erf erfinv erfcinv gammaln digamma ndtri".split()
    results = [getattr(special, name)(small) for name in names]
    return *results, special.polygamma(2, small + 1), xp.tanh(small), small.astype(xp.float16)


def algebra(x, z):
    square = x[:, :6] + 9 * xp.eye(6, dtype=x.dtype)
    tall = x.reshape(30, -1)
    return tall @ tall.T, z.reshape(30, -1) @ tall.T, xp.linalg.solve(square, x[:, :3])


def orders(x):
    return xp.sort(x[:, :15]), xp.argsort(x), af.lax.top_k(x, 3)[1], xp.median(x, 1)


_X, _Z = sample((6, 150)), sample((6, 150), "complex64")
PROGRAMS = {
    "reductions": (reductions, _X, _Z),
    "scatters": (scatters, _X, np.abs(sample(70, "int32")) % 9),
    "histograms": (histograms, np.int32(7)),
    "sort": (orders, _X[:2]),
    "fft": (
        lambda x: (xp.fft.rfft(x[:, :12]), xp.fft.ifft(x), xp.fft.irfft(x[:, :5])),
        _X[:2, :11],
    ),
    "algebra": (algebra, _X, _Z),
    "random": (lambda seed: random(af.random.key(seed)), np.int32(3)),
    "functions": (functions, _X),
    "loop": (lambda x: af.lax.scan(lambda total, row: (total + row, total * 2), x[0], x), _X),
}


def compare(name, wrap):
    function, *inputs = PROGRAMS[name]
    with af.use_backend("cpu"):
        expected = af.device_get(function(*map(xp.asarray, inputs)))
    results = wrap(function)(*map(xp.asarray, inputs))
    for number, (ours, theirs) in enumerate(zip(results, expected, strict=True)):
        assert_same(ours, theirs, 16, np.abs(theirs).max(), f"result {number} of {name}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("programs", nargs="*", metavar="PROGRAM", help=", ".join(PROGRAMS))
    parser.add_argument("--without", nargs="+", default=[], choices=EXTENSIONS)
    parser.add_argument("--kernel-limit", type=int, help="the largest group that any kernel takes")
    parser.add_argument("--modes", nargs="+", default=["eager", "jit"], choices=["eager", "jit"])
    options = parser.parse_args()
    impoverish(options.without, options.kernel_limit)
    for name in options.programs or PROGRAMS:
        for mode in options.modes:
            compare(name, af.jit if mode == "jit" else lambda function: function)
    print(f"groups of {af.devices()[0]._driver.target.group_size}: all agree")


if __name__ == "__main__":
    main()
