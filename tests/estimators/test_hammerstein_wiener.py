import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import signal

import regid
from regid import (
    L1,
    L2,
    Data,
    DataError,
    DeadZone,
    Monomials,
    Options,
    PiecewiseLinear,
    Saturation,
    Sigmoid,
    Wavelet,
    hammerstein_wiener,
)
from twins import AT_REST, jacobian, noisy_plant

B, F = np.array([0, 0.2, 0.1]), np.array([1, -1.4, 0.6])
FLEXIBLE = [PiecewiseLinear(10), Sigmoid(5), Wavelet(5), Monomials(5)]


def dead_zone(x, lower, upper):
    return x - np.clip(x, lower, upper)


def records(rng, before, after, noise=0.02):
    """For fitting, and without noise for testing."""
    pairs = [(after(signal.lfilter(B, F, before(u)))[100:], u[100:]) for u in rng.uniform(-2, 2, (2, 1600))]
    return Data(pairs[0][0] + noise * pairs[0][0].std() * rng.normal(size=1500), pairs[0][1]), Data(*pairs[1])


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("swapped", [False, True])
def test_saturation_and_dead_zone_are_recovered(seed, swapped):
    parts = [
        (Saturation(), lambda x: np.clip(x, -0.8, 1.2), [-0.8, 1.2]),
        (DeadZone(), lambda x: dead_zone(x, -0.3, 0.4), [-0.3, 0.4]),
    ][:: -1 if swapped else 1]
    train, test = records(np.random.default_rng(seed), parts[0][1], parts[1][1])
    model = hammerstein_wiener(train, 2, 2, input=parts[0][0], output=parts[1][0], options=Options(offset=False))
    assert_allclose(model.parameters, [*B[1:], *F[1:], *parts[0][2], *parts[1][2]], rtol=0.02)
    assert regid.compare(test, model).fit[0, 0] > 99.5
    assert "upper = " in str(model)


def test_limits_are_in_the_users_units(rng):
    train, test = records(rng, lambda x: np.clip(x, -0.8, 1.2), lambda x: np.clip(x, -0.5, 1.0))
    raw, new = (Data(1e3 * data.y + 7e3, data.u + 50) for data in (train, test))
    model = hammerstein_wiener(raw, 2, 2, input=Saturation(), output=Saturation())
    assert_allclose(model.parameters[4:], [49.2, 51.2, 6500, 8000], rtol=1e-3)
    assert_allclose(model.input_function([0, 50, 100]), [49.2, 50, 51.2], rtol=1e-3)
    assert regid.compare(new, model).fit[0, 0] > 99.5


@pytest.mark.parametrize("mapping", FLEXIBLE, ids=repr)
@pytest.mark.parametrize("sides", ["input", "output", "both", "even"])
def test_flexible_mappings(rng, mapping, sides):
    before = {"output": lambda x: x, "even": np.square}.get(sides, np.tanh)
    train, test = records(rng, before, (lambda x: x + 0.3 * x**2) if sides in ("output", "both") else (lambda x: x))
    keywords = {
        "input": None if sides == "output" else mapping,
        "output": mapping if sides in ("output", "both") else None,
    }
    model = pickle.loads(pickle.dumps(hammerstein_wiener(train, 2, 2, **keywords)))
    assert regid.compare(test, model).fit[0, 0] > 97
    assert_allclose(model.linear.f, F, atol=0.01)
    assert np.isfinite(model.standard_errors).all()
    assert_allclose(
        model.output_function(
            model.linear.simulate(model.input_function(test.u) - model.input_function(model.operating_point[0]))
        ),
        model.simulate(test.u),
    )


def test_slopes_of_several_channels(rng):
    u = rng.uniform(-2, 2, (300, 2))

    def outputs(p):
        v = np.clip(u[:, 0], p[8], p[9]), u[:, 1]
        sums = [
            sum(signal.lfilter([0] * (1 + j) + [p[4 * i + j]], [1, p[4 * i + 2 + j]], v[j]) for j in range(2))
            for i in range(2)
        ]
        return np.c_[sums[0], dead_zone(sums[1], p[10], p[11])]

    truth = np.array([1, 0.5, -0.5, -0.7, -0.4, 0.8, -0.6, 0.3, -1, 1.3, -0.3, 0.2])
    data = Data(outputs(truth) + 0.01 * rng.normal(size=(300, 2)), u)
    options = Options(offset=False, initial_state="rest", output_weight=np.eye(2))
    model = hammerstein_wiener(
        data, 1, 1, [1, 2], input=[Saturation(), None], output=[None, DeadZone()], options=options
    )
    assert model.parameter_names[8:] == ("input[0].lower", "input[0].upper", "output[1].lower", "output[1].upper")
    assert_allclose(model.parameters, truth, atol=0.01)
    slopes = jacobian(lambda p: outputs(p).ravel(), model.parameters, 1e-8)
    assert_allclose(
        model.covariance, model.report.objective / 588 * np.linalg.inv(slopes.T @ slopes), rtol=1e-3, atol=1e-11
    )


def test_without_mappings_it_is_an_output_error_model(rng):
    data = Data(*noisy_plant(rng))
    model, twin = (
        hammerstein_wiener(data, 1, 1, input=None, output=None, options=AT_REST),
        regid.oe(data, 1, 1, options=AT_REST),
    )
    assert_allclose(model.parameters, twin.parameters, atol=1e-4)
    assert_allclose(model.standard_errors, twin.standard_errors, rtol=1e-2)


@pytest.mark.parametrize("penalty", [None, L2(1e-3), L1()], ids=repr)
def test_penalties_gaps_and_use(rng, penalty, pyplot):
    train, test = records(rng, np.tanh, lambda x: x + 0.3 * x**2)
    y, u = np.where(rng.random(1500) < 0.1, np.nan, train.y), np.where(np.arange(1500) == 900, np.nan, train.u)
    model = hammerstein_wiener(Data(y, u).segments(np.arange(1500) != 400), 2, 2, penalty=penalty)
    assert regid.compare(test, model, regid.refine(train, model)).fit.min() > 96.5
    assert_allclose(model.forecast(test[:200], 20, test.u[200:220]).y, test.y[200:220], atol=0.05)
    small = 0.5 + 1e-6 * rng.normal(size=50)
    assert_allclose(
        model.simulate(np.r_[np.full(300, 0.5), small])[300:], model.linearize(0.5).simulate(small), atol=1e-11
    )
    assert len(model.plot_nonlinearity()) == 2


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"input": "saturation"}, "input must be a mapping"),
        ({"output": [None, None]}, "one for each of the 1 outputs"),
        ({"input": Sigmoid(10**6)}, "limit is 5000"),
        ({"fixed": {"lower": 0}}, "but the parameters are"),
    ],
)
def test_bad_requests_name_their_cause(rng, keywords, message):
    with pytest.raises(DataError, match=message):
        hammerstein_wiener(Data(*noisy_plant(rng, 100)), 1, 1, **keywords)
