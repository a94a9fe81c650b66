"""Speed of the linear estimators and of using their models. Every fit includes making the Data and the report."""

from __future__ import annotations

import multiprocessing
import resource
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from scipy import signal
from scipy.linalg import lapack

import regid
from benchmarks.harness import Speed, best_time, peer, race, three_digits
from benchmarks.yardstick import baseline, systems

BASELINE_WORK = regid.Options(offset=False, initial_state="skip")


def impulse_problems(samples, count, seed=0):
    """(y, u, true response) of fast and slow systems, at signal-to-noise ratios of 10 and 1."""
    rng = np.random.default_rng([seed, samples])
    responses = [systems.impulse_response(rng, slow=k % 2 == 1) for k in range(count)]
    return [(*systems.fir_record(rng, g, samples, 1.0 if k % 4 > 1 else 10.0), g) for k, g in enumerate(responses)]


def response_fit(problem, taps):
    return systems.fit(problem[2][: len(taps)], taps)


def kernel_fir() -> Iterator[Speed]:
    impulseest = peer("impulseest")
    for samples, taps in ((500, 50), (1000, 125), (10**4, 200), (10**5, 200)):
        problems = impulse_problems(samples, 16)

        def fit(penalty, options=None, taps=taps):
            return lambda p: regid.fir(regid.Data(p[0], p[1]), taps, 1, penalty=penalty, options=options).parameters

        def expert(kind, taps=taps):
            return lambda p: baseline.kernel_arx(p[0], p[1], 0, taps, 1, kind)

        size = f"({samples}, {taps})"
        for kind in ("tc", "dc"):
            job, ours = f"{kind.upper()} impulse response {size}", fit(regid.Kernel(kind), BASELINE_WORK)
            target = "12×" if samples == 10**5 else "3×"
            yield from race(job, problems, ours, {"baseline": (expert(kind), target)}, response_fit, "fit")
            if samples < 10**5:

                def package(p, kind=kind, taps=taps):
                    return np.ravel(impulseest.impulseest(p[1], p[0], taps + 1, kind.upper()))[1:]

                others = {"impulseest": (impulseest and package, "100×")}
                yield from race(job, problems[: 3 if taps > 125 else 6], ours, others, response_fit, "fit")
            others = {"baseline": (expert(kind), "2×")}
            yield from race(f"{job}, default options", problems, fit(regid.Kernel(kind)), others, response_fit, "fit")
        others = {"TC baseline": (expert("tc"), "1×")}
        yield from race(
            f"`Kernel()` {size}, default options", problems, fit(regid.Kernel()), others, response_fit, "fit"
        )


def arx_problems(samples, order, count):
    rng = np.random.default_rng([order, samples])
    return [systems.polynomial_record(rng, samples, na=order, nb=order) for _ in range(count)]


def arx_response_fit(problem, parameters):
    na, pulse = len(parameters) // 2, np.eye(1, 100)[0]
    estimate = signal.lfilter(np.r_[0, parameters[na:]], np.r_[1, parameters[:na]], pulse)
    return systems.fit(problem[2].simulate(pulse), estimate)


def kernel_arx() -> Iterator[Speed]:
    kernel = regid.Kernel("tc")
    yield from race(
        "Kernel ARX(30, 30), N = 1000",
        arx_problems(1000, 4, 8) + arx_problems(1000, 10, 8),
        lambda p: regid.arx(regid.Data(p[0], p[1]), 30, 30, 1, penalty=kernel, options=BASELINE_WORK).parameters,
        {"baseline": (lambda p: baseline.kernel_arx(p[0], p[1], 30, 30, 1), "4×")},
        arx_response_fit,
        "fit",
    )


def plain_arx() -> Iterator[Speed]:
    def ours(problem):
        model = regid.arx(regid.Data(problem[0], problem[1]), 10, 10, 1)
        assert model.report.simulation_fit > 0
        return model.parameters

    for samples, target in ((1000, "1×"), (10**6, "6×")):
        others = {"baseline": (lambda p: baseline.arx(p[0], p[1], 10, 10, 1), target)}
        yield from race(
            f"ARX(10, 10), N = {samples}", arx_problems(samples, 10, 15), ours, others, arx_response_fit, "fit"
        )


def simulate() -> Iterator[Speed]:
    for samples in (1000, 10**6):
        problems = [p for order in (1, 2, 4, 10, 30) for p in arx_problems(samples, order, 2)]
        yield from race(
            f"`simulate`, orders 1 to 30, N = {samples}",
            [(u, truth, regid.Polynomial(truth.a, truth.b)) for _, u, truth in problems],
            lambda p: p[2].simulate(p[0]),
            {"lfilter": (lambda p: signal.lfilter(p[1].b, p[1].a, p[0]), "1×" if samples > 1000 else "")},
            lambda p, y: np.abs(y - p[1].simulate(p[0])).max() / y.std(),
            "difference",
        )


def _long_fit(decay_lags):
    """In a process of its own: seconds, fit and peak memory of 4,096 taps, and the seconds of one factorization."""
    rng = np.random.default_rng(0)
    response = signal.lfilter([1], [1, -0.9], rng.normal(size=4096)) * np.exp(-np.arange(4096) / decay_lags)
    u = rng.normal(size=10**6 + 4096)
    y = signal.oaconvolve(u, response)[4096 : len(u)]
    y += rng.normal(size=len(y)) * y.std() / np.sqrt(10)
    seconds, model = best_time(lambda: regid.fir(regid.Data(y, u[4096:]), 4096, penalty=regid.Kernel("tc")))
    fit, peak = systems.fit(response, model.parameters), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    matrix = np.asfortranarray(np.eye(4096) + 1 / 4096)
    return seconds, fit, peak * 1024 / 1e9, best_time(lambda: lapack.dpotrf(matrix, lower=1))[0]


def long_response() -> Iterator[Speed]:
    for decay_lags in (100, 1000):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            seconds, fit, gigabytes, factorization = pool.submit(_long_fit, decay_lags).result()
        times = (three_digits(1e3 * value) for value in (seconds, 60 * factorization))
        job = f"TC, 4096 taps with a time constant of {decay_lags}, N = 1000000, default options"
        ratio = f"{three_digits(60 * factorization / seconds)}×"
        yield Speed(job, "60 Cholesky", *times, ratio, "1×, 1 GB", f"fit {fit:.4g}; peak {gigabytes:.2f} GB")


def growth() -> Iterator[Speed]:
    for name, fit in (
        ("ARX(10, 10)", lambda data: regid.arx(data, 10, 10)),
        ("TC, 200 taps", lambda data: regid.fir(data, 200, penalty=regid.Kernel("tc"))),
        ("BJ(4, 2, 2, 4)", lambda data: regid.bj(data, 4, 2, 2, 4)),
    ):
        y, u, _ = systems.polynomial_record(np.random.default_rng(0), 10**7, nb=4, nc=2, nd=2, nf=4)
        long, short = regid.Data(y, u), regid.Data(y[: 10**6], u[: 10**6])
        whole, tenth = (best_time(lambda fit=fit, data=data: fit(data))[0] for data in (long, short))
        times = (three_digits(1e3 * value) for value in (whole, 10 * tenth))
        yield Speed(
            f"{name}, N = 10000000",
            "10 fits of a tenth",
            *times,
            f"{three_digits(10 * tenth / whole)}×",
            "about 1×",
            "",
        )


JOBS = [kernel_fir, kernel_arx, plain_arx, simulate, long_response, growth]
