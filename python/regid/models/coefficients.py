"""Between the coefficient arrays of a polynomial model and its structure and parameters."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from regid._arguments import finite_array
from regid._types import Array, IndexArray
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


def _as_matrix(values: ArrayLike, letter: str) -> Array:
    array = np.atleast_1d(finite_array(values, letter))
    if array.ndim not in (1, 3) or array.shape[-1] == 0:
        raise DataError(f"{letter} has shape {array.shape}, but must be a vector or (outputs, channels, lags)")
    return array[None, None] if array.ndim == 1 else array
