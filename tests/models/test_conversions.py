import pickle

import control
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, signal

import regid
from benchmarks.yardstick import records, systems
from regid import Data, DataError, EstimationWarning, Kernel, Options, Polynomial, StateSpace, TransferFunction
from twins import coupled_record, jacobian, noisy_plant, random_matrices

OMEGA = np.geomspace(0.01, 3, 25)


def assert_same_response(found, expected, tolerance=1e-9):
    wanted = expected.frequency_response(OMEGA)
    assert_allclose(found.frequency_response(OMEGA), wanted, atol=tolerance * np.abs(wanted).max())


def random_polynomial(rng, outputs, inputs):
    def monic(channels, diagonal):
        array = np.zeros((outputs, channels, 4))
        for i, j in np.ndindex(outputs, channels):
            own = systems.stable_polynomial(rng, rng.integers(4) * (rng.random() < 0.6), 0.3, 0.8)
            array[i, j, : len(own)] = own if i == j or not diagonal else 0
        return array

    b = np.zeros((outputs, inputs, 9))
    for i, j in np.ndindex(outputs, inputs):
        first, count = rng.integers(5), rng.integers(1, 5)
        b[i, j, first : first + count] = rng.normal(size=count)
    a = monic(outputs, True)
    a[:, :, 1:3] += 0.03 * rng.normal(size=(outputs, outputs, 2)) * rng.integers(2)
    return Polynomial(a, b, monic(outputs, True), monic(outputs, True), monic(inputs, False), dt=0.5)


@pytest.mark.parametrize("seed", range(40))
def test_every_form_has_the_difference_equations_response(seed):
    rng = np.random.default_rng(seed)
    model = random_polynomial(rng, *[(1, 1), (1, 1), (1, 2), (2, 2)][seed % 4])
    expected = model.impulse_response(30)
    matrices, ratios = model.to_state_space(), model.to_transfer_function()
    for form in (
        matrices,
        ratios,
        matrices.to_transfer_function(),
        ratios.to_state_space(),
        matrices.to_polynomial(),
        ratios.to_polynomial(),
    ):
        assert_allclose(form.impulse_response(30), expected, atol=1e-7)
        assert form.dt == 0.5
        pulse = np.zeros((30, len(model.inputs)))
        pulse[0, -1] = 1
        last = np.reshape(expected, (30, len(model.outputs), -1))[:, :, -1]
        assert_allclose(signal.dlsim(form.to_scipy(), pulse)[1], last, atol=1e-6)
        exported = control.forced_response(form.to_control(), np.arange(30) * 0.5, pulse.T, squeeze=False)
        assert_allclose(exported.outputs.T, last, atol=1e-6)
    data = Data(rng.normal(size=(60, len(model.outputs))), rng.normal(size=(60, len(model.inputs))))
    for form in (matrices, ratios, matrices.to_polynomial(), ratios.to_polynomial())[: 4 if seed % 4 < 3 else 1]:
        assert_allclose(form.predict(data, 3), model.predict(data, 3), atol=1e-6)


def test_reference_conversions():
    for method in ("auto", "zoh"):
        first = TransferFunction([1], [1, 0.5], dt=0.1).to_continuous(method)
        assert_allclose([*first.numerator, *first.denominator], [4.621, 4.621 * 149.3, 1, 13.86, 1035], rtol=5e-4)
        second = TransferFunction([1, -1], [1, 1, 0.3], dt=0.1).to_continuous(method)
        assert_allclose([*second.numerator, *second.denominator], [121.7, 0, 1, 12.04, 776.7], rtol=5e-4, atol=1e-9)
    third = TransferFunction([10], [1, 3, 10], delay=0.25).to_discrete(0.1)
    assert_allclose([*third.numerator, *third.denominator], [0.01187, 0.06408, 0.009721, 1, -1.655, 0.7408], rtol=5e-4)
    assert third.delay == pytest.approx(0.3)


