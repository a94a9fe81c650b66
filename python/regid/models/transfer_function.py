"""Ratios of polynomials in s or z, with dead times."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from regid._arguments import finite_array, frozen
from regid._types import Array
from regid.algebra.realization import Realization, block_diagonal, noise_filter, observer_form
from regid.errors import DataError
from regid.models import printing
from regid.models.linear import LinearModel
from regid.models.state_space import checked_delays


class Row(NamedTuple):
    """One output: by input, its descending polynomials and dead time; and its noise filter C / D, ascending in q⁻¹."""

    numerators: list[Array]
    denominators: list[Array]
    delays: Array
    c: Array = np.ones(1)
    d: Array = np.ones(1)


@dataclass(frozen=True)
class Degrees:
    """Where the coefficients of one output lie. As for a `Polynomial`, numerators come first, then C, D and the
    denominators. Continuous dead times follow."""

    numerators: tuple[int, ...]
    denominators: tuple[int, ...]
    c: int
    d: int
    has_delays: bool

    @property
    def sizes(self) -> list[int]:
        return [
            *(m + 1 for m in self.numerators),
            self.c,
            self.d,
            *self.denominators,
            len(self.numerators) * self.has_delays,
        ]

    def row(self, parameters: Array, delays: Array) -> Row:
        parts, inputs = np.split(parameters, np.cumsum(self.sizes)[:-1]), len(self.numerators)
        c, d, *denominators = (np.concatenate([[1.0], part]) for part in parts[inputs:-1])
        return Row(parts[:inputs], denominators, parts[-1] if self.has_delays else delays, c, d)

    def parameters(self, row: Row) -> Array:
        """Polynomials of another degree are aligned at their last coefficient, or in the noise filter at their
        first."""
        last = [*zip(row.numerators, self.sizes, strict=False), *zip(row.denominators, self.denominators, strict=True)]
        parts = [np.concatenate([np.zeros(size), values])[len(values) :] for values, size in last]
        noise = [
            np.concatenate([values[1:], np.zeros(size)])[:size] for values, size in ((row.c, self.c), (row.d, self.d))
        ]
        inputs = len(self.numerators)
        return np.concatenate([*parts[:inputs], *noise, *parts[inputs:], row.delays[: self.sizes[-1]]])


class Rational(LinearModel):
    """A linear model with a ratio of polynomials and a dead time from each input to each output."""

    @property
    def dt(self) -> float | None:
        """The sample time, or None for a continuous model."""
        return None if self._continuous else self._dt or 1.0

    @property
    def numerator(self) -> Array:
        """Descending in s or z: a vector, or (outputs, inputs, coefficients) with leading zeros as padding."""
        return _stacked([row.numerators for row in self._rows])

    @property
    def denominator(self) -> Array:
        """Likewise. Each is monic."""
        return _stacked([row.denominators for row in self._rows])

    @property
    def delay(self) -> Any:
        """The dead time in time units: a number, or (outputs, inputs)."""
        delays = np.array([row.delays for row in self._rows])
        return float(delays[0, 0]) if delays.size == 1 else delays

    @property
    def c(self) -> Array:
        """The numerator of the discrete noise filter, ascending in q⁻¹: a vector, or (outputs, lags)."""
        return self._noise_polynomials([row.c for row in self._rows])

    @property
    def d(self) -> Array:
        """Its denominator, likewise."""
        return self._noise_polynomials([row.d for row in self._rows])

    def _rows_for(self, parameters: Array) -> list[Row]:
        raise NotImplementedError

    @cached_property
    def _rows(self) -> list[Row]:
        return self._rows_for(self._parameters)

    def _realize(self, parameters: Array) -> Realization:
        return realize_rows(self._rows_for(parameters), self.dt, self._dt or 1.0)

    def _static_gain(self) -> Array:
        if not self._continuous:
            return super()._static_gain()

        def limit(numerator: Array, denominator: Array) -> float:
            last = np.flatnonzero(denominator)[-1]
            tail = np.r_[np.zeros(len(denominator) - len(numerator)), numerator][last:]
            return float(
                np.copysign(np.inf, tail[1:][tail[1:] != 0][-1] * denominator[last])
                if tail[1:].any()
                else tail[0] / denominator[last]
            )

        return np.array([list(map(limit, row.numerators, row.denominators)) for row in self._rows])

    @staticmethod
    def _noise_polynomials(polynomials: list[Array]) -> Array:
        array = _stacked([[values[::-1] for values in polynomials]])[..., ::-1]
        return array if array.ndim == 1 else array[0]


class TransferFunction(Rational):
    """y = G u + (C / D) e in deviations from an operating point, where G is a ratio of polynomials after a dead time.

    The coefficients descend in z if `dt` is given, and else in s. A fitted model may have a discrete noise filter.

    Args:
        numerator: A vector, or nested lists of vectors by output and input.
        denominator: Likewise, or one vector for all.
        dt: The sample time of a discrete model.
        delay: The dead time in time units: one, one per input, or (outputs, inputs). Discrete ones are whole samples.
        noise_variance: Of e, for the spread of forecasts: one number, one per output, or a covariance matrix.
        outputs: Names for the outputs.
        inputs: Names for the inputs.
    """

    _degrees: tuple[Degrees, ...]
    _fits_delays = False
    _delays: Array  # (outputs, inputs): those that are not parameters

    def __init__(
        self,
        numerator: ArrayLike,
        denominator: ArrayLike,
        *,
        dt: float | None = None,
        delay: ArrayLike = 0.0,
        noise_variance: ArrayLike = 1.0,
        outputs: str | Sequence[str] | None = None,
        inputs: str | Sequence[str] | None = None,
    ) -> None:
        numerators, denominators = _nested(numerator, "numerator"), _nested(denominator, "denominator")
        shape = len(numerators), len(numerators[0])
        if (len(denominators), len(denominators[0])) == (1, 1):
            denominators = [denominators[0] * shape[1]] * shape[0]
        if (len(denominators), len(denominators[0])) != shape:
            raise DataError(
                f"numerator is for {shape} outputs and inputs, but denominator for "
                f"{(len(denominators), len(denominators[0]))}"
            )
        self._describe_channels(shape, outputs, inputs, noise_variance, dt)
        rows = []
        for tops, bottoms, delays in zip(numerators, denominators, checked_delays(delay, shape, self._dt), strict=True):
            for top, bottom in zip(tops, bottoms, strict=True):
                if bottom[0] == 0 or len(top) > len(bottom):
                    raise DataError(
                        f"the numerator {top.tolist()} must not be of higher degree than the denominator "
                        f"{bottom.tolist()}, which must not be zero"
                    )
            rows.append(
                Row(
                    [top / bottom[0] for top, bottom in zip(tops, bottoms, strict=True)],
                    [bottom / bottom[0] for bottom in bottoms],
                    delays,
                )
            )
        self._hold_rows(rows, continuous=dt is None)

    @cached_property
    def parameter_names(self) -> tuple[str, ...]:
        """Indices into the arrays, such as `"numerator[0]"`, `"denominator[0,1,2]"`, `"c[1]"` and `"delay"`."""
        return coefficient_names(self._degrees)

    def __str__(self) -> str:
        return printing.describe(self, self._headline(), printing.ratio_lines(self))

    def __repr__(self) -> str:
        return f"<TransferFunction: {self._headline()}>"

    def _headline(self) -> str:
        order = max(n for degrees in self._degrees for n in degrees.denominators)
        return f"Transfer function of order {order}, {printing.time_base(self)}"

    def _hold_rows(self, rows: list[Row], *, continuous: bool) -> None:
        has_delays = continuous and any(row.delays.any() for row in rows)
        degrees = tuple(
            Degrees(
                tuple(len(p) - 1 for p in row.numerators),
                tuple(len(p) - 1 for p in row.denominators),
                len(row.c) - 1,
                len(row.d) - 1,
                has_delays,
            )
            for row in rows
        )
        self.__dict__.update(
            _degrees=degrees,
            _continuous=continuous,
            _delays=np.array([row.delays for row in rows]),
            _parameters=np.concatenate([own.parameters(row) for own, row in zip(degrees, rows, strict=True)]),
        )

    def _rows_for(self, parameters: Array) -> list[Row]:
        parts = np.split(parameters, np.cumsum([sum(own.sizes) for own in self._degrees])[:-1])
        return [own.row(part, delays) for own, part, delays in zip(self._degrees, parts, self._delays, strict=True)]

    def _parameters_of(self, other: Self) -> Array:
        if [own.denominators for own in self._degrees] != [own.denominators for own in other._degrees]:
            return np.full(len(self._parameters), np.nan)
        return np.concatenate([own.parameters(row) for own, row in zip(self._degrees, other._rows, strict=True)])


def coefficient_names(all_degrees: Sequence[Degrees]) -> tuple[str, ...]:
    single = len(all_degrees) == 1 == len(all_degrees[0].numerators)
    top, bottom = (max(n for own in all_degrees for n in getattr(own, part)) for part in ("numerators", "denominators"))

    def names(i: int, own: Degrees) -> Iterator[str]:
        pairs = ["" if single else f"{i},{j}," for j in range(len(own.numerators))]
        for pair, m in zip(pairs, own.numerators, strict=True):
            yield from (f"numerator[{pair}{k}]" for k in range(top - m, top + 1))
        yield from noise_names(i if len(all_degrees) > 1 else None, own.c, own.d)
        for pair, n in zip(pairs, own.denominators, strict=True):
            yield from (f"denominator[{pair}{k}]" for k in range(bottom - n + 1, bottom + 1))
        yield from ("delay" if single else f"delay[{pair[:-1]}]" for pair in pairs if own.has_delays)

    return tuple(name for i, own in enumerate(all_degrees) for name in names(i, own))


def noise_names(output: int | None, nc: int, nd: int) -> list[str]:
    row = "" if output is None else f"{output},"
    return [f"{letter}[{row}{lag}]" for letter, order in (("c", nc), ("d", nd)) for lag in range(1, order + 1)]


def realize_rows(rows: list[Row], dt: float | None, noise_dt: float) -> Realization:
    """Inputs with the same denominator share states, so that a Kalman filter can see every unstable mode."""
    parts: list[tuple[int, list[int], Realization]] = []
    for i, row in enumerate(rows):
        groups: dict[bytes, list[int]] = {}
        for j, denominator in enumerate(row.denominators):
            groups.setdefault(denominator.tobytes() if len(denominator) > 1 else b"", []).append(j)
        parts += [
            (i, js, observer_form([row.numerators[j] for j in js], row.denominators[js[0]], dt).rescaled())
            for js in groups.values()
        ]
    placing = np.eye(len(rows))[:, [i for i, _, _ in parts]]
    a, b, c, d = (block_diagonal([getattr(part, name) for _, _, part in parts]) for name in "abcd")
    ports = tuple(j for _, js, _ in parts for j in js)
    delays = np.array([rows[i].delays[j] for i, js, _ in parts for j in js])
    system = Realization(a, b, placing @ c, placing @ d, None, ports, delays, dt)
    return replace(system, noise=realize_noise([(row.c, row.d) for row in rows], noise_dt))


def realize_noise(filters: Sequence[tuple[Array, Array]], dt: float) -> Realization | None:
    """A filter C / D for each output, or None if all are one."""
    sizes = [max(len(c), len(d)) for c, d in filters]
    if max(sizes) == 1:
        return None
    parts = [
        observer_form([np.pad(c, (0, n - len(c)))], np.pad(d, (0, n - len(d))), dt)
        for (c, d), n in zip(filters, sizes, strict=True)
    ]
    a, k, c = (block_diagonal([getattr(part, name) for part in parts]) for name in "abc")
    return noise_filter(a, k, c, dt)


def trimmed(descending: Array) -> Array:
    """Without leading zeros, but for one."""
    return descending[np.flatnonzero(descending)[0] :] if descending.any() else descending[-1:]


def _stacked(polynomials: list[list[Array]]) -> Array:
    size = max(len(p) for row in polynomials for p in row)
    array = np.array([[np.concatenate([np.zeros(size - len(p)), p]) for p in row] for row in polynomials])
    return frozen(array[0, 0] if array.shape[:2] == (1, 1) else array)


def _nested(values: Any, name: str) -> list[list[Array]]:
    def is_list(item: Any) -> bool:
        return isinstance(item, list | tuple) or np.ndim(item) > 0

    rows = values if is_list(values) and any(map(is_list, values)) else [[values]]
    if (
        all(map(is_list, rows))
        and len({len(row) for row in rows}) == 1
        and (rows is not values or any(is_list(p) for row in rows for p in row))
    ):
        nested = [[np.atleast_1d(finite_array(p, name)) for p in row] for row in rows]
        if all(p.ndim == 1 and p.size for row in nested for p in row):
            return [list(map(trimmed, row)) for row in nested]
    raise DataError(f"{name} must be a vector of coefficients, or lists of those by output and input, not {values!r}")
