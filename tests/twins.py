"""Plain dense versions of what the core computes, and the records that many tests use."""

import numpy as np
from scipy import linalg, signal

import regid

KINDS = ["tc", "dc", "ss", "di", "hf", "se", "cs"]
BARE = regid.Options(offset=False, initial_state="skip")
AT_REST = regid.Options(offset=False, initial_state="rest")

# Each can represent the plant P, y(t) = 0.8 y(t-1) + 0.5 u(t-1), whose gain is 2.5.
ESTIMATORS = {
    "arx": lambda data, **keywords: regid.arx(data, 1, 1, **keywords),
    "armax": lambda data, **keywords: regid.armax(data, 1, 1, 1, **keywords),
    "oe": lambda data, **keywords: regid.oe(data, 1, 1, **keywords),
    "bj": lambda data, **keywords: regid.bj(data, 1, 1, 1, 1, **keywords),
}


# Those that run a state, on records that have a sample time.
STATE_ESTIMATORS = {
    "pem": lambda data, **keywords: regid.state_space(data, 1, **keywords),
    "continuous": lambda data, **keywords: regid.state_space(timed(data), 1, continuous=True, **keywords),
    "ratio": lambda data, **keywords: regid.transfer_function(timed(data), 1, noise_model=False, **keywords),
    "discrete-ratio": lambda data, **keywords: regid.transfer_function(data, 1, continuous=False, **keywords),
    "process": lambda data, **keywords: regid.process(timed(data), "P1", **keywords),
}


def timed(data):
    return data if data.dt else data.resample(1.0)


def plant(u, start=0.0):
    """P's response, with y(0) = start."""
    return signal.lfilter([0, 0.5], [1, -0.8], u) + start * 0.8 ** np.arange(len(u))


def noisy_plant(rng, samples=500, noise=0.1):
    """(y, u) of P with noise in its equation."""
    u = rng.normal(size=samples)
    return plant(u) + signal.lfilter([1], [1, -0.8], noise * rng.normal(size=samples)), u


def plant_response(n):
    return plant(np.eye(1, n)[0])


def lagged(x, lags):
    """Columns of x at these lags, with zeros before its start."""
    return np.column_stack([np.r_[np.zeros(min(lag, len(x))), x[: max(len(x) - lag, 0)]] for lag in lags])


def regression(y, u, na, nb, nk, output=0):
    """(regressors, target) of one output, without the rows that reach before the start or into a gap."""
    y, u = np.reshape(y, (len(y), -1)), np.reshape(u, (len(y), -1))
    na, (nb, nk) = np.broadcast_to(na, y.shape[1]), (np.broadcast_to(order, u.shape[1]) for order in (nb, nk))
    terms = [(-x, range(1, n + 1)) for x, n in zip(y.T, na, strict=True)]
    terms += [(x, range(k, k + n)) for x, n, k in zip(u.T, nb, nk, strict=True)]
    phi = np.hstack([lagged(x, lags) for x, lags in terms if lags])
    rows = np.c_[phi, y[:, output]][max(lags[-1] for _, lags in terms if lags) :]
    rows = rows[~np.isnan(rows).any(axis=1)]
    return rows[:, :-1], rows[:, -1]


def kernel_matrix(kind, n, scale, decay=None, correlation=None, length=None):
    i, j = np.meshgrid(np.arange(1.0, n + 1), np.arange(1.0, n + 1))
    low, high = np.minimum(i, j), np.maximum(i, j)
    formulas = {
        "tc": lambda: decay**high,
        "dc": lambda: decay ** ((i + j) / 2) * correlation ** (high - low),
        "ss": lambda: decay ** (i + j + high) / 2 - decay ** (3 * high) / 6,
        "di": lambda: decay**i * (i == j),
        "hf": lambda: (-1) ** (high - low) * decay**high,
        "se": lambda: np.exp(-((i - j) ** 2) / (2 * length**2)),
        "cs": lambda: low**2 * (high - low / 3) / 2,
    }
    return scale * formulas[kind]()


def hyperparameters(kernel, block=None):
    values = {name: getattr(kernel, name) for name in ("scale", "decay", "correlation", "length")}
    return {name: v[block] if isinstance(v, dict) else v for name, v in values.items() if v is not None}


def posterior(phi, target, prior, noise):
    """(mean, covariance, log evidence) for a prior covariance, and a noise variance or covariance."""
    total = phi @ prior @ phi.T + (noise if np.ndim(noise) else noise * np.eye(len(target)))
    gain = np.linalg.solve(total, phi @ prior).T
    criterion = np.linalg.slogdet(2 * np.pi * total)[1] + target @ np.linalg.solve(total, target)
    return gain @ target, prior - gain @ phi @ prior, -criterion / 2


