"""Between the coefficient arrays of a polynomial model and its structure and parameters."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from regid._arguments import finite_array
from regid._types import Array, IndexArray
from regid.algebra.realization import Realization, block_diagonal, check_states, from_matrices, observer_form
from regid.errors import DataError
from regid.models.structure import Structure


def coefficients(structure: Structure, parameters: Array, letter: str) -> Array:
    """One polynomial matrix as (outputs, channels, lags), with its leading ones and delay zeros."""
    terms = [term for term in structure.terms if term.letter == letter]
    channels = structure.inputs if letter in "bf" else structure.outputs
    array = np.zeros((structure.outputs, channels, max((term.lag + term.size for term in terms), default=1)))
    if letter != "b":
        array[:, :, 0] = 1 if letter == "f" else np.eye(structure.outputs)
    for term in terms:
        array[term.output, term.channel, term.lag : term.lag + term.size] = parameters[term.parameters]
    return array


def parse(given: Mapping[str, ArrayLike | None], integrate_noise: bool) -> tuple[Structure, Array]:
    """The structure and parameters of hand-built polynomials, by letter."""
    arrays = {letter: _as_matrix(values, letter) for letter, values in given.items() if values is not None}
    if not arrays:
        raise DataError("a Polynomial needs at least one of a, b, c, d and f")
    outputs = len(next(iter(arrays.values())))
    inputs = arrays["b"].shape[1] if "b" in arrays else 0
    orders: dict[str, IndexArray] = {}
    for letter in "abcdf":
        shape = (outputs, inputs if letter in "bf" else outputs)
        lead = np.ones(shape) if letter == "f" else np.eye(*shape)
        array = arrays.setdefault(letter, lead[:, :, None])
        if array.shape[:2] != shape:
            raise DataError(
                f"{letter} is for {array.shape[:2]} outputs and channels, but the other polynomials need {shape}"
            )
        if letter != "b" and (array[:, :, 0] != lead).any():
            raise DataError(f"{letter} must begin with 1" + (" on its diagonal and 0 elsewhere" if outputs > 1 else ""))
        if letter in "cd" and (array * (1 - lead)[:, :, None]).any():
            raise DataError(f"{letter} must be diagonal: each output has a noise filter of its own")
        # In a matrix, zeros at the end only pad the shorter polynomials.
        used = (array != 0) | (shape == (1, 1))
        orders[letter] = (used * np.arange(1, array.shape[2] + 1)).max(axis=2) - (letter != "b")
    nk = (arrays["b"] != 0).argmax(axis=2)
    na, nc, nd = np.maximum(orders["a"], 0), np.diag(orders["c"]), np.diag(orders["d"])
    structure = Structure(outputs, inputs, (na, orders["b"] - nk, nk, nc, nd, orders["f"]), integrate_noise)
    parameters = np.zeros(structure.size)
    for term in structure.terms:
        parameters[term.parameters] = arrays[term.letter][term.output, term.channel, term.lag : term.lag + term.size]
    return structure, parameters


def from_entries(
    entries: Mapping[str, Mapping[tuple[int, int], Array]], outputs: int, inputs: int
) -> tuple[Structure, Array]:
    """The same from single polynomials, by letter and by (output, channel)."""
    arrays: dict[str, Array] = {}
    for letter, own in entries.items():
        if own:
            lengths = {place: max(np.flatnonzero(values), default=0) + 1 for place, values in own.items()}
            arrays[letter] = np.zeros((outputs, inputs if letter in "bf" else outputs, max(lengths.values())))
            for place, values in own.items():
                arrays[letter][place][: lengths[place]] = values[: lengths[place]]
    return parse(arrays, False)


def noise_polynomials(structure: Structure, parameters: Array, output: int) -> tuple[Array, Array]:
    """C and D of one output, the latter with its integrator."""
    c, d = (
        coefficients(structure, parameters, letter)[output, output, : order[output, 0] + 1]
        for letter, order in (("c", structure.nc), ("d", structure.nd))
    )
    return c, np.convolve(d, [1, -1]) if structure.integrate_noise else d


def noise_gains(structure: Structure, parameters: Array) -> Array:
    """By output: the static gain of C / D, or one where that is zero or infinite."""
    sums = [[part.sum() for part in noise_polynomials(structure, parameters, i)] for i in range(structure.outputs)]
    return np.array([c / d if abs(c) > 1e-12 and abs(d) > 1e-12 else 1.0 for c, d in sums])


def realize(structure: Structure, parameters: Array, dt: float) -> Realization:
    """In observer form. Whole samples of an input's delay that would only be poles at zero become its dead time."""
    outputs, inputs = structure.outputs, structure.inputs
    a, b, f = (coefficients(structure, parameters, letter) for letter in "abf")
    ends = (structure.nk + structure.nb - 1) * (structure.nb > 0)
    poles = np.where(structure.nf > 0, structure.nf, structure.na.max(axis=1)[:, None])
    spare = np.where(structure.nb > 0, np.minimum(structure.nk - 1, ends - poles), ends.max(initial=0))
    lags = spare.min(axis=0).clip(0) * structure.nb.any(axis=0)
    ends = (ends - lags).clip(0)

    # Filters from (u, e) to the terms w of each equation: B / F where there is an F, and C / D unless it is one.
    filters: list[tuple[int, int, Array, Array]] = []
    for i in range(outputs):
        filters += [
            (i, j, b[i, j, lags[j] :][: ends[i, j] + 1], f[i, j, : structure.nf[i, j] + 1])
            for j in range(inputs)
            if structure.nf[i, j]
        ]
        c, d = noise_polynomials(structure, parameters, i)
        if len(d) > 1 or (len(c) > 1 and not structure.na.any()):
            filters.append((i, inputs + i, c, d))
    sizes = np.hstack([structure.na, ends * (structure.nf == 0)]).max(axis=1)
    direct = np.zeros((outputs, inputs + outputs, max(sizes.max(), structure.nc.max()) + 1))
    for i in range(outputs):
        for j in np.flatnonzero(structure.nf[i] == 0):
            direct[i, j, : ends[i, j] + 1] = b[i, j, lags[j] :][: ends[i, j] + 1]
        if not any(channel == inputs + i for _, channel, _, _ in filters):
            c, _ = noise_polynomials(structure, parameters, i)
            direct[i, inputs + i, : len(c)] = c
            sizes[i] = max(sizes[i], len(c) - 1)
    n = int(sizes.sum())
    check_states(n + sum(max(len(top), len(bottom)) - 1 for _, _, top, bottom in filters))
    parts = [
        observer_form(
            [np.pad(top, (0, max(len(bottom) - len(top), 0)))], np.pad(bottom, (0, max(len(top) - len(bottom), 0))), dt
        )
        for _, _, top, bottom in filters
    ]
    inner_a, inner_b, inner_c, inner_d = (block_diagonal([getattr(part, name) for part in parts]) for name in "abcd")
    placing, taking = (
        np.eye(outputs)[:, [i for i, *_ in filters]],
        np.eye(inputs + outputs)[[j for _, j, *_ in filters]],
    )

    # y = first states + direct[0] (u, e) + w, and each state takes the next one, less A y, plus its own lag of the
    # rest.
    rows = np.repeat(np.arange(outputs), sizes)
    depths = np.arange(n) - (np.cumsum(sizes) - sizes)[rows] + 1
    feedback = np.pad(a, ((0, 0), (0, 0), (0, direct.shape[2])))[rows, :, depths]
    c = np.hstack([(rows == np.arange(outputs)[:, None]) & (depths == 1), placing @ inner_c])
    d = direct[:, :, 0] + placing @ inner_d @ taking
    transition = block_diagonal([np.eye(n, k=1) * (depths > 1), inner_a])
    transition[:n] -= feedback @ c
    drive = np.vstack([direct[rows, :, depths] - feedback @ d, inner_b @ taking])
    system = replace(
        from_matrices(transition, drive[:, :inputs], c, d[:, :inputs], dt, drive[:, inputs:]), delays=lags * dt
    )
    return system if drive[:, inputs:].any() else system.plant()


def _as_matrix(values: ArrayLike, letter: str) -> Array:
    array = np.atleast_1d(finite_array(values, letter))
    if array.ndim not in (1, 3) or array.shape[-1] == 0:
        raise DataError(f"{letter} has shape {array.shape}, but must be a vector or (outputs, channels, lags)")
    return array[None, None] if array.ndim == 1 else array
