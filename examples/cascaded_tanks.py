"""A nonlinear grey box for the cascaded tanks of nonlinearbenchmark.org. Give the path of its CSV file."""

import sys

import numpy as np

import regid

FULL = 10  # the level in volts at which a tank overflows


def tanks(x, u, pump, upper_root, upper_linear, lower_root, lower_linear, spill, sensor):
    """A pump fills the upper tank, which drains into the lower. Part of what overflows lands there too."""
    level = np.clip(x, 1e-9, FULL)
    drain = upper_root * np.sqrt(level[0]) + upper_linear * level[0]
    overflow = 0.5 * np.maximum(x - FULL, 0)
    upper = pump * u[0] - drain - overflow[0]
    lower = drain + spill * overflow[0] - lower_root * np.sqrt(level[1]) - lower_linear * level[1] - overflow[1]
    return [upper, lower], np.minimum(level[1] + sensor, FULL)


def fit(train):
    """From a few guesses of how fast the tanks are. The estimation record chooses."""
    guesses = [
        {
            "pump": rate,
            "upper_root": rate,
            "upper_linear": 0,
            "lower_root": rate,
            "lower_linear": 0,
            "spill": 0.5,
            "sensor": 0,
        }
        for rate in (0.03, 0.05, 0.08)
    ]
    start = [train.y[0], train.y[0]]
    return min(
        (regid.nonlinear_greybox(train, tanks, guess, start) for guess in guesses), key=lambda m: m.report.objective
    )


def main(path):
    u_train, u_test, y_train, y_test = np.loadtxt(path, delimiter=",", skiprows=1, usecols=range(4), unpack=True)
    model, test = fit(regid.Data(y_train, u_train, dt=4)), regid.Data(y_test, u_test, dt=4)
    # The start comes from the first 50 samples, which are not scored.
    error = np.sqrt(np.mean((model.simulate(test[50:], initial_state=test[:50]) - test.y[50:]) ** 2))
    print(model, f"Test error: {error:.3f} V", sep="\n")
    return error


if __name__ == "__main__":
    main(sys.argv[1])
