import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize, signal

import regid
from benchmarks.yardstick import systems
from regid import Data, Options
from twins import AT_REST, BARE, coupled_record, lagged, noisy_plant, regression


@given(st.data())
def test_equals_dense_least_squares(draw):
    rng = np.random.default_rng(draw.draw(st.integers(0, 2**30)))
    outputs, inputs, offset = rng.integers(1, 4), rng.integers(1, 4), draw.draw(st.booleans())
    na, nb, nk = (rng.integers(low, 15, (outputs, n)) for low, n in ((0, outputs), (1, inputs), (0, inputs)))
    if draw.draw(st.booleans()):
        na, nb, nk = (np.tile(order[0], (outputs, 1)) for order in (na, nb, nk))
    runs = [rng.normal(2, 1, (n, outputs + inputs)) for n in [*rng.integers(1, 60, 2), rng.integers(600, 2500)]]
    for _ in range(draw.draw(st.integers(0, 5))):
        runs[-1][rng.integers(600), rng.integers(outputs + inputs)] = np.nan
    data = Data.merge(Data(run[:, :outputs], run[:, outputs:]) for run in runs)
    model = regid.arx(data, na, nb, nk, options=Options(offset=offset, initial_state="skip", stable=False))
    expected, errors, counts = [], [], []
    for i in range(outputs):
        parts = [regression(run[:, :outputs], run[:, outputs:], na[i], nb[i], nk[i], i) for run in runs]
        phi, target = map(np.concatenate, zip(*parts, strict=True))
        columns = np.c_[phi, np.ones((len(phi), int(offset)))]
        theta, (loss,), *_ = np.linalg.lstsq(columns, target)
        variances = loss / (len(phi) - len(theta)) * np.diag(np.linalg.inv(columns.T @ columns))
        expected += list(theta[: phi.shape[1]])
        errors += list(np.sqrt(variances[: phi.shape[1]]))
        counts.append(len(phi))
    assert_allclose(model.parameters, expected, atol=1e-10)
    assert_allclose(model.standard_errors, errors, rtol=1e-8)
    assert model.report.samples_used == min(counts)


def test_feedthrough(rng):
    u = rng.normal(size=500)
    model = regid.arx(Data(signal.lfilter([1, 0.5], [1, -0.8], u), u), na=1, nb=2, nk=0)
    assert_allclose(np.r_[model.a, model.b], [1, -0.8, 1, 0.5], atol=1e-12)
    assert model.parameter_names == ("a[1]", "b[0]", "b[1]")


def test_report_follows_its_formulas(rng):
    y, u = noisy_plant(rng)
    phi, target = regression(y, u, 2, 2, 1)
    model = regid.arx(Data(y, u), 2, 2, options=BARE)
    report, errors, n = model.report, target - phi @ model.parameters, len(target)
    v = errors @ errors / n
    aic = n * np.log(v) + 8 + n * (np.log(2 * np.pi) + 1)
    found = [report.objective, report.noise_variance, report.fpe, report.aic, report.aicc, report.bic]
    assert_allclose(
        found, [n * v, n * v / (n - 4), v * (n + 4) / (n - 4), aic, aic + 40 / (n - 5), aic - 8 + 4 * np.log(n)]
    )
    assert report.prediction_fit == pytest.approx(systems.fit(target, target - errors))
    assert_allclose(model.covariance, report.noise_variance * np.linalg.inv(phi.T @ phi))
    assert (report.effective_parameters, report.log_evidence, report.penalty) == (4, None, None)
    assert report.converged


def test_error_covariance_of_several_outputs(rng):
    y, u, _ = coupled_record(rng)
    model = regid.arx(Data(y, u), 1, 1)
    errors = (y - model.predict(Data(y, u)))[1:]
    assert_allclose(model.report.error_covariance, errors.T @ errors / len(errors))
    assert model.parameter_names[:4] == ("a[0,0,1]", "a[0,1,1]", "b[0,0,1]", "b[0,1,1]")


def test_rest_uses_every_row(rng):
    y, u = noisy_plant(rng, 60)
    model = regid.arx(Data(y, u), 2, 3, options=AT_REST)
    assert_allclose(model.parameters, np.linalg.lstsq(np.c_[lagged(-y, [1, 2]), lagged(u, [1, 2, 3])], y)[0])
    assert model.report.samples_used == 60


def test_fixed_parameters(rng):
    y, u = noisy_plant(rng)
    phi, target = regression(y, u, 2, 2, 1)
    model = regid.arx(Data(y, u), 2, 2, options=BARE, fixed={"a[2]": 0.1, "b[1]": 0.45})
    rest = np.linalg.lstsq(phi[:, [0, 3]], target - phi[:, 1:3] @ [0.1, 0.45])[0]
    assert_allclose(model.parameters, [rest[0], 0.1, 0.45, rest[1]])
    assert not model.covariance[1:3].any()
    assert model.report.effective_parameters == 2


