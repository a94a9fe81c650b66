"""How the parameters of one output's continuous ratios are laid out, started and searched."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Protocol

import numpy as np

from regid._types import Array, ComplexArray
from regid.algebra.realization import Realization
from regid.models.process import Kind, Kinds
from regid.models.transfer_function import Degrees, Row, realize_rows
from regid.tracing.program import Program, compiled, symbols

_STAGE_DECAY = 0.65
_SHORTEST_LAG = 1e-3  # in samples: shorter ones cannot be told from none
_LEAST_DAMPING = 1e-6  # so that a fitted pair of poles decays


@dataclass(frozen=True)
class Scales:
    """The sizes that a record gives to parameters."""

    dt: float
    samples: int
    gains: tuple[float, ...]  # by input


class Form(Hashable, Protocol):
    @property
    def layout(self) -> Any:
        """What the model keeps of it."""

    @property
    def roles(self) -> list[tuple[str, int]]:
        """By parameter: "gain" if it enters linearly, "shape", "delay", "c" or "d"; and its input or lag."""

    @property
    def orders(self) -> list[int]:
        """The poles from each input."""

    @property
    def has_feedthrough(self) -> bool: ...

    def row(self, parameters: Any) -> Row: ...

    def with_noise(self, c: int, d: int) -> Form: ...

    def start(self, poles: ComplexArray, scales: Scales) -> Array:
        """Parameters with about these poles per sample, and no gain, dead time or noise filter."""

    def limits(self, scales: Scales) -> tuple[Array, Array]:
        """The least value of each parameter, and the least size that its differences assume."""

    def tidied(self, parameters: Array) -> Array:
        """The same model in its usual order."""


@dataclass(frozen=True)
class ProcessForm:
    layout: Kinds

    @property
    def roles(self) -> list[tuple[str, int]]:
        plant = [
            ({"Kp": "gain", "Td": "delay"}.get(name, "shape"), j)
            for j, kind in enumerate(self.layout.kinds)
            for name in kind.names
        ]
        return plant + _noise_roles(self.layout)

    @property
    def orders(self) -> list[int]:
        return [kind.order for kind in self.layout.kinds]

    @property
    def has_feedthrough(self) -> bool:
        return any(kind.order == ("Z" in kind.letters) for kind in self.layout.kinds)

    def row(self, parameters: Any) -> Row:
        return self.layout.row(parameters)

    def with_noise(self, c: int, d: int) -> Form:
        return ProcessForm(replace(self.layout, c=c, d=d))

    def start(self, poles: ComplexArray, scales: Scales) -> Array:
        starts = [(kind, _process_start(kind, poles.tolist(), scales)) for kind in self.layout.kinds]
        values = [own.get(name, 0.0) for kind, own in starts for name in kind.names]
        return np.array(values + [0.0] * (self.layout.c + self.layout.d))

    def limits(self, scales: Scales) -> tuple[Array, Array]:
        lower, sizes, dt = [], [], scales.dt
        for kind, gain in zip(self.layout.kinds, scales.gains, strict=True):
            own = {
                "Kp": (-np.inf, gain / (dt * scales.samples if "I" in kind.letters else 1)),
                "Tz": (-np.inf, dt),
                "Td": (0, dt),
                "Zeta": (_LEAST_DAMPING, 0.1),
            }
            for name in kind.names:
                least, size = own.get(name, (_SHORTEST_LAG * dt, 0.01 * dt))
                lower.append(least)
                sizes.append(size)
        noise = self.layout.c + self.layout.d
        return np.array(lower + [-np.inf] * noise), np.array(sizes + [1.0] * noise)

    def tidied(self, parameters: Array) -> Array:
        result, first = parameters.copy(), 0
        for kind in self.layout.kinds:
            lags = [first + k for k, name in enumerate(kind.names) if name.startswith("Tp")]
            result[lags] = np.sort(result[lags])[::-1]
            first += len(kind.names)
        return result


def _process_start(kind: Kind, poles: list[complex], scales: Scales) -> dict[str, float]:
    slowest = 0.5 / scales.samples
    own = [pole if abs(pole) > slowest else -slowest for pole in _extended(poles["I" in kind.letters :], kind.lags)]
    values = {}
    if "U" in kind.letters:
        first = int(kind.lags == 3 and own[0].imag == 0 != own[1].imag)
        pair = own.pop(first), own.pop(first)
        period = abs(pair[0] * pair[1]) ** -0.5
        values = {"Tw": period * scales.dt, "Zeta": max((abs(pair[0].real) + abs(pair[1].real)) * period / 2, 0.02)}
    lags = [scales.dt / abs(pole) for pole in own]
    for k in range(1, len(lags)):  # equal lags have equal slopes, and would never part
        lags[k] = min(lags[k], 0.6 * lags[k - 1])
    return values | dict(zip([name for name in kind.names if name.startswith("Tp")], lags, strict=True))


@dataclass(frozen=True)
class TransferForm:
    layout: Degrees

    @property
    def roles(self) -> list[tuple[str, int]]:
        own = self.layout
        gains = [("gain", j) for j, m in enumerate(own.numerators) for _ in range(m + 1)]
        shapes = [("shape", j) for j, n in enumerate(own.denominators) for _ in range(n)]
        return gains + _noise_roles(own) + shapes + [("delay", j) for j in range(own.sizes[-1])]

    @property
    def orders(self) -> list[int]:
        return list(self.layout.denominators)

    @property
    def has_feedthrough(self) -> bool:
        return any(m == n for m, n in zip(self.layout.numerators, self.layout.denominators, strict=True))

    def row(self, parameters: Any) -> Row:
        return self.layout.row(parameters, np.zeros(len(self.orders)))

    def with_noise(self, c: int, d: int) -> Form:
        return replace(self, layout=replace(self.layout, c=c, d=d))

    def start(self, poles: ComplexArray, scales: Scales) -> Array:
        row = self.row(np.zeros(sum(self.layout.sizes)))
        denominators = [
            np.atleast_1d(np.poly(np.divide(_extended(poles.tolist(), n), scales.dt))).real for n in self.orders
        ]
        return self.layout.parameters(row._replace(denominators=denominators))

    def limits(self, scales: Scales) -> tuple[Array, Array]:
        roles = [role for role, _ in self.roles]
        return np.where(np.equal(roles, "delay"), 0, -np.inf), np.where(
            np.equal(roles, "delay"), scales.dt, 1.0 * np.isin(roles, ("c", "d"))
        )

    def tidied(self, parameters: Array) -> Array:
        return parameters

    def directions(self, parameters: Array, scales: Scales, rate: float | None = None) -> Array:
        """(parameters, coefficients): changes of the polynomials whose effects are of like size and far from parallel.

        Over the product of s + w for the rates w, they are the stages of a chain of all-pass filters. The rates are the
        sizes of the present poles, or all the given one. Then later stages also count for less, as a prior has it.
        """
        roles, columns = self.roles, []
        for j, (denominator, m) in enumerate(
            zip(self.row(parameters).denominators, self.layout.numerators, strict=True)
        ):
            n = len(denominator) - 1
            rates = (
                np.sort(np.abs(np.roots(denominator)).clip(1 / (scales.dt * scales.samples)))
                if rate is None
                else np.full(n, rate)
            )
            tops = (
                _stages(rates[: m + 1]) * rates[m + 1 :].prod()
                if m < n
                else np.column_stack([np.pad(_stages(rates), ((1, 0), (0, 0))), np.atleast_1d(np.poly(-rates))])
            )
            for role, block in (("gain", tops * scales.gains[j]), ("shape", _stages(rates))):
                own = np.zeros((len(roles), block.shape[1]))
                own[[each == (role, j) for each in roles]] = block * (_STAGE_DECAY if rate else 1) ** np.arange(
                    block.shape[1]
                )
                columns.append(own)
        return np.hstack(columns)


def _stages(rates: Array) -> Array:
    """Column k: w_k, times w - s for the rates before it and w + s for those after."""
    count = len(rates)
    return (
        np.array(
            [(-1) ** k * rates[k] * np.atleast_1d(np.poly(np.r_[rates[:k], -rates[k + 1 :]])) for k in range(count)]
        )
        .reshape(count, count)
        .T
    )


def _noise_roles(layout: Kinds | Degrees) -> list[tuple[str, int]]:
    return [(letter, lag) for letter in "cd" for lag in range(1, getattr(layout, letter) + 1)]


def _extended(poles: list[complex], count: int) -> list[complex]:
    """The slowest of these, without half of a pair, and faster real ones if they are too few."""
    own = poles[:count]
    if own and abs(sum(own).imag) > 1e-9 * abs(own[-1]):
        own[-1] = -abs(own[-1])
    fastest, missing = min(max([0.1, *map(abs, own)]), 0.5), count - len(own)
    return own + [-fastest * min(6, 2 / fastest) ** (k / missing) for k in range(1, missing + 1)]


@lru_cache(maxsize=64)
def traced(form: Form) -> tuple[Realization, Program, int]:
    """The form's system in expressions of its parameters, the program for the core's values, and their rows."""
    count = len(form.roles)
    system = realize_rows([form.row(np.asarray(symbols(count)))], None, 1.0)
    return system, compiled(system.core(1.0)[1], count), system.joined().states + 1
