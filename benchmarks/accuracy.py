"""Statistical studies on seeded systems with a known truth."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy import signal

import regid
from benchmarks.harness import Finding
from benchmarks.iterative import STRUCTURES
from benchmarks.linear import BASELINE_WORK
from benchmarks.yardstick import baseline, nist, records, systems

FROM_REST = regid.Options(offset=False, initial_state="rest")


def baseline_log_evidence(criterion, rows):
    """The baseline's criterion with its constant."""
    return -(criterion + rows * (np.log(2 * np.pi / rows) + 1)) / 2


def data_bank(count=200, taps=125) -> Iterator[Finding]:
    no_worse = {"tc": [], "dc": []}
    for index, (name, (slow, samples, snr)) in enumerate(systems.BANK.items()):
        rng = np.random.default_rng(index)
        fits = []
        for _ in range(count):
            response = systems.impulse_response(rng, slow=slow)
            y, u = systems.fir_record(rng, response, samples, snr)
            data, (phi, target) = regid.Data(y, u), baseline.arx_regressors(y, u, 0, taps, 1)
            for kind in ("dc", "tc"):
                estimate, criterion = baseline.kernel_regression(phi, target, [taps], kind)
                report = regid.fir(data, taps, 1, penalty=regid.Kernel(kind), options=BASELINE_WORK).report
                no_worse[kind].append(report.log_evidence >= baseline_log_evidence(criterion, len(target)) - 1e-4)
            fits.append([systems.fit(response[:taps], g) for g in (regid.fir(data, taps, 1).parameters, estimate)])
        ours, theirs = np.mean(fits, axis=0)
        target = "2 above" if snr == 1 else "above"
        yield Finding(f"Mean fit of the default `fir`, {name}", f"{ours:.2f}", f"TC baseline {theirs:.2f}", target)
    for kind, outcomes in no_worse.items():
        study = f"{kind.upper()} log evidence at least the baseline's, less 1e-4"
        yield Finding(study, f"{sum(outcomes)} of {len(outcomes)}", "", "99%")


def bad_minima(count=300, seed=0) -> Iterator[Finding]:
    """A minimum is bad if its loss is 1% above that of the same fit started at the truth."""
    for name, orders in (STRUCTURES | {"OE(8, 8)": {"nb": 8, "nf": 8}}).items():
        rng = np.random.default_rng(seed)
        bad = np.zeros(3, dtype=int)
        for _ in range(count):
            y, u, truth = systems.polynomial_record(rng, 300, colour=0.9, **orders)
            data, start = regid.Data(y, u), regid.Polynomial(truth.a, truth.b, truth.c, truth.d, truth.f)
            theirs, best = (
                np.square(baseline.prediction_error(y, u, **orders, start=s).errors(y, u)).sum() for s in (None, truth)
            )
            at_rest = regid.polynomial(data, **orders, options=FROM_REST).report.objective
            default = regid.polynomial(data, **orders).report.objective
            bad += [
                default > 1.01 * regid.refine(data, start).report.objective,
                at_rest > 1.01 * best,
                not theirs <= 1.01 * best,
            ]
        target = "" if name.startswith("ARMAX") else "a third"
        yield Finding(
            f"Bad minima in {count} fits of {name}", f"{bad[0]}; from rest {bad[1]}", f"baseline {bad[2]}", target
        )


def nist_nonlinear() -> Iterator[Finding]:
    if not records.AVAILABLE:
        yield Finding("NIST nonlinear", "needs REGID_REFERENCE_DATA", "", "")
        return
    digits, error_digits = [], []
    for problem in nist.nonlinear():
        for start in problem.starts:
            result = regid.least_squares(problem.residuals, start)
            digits.append(nist.digits(result.parameters, problem.certified))
            error_digits.append(nist.digits(result.standard_errors, problem.standard_errors))
    for least, target in ((4, "53"), (6, "50")):
        yield Finding(
            f"NIST nonlinear starts with {least} digits", f"{sum(d >= least for d in digits)} of 54", "", target
        )
    yield Finding("The same, standard errors with 4 digits", f"{sum(d >= 4 for d in error_digits)} of 54", "", "")


def _validation_fit(model, truth, rng):
    u = rng.normal(size=1000)
    return systems.fit(truth.simulate(u), model.simulate(u))