def jacobian(function, x, step=1e-6):
    """By central differences."""
    return np.stack([(function(x + d) - function(x - d)) / (2 * step) for d in step * np.eye(len(x))], axis=-1)


def with_parameters(model, parameters):
    """A hand-built model like this one, with other parameters."""
    arrays = {letter: np.array(getattr(model, letter)) for letter in "abcdf"}
    for name, value in zip(model.parameter_names, parameters, strict=True):
        arrays[name[0]][tuple(map(int, name[2:-1].split(",")))] = value
    given = arrays if model.inputs else {letter: arrays[letter] for letter in "acd"}
    return regid.Polynomial(**given, dt=model.dt, integrate_noise=model.integrate_noise)


def coupled_record(rng, samples=400, noise=0.1):
    """(y, u, truth) with two outputs that drive each other, two inputs, and correlated noise."""
    a = np.array([[[1, -0.5], [0, 0.2]], [[0, -0.3], [1, -0.6]]])
    b = np.array([[[0, 1.0], [0, 0.3]], [[0, -0.4], [0, 0.8]]])
    u = rng.normal(size=(samples, 2))
    y = noise * rng.normal(size=(samples, 2)) @ [[1, 0.8], [0, 0.6]]
    for t in range(1, samples):
        y[t] += b[:, :, 1] @ u[t - 1] - a[:, :, 1] @ y[t - 1]
    return y, u, regid.Polynomial(a, b)


def assert_optimal(gradient, x, l1, nominal=0, lower=-np.inf, upper=np.inf, tolerance=1e-7):
    """No move of one parameter lowers a smooth objective with this gradient plus l1 |x - nominal|."""
    assert ((lower <= x) & (x <= upper)).all()
    up, down = gradient + np.where(x >= nominal, l1, -l1), -gradient + np.where(x <= nominal, l1, -l1)
    assert min(up[x < upper].min(initial=0), down[x > lower].min(initial=0)) > -tolerance * max(np.max(l1), 1)


def random_matrices(rng, states, outputs=1, inputs=1, *, discrete=True, feedthrough=True):
    """(A, B, C, D) of a stable system in a random basis. Its continuous poles are between 0.1 and 2.5 in size."""
    a = np.diag(-rng.uniform(0.1, 1.2, states))
    for i in range(0, states - 1, 3):
        a[i + 1, i + 1], a[i, i + 1] = a[i, i], rng.uniform(0.2, 2.2)
        a[i + 1, i] = -a[i, i + 1]
    basis = np.linalg.qr(rng.normal(size=(states, states)))[0] * rng.uniform(0.5, 2, states)
    a = np.linalg.solve(basis, (linalg.expm(a) if discrete else a) @ basis)
    return (
        a,
        rng.normal(size=(states, inputs)),
        rng.normal(size=(outputs, states)),
        feedthrough * rng.normal(size=(outputs, inputs)),
    )


def kalman_predictions(a, b, c, d, k, covariance, y, u, start=None, horizon=1):
    """By the textbook filter of the innovations form. NaN marks a missing output."""
    x, p = np.zeros(len(a)) if start is None else start, np.zeros(a.shape)
    states = []
    for measured, drive in zip(y, u, strict=True):
        states.append(x)
        seen = ~np.isnan(measured)
        spread = (c @ p @ c.T + covariance)[np.ix_(seen, seen)]
        gain = (a @ p @ c.T + k @ covariance)[:, seen] @ np.linalg.inv(spread)
        x = a @ x + b @ drive + gain @ (measured - c @ x - d @ drive)[seen]
        p = a @ p @ a.T + k @ covariance @ k.T - gain @ spread @ gain.T
    predictions = []
    for t in range(len(y)):
        x = states[first := max(t - horizon + 1, 0)]
        for drive in u[first:t]:
            x = a @ x + b @ drive
        predictions.append(c @ x + d @ u[t])
    return np.array(predictions)


def closed_loop(rng, samples, pole=0.8, gain=1.0):
    """(y, u) of P, or of another pole, under proportional feedback with a reference and coloured noise."""
    reference, e = rng.normal(size=(2, samples))
    loop = [1, 0.5 * gain - pole]
    noise = signal.lfilter([1, 0.7], 1, 0.5 * e)
    y = signal.lfilter([0, 0.5], loop, reference) + signal.lfilter([1], loop, noise)
    return y, reference - gain * y
