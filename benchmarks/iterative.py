"""Speed of the iterative estimators. Every fit includes making the Data and the report."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy import optimize

import regid
from benchmarks.harness import Speed, race
from benchmarks.packages import polynomial_packages
from benchmarks.yardstick import baseline, systems

STRUCTURES = {
    "OE(4, 4)": {"nb": 4, "nf": 4},
    "ARMAX(4, 4, 4)": {"na": 4, "nb": 4, "nc": 4},
    "BJ(4, 2, 2, 4)": {"nb": 4, "nc": 2, "nd": 2, "nf": 4},
}


def response_fit(problem, model):
    pulse = np.eye(1, 100)[0]
    if model is None:
        return np.nan
    return systems.fit(problem[2].simulate(pulse), systems.Polynomials(model.b, model.a, f=model.f).simulate(pulse))


def polynomial_models() -> Iterator[Speed]:
    for samples, count, target in ((1000, 31, "4×"), (10**5, 15, "8×")):
        for name, orders in STRUCTURES.items():
            rng = np.random.default_rng(samples)
            problems = [systems.polynomial_record(rng, samples, **orders) for _ in range(count)]
            others = {"baseline": (lambda p, orders=orders: baseline.prediction_error(p[0], p[1], **orders), target)}

            def ours(problem, orders=orders):
                return regid.polynomial(regid.Data(problem[0], problem[1]), **orders)

            yield from race(f"{name}, N = {samples}", problems, ours, others, response_fit, "fit")
            if samples == 1000:
                for package, fit in polynomial_packages().items():
                    others = {package: (fit and (lambda p, fit=fit, orders=orders: fit(p[0], p[1], orders)), "30×")}
                    some = problems if package == "pysid" else problems[:15]  # the others take a second each
                    yield from race(f"{name}, N = {samples}", some, ours, others, response_fit, "fit")


def curve_fit() -> Iterator[Speed]:
    rng = np.random.default_rng(0)
    t = np.linspace(0, 5, 50)

    def curve(p):
        return p[0] * np.exp(-p[1] * t) * np.cos(p[2] * t) + p[3]

    problems = []
    for _ in range(15):
        truth = rng.uniform([1, 0.3, 1, -1], [3, 1, 3, 1])
        y = curve(truth) + 0.05 * rng.normal(size=len(t))
        problems.append((lambda p, y=y: curve(p) - y, truth * rng.uniform(0.7, 1.3, 4)))
    yield from race(
        "`least_squares`, 4 parameters, 50 residuals",
        problems,
        lambda p: regid.least_squares(*p).parameters,
        {"SciPy": (lambda p: optimize.least_squares(*p).x, "2×")},
        lambda p, x: np.square(p[0](x)).sum(),
        "loss",
    )


JOBS = [polynomial_models, curve_fit]
