"""What an expert would write with NumPy and SciPy: LAPACK factorizations and analytic derivatives.

These are the speed baselines where no packaged peer is faster, and independent checks of results.
They assume clean, well-scaled, single-output records, start from rest or drop the first rows, fit no
offset, and compute no report.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy import optimize, special
from scipy.linalg import lapack

from benchmarks.yardstick.systems import ONE, Array, Polynomials, filtered


def arx_regressors(y: Array, u: Array, na: int, nb: int, nk: int) -> tuple[Array, Array]:
    """(regressors, target) for the parameters [a1.., b of each input..], without the incomplete first rows."""
    start, end, negated = max(na, nb + nk - 1), len(y), -y
    columns = [negated[start - lag : end - lag] for lag in range(1, na + 1)]
    columns += [x[start - lag : end - lag] for x in u.reshape(end, -1).T for lag in range(nk, nk + nb)]
    return np.array(columns).T, y[start:]


def arx(y: Array, u: Array, na: int, nb: int, nk: int) -> Array:
    """Least squares by the normal equations: the fastest NumPy route, not the most accurate."""
    phi, target = arx_regressors(y, u, na, nb, nk)
    return lapack.dposv(phi.T @ phi, phi.T @ target)[1]


def kernel_regression(phi: Array, target: Array, sizes: Sequence[int], kind: str = "tc") -> tuple[Array, float]:
    """(estimate, -2 log evidence up to a constant) with one TC or DC kernel per block of columns.

    A block's prior is S T^-1 S times the noise variance, with S = diag(sqrt(scale * decay^k)) and T the
    tridiagonal precision of a unit AR(1) process. Factoring S G S + T never forms decay^-k.
    """
    rows, n = phi.shape
    gram, moment, energy = phi.T @ phi, phi.T @ target, target @ target
    block = np.repeat(np.arange(len(sizes)), sizes)
    lag = np.concatenate([np.arange(size) for size in sizes])
    linked = (lag[1:] > 0).astype(float)
    unit = -np.log(np.bincount(block, np.diag(gram)) / sizes / rows)
    index = np.arange(n)

    def evaluate(x: Array) -> tuple[float, Array, Array]:
        x = x.reshape(-1, len(sizes))
        decay = special.expit(x[1])
        rho = np.sqrt(decay) if kind == "tc" else np.tanh(x[2])
        s = np.exp(np.maximum((x[0] + unit)[block] + lag * np.log(decay)[block], -200) / 2)
        r = rho[block[1:]] * linked
        q = 1 / (1 - r * r)
        diagonal = 1 + np.r_[r * r * q, 0] + np.r_[0, r * r * q]
        m = (gram * s * s[:, None]).T
        m[index, index] += diagonal
        m[index[1:], index[:-1]] -= r * q
        factor, _ = lapack.dpotrf(m, lower=1, overwrite_a=1, clean=1)
        w, _ = lapack.dpotrs(factor, s * moment, lower=1)
        misfit = energy - w @ (s * moment)
        value = rows * np.log(misfit) + 2 * np.log(np.diag(factor)).sum() - np.log(q).sum()
        inverse, _ = lapack.dtrtri(factor, lower=1, overwrite_c=1)
        own = np.einsum("ij,ij->j", inverse, inverse) + rows / misfit * w * w
        cross = np.einsum("ij,ij->j", inverse[:, 1:], inverse[:, :-1]) + rows / misfit * w[1:] * w[:-1]
        by_scale = 1 - own * diagonal + np.r_[cross * r * q, 0] + np.r_[0, cross * r * q]
        by_link = linked * 2 * q * (q * (r * (own[1:] + own[:-1]) - (1 + r * r) * cross) - r)
        by_rho = np.bincount(block[1:], by_link, len(sizes))
        gradient = [np.bincount(block, by_scale), np.bincount(block, by_scale * lag) * (1 - decay)]
        if kind == "tc":
            gradient[1] += by_rho * rho * (1 - decay) / 2
        else:
            gradient.append(by_rho * (1 - rho * rho))
        return value, np.concatenate(gradient), s * w

    count = 2 if kind == "tc" else 3
    explained = moment @ lapack.dposv(gram + 1e-9 * np.diag(np.diag(gram)), moment, lower=1)[1]
    level = np.log(energy / max(energy - explained, 1e-12 * energy))
    starts = [np.repeat([level - 2, decay, 1.0][:count], len(sizes)) for decay in (0.0, 2.0, 4.0)]
    result = optimize.minimize(
        lambda x: evaluate(x)[:2],
        min(starts, key=lambda x: evaluate(x)[0]),
        jac=True,
        method="L-BFGS-B",
        bounds=np.repeat([(-25, 25), (-4, 9), (-4, 4)][:count], len(sizes), axis=0),
        options={"ftol": 1e-8},
    )
    value, _, estimate = evaluate(result.x)
    return estimate, value


def kernel_arx(y: Array, u: Array, na: int, nb: int, nk: int, kind: str = "tc") -> Array:
    """Kernel-regularized ARX parameters; na = 0 gives an impulse response."""
    phi, target = arx_regressors(y, u, na, nb, nk)
    sizes = [na] * (na > 0) + [nb] * ((phi.shape[1] - na) // nb)
    return kernel_regression(phi, target, sizes, kind)[0]


def stabilised(polynomial: Array) -> Array:
    """The polynomial with its roots mirrored into the unit circle."""
    roots = np.roots(polynomial)
    return np.atleast_1d(np.poly(np.where(abs(roots) > 1, 1 / roots.conj(), roots))).real


def prediction_error(
    y: Array, u: Array, *, nb: int, na: int = 0, nc: int = 0, nd: int = 0, nf: int = 0, start: Polynomials | None = None
) -> Polynomials:
    """ARMAX, OE or BJ with one sample of delay: one ARX start, then MINPACK with analytic Jacobians."""
    edges = np.cumsum([0, na, nb, nc, nd, nf]).tolist()
    slopes = np.zeros((edges[-1], len(y)))

    def unpack(theta: Array) -> Polynomials:
        a, b, c, d, f = (np.concatenate(([i != 1], theta[edges[i] : edges[i + 1]])) for i in range(5))
        return Polynomials(b, a, c, d, f)

    def errors(theta: Array) -> Array:
        e = unpack(theta).errors(y, u)
        return e if abs(e[-1]) < 1e50 else np.full(len(y), 1e50)

    def jacobian(theta: Array) -> Array:
        m = unpack(theta)
        w = filtered(m.b, m.f, u)
        v = filtered(m.a, ONE, y) - w
        cf = np.convolve(m.c, m.f)
        terms = [(m.d, m.c, y), (-m.d, cf, u), (-m.d, np.convolve(m.c, m.c), v), (ONE, m.c, v), (m.d, cf, w)]
        for first, last, term in zip(edges, edges[1:], terms, strict=False):
            if last > first:
                slope = filtered(*term)
                for lag in range(1, last - first + 1):
                    slopes[first + lag - 1, lag:] = slope[:-lag]
        return slopes

    if start is None:
        first = arx(y, u, na + nf, nb, 1)
        poles = stabilised(np.r_[1, first[: na + nf]])[1:]
        theta = np.r_[poles[:na], first[na + nf :], np.zeros(nc + nd), poles[na:]]
    else:
        theta = np.r_[start.a[1:], start.b[1:], start.c[1:], start.d[1:], start.f[1:]]
    with np.errstate(all="ignore"):
        return unpack(optimize.leastsq(errors, theta, Dfun=jacobian, col_deriv=True, ftol=1e-7, full_output=True)[0])
