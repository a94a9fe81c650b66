"""The covariance of a model's parameters, kept as the blocks that were estimated apart."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from regid import _core
from regid._types import Array, IndexArray


class Block(NamedTuple):
    parameters: IndexArray
    unit_covariance: Array  # for a noise variance of one
    noise_variance: float
    undetermined: IndexArray


class Covariance:
    """Fixed parameters have zero variance, and those that the data do not determine an infinite one."""

    def __init__(self, count: int, estimates: Sequence[tuple[int, _core.Estimate]]) -> None:
        self._count = count
        self._estimates = estimates

    def __getstate__(self) -> dict[str, Any]:
        return {"_count": self._count, "_blocks": self._blocks}

    @cached_property
    def _blocks(self) -> list[Block]:
        blocks = []
        for first, estimate in self._estimates:
            free = first + np.array(estimate.free, dtype=np.intp)
            if np.isfinite(estimate.noise_variance):
                undetermined = first + np.array(estimate.undetermined, dtype=np.intp)
                blocks.append(Block(free, estimate.covariance, estimate.noise_variance, undetermined))
            else:
                blocks.append(Block(free, estimate.covariance, 0.0, free))
        return blocks

    def variances(self) -> Array:
        variances = np.zeros(self._count)
        for block in self._blocks:
            variances[block.parameters] = block.noise_variance * np.diag(block.unit_covariance)
            variances[block.undetermined] = np.inf
        return variances

    def matrix(self) -> Array:
        matrix = np.zeros((self._count, self._count))
        for block in self._blocks:
            matrix[np.ix_(block.parameters, block.parameters)] = block.noise_variance * block.unit_covariance
            matrix[block.undetermined, block.undetermined] = np.inf
        return matrix

    def propagate(self, parameters: IndexArray, slopes: NDArray[Any]) -> Array:
        """The variance of quantities with these (quantities, parameters) slopes, which may be complex."""
        variance = np.zeros(len(slopes))
        for block in self._blocks:
            _, columns, rows = np.intersect1d(parameters, block.parameters, assume_unique=True, return_indices=True)
            own = slopes[:, columns]
            covariance = block.unit_covariance[np.ix_(rows, rows)]
            for part in (own.real, own.imag) if np.iscomplexobj(own) else (own,):
                variance += block.noise_variance * np.einsum("ij,ij->i", part @ covariance, part)
            variance[slopes[:, np.isin(parameters, block.undetermined)].any(axis=1)] = np.inf
        return np.maximum(variance, 0)
