"""The NIST Statistical Reference Datasets for least squares, with their certified values."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy import arctan, cos, exp, pi, sin

from benchmarks.yardstick.records import DATA
from benchmarks.yardstick.systems import Array

Curve = Callable[[Array, Array], Array]


def _rational(degree: int) -> Curve:
    return lambda b, x: np.polyval(b[degree::-1], x) / (1 + x * np.polyval(b[:degree:-1], x))


def _gauss(b: Array, x: Array) -> Array:
    return b[0] * exp(-b[1] * x) + b[2] * exp(-(((x - b[3]) / b[4]) ** 2)) + b[5] * exp(-(((x - b[6]) / b[7]) ** 2))


def _enso(b: Array, x: Array) -> Array:
    cycles = [(12, b[1], b[2]), (b[3], b[4], b[5]), (b[6], b[7], b[8])]
    return b[0] + sum(c * cos(2 * pi * x / period) + s * sin(2 * pi * x / period) for period, c, s in cycles)


CURVES: dict[str, Curve] = {
    "Bennett5": lambda b, x: b[0] * (b[1] + x) ** (-1 / b[2]),
    **dict.fromkeys(["BoxBOD", "Misra1a"], lambda b, x: b[0] * (1 - exp(-b[1] * x))),
    **dict.fromkeys(["Chwirut1", "Chwirut2"], lambda b, x: exp(-b[0] * x) / (b[1] + b[2] * x)),
    "DanWood": lambda b, x: b[0] * x ** b[1],
    "ENSO": _enso,
    "Eckerle4": lambda b, x: b[0] / b[1] * exp(-0.5 * ((x - b[2]) / b[1]) ** 2),
    **dict.fromkeys(["Gauss1", "Gauss2", "Gauss3"], _gauss),
    **dict.fromkeys(["Hahn1", "Thurber"], _rational(3)),
    "Kirby2": _rational(2),
    **dict.fromkeys(["Lanczos1", "Lanczos2", "Lanczos3"], lambda b, x: exp(-np.outer(x, b[1::2])) @ b[::2]),
    "MGH09": lambda b, x: b[0] * (x * x + x * b[1]) / (x * x + x * b[2] + b[3]),
    "MGH10": lambda b, x: b[0] * exp(b[1] / (x + b[2])),
    "MGH17": lambda b, x: b[0] + b[1] * exp(-x * b[3]) + b[2] * exp(-x * b[4]),
    "Misra1b": lambda b, x: b[0] * (1 - (1 + b[1] * x / 2) ** -2),
    "Misra1c": lambda b, x: b[0] * (1 - (1 + 2 * b[1] * x) ** -0.5),
    "Misra1d": lambda b, x: b[0] * b[1] * x / (1 + b[1] * x),
    "Nelson": lambda b, x: b[0] - b[1] * x[:, 0] * exp(-b[2] * x[:, 1]),
    "Rat42": lambda b, x: b[0] / (1 + exp(b[1] - b[2] * x)),
    "Rat43": lambda b, x: b[0] / (1 + exp(b[1] - b[2] * x)) ** (1 / b[3]),
    "Roszman1": lambda b, x: b[0] - b[1] * x - arctan(b[2] / (x - b[3])) / pi,
}


@dataclass(frozen=True)
class Nonlinear:
    name: str
    x: Array
    y: Array
    starts: Array
    certified: Array
    standard_errors: Array

    def residuals(self, b: Array) -> Array:
        with np.errstate(all="ignore"):
            return CURVES[self.name](b, self.x) - self.y


def digits(estimate: Array, certified: Array) -> float:
    """Correct significant digits of the worst parameter."""
    error = np.max(np.abs(estimate - certified) / np.abs(certified))
    return float(-np.log10(max(error, 1e-15))) if np.isfinite(error) else 0.0


def _read(folder: str, name: str, parameter: str) -> tuple[Array, Array]:
    text = (DATA / "nist" / folder / f"{name}.dat").read_text()
    values = [row.split() for row in re.findall(rf"^\s*{parameter}(.+)$", text, re.MULTILINE)]
    return np.array(values, float), np.loadtxt(text.splitlines()[60:])


def nonlinear() -> Iterator[Nonlinear]:
    """27 problems, each with a far and a near start."""
    for name in CURVES:
        values, table = _read("nonlinear", name, r"b\d+ +=")
        y = np.log(table[:, 0]) if name == "Nelson" else table[:, 0]
        yield Nonlinear(name, table[:, 1:].squeeze(), y, values[:, :2].T, values[:, 2], values[:, 3])


def linear() -> Iterator[tuple[str, Array, Array, Array]]:
    """(name, X, y, certified coefficients) of 11 problems; X holds the column of ones where there is one."""
    for path in sorted((DATA / "nist/linear").glob("*.dat")):
        values, table = _read("linear", path.stem, r"B\d+ ")
        x = table[:, 1:]
        if path.stem == "Longley":
            x = np.c_[np.ones(len(x)), x]
        elif not path.stem.startswith("NoInt"):
            x = x ** np.arange(len(values))
        yield path.stem, x, table[:, 0], values[:, 0]