@pytest.mark.parametrize("method", ["zoh", "foh", "tustin"])
@pytest.mark.parametrize("sizes", [(1, 1, 1), (4, 1, 1), (6, 2, 3), (30, 2, 2)])
def test_sampling_matches_python_control_and_comes_back(rng, method, sizes):
    matrices = random_matrices(rng, *sizes, discrete=False)
    model = StateSpace(*matrices)
    expected = control.sample_system(control.ss(*matrices), 0.4, method)
    sampled = model.to_discrete(0.4, method)
    assert_same_response(sampled, StateSpace(expected.A, expected.B, expected.C, expected.D, dt=0.4))
    assert_same_response(sampled.to_continuous(method), model)
    assert sampled.to_continuous(method).order == sizes[0]


@pytest.mark.parametrize("discrete", [False, True])
@pytest.mark.parametrize("order", [3, 12, 30])
@pytest.mark.parametrize("unit", [1, 1e-6])
def test_polynomials_stay_accurate(rng, discrete, order, unit):
    a, b, c, d = random_matrices(rng, order, discrete=False, feedthrough=False)
    model = StateSpace(a, b * unit, c, d)
    if discrete:
        model = Polynomial(systems.stable_polynomial(rng, order), unit * rng.normal(size=order)).to_state_space()
    ratio = model.to_transfer_function()
    assert_same_response(ratio, model, 1e-7)
    assert_same_response(ratio.to_state_space(), model, 1e-7)


@pytest.mark.parametrize("time_unit", [1e-6, 1, 1e5])
@pytest.mark.parametrize("denominator", [[1, 1], [1, 0], [1, 1, 0], [1, 0, 0], [1, 0.2, 1], [1, 3, 3, 1], [1, -0.3]])
@pytest.mark.parametrize("delay", [0, 1.0, 1.3])
def test_round_trip_with_integrators_and_dead_times(time_unit, denominator, delay):
    powers = time_unit ** np.arange(len(denominator))[::-1]
    model = TransferFunction([2], denominator * powers, delay=delay * time_unit)
    for form in (model, model.to_state_space()):
        back = form.to_discrete(0.5 * time_unit).to_continuous()
        assert back.delay == pytest.approx(model.delay, rel=1e-4)
        assert_allclose(
            back.frequency_response(OMEGA / time_unit), model.frequency_response(OMEGA / time_unit), rtol=1e-3
        )
        assert back.approximation_error == 0


@pytest.mark.parametrize("poles", [[-0.5], [-0.5, -0.5], [-0.7, -0.2, 0.6], [-0.6 + 0.3j, -0.6 - 0.3j, -0.4]])
@pytest.mark.parametrize("hold", ["zoh", "foh"])
def test_negative_real_poles_add_a_state_each(rng, poles, hold):
    model = TransferFunction(rng.normal(size=len(poles)), np.poly(poles).real, dt=0.1).to_state_space()
    converted = model.to_continuous(hold)
    assert converted.order == len(poles) + sum(np.isreal(pole) and pole.real < 0 for pole in poles)
    assert_same_response(converted.to_discrete(0.1, hold), model, 1e-8)


def test_poles_at_zero_become_a_dead_time_or_are_named(rng):
    model = Polynomial(a=[1, -0.8], b=[0, 0, 0, 0.5], dt=2)
    for form in (model, model.to_state_space(), model.to_transfer_function()):
        converted = form.to_continuous("zoh")
        assert (converted.delay, len(converted.poles)) == (pytest.approx(4), 1)
        assert_allclose(converted.step_response(20), model.step_response(20), atol=1e-12)
    lags = np.arange(40)
    taps = Polynomial(b=lags * 0.8**lags)
    with pytest.raises(DataError, match=r'poles at zero.*method="auto"'):
        taps.to_continuous("zoh")
    closest = taps.to_continuous()
    assert 0 < closest.approximation_error < 0.01
    assert_allclose(closest.step_response(60), taps.step_response(60), atol=0.05)
    assert "Approximation error" in str(closest)