def self_tuning(count=100) -> Iterator[Finding]:
    rng = np.random.default_rng(0)
    strengths = 10.0 ** np.arange(-2, 4.1, 0.5)
    fits = []
    for k in range(count):
        y, u, truth = systems.polynomial_record(rng, 200, nb=3, nf=3)
        penalties = [regid.L2(), regid.Kernel(), None, *map(regid.L2, strengths)]
        models = [regid.oe(regid.Data(y, u), 12, 12, penalty=penalty) for penalty in penalties]
        fits.append([_validation_fit(model, truth, np.random.default_rng(k)) for model in models])
    tuned, kernel, plain = np.median(fits, axis=0)[:3]
    hindsight = np.median(np.max(np.array(fits)[:, 3:], axis=1))
    reference = f"best strength for each record {hindsight:.1f}; no penalty {plain:.1f}"
    yield Finding(
        "Median fit of OE(12, 12) on 200 samples", f"`L2()` {tuned:.1f}; `Kernel()` {kernel:.1f}", reference, "within 2"
    )


def interval_coverage(count=500) -> Iterator[Finding]:
    rng = np.random.default_rng(0)
    truth = regid.Polynomial(b=[0, 1, 0.5], c=[1, 0.5], d=[1, -0.85], f=[1, -1.5, 0.7])
    covered = []
    for _ in range(count):
        u, e = rng.normal(size=(2, 1200))
        y = signal.lfilter(truth.b, truth.f, u) + signal.lfilter(truth.c, truth.d, 0.5 * e)
        model = regid.bj(regid.Data(y[200:], u[200:]), 2, 1, 1, 2)
        covered.append(np.abs(model.parameters - truth.parameters) <= 1.96 * model.standard_errors)
    shares = 100 * np.mean(covered, axis=0)
    yield Finding(
        "Coverage of 95% intervals, BJ(2, 1, 1, 2)", f"{shares.min():.1f} to {shares.max():.1f}%", "", "92 to 98%"
    )


def outliers(count=40) -> Iterator[Finding]:
    huber = regid.Options(loss="huber")
    for name, orders in ({"ARX(4, 4)": {"na": 4, "nb": 4}} | STRUCTURES).items():
        rng = np.random.default_rng(0)
        fits = []
        for k in range(count):
            y, u, truth = systems.polynomial_record(rng, 1000, **orders)
            spoilt = y + (rng.random(1000) < 0.05) * rng.choice([-1, 1], 1000) * rng.uniform(5, 20, 1000) * y.std()
            trials = ((spoilt, huber), (y, None), (spoilt, None))
            models = [regid.polynomial(regid.Data(x, u), **orders, options=options) for x, options in trials]
            fits.append([_validation_fit(model, truth, np.random.default_rng(k)) for model in models])
        robust, clean, plain = np.mean(fits, axis=0)
        reference = f"clean record {clean:.1f}; squared loss {plain:.1f}"
        yield Finding(f"Mean fit of {name} with 5% outliers, Huber loss", f"{robust:.1f}", reference, "within 2")


def input_selection(count=200) -> Iterator[Finding]:
    exact = 0
    for seed in range(count):
        rng = np.random.default_rng(seed)
        u, taps = rng.normal(size=(500, 10)), rng.uniform(0.3, 1, (3, 2)) * rng.choice([-1, 1], (3, 2))
        drive = sum(signal.lfilter([0, *b], [1], x) for b, x in zip(taps, u.T, strict=False)) + 0.5 * rng.normal(
            size=500
        )
        model = regid.arx(regid.Data(signal.lfilter([1], [1, -1.2, 0.5], drive), u), 2, 2, penalty=regid.L1())
        exact += np.flatnonzero(model.b[0].any(axis=1)).tolist() == [0, 1, 2]
    yield Finding("`L1()` keeps just the 3 of 10 ARX inputs that matter", f"{exact} of {count}", "", "90%")


def nist_linear() -> Iterator[Finding]:
    if not records.AVAILABLE:
        yield Finding("NIST linear", "needs REGID_REFERENCE_DATA", "", "")
        return
    digits = {
        name: nist.digits(regid.regress(x, y, intercept=False).parameters, best) for name, x, y, best in nist.linear()
    }
    yield Finding(
        "NIST linear digits", f"at least {min(digits.values()):.1f}; Filip {digits['Filip']:.1f}", "", "5; 6.5"
    )


JOBS = [data_bank, bad_minima, nist_nonlinear, self_tuning, interval_coverage, outliers, input_selection, nist_linear]
