"""A nonlinear grey box for the EMPS positioning system of nonlinearbenchmark.org. Give its two MAT files."""

import sys

import numpy as np
from scipy.io import loadmat

import regid

FORCE_PER_VOLT = 35.15


def carriage(x, u, mass, viscous, coulomb, bias):
    """A mass with friction. The tanh is a sign that has a slope."""
    speed = x[1]
    force = FORCE_PER_VOLT * u[0] - viscous * speed - coulomb * np.tanh(speed / 1e-3) - bias
    return [speed, force / mass], x[0]


def read(path):
    file = loadmat(path)
    return regid.Data(file["qm"], file["vir"], dt=0.001, outputs="position", inputs="voltage")


def main(train_path, test_path):
    train, test = read(train_path), read(test_path)
    model = regid.nonlinear_greybox(train, carriage, {"mass": 100, "viscous": 200, "coulomb": 20, "bias": 0}, [0, 0])
    # The start comes from the first 50 samples, which are not scored.
    errors = model.simulate(test[50:], initial_state=test[:50]) - test.y[50:]
    fit = 100 * (1 - np.sqrt(np.mean(errors**2)) / test.y[50:].std())
    print(model, f"Test fit: {fit:.1f}", sep="\n")
    return fit


if __name__ == "__main__":
    main(*sys.argv[1:])
