"""From lags and a user's functions to the equations of a nonlinear ARX model."""

from __future__ import annotations

from collections.abc import Callable, Collection
from collections.abc import Mapping as ByName
from typing import Any, TypeAlias

import numpy as np

from regid._arguments import listing, whole_number
from regid._types import Array
from regid.errors import DataError
from regid.estimators.fitting import Fitting
from regid.mappings import NO_MAPPING, Mapping, Monomials
from regid.models.nonlinear_arx import Equation, lag_label
from regid.models.structure import MOST_PARAMETERS, Structure
from regid.tracing.expression import Expression, Expressions, UntraceableError
from regid.tracing.program import compiled, entries

Regressors: TypeAlias = ByName[str, Callable[[Any, Any], Any]]

_MOST_PARAMETERS = 5000  # of one output
_SAMPLED_ROWS = 20_000
_FAR = 2  # standard deviations from zero, beyond which a signal's monomials are taken about its mean


class _Lagged:
    """Gives a user's function the outputs or the inputs at a lag, and notes which it has asked for."""

    def __init__(self, signals: list[tuple[int, int]], channels: range, least_lag: int) -> None:
        self._signals, self._channels, self._least_lag = signals, channels, least_lag

    def __getitem__(self, index: Any) -> Any:
        lag, *channel = index if isinstance(index, tuple) else (index,)
        if whole_number(lag, "a regressor's lag", self._least_lag) > MOST_PARAMETERS or not self._channels:
            raise DataError(
                f"a regressor asks for lag {lag} of {len(self._channels)} channels; the limit of lags is "
                f"{MOST_PARAMETERS}"
            )
        wanted = [self._channels[channel[0]]] if channel else self._channels
        self._signals += [(c, lag) for c in wanted if (c, lag) not in self._signals]
        values = np.array([Expression(self._signals.index((c, lag))) for c in wanted], dtype=object)
        return values[0] if len(values) == 1 else values.view(Expressions)


def equations_for(
    fitting: Fitting,
    structure: Structure,
    mapping: Mapping,
    regressors: Regressors | None,
    nonlinear: str | Collection[str] | None,
    centred: bool,
) -> list[tuple[Equation, Array]]:
    """Each with a sample of its normalised regressors, as (rows, regressors)."""
    if not isinstance(regressors or {}, ByName) or not all(
        isinstance(name, str) and callable(own) for name, own in (regressors or {}).items()
    ):
        raise DataError(f"regressors must be a dict from names to functions of (y, u), not {regressors!r}")
    wanted = None if nonlinear is None else {nonlinear} if isinstance(nonlinear, str) else set(nonlinear)
    equations = [
        _equation(fitting, structure, i, mapping, regressors or {}, wanted, centred) for i in range(fitting.outputs)
    ]
    known = [label for own, _ in equations for label in own.labels]
    if unknown := (wanted or set()) - {*known, *fitting.data._outputs, *fitting.data._inputs}:
        raise DataError(
            f"nonlinear names {listing(sorted(map(repr, unknown)))}, but the regressors are "
            f"{listing(list(dict.fromkeys(known)), 20)}"
        )
    return equations


def _equation(
    fitting: Fitting,
    structure: Structure,
    output: int,
    mapping: Mapping,
    regressors: Regressors,
    wanted: set[str] | None,
    centred: bool,
) -> tuple[Equation, Array]:
    outputs, names = fitting.outputs, fitting.data._outputs + fitting.data._inputs
    terms = [term for term in structure.terms if term.output == output]
    signals = [
        (term.channel + outputs * (term.letter == "b"), term.lag + k) for term in terms for k in range(term.size)
    ]
    plain = len(signals)
    owners = [names[c] for c, _ in signals] + list(regressors)
    labels = [lag_label(names[c], lag) for c, lag in signals] + list(regressors)
    results = [
        _traced(name, function, _Lagged(signals, range(outputs), 1), _Lagged(signals, range(outputs, len(names)), 0))
        for name, function in regressors.items()
    ]
    if not signals:
        raise DataError(f"output {names[output]!r} has no regressors, since its orders are all 0")
    if len(set(labels)) < len(labels):
        raise DataError(f"two regressors have the same name: {listing(labels, 20)}")
    chosen = tuple(k for k, label in enumerate(labels) if wanted is None or label in wanted or owners[k] in wanted)
    own_mapping = mapping if chosen else NO_MAPPING
    if (size := len(labels) + own_mapping._size(len(chosen))) > _MOST_PARAMETERS:
        raise DataError(
            f"{mapping!r} of {len(chosen)} regressors has {size} parameters, but the limit is {_MOST_PARAMETERS}"
        )

    custom = compiled(results, len(signals)) if results else None
    lagged = _sampled_rows(fitting, signals)
    values = np.hstack([lagged[:, :plain], custom.graph.on_rows(lagged)]) if custom else lagged
    if not np.isfinite(values).all():
        raise DataError(
            f"the regressor {labels[np.isfinite(values).all(axis=0).argmin()]!r} is NaN or infinite on this record"
        )
    # All lags of a channel share its centre and scale.
    means = np.r_[fitting.record.means[[c for c, _ in signals[:plain]]], values[:, plain:].mean(axis=0)]
    spreads = np.r_[fitting.units[[c for c, _ in signals[:plain]]], values[:, plain:].std(axis=0)]
    spreads[spreads == 0] = 1
    is_explicit = mapping is NO_MAPPING or isinstance(mapping, Monomials)
    centres = centred * (
        np.where(np.abs(means) > _FAR * spreads, _rounded(means, spreads), 0) if is_explicit else means
    )
    scales = np.ones(len(labels)) if is_explicit else spreads
    used = (*range(plain), *range(len(signals), len(signals) + len(results)))
    ranges = np.column_stack([lagged.min(axis=0), lagged.max(axis=0)])
    scale = 1.0 if is_explicit else float(fitting.units[output])
    return Equation(
        output, tuple(signals), custom, used, tuple(labels), centres, scales, ranges, chosen, own_mapping, scale
    ), (values - centres) / scales


def _rounded(values: Array, spreads: Array) -> Array:
    steps = 10.0 ** np.floor(np.log10(spreads) - 0.5)
    rounded: Array = np.rint(values / steps) * steps
    return rounded


def _traced(name: str, function: Callable[[Any, Any], Any], y: _Lagged, u: _Lagged) -> Any:
    try:
        values = list(entries(function(y, u)))
    except UntraceableError as error:
        raise DataError(
            f"the regressor {name!r} cannot be traced, because {error}; use NumPy's functions and np.where"
        ) from None
    if len(values) != 1:
        raise DataError(f"the regressor {name!r} gives {len(values)} values, where it must give one")
    return values[0]


def _sampled_rows(fitting: Fitting, signals: list[tuple[int, int]]) -> Array:
    history, stride = max(lag for _, lag in signals), len(fitting.data) // _SAMPLED_ROWS + 1
    blocks = [
        np.column_stack([part.signals[c, history - lag : part.signals.shape[1] - lag : stride] for c, lag in signals])
        for part in fitting.data._parts
        if part.signals.shape[1] > history
    ]
    rows = np.vstack([np.zeros((0, len(signals))), *blocks])
    rows = rows[~np.isnan(rows).any(axis=1)] if fitting.record.has_gaps else rows
    if len(rows) < 2:
        raise DataError(
            f"there are {len(rows)} usable samples, after missing values and lags up to {history}; use lower orders "
            "or more data"
        )
    return rows
