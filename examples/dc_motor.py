"""A grey box with a prior: the time constant of a motor is known well, and its gain hardly at all."""

import numpy as np

import regid


def motor(G, tau):
    """The states are angle and speed, and both are measured."""
    return [[0, 1], [0, -1 / tau]], [0, G / tau], np.eye(2), 0


def short_noisy_record(seed=0):
    rng = np.random.default_rng(seed)
    voltage = np.repeat(rng.choice([-1.0, 1.0], 8), 5)
    clean = regid.StateSpace(*motor(G=2.2, tau=0.8)).simulate(voltage, dt=0.1)
    return regid.Data(
        clean + rng.normal(size=clean.shape), voltage, dt=0.1, outputs=["angle", "speed"], inputs="voltage"
    )


if __name__ == "__main__":
    data, guess = short_noisy_record(), {"G": 4, "tau": 1}
    print(regid.greybox(data, motor, guess), end="\n\n")
    print(regid.greybox(data, motor, guess, penalty=regid.L2(100, weights=[1, 1000], nominal="initial")))
