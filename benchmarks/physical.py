"""Process models and grey boxes: speed against SciPy, and the search for dead times."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy import integrate, optimize, signal

import regid
from benchmarks.harness import Finding, Speed, race

AT_REST = regid.Options(offset=False, initial_state="rest")


def lags_response(gain, lags, delay, u):
    """Exact, from rest, for one or two distinct lags under a zero-order hold. Times are in samples."""
    whole, fraction = int(delay), delay % 1
    poles, late = np.exp(-1 / lags), np.exp((fraction - 1) / lags)
    if len(lags) == 1:
        numerator, denominator = gain * np.array([0, 1 - late[0], late[0] - poles[0]]), [1, -poles[0]]
    else:
        first = lags[0] / ((lags[0] - lags[1]) or 1e-9)
        parts = [np.convolve([0, 1 - late[k], late[k] - poles[k]], [1, -poles[1 - k]]) for k in range(2)]
        numerator, denominator = gain * (first * parts[0] + (1 - first) * parts[1]), [1, -poles.sum(), poles.prod()]
    y = np.zeros(len(u))
    y[whole:] = signal.lfilter(numerator, denominator, u[: len(u) - whole])
    return y


def dead_time_record(rng, order, samples=1000):
    """(y, u, true parameters) with 5% noise. The input is white, or binary and switches at some random pace."""
    slow = np.exp(rng.uniform(np.log(2), np.log(60)))
    truth = np.r_[
        rng.choice([-1, 1]) * rng.uniform(0.5, 3), [slow, slow * rng.uniform(0.1, 0.7)][:order], rng.uniform(0, 50)
    ]
    pace = rng.choice([0, 3, 20, 100])
    u = np.cumprod(np.where(rng.random(samples) < 1 / pace, -1.0, 1.0)) if pace else rng.normal(size=samples)
    clean = lags_response(truth[0], truth[1:-1], truth[-1], u)
    return clean + 0.05 * clean.std() * rng.normal(size=samples), u, truth


def process_loss(problem, parameters):
    return np.square(problem[0] - lags_response(parameters[0], parameters[1:-1], parameters[-1], problem[1])).sum()


def scipy_process(problem):
    y, u, truth = problem
    lags = [15.0, 5.0][: len(truth) - 2]
    limits = [-np.inf, *[1e-3] * len(lags), 0], [*[np.inf] * (len(lags) + 1), len(u) / 2]
    fits = [
        optimize.least_squares(lambda p: y - lags_response(p[0], p[1:-1], p[-1], u), [1, *lags, delay], bounds=limits)
        for delay in np.linspace(2.5, 47.5, 10)
    ]
    return min(fits, key=lambda fit: fit.cost).x


def process_models() -> Iterator[Speed]:
    for order in (1, 2):
        rng = np.random.default_rng(order)
        yield from race(
            f"`process`, P{order}D, N = 1000",
            [dead_time_record(rng, order) for _ in range(31)],
            lambda p, order=order: (
                regid.process(regid.Data(p[0], p[1], dt=1), f"P{order}D", options=AT_REST).parameters
            ),
            {"SciPy from ten dead times": (scipy_process, "10×")},
            lambda p, found: process_loss(p, found) / process_loss(p, p[2]),
            "loss over the truth's",
        )


def oscillator(stiffness, damping, gain):
    return [[0, 1], [-stiffness, -damping]], [[0], [gain]], [[1, 0]], [[0]]


def pendulum(x, u, stiffness, damping, gain):
    return [x[1], gain * u[0] - stiffness * np.sin(x[0]) - damping * x[1]], x[0]


def _held_input(rng):
    return np.repeat(rng.normal(size=100), 10)


def linear_grey_box() -> Iterator[Speed]:
    rng, t = np.random.default_rng(0), np.arange(1000) * 0.1

    def simulate(parameters, u):
        return signal.lsim(oscillator(*parameters), u, t, interp=False)[1]

    problems = []
    for _ in range(9):
        truth, u = rng.uniform([1, 0.3, 1], [5, 1, 3]), _held_input(rng)
        problems.append((simulate(truth, u) + 0.05 * rng.normal(size=1000), u, truth * rng.uniform(0.7, 1.3, 3)))

    def ours(p):
        guess = dict(zip(("stiffness", "damping", "gain"), p[2], strict=True))
        return regid.greybox(regid.Data(p[0], p[1], dt=0.1), oscillator, guess, options=AT_REST).parameters

    others = {"SciPy on `lsim`": (lambda p: optimize.least_squares(lambda x: simulate(x, p[1]) - p[0], p[2]).x, "30×")}
    yield from race(
        "`greybox`, two states, N = 1000",
        problems,
        ours,
        others,
        lambda p, x: np.square(simulate(x, p[1]) - p[0]).sum(),
        "loss",
    )


def nonlinear_grey_box() -> Iterator[Speed]:
    """SciPy integrates from one change of the input to the next, which is its quickest exact way."""
    rng, t = np.random.default_rng(0), np.arange(11) * 0.1

    def simulate(parameters, u, tolerance=1e-6):
        x, y = np.zeros(2), []
        for level in u[::10]:
            path = integrate.solve_ivp(
                lambda _, x, level=level: pendulum(x, (level,), *parameters)[0],
                (0, 1),
                x,
                t_eval=t,
                rtol=tolerance,
                atol=tolerance,
            ).y
            x = path[:, -1]
            y.append(path[0, :-1])
        return np.concatenate(y)

    problems = []
    for _ in range(7):
        truth, u = rng.uniform([3, 0.5, 0.5], [6, 1, 1.5]), _held_input(rng)
        problems.append((simulate(truth, u, 1e-10) + 0.02 * rng.normal(size=1000), u, truth * rng.uniform(0.8, 1.2, 3)))

    def ours(p):
        guess = dict(zip(("stiffness", "damping", "gain"), p[2], strict=True))
        return regid.nonlinear_greybox(
            regid.Data(p[0], p[1], dt=0.1), pendulum, guess, [0, 0], options=AT_REST
        ).parameters

    others = {
        "SciPy on `solve_ivp`": (lambda p: optimize.least_squares(lambda x: simulate(x, p[1]) - p[0], p[2]).x, "100×")
    }
    yield from race(
        "`nonlinear_greybox`, two states, N = 1000",
        problems,
        ours,
        others,
        lambda p, x: np.square(simulate(x, p[1], 1e-10) - p[0]).sum(),
        "loss",
    )


def dead_times() -> Iterator[Finding]:
    rng = np.random.default_rng(200)
    problems = [dead_time_record(rng, 1 + k % 2) for k in range(200)]
    for name, options in (("from rest", AT_REST), ("with defaults", None)):
        count = 0
        for y, u, truth in problems:
            data, kind = regid.Data(y, u, dt=1), f"P{len(truth) - 2}D"
            model = regid.process(data, kind, options=options)
            # The truth is scored on the same rows, with its own start and offset.
            rows = data[max(len(y) - model.report.samples_used - int(np.ceil(truth[-1])), 0) :]
            true = regid.process(
                rows,
                kind,
                noise_model=False,
                options=model.report.options,
                fixed=dict(zip(model.parameter_names, truth, strict=False)),
            )
            count += (
                model.report.objective / model.report.samples_used
                <= true.report.objective / true.report.samples_used * (1 + 1e-9)
            )
        yield Finding(f"Fits of 200 dead-time plants that reach the loss of the truth, {name}", str(count), "", "196")


JOBS = [process_models, linear_grey_box, nonlinear_grey_box]
STUDIES = [dead_times]
