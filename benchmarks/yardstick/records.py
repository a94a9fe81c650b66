"""The measured records under REGID_REFERENCE_DATA, each cut into its estimation and validation part."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.io import loadmat

from benchmarks.yardstick.systems import Array

DATA = Path(os.environ.get("REGID_REFERENCE_DATA", "")).absolute()
AVAILABLE = bool(os.environ.get("REGID_REFERENCE_DATA"))

# name: (input columns, output columns, sample time or 1 where the source gives none)
DAISY = {
    "dryer": ([0], [1], 0.08),
    "robot_arm": ([0], [1], 1.0),
    "CD_player_arm": ([0, 1], [2, 3], 1.0),
    "exchanger": ([1], [2], 1.0),
    "winding": ([0, 1, 2, 3, 4], [5, 6], 0.1),
    "glassfurnace": ([1, 2, 3], [4, 5, 6, 7, 8, 9], 1.0),
    "cstr": ([1], [2, 3], 0.1),
    "ballbeam": ([0], [1], 0.1),
}


@dataclass(frozen=True)
class Record:
    """Raw signals, offsets included, as (samples, channels)."""

    y: Array
    u: Array
    y_test: Array
    u_test: Array
    dt: float


def halves(table: Array, inputs: list[int], outputs: list[int], dt: float) -> Record:
    """The first half of a table for estimation, the second for validation."""
    first, second = np.split(table, [len(table) // 2])
    return Record(first[:, outputs], first[:, inputs], second[:, outputs], second[:, inputs], dt)


def daisy(name: str) -> Record:
    return halves(np.loadtxt(DATA / "daisy" / f"{name}.dat"), *DAISY[name])


def cascaded_tanks() -> Record:
    table = np.loadtxt(DATA / "nonlinear/cascaded_tanks.csv", delimiter=",", skiprows=1, usecols=range(4))
    return Record(table[:, [2]], table[:, [0]], table[:, [3]], table[:, [1]], 4.0)


def silverbox() -> Record:
    """The official split; the test part is the multisine."""
    file = loadmat(DATA / "nonlinear/silverbox.mat")
    u, y = file["V1"].T, file["V2"].T
    return Record(y[40650:105712], u[40650:105712], y[105712:127400], u[105712:127400], 1 / 610.35)


def wiener_hammerstein() -> Record:
    table = np.loadtxt(DATA / "nonlinear/wiener_hammerstein.csv", delimiter=",", skiprows=1, usecols=(0, 1))
    train, test = table[5200:105200], table[105200:184000]
    return Record(train[:, [1]], train[:, [0]], test[:, [1]], test[:, [0]], 1 / 51200)


def emps() -> Record:
    """Motor voltage in, position out, logged under feedback."""
    train, test = (loadmat(DATA / f"nonlinear/emps_{part}.mat") for part in ("train", "test"))
    return Record(train["qm"], train["vir"], test["qm"], test["vir"], 0.001)
