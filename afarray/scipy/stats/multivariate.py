"""Densities of vectors, and the estimate of one from a sample."""

from __future__ import annotations

import math
from typing import Any, Self

import afarray.numpy as xp
from afarray.core.array import Array, ArrayLike
from afarray.numpy.linalg.matrices import main_diagonal
from afarray.numpy.linalg.systems import substitute
from afarray.numpy.promotion import promote_inexact, widen_half
from afarray.runtime.eager import staged
from afarray.scipy.special import gammaln, logsumexp, ndtr, xlogy
from afarray.scipy.stats.univariate import norm
from afarray.tree_util import register_pytree_node_class


def _is_one(total: Array) -> Array:
    return abs(total - 1) <= max(1e-6, 8 * float(xp.finfo(total.dtype).eps))


def _log_volume(factor: Array) -> Array:
    """Return the logarithm of a Gaussian's integral, from its covariance's Cholesky factor."""
    return xp.log(main_diagonal(factor) * math.sqrt(math.tau)).sum(-1)


class multivariate_normal:
    """The normal distribution of vectors, which lie along the last axis."""

    @staticmethod
    @staged("x", "mean", "cov", keep_weak=True)
    def logpdf(x: ArrayLike, mean: ArrayLike, cov: ArrayLike, allow_singular: Any = None) -> Array:
        """Return the density's logarithm. `cov` may be one variance, or one for each element."""
        if allow_singular:
            raise NotImplementedError("allow_singular is not supported")
        x, mean, cov = map(widen_half, promote_inexact(x, mean, cov))
        if cov.ndim < 2:
            each = norm.logpdf(x, mean, xp.sqrt(cov))
            return each.sum(-1) if mean.ndim or cov.ndim else each
        offsets = xp.atleast_1d(x - mean)
        if cov.shape[-2:] != offsets.shape[-1:] * 2:
            raise ValueError(f"cov of shape {cov.shape} does not fit vectors of {offsets.shape}")
        factor = xp.linalg.cholesky(cov, symmetrize_input=True)
        white = substitute(factor, offsets[..., None], lower=True)
        return (white * white).sum((-2, -1)) / -2 - _log_volume(factor)

    @staticmethod
    def pdf(x: ArrayLike, mean: ArrayLike, cov: ArrayLike) -> Array:
        """Return the density."""
        return xp.exp(multivariate_normal.logpdf(x, mean, cov))


class dirichlet:
    """The distribution of shares, which lie along the first axis. The last may be left out."""

    @staticmethod
    @staged("x", "alpha")
    def logpdf(x: ArrayLike, alpha: ArrayLike) -> Array:
        """Return the logarithm of the density."""
        x, alpha = promote_inexact(x, alpha)
        if alpha.ndim != 1 or not x.ndim or len(alpha) - len(x) not in (0, 1):
            raise ValueError(f"shares of shape {x.shape} do not fit alpha of shape {alpha.shape}")
        if len(x) < len(alpha):
            x = xp.concatenate([x, 1 - x.sum(0, keepdims=True)])
        total = xlogy(alpha - 1, xp.moveaxis(x, 0, -1)).sum(-1)
        total += gammaln(alpha.sum()) - gammaln(alpha).sum()
        outside = (x < 0).any(0) | ~_is_one(x.sum(0)) & ~xp.isnan(x).any(0)
        return xp.where((alpha > 0).all(), xp.where(outside, -math.inf, total), math.nan)

    @staticmethod
    def pdf(x: ArrayLike, alpha: ArrayLike) -> Array:
        """Return the density."""
        return xp.exp(dirichlet.logpdf(x, alpha))


class multinomial:
    """The distribution of the counts of n draws, which lie along the last axis."""

    @staticmethod
    @staged("x", "n", "p")
    def logpmf(x: ArrayLike, n: ArrayLike, p: ArrayLike) -> Array:
        """Return the logarithm of the probability."""
        (p,) = promote_inexact(p)
        possible = (x.sum(-1) == n) & ((x >= 0) & (x % 1 == 0)).all(-1)
        x, n = x.astype(p.dtype), n.astype(p.dtype)
        total = gammaln(n + 1) + (xlogy(x, p) - gammaln(x + 1)).sum(-1)
        return xp.where((p >= 0).all(-1), xp.where(possible, total, -math.inf), math.nan)

    @staticmethod
    def pmf(x: ArrayLike, n: ArrayLike, p: ArrayLike) -> Array:
        """Return the probability."""
        return xp.exp(multinomial.logpmf(x, n, p))


