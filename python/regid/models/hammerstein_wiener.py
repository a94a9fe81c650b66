"""Linear dynamics between static nonlinearities."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from regid import _core
from regid._arguments import real_array
from regid._types import Array
from regid.data.data import Data
from regid.data.signals import channel_positions
from regid.mappings import NO_MAPPING, DeadZone, Mapping, Saturation
from regid.models import coefficients, printing
from regid.models.model import System
from regid.models.nonlinear import NonlinearModel
from regid.models.polynomial import Polynomial
from regid.models.structure import Structure

if TYPE_CHECKING:
    from regid.plots.axes import AxesArray


@dataclass(frozen=True, eq=False)
class Block:
    """A mapping of one signal's deviation from its centre."""

    mapping: Mapping
    centre: float
    scale: float
    knots: Array
    span: tuple[float, float]  # of the deviations in the record

    @property
    def names(self) -> list[str]:
        return ["linear"] * self.mapping._is_flexible + self.mapping._names(["x"], self.knots)

    def core(self) -> _core.Block:
        return _core.Block(self.mapping._core(1, self.knots), self.centre, self.scale)

    def evaluate(self, parameters: Array, deviations: Array) -> tuple[Array, Array]:
        """The values and their slopes."""
        values, _, slopes = self.core().evaluate(parameters, deviations.reshape(-1, 1))
        return values.reshape(deviations.shape), slopes.reshape(deviations.shape)


class HammersteinWiener(NonlinearModel):
    """What `hammerstein_wiener` returns. It has no noise model, so its predictions are simulations."""

    _structure: Structure
    _blocks: tuple[Block, ...]  # of the inputs, then of the outputs
    _centres: Array  # of the outputs, then of the inputs
    _offsets: Array

    @cached_property
    def parameter_names(self) -> tuple[str, ...]:
        """Those of B and F as in a `Polynomial`, and then such as `"input.lower"` or `"output[1].bend[3]"`."""
        return self._structure.parameter_names + tuple(
            f"{side}.{name}" for side, block in zip(self._sides, self._blocks, strict=True) for name in block.names
        )

    @property
    def linear(self) -> Polynomial:
        """The linear block, from deviations of the mapped inputs to deviations of what the output mappings take."""
        return self._linear(None, *self._filters, np.zeros(len(self._levels)), np.zeros(len(self._outputs)))

    def input_function(self, u: ArrayLike, input: int | str = 0) -> Array:
        """What an input's mapping makes of these values. A flexible one is zero at the operating point.

        Args:
            u: Values of the input.
            input: Its name or position.
        """
        j = channel_positions(input, self._inputs, "input")[0]
        block, centre = self._blocks[j], self._centres[len(self._outputs) + j]
        values = self._through(j, real_array(u, "u") - centre)[0]
        if block.mapping._is_flexible:
            return values - float(self._through(j, np.zeros(1))[0][0])
        return values + (0.0 if isinstance(block.mapping, DeadZone) else centre)

    def output_function(self, w: ArrayLike, output: int | str = 0) -> Array:
        """The output for these values of the linear block's output.

        Args:
            w: Deviations of that from its value at the operating point.
            output: The output's name or position.
        """
        return self._output(channel_positions(output, self._outputs, "output")[0], real_array(w, "w"))[0]

    def linearize(self, u: ArrayLike | None = None) -> Polynomial:
        """The output-error model of small deviations from the equilibrium at constant inputs.

        Args:
            u: The inputs. By default those of the operating point.
        """
        count, inputs = len(self._outputs), self._constants(u, "u")
        mapped = [
            self._through(j, np.array([value, centre]) - centre)
            for j, (value, centre) in enumerate(zip(inputs, self._centres[count:], strict=True))
        ]
        b, f = self._filters
        sums = (b.sum(axis=2) / f.sum(axis=2)) @ [values[0] - values[1] for values, _ in mapped]
        outputs, gains = np.transpose([self._output(i, np.array(w)) for i, w in enumerate(sums)])
        b = b * np.outer(gains, [slopes[0] for _, slopes in mapped])[:, :, None]
        return self._linear(None, b, f, np.concatenate([outputs, inputs]), np.zeros(count))

    def plot_nonlinearity(self, axes: Any = None) -> AxesArray:
        """Draws each mapping over the range of the record, on the given axes or new ones, and returns those."""
        from regid.plots.models import plot_curves

        curves, inputs = [], len(self._inputs)
        for k, block in enumerate(self._blocks):
            margin = 0.2 * (block.span[1] - block.span[0]) * (k >= inputs and isinstance(block.mapping, Saturation))
            x = np.linspace(block.span[0] - margin, block.span[1] + margin, 400)
            if block.mapping is not NO_MAPPING and k < inputs:
                x = x + self._centres[len(self._outputs) + k]
                curves.append((self._inputs[k], f"mapped {self._inputs[k]}", x, self.input_function(x, k)))
            elif block.mapping is not NO_MAPPING:
                curves.append(
                    ("output of the linear block", self._outputs[k - inputs], x, self.output_function(x, k - inputs))
                )
        return plot_curves(curves, axes)

    def __str__(self) -> str:
        lines, errors = printing.polynomial_lines(self), np.split(self.standard_errors, self._splits)[1:]
        for side, block, values, spreads in zip(self._sides, self._blocks, self._parts, errors, strict=True):
            lines.append(f"  {side}: {'none' if block.mapping is NO_MAPPING else repr(block.mapping)}")
            if block.names and not block.mapping._is_flexible:
                lines += ["  " + line for line in printing.value_lines(block.names, values, spreads)]
        return printing.describe(self, self._headline(), lines)

    def __repr__(self) -> str:
        return f"<HammersteinWiener: {self._headline()}>"

    def _headline(self) -> str:
        return f"Hammerstein-Wiener model with {len(self._parameters)} parameters" + (
            f", dt {self._dt:g}" if self._dt else ""
        )

    @property
    def _sides(self) -> list[str]:
        counts = (("input", len(self._inputs)), ("output", len(self._outputs)))
        return [side if count == 1 else f"{side}[{k}]" for side, count in counts for k in range(count)]

    @property
    def _splits(self) -> Any:
        return np.cumsum([self._structure.size, *(len(block.names) for block in self._blocks)])[:-1]

    @property
    def _parts(self) -> list[Array]:
        return np.split(self._parameters, self._splits)[1:]

    @property
    def _filters(self) -> tuple[Array, Array]:
        b, f = (coefficients.coefficients(self._structure, self._parameters, letter) for letter in "bf")
        return b, f

    def _through(self, block: int, deviations: Array) -> tuple[Array, Array]:
        return self._blocks[block].evaluate(self._parts[block], deviations)

    def _output(self, i: int, w: Array) -> tuple[Array, Array]:
        k = len(self._inputs) + i
        before = self._offsets[i] * isinstance(self._blocks[k].mapping, Saturation)
        values, slopes = self._through(k, np.asarray(w + before))
        return self._centres[i] + self._offsets[i] - before + values, slopes

    def _core_model(self, has_levels: bool) -> _core.BlockModel:
        return _core.BlockModel(
            self._structure.layout, [block.core() for block in self._blocks], self._centres, self._offsets, has_levels
        )

    def _build_system(self, dt: float, hold: str, simulating: bool, levels: Array) -> System:
        return _core.BlockSystem(self._core_model(False), self._parameters)

    def _memory(self, record: Data) -> int:
        return self._structure.longest_lag