def test_poor_approximation_warns(rng):
    with pytest.warns(EstimationWarning, match=r"closest one that does is \d+% off"):
        Polynomial(b=np.r_[0, rng.normal(size=5)]).to_continuous()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: TransferFunction([1], [1, 1], dt=1).to_continuous("tustin"), 'pole at -1; use method="zoh"'),
        (lambda: TransferFunction([1], [1, 1]).to_polynomial(), "to_discrete"),
        (lambda: TransferFunction([1], [1, 1]).to_discrete(1, "euler"), "method must be one of"),
        (lambda: TransferFunction([[[1]], [[2]]], [1, 1], delay=[[1], [2]]).to_state_space(), "different dead times"),
        (lambda: TransferFunction([1], [1, 1], delay=1).to_control(), "pade=3"),
        (lambda: StateSpace(-1, 1, 1, delay=1).to_scipy(), "pade=3"),
        (lambda: TransferFunction([1], [1, 1, 0, 0]).reduce(1), "2 integrators or unstable modes"),
        (lambda: Polynomial(a=[1, 0.5]).to_transfer_function(), "time series"),
        (lambda: Polynomial(b=np.ones(5000)).reduce(3), "limit is 2000"),
    ],
)
def test_impossible_conversions_name_their_cause(call, message):
    with pytest.raises(DataError, match=message):
        call()


def test_exports_hold_pade_approximations_and_names():
    model = TransferFunction([1, 2], [1, 2, 3], delay=0.7, outputs="level", inputs="valve.1")
    expected = control.tf([1, 2], [1, 2, 3]) * control.tf(*control.pade(0.7, 4))
    for form in (model, model.to_state_space()):
        exported = form.to_control(pade=4)
        assert_allclose(exported(1j * OMEGA), expected(1j * OMEGA))
        assert (exported.dt, exported.output_labels, exported.input_labels) == (0, ["level"], ["valve_1"])
    assert_allclose(signal.freqresp(model.to_scipy(pade=4), OMEGA)[1], expected(1j * OMEGA))
    several = TransferFunction([[[1]], [[2]]], [1, 1], delay=[[0.1], [0.2]])
    assert_allclose(np.moveaxis(several.to_control(pade=6)(1j * OMEGA), 2, 0), several.frequency_response(OMEGA))


@pytest.mark.parametrize("discrete", [False, True])
def test_balancing_against_lyapunov_equations(rng, discrete):
    a, b, c, d = random_matrices(rng, 12, 2, 2, discrete=discrete)
    model = StateSpace(a, b, c, d, dt=1 if discrete else None)
    solve = linalg.solve_discrete_lyapunov if discrete else lambda a, q: linalg.solve_continuous_lyapunov(a, -q)
    expected = np.sqrt(np.sort(np.linalg.eigvals(solve(a, b @ b.T) @ solve(a.T, c.T @ c)).real)[::-1])
    assert_allclose(model.hankel_singular_values(), expected, rtol=1e-5)
    for keep_gain in (False, True):
        small = model.reduce(5, keep_gain=keep_gain)
        error = np.linalg.norm(small.frequency_response(OMEGA) - model.frequency_response(OMEGA), 2, axis=(1, 2)).max()
        assert 0.1 * expected[5] < error <= 2 * expected[5:].sum()
        assert np.allclose(small.gain, model.gain) == keep_gain
        assert small.approximation_error == pytest.approx(expected[5] / expected[0])
    assert_allclose(model.reduce(5).hankel_singular_values(), expected[:5], rtol=1e-5)
    assert_same_response(model.reduce(40), model)


@pytest.mark.parametrize("discrete", [False, True])
@pytest.mark.parametrize("lasting", [[0], [0, 0], [0.3], [0, 0.2 + 1j, 0.2 - 1j]])
def test_reduction_keeps_what_does_not_decay(discrete, lasting, pyplot):
    model = TransferFunction(np.poly([-2.01, -3.01, -5]), np.poly([*lasting, -1, -2, -3, -5.1]).real, delay=0.4)
    model = model.to_discrete(0.2) if discrete else model
    assert np.isinf(model.hankel_singular_values()).sum() == len(lasting)
    small = model.reduce(len(lasting) + 2)
    assert_allclose(small.frequency_response(OMEGA), model.frequency_response(OMEGA), rtol=0.02)
    for pole in np.exp(0.2 * np.array(lasting)) if discrete else lasting:
        assert np.abs(small.poles - pole).min() < 1e-5
    assert len(model.plot_hankel_singular_values()[0].patches) == len(model.poles)


