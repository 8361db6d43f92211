"""Signals, images and sparse systems, as users of SciPy write them.

Each is a function of `lib` and its arrays, as in the wide set, and has the same size on every kind
of device. Filters are designed once, by SciPy.
"""

import scipy.signal
import scipy.sparse

from benchmarks.programs import doubles
from benchmarks.workloads import uniform

BAND = scipy.signal.butter(4, (0.1, 0.3), "bandpass", output="sos")
LOW = scipy.signal.butter(4, 0.2)
TAPS = scipy.signal.firwin(101, 0.2)


def on_signal(function, *full):
    """Make a case of a function of `lib.scipy.signal` and noise of this shape."""
    tiny = [2] * (len(full) - 1) + [300]
    program = lambda lib, x: function(lib.scipy.signal, x)
    return program, lambda *shape: [doubles(0, -1, 1, *shape)], tiny, list(full)


def filtered(name, coefficients, *full):
    """CuPy's filters take only its own arrays as coefficients."""
    _, *inputs = on_signal(None, *full)

    def program(lib, x):
        own = lib.numpy.asarray if lib.numpy.__name__ == "cupy" else lambda x: x
        return getattr(lib.scipy.signal, name)(*map(own, coefficients), x)

    return program, *inputs


def on_image(function, side):
    program = lambda lib, x: function(lib.scipy, x)
    return program, lambda n: [uniform(0, 0, 1, n, n)], [16], [side]


def poisson(side):
    line = scipy.sparse.diags([-1.0, 2.1, -1.0], [-1, 0, 1], (side, side))
    matrix = scipy.sparse.kronsum(line, line, "csr")
    return [matrix.data, matrix.indices, matrix.indptr, doubles(0, -1, 1, side * side)]


def solver(name):
    def program(lib, values, columns, starts, b):
        matrix = lib.scipy.sparse.csr_matrix((values, columns, starts), shape=(len(b), len(b)))
        return getattr(lib.scipy.sparse.linalg, name)(matrix, b, rtol=1e-8)[0]

    return program, poisson, [5], [400]


# A program, its inputs as a function of some extents, and those extents: tiny, and for timing.
SIGNALS = {
    "filters/lfilter": filtered("lfilter", LOW, 2**22),
    "filters/finite": filtered("lfilter", [TAPS, [1.0]], 2**21),
    "filters/sosfilt": filtered("sosfilt", [BAND], 2**22),
    "filters/sosfilt rows": filtered("sosfilt", [BAND], 1000, 4000),
    "filters/filtfilt": on_signal(lambda s, x: s.filtfilt(*LOW, x), 2**21),
    "filters/sosfiltfilt channels": on_signal(lambda s, x: s.sosfiltfilt(BAND, x), 32, 2**16),
    "filters/fftconvolve": on_signal(lambda s, x: s.fftconvolve(x, x[:4001], "same"), 2**21),
    "filters/resample_poly": on_signal(lambda s, x: s.resample_poly(x, 160, 147), 2**21),
    "spectra/welch": on_signal(lambda s, x: s.welch(x, nperseg=256)[1], 2**22),
    "spectra/stft": on_signal(lambda s, x: abs(s.stft(x)[2]), 2**21),
    "spectra/envelope": on_signal(lambda s, x: abs(s.hilbert(x)), 16, 2**17),
    "spectra/dctn": on_image(lambda s, x: s.fft.dctn(x, norm="ortho"), 1500),
    **{f"solvers/{name}": solver(name) for name in ("cg", "bicgstab", "gmres")},
    "pictures/wide median": on_image(lambda s, x: s.ndimage.median_filter(x, 15), 400),
    "pictures/opening": on_image(lambda s, x: s.ndimage.grey_opening(x, 31), 1500),
    "pictures/zoom": on_image(lambda s, x: s.ndimage.zoom(x, 2, mode="mirror"), 750),
    "pictures/distances": on_image(lambda s, x: s.ndimage.distance_transform_edt(x > 0.001), 1000),
}