@register_pytree_node_class
class gaussian_kde:
    """A density estimated by a Gaussian at each column of `dataset`. It is a pytree.

    `bw_method` is "scott", "silverman", a number, or a function of this object. It gives the
    Gaussians' size, relative to the sample's.
    """

    def __init__(self, dataset: ArrayLike, bw_method: Any = None, weights: ArrayLike = None):
        (self.dataset,) = promote_inexact(xp.atleast_2d(dataset))
        if self.dataset.ndim != 2 or self.n < 2 or self.dataset.dtype.kind == "c":
            raise ValueError(f"dataset must be several real points, not {self.dataset._type}")
        weights = xp.asarray(xp.ones(self.n) if weights is None else weights, self.dataset.dtype)
        if weights.shape != (self.n,):
            raise ValueError(f"weights must have the shape {(self.n,)}, not {weights.shape}")
        self.weights = weights / weights.sum()
        if callable(bw_method):
            factor = bw_method(self)
        elif bw_method is None or isinstance(bw_method, str):
            if bw_method not in (None, "scott", "silverman"):
                raise ValueError(f"bw_method must be 'scott' or 'silverman', not {bw_method!r}")
            count = self.neff * ((self.d + 2) / 4 if bw_method == "silverman" else 1)
            factor = count ** (-1 / (self.d + 4))
        else:
            factor = bw_method
        centred = self.dataset - (self.dataset @ self.weights)[:, None]
        self.covariance = centred * self.weights @ centred.T * (factor**2 / (1 - 1 / self.neff))

    def tree_flatten(self) -> tuple[tuple[Array, ...], None]:
        return (self.dataset, self.weights, self.covariance), None

    @classmethod
    def tree_unflatten(cls, _: None, leaves: Any) -> Self:
        self = object.__new__(cls)
        self.dataset, self.weights, self.covariance = leaves
        return self

    @property
    def d(self) -> int:
        return self.dataset.shape[0]

    @property
    def n(self) -> int:
        return self.dataset.shape[1]

    @property
    def neff(self) -> Array:
        return 1 / (self.weights**2).sum()

    def logpdf(self, x: ArrayLike) -> Array:
        """Return the logarithm of the density at each column of x."""
        return _log_mixture(x, self.dataset, self.weights, self.covariance)

    def evaluate(self, points: ArrayLike) -> Array:
        """Return the density at each column."""
        return xp.exp(self.logpdf(points))

    __call__ = pdf = evaluate

    def integrate_gaussian(self, mean: ArrayLike, cov: ArrayLike) -> Array:
        """Integrate the product with a normal density."""
        return xp.exp(_log_mixture(mean, self.dataset, self.weights, self.covariance + cov))[0]

    def integrate_kde(self, other: gaussian_kde) -> Array:
        """Integrate the product with another estimate."""
        joint = self.covariance + other.covariance
        return (
            xp.exp(_log_mixture(other.dataset, self.dataset, self.weights, joint)) @ other.weights
        )

    def integrate_box_1d(self, low: ArrayLike, high: ArrayLike) -> Array:
        """Integrate a density of one variable between two bounds."""
        if self.d != 1:
            raise ValueError(f"integrate_box_1d needs one variable, not {self.d}")
        below, above = (
            ndtr((x - self.dataset[0]) / self.covariance[0] ** 0.5) for x in (low, high)
        )
        return (above - below) @ self.weights


@staged("points", "centres", "weights", "covariance")
def _log_mixture(points: Array, centres: Array, weights: Array, covariance: Array) -> Array:
    points = xp.atleast_2d(points)
    points = points.T if points.shape == (1, len(centres)) else points
    if points.ndim != 2 or len(points) != len(centres):
        raise ValueError(f"points of shape {points.shape} do not have {len(centres)} rows")
    points, centres, factor = promote_inexact(points, centres, xp.linalg.cholesky(covariance))
    points, centres = (substitute(factor, x, lower=True) for x in (points, centres))
    squares = ((points[:, :, None] - centres[:, None, :]) ** 2).sum(0)
    return logsumexp(squares / -2, 1, weights) - _log_volume(factor)