def test_bounds_match_scipy(rng):
    y, u = noisy_plant(rng, 200, noise=1)
    phi, target = regression(y, u, 0, 30, 0)
    model = regid.arx(Data(y, u), 0, 30, 0, options=BARE, bounds={f"b[{k}]": (0, 0.3) for k in range(30)})
    expected = optimize.lsq_linear(phi, target, (0, 0.3), method="bvls", tol=1e-14).x
    assert_allclose(model.parameters, expected, atol=1e-5)
    assert (model.parameters == 0).sum() == (expected < 1e-12).sum() > 0


def test_output_weight_couples_outputs_with_different_regressors(rng):
    y, u, _ = coupled_record(rng)
    na, nb, weight = [[1, 0], [1, 1]], [[1, 0], [1, 1]], np.array([[2, -1.2], [-1.2, 1]])
    (phi0, _), (phi1, _) = (regression(y, u, na[i], nb[i], 1, i) for i in range(2))
    root = np.kron(np.linalg.cholesky(weight).T, np.eye(399))
    stacked = np.block([[phi0, np.zeros_like(phi1)], [np.zeros_like(phi0), phi1]])
    model = regid.arx(Data(y, u), na, nb, options=Options(offset=False, output_weight=weight))
    assert_allclose(model.parameters, np.linalg.lstsq(root @ stacked, root @ y[1:].T.ravel())[0])


def test_noise_weight_is_the_inverse_error_covariance(rng):
    data = Data(*coupled_record(rng)[:2])
    model = regid.arx(data, 1, [[1, 1], [2, 2]], options=Options(output_weight="noise"))
    assert_allclose(np.array(model.report.options.output_weight) @ model.report.error_covariance, np.eye(2), atol=1e-3)
    again = regid.arx(data, 1, [[1, 1], [2, 2]], options=model.report.options)
    assert_allclose(again.parameters, model.parameters)


def test_oversampled_record_is_as_accurate_as_qr(rng):
    b, a, _ = signal.cont2discrete(signal.butter(4, 1, analog=True), 2 * np.pi / 200)
    u = rng.normal(size=5000)
    y = signal.lfilter(b.ravel(), a, u) + 1e-9 * rng.normal(size=5000)
    phi, target = regression(y, u, 4, 4, 1)
    q, r = np.linalg.qr(phi)
    expected = np.linalg.solve(r, q.T @ target)
    model = regid.arx(Data(y, u), 4, 4, options=BARE)
    assert_allclose(model.parameters, expected, rtol=1e-6)
    assert model.report.objective == pytest.approx(np.square(target - phi @ expected).sum(), rel=1e-5)
    for penalty in (None, regid.L2(), regid.Kernel()):
        assert regid.arx(Data(y + 3, u), 4, 4, penalty=penalty).gain == pytest.approx(1, abs=2e-3)


def test_autoregression_with_a_level(rng):
    y = 40 + signal.lfilter([1], [1, -1.2, 0.5], rng.normal(size=20_000))
    model = regid.arx(Data(y), 2, 0)
    assert_allclose(model.a, [1, -1.2, 0.5], atol=0.02)
    assert model.operating_point[1] == pytest.approx(40, abs=0.1)


@pytest.mark.filterwarnings("ignore:the model is not stable")
def test_random_walk_keeps_its_drift(rng):
    y = np.cumsum(0.5 + 0.01 * rng.normal(size=300))
    model = regid.arx(Data(y), 1, 0, fixed={"a[1]": -1})
    assert model.drift == pytest.approx(0.5, abs=0.005)
    assert_allclose(model.forecast(Data(y), 3).y, y[-1] + [0.5, 1, 1.5], atol=0.02)


def test_hair_dryer(reference_data):
    u, y = np.loadtxt(reference_data / "daisy/dryer.dat").T
    data, no_offset = Data(y, u, dt=0.08), Options(offset=False)
    small = regid.arx(data[:300].detrend(), 2, 2, 3, options=no_offset)
    assert_allclose(np.r_[small.a, small.b], [1, -1.27374, 0.39355, 0, 0, 0, 0.06662, 0.04448], atol=6e-6)
    train, test = data.detrend().split(500)
    tuned, plain = (regid.arx(train, 15, 15, penalty=p, options=no_offset) for p in (regid.Kernel("tc"), None))
    assert_allclose(regid.compare(test, tuned, plain).fit.ravel(), [89.5, 89.1], atol=0.05)
    assert np.abs(tuned.poles + 0.19).min() < 0.005
    train, test = data.split(500)
    assert regid.compare(test, regid.arx(train, 15, 15, penalty=regid.Kernel("tc")), regid.fir(train)).fit.min() > 85