def test_reduction_does_not_depend_on_units(rng):
    y, u, _ = coupled_record(rng)
    small, scaled = (regid.arx(Data(y * units, u), 4, 4).reduce(2).gain for units in (1, [1e-6, 1e3]))
    assert_allclose(scaled / [[1e-6], [1e3]], small, rtol=1e-6)


def test_conversions_carry_names_levels_and_uncertainty(rng):
    y, u = noisy_plant(rng)
    data = Data(y + 300, u + 50, dt=0.5, outputs="level", inputs="valve")
    model = regid.arx(data, 1, 1)
    expected = model.step_response(20, std=True)
    matrices = model.to_state_space()
    for form in (
        matrices,
        matrices.to_polynomial(),
        model.to_transfer_function(),
        model.to_continuous().to_transfer_function(),
        model.reduce(1),
        model.to_continuous("foh").to_discrete(0.5, "foh"),
    ):
        form = pickle.loads(pickle.dumps(form))
        assert (form.outputs, form.inputs, form.operating_point) == (("level",), ("valve",), model.operating_point)
        assert_allclose(form.step_response(20, std=True), expected, atol=1e-7)
        assert_allclose(form.forecast(data, 5, u[:5]).std, model.forecast(data, 5, u[:5]).std)
        assert_allclose(form.predict(data), model.predict(data))
    ratio = model.to_continuous().to_transfer_function()
    slopes = jacobian(lambda p: np.array([p[1] / (1 + p[0]), 1]) * -np.log(-p[0]) / 0.5, model.parameters)
    picked = [ratio.parameter_names.index(name) for name in ("numerator[0]", "denominator[1]")]
    assert_allclose(ratio.covariance[np.ix_(picked, picked)], slopes @ model.covariance @ slopes.T, rtol=1e-5)


@pytest.mark.filterwarnings("ignore:the model is not stable")
def test_time_series_and_trends_survive(rng):
    data = Data(np.cumsum(0.5 + signal.lfilter([1], [1, -0.5], rng.normal(size=400))))
    model = regid.arx(data, 2, 0, fixed={"a[1]": -1.5, "a[2]": 0.5})
    expected = model.forecast(data, 20)
    assert model.drift != 0
    for form in (model.to_state_space(), model.to_state_space().to_polynomial(), model.to_continuous()):
        assert_allclose(form.forecast(data, 20).y, expected.y, rtol=1e-6)
        assert_allclose(form.forecast(data, 20).std, expected.std, rtol=1e-6)


def test_reduction_does_not_make_forecasts_surer(rng):
    model = Polynomial(b=[0, 1], f=[1, -0.5], d=[1, -0.95])
    past = Data(*rng.normal(size=(2, 50)))
    spreads = [form.forecast(past, 200, np.zeros(200)).std[-1] for form in (model, model.reduce(1))]
    assert spreads[1] == pytest.approx(spreads[0])


def test_hair_dryer_keeps_its_fit_in_continuous_time(reference_data):
    record = records.daisy("dryer")
    train, test = Data(np.r_[record.y, record.y_test], np.r_[record.u, record.u_test], dt=0.08).detrend().split(500)
    model = regid.arx(train, 15, 15, 1, penalty=Kernel("tc"), options=Options(offset=False))
    band = np.geomspace(1e-3, 0.1, 60) * np.pi / 0.08
    for form in (model.to_continuous(), model.reduce(4).to_continuous(), model.to_continuous().reduce(4)):
        ratio = form.to_transfer_function()
        assert regid.compare(test, ratio).fit[0, 0] > 89
        assert np.abs(20 * np.log10(np.abs(ratio.frequency_response(band) / model.frequency_response(band)))).max() < 1
    exact = model.to_continuous("zoh")
    assert abs(exact.frequency_response([0.5])[0]) > 500
    assert_allclose(exact.step_response(50), model.step_response(50), atol=1e-4)
