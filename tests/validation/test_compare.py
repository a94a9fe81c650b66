import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import signal

import regid
from benchmarks.yardstick import systems
from regid import Data, DataError, Polynomial, compare
from twins import coupled_record, lagged, noisy_plant, plant, plant_response

P = Polynomial([1, -0.8], [0, 0.5])


def test_scores_follow_their_formulas(rng):
    y, u, truth = coupled_record(rng)
    result = compare(Data(y, u), truth, truth, initial_state="rest", skip=7)
    errors = (y - truth.simulate(u))[7:]
    assert_allclose(result.rmse, [np.sqrt(np.square(errors).mean(axis=0))] * 2)
    assert_allclose(result.fit[0], [systems.fit(y[7:, i], (y[7:] - errors)[:, i]) for i in range(2)])
    assert result.horizon == (np.inf, np.inf)
    assert f"{result.fit[0, 1]:.2f}" in str(result)


def test_fitted_start_is_the_least_squares_one(rng):
    model = Polynomial([1, -1.6, 0.8], [0, 1, 0.5])
    u = rng.normal(size=3000)
    y = (model.simulate(u) + rng.normal(size=3000))[100:]
    modes = lagged(signal.lfilter([1], model.a, np.eye(1, 2900)[0]), [0, 1])
    loss = np.linalg.lstsq(modes, y - model.simulate(u[100:]))[1][0]
    assert compare(Data(y, u[100:]), model).rmse[0, 0] == pytest.approx(np.sqrt(loss / 2900))


@pytest.mark.parametrize("horizon", ["auto", 1, 5])
@pytest.mark.parametrize(
    "model",
    [
        Polynomial(b=plant_response(150)),
        Polynomial(b=np.r_[np.zeros(40), 1]),
        Polynomial([1, -0.9], np.r_[np.zeros(25), 1, 2], c=[1, 0.5]),
        Polynomial(b=[0, 0, 0, 1], d=[1, -0.7], f=[1, -1.8, 0.9]),
        coupled_record(np.random.default_rng(0))[2],
    ],
)
def test_true_model_fits_a_running_record(rng, model, horizon):
    u = rng.normal(size=(800, len(model.inputs)))
    assert compare(Data(model.simulate(u), u)[300:], model, horizon=horizon).fit.min() > 99.99


def test_fitted_start_buys_no_fit(rng):
    noise = [Data(*rng.normal(size=(2, n))) for n in (5000, 500)]
    models = [
        regid.fir(noise[0], 400, penalty=None),
        regid.arx(noise[0], 200, 200),
        Polynomial(b=1e-3 * rng.normal(size=400)),
    ]
    fits = compare(noise[1], *models).fit.ravel()
    assert (fits < [0.5, 2, 0.5]).all()
    assert (fits > -8).all()


def test_constant_output_has_an_undefined_fit(rng):
    result = compare(Data(np.full(50, 0.1), rng.normal(size=50)), P)
    assert np.isnan(result.fit[0, 0])
    assert "undefined, because it is constant" in str(result)


@pytest.mark.parametrize("horizon", ["auto", 3])
def test_level_can_be_refitted(rng, horizon):
    u = rng.normal(size=(2, 200))
    data = Data.merge([Data(plant(u[0], 5) + 10, u[0]), Data(plant(u[1]) - 3, u[1])])
    assert compare(data, P, horizon=horizon).fit[0, 0] < 0
    assert compare(data, P, horizon=horizon, offset="estimate").fit[0, 0] == pytest.approx(100, abs=1e-4)


def test_gaps_are_not_scored(rng):
    u = rng.normal(size=300)
    y = plant(u)
    y[50:60], u[[100, 200]] = np.nan, np.nan
    for horizon in ("auto", 1):
        assert compare(Data(y, u), P, horizon=horizon).fit[0, 0] == pytest.approx(100, abs=1e-4)


def test_time_series_is_predicted(rng):
    y = signal.lfilter([1], [1, -0.9], rng.normal(size=500))
    result = compare(Data(y), Polynomial([1, -0.9]))
    assert result.horizon == (1,)
    assert result.fit[0, 0] == pytest.approx(systems.fit(y, np.r_[y[0], 0.9 * y[:-1]]))


def test_diverging_simulation_scores_minus_infinity(rng):
    assert compare(Data(*noisy_plant(rng, 2000)), Polynomial([1, -2], [0, 1]), horizon=np.inf).fit[0, 0] == -np.inf


def test_plot_shows_the_scored_signals(rng, pyplot):
    data = Data(*noisy_plant(rng))
    result = compare(data, P, initial_state="rest", labels=["truth"])
    (panel,) = result.plot()
    assert_allclose([line.get_ydata() for line in panel.lines], [data.y, P.simulate(data.u)])
    assert panel.get_legend().get_texts()[1].get_text() == f"truth: fit {result.fit[0, 0]:.3g}%"


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"skip": 500}, "skip"),
        ({"horizon": 0}, "horizon"),
        ({"offset": "fit"}, "offset"),
        ({"labels": ["a", "b"]}, "labels"),
    ],
)
def test_bad_arguments(rng, keywords, message):
    with pytest.raises(DataError, match=message):
        compare(Data(*noisy_plant(rng)), P, **keywords)
