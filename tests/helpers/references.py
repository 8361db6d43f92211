"""The tests that some versions of NumPy or SciPy cannot judge, since their answers have changed."""

import operator

import numpy as np
import scipy

# By a version that they pass with: a part of each test's id, and what an older one does.
_NEEDS = {
    (np, "2.4.0"): {
        "test_complex_math.py::test_each_part_is": "gives asin(-inf + nan i) the other infinity",
        "test_dlpack.py::test_copy_true_gives": "imports a copy as read-only",
        "test_histograms.py::test_bincount": "refuses uint64",
        "test_histograms.py::test_histogram_special_cases": "makes bins of no width",
        "test_indexing.py::test_random_indices_read": "lets a bad index pass in an empty result",
        "n[n] += 1": "reads an index while it writes to it",
        "test_linalg.py::test_cond[complex": "gives a complex condition number",
        "test_numerics.py::test_unary[sinc]": "gives NaN for a float16 zero",
        "test_products.py::test_products[": "has no matvec",
        "test_products.py::test_on_each_backend": "has no matvec",
        "numpy_raises[matvec]": "has no matvec",
        "numpy_raises[vecmat]": "has no vecmat",
        "test_selecting.py::test_view[int16]": "warns as it compares signalling NaNs",
        "[xp.unique(x, True, True, True, ": "keeps each NaN of a vector when given an axis",
        "[xp.insert(x, x.ravel() ==": "takes a mask for positions",
        "[xp.trim_zeros(": "trims only vectors",
        "test_statistics.py::test_weighted_quantiles": "may choose a value of no weight",
        "test_statistics.py::test_quantiles_in_kernels": "may choose a value of no weight",
        "test_statistics.py::test_covariance": "ignores rowvar for one row",
    },
    (scipy, "1.17.0"): {
        "test_opencl_matrices.py::test_reflections[eigh": "has a less orthogonal eigh_tridiagonal",
        "test_ecosystem.py::": "lacks most of its support for the array API",
        "test_examples_run[ecosystem.md]": "lacks most of its support for the array API",
        "test_linalg.py::test_factors_of_any_shape": "takes no stack of matrices",
        "test_linalg.py::test_patterns": "takes no stack of vectors",
        "test_linalg.py::test_systems": "refuses assume_a=None",
        "test_linalg.py::test_functions_of_matrices[complex": "gives sqrtm another dtype",
        "test_ndimage.py::test_chosen_axes": "has no axes argument",
        "test_signal.py::test_fourier_resampling": "resamples a windowed spectrum differently",
        "test_signal.py::test_other_spectra": "takes an empty signal",
        "test_sparse.py::test_every_way_to_construct": "keeps repeated entries",
        "test_sparse.py::test_a_large_product_under": "has no rng argument",
        "test_special.py::test_functions_of_one_operand": "has a logit that is inexact near 1/2",
        "test_stats.py::test_distributions[cauchy]": "has a ppf that is inexact in the tails",
        "test_stats.py::test_distributions[bernoulli]": "has another ppf at the edges",
    },
}

# By the first version that they fail with, and what that one does.
_OUTDATED = {
    (np, "2.6.0"): {
        "test_calculus.py::test_unwrap": "no longer wraps the differences of unsigned integers",
        "test_fft.py::test_mistakes_raise_what_numpy_raises[no axes]": "only warns",
        "numpy_raises[cond of NaN]": "does not raise",
        "test_every_dtype_and_shape[repeat backwards]": "checks the count for an empty array too",
        "test_matmul.py::test_dot_tensordot_and_outer": "deprecates dot of stacks",
        "test_numerics.py::test_i0": "gives infinity for infinity, and not NaN",
        "test_linalg.py::test_functions_of_matrices": "deprecates a call that SciPy makes",
    },
}


def objection(test_id):
    """Say why the installed NumPy or SciPy cannot judge a test, or return None."""
    for table, applies in ((_NEEDS, operator.lt), (_OUTDATED, operator.ge)):
        for (library, version), reasons in table.items():
            if applies(np.lib.NumpyVersion(library.__version__), version):
                for part, reason in reasons.items():
                    if part in test_id:
                        return f"{library.__name__} {library.__version__} {reason}"
    return None
