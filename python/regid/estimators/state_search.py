"""State-space models by their prediction errors."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from regid import _core
from regid._types import Array
from regid.algebra import continuous
from regid.algebra.discrete import sampled
from regid.algebra.realization import Realization
from regid.estimators import outcome
from regid.estimators.fitting import NO_ROUNDS, STABLE, Findings, Fitting, directions_of
from regid.estimators.levels import at_input_centres, free_levels
from regid.estimators.request import build_request
from regid.estimators.state_coordinates import Coordinates, nearest_basis
from regid.estimators.state_starts import Candidate, with_stable_plant, with_stable_predictor
from regid.models.covariance import UNBOUNDED
from regid.models.state_space import from_entries, matrix_entries, matrix_names

# Directions that are at right angles to the changes of basis at one point are not so far away from it.
_STEPS_BETWEEN_CENTRINGS = 30
_MOST_CENTRINGS = 16


class Solution(NamedTuple):
    system: Realization
    found: Findings
    directions: Array  # of the entries' covariance


class StateSearch:
    """The searches for one structure of matrices, in one frame."""

    def __init__(self, fitting: Fitting, frame: _core.Frame, feedthrough: bool, lead: int = 0) -> None:
        self._fitting, self._frame, self._feedthrough, self._lead = fitting, frame, feedthrough, lead
        self._dt = fitting.data._dt or 1.0

    def request(self, system: Realization, initial: Array | None = None, *, plain: bool = False) -> _core.Request:
        """The user's, or with `plain` none, with D held at zero unless there is a feedthrough."""
        fitting, n = self._fitting, system.states
        names = matrix_names(n, fitting.outputs, fitting.inputs, system.k is not None)
        request = (
            _core.Request() if plain else build_request(names, fitting.penalty, fitting.fixed, fitting.bounds, initial)
        )
        fixed = np.array(request.fixed) if request.fixed.size else np.full(len(names), np.nan)
        first = n * (n + fitting.inputs + fitting.outputs)
        through = fixed[first : first + system.d.size]
        through[np.isnan(through) & (not self._feedthrough)] = 0
        request.fixed = fixed
        return request

    def explore(self, system: Realization, request: _core.Request, steps: int = 20) -> tuple[float, Realization]:
        """A rough descent, and the log determinant of the error variances that it ends with."""
        coordinates, search, _ = self._open(system, request)
        objective, point = self._fitting.explore(search, coordinates.start, coordinates.request, steps)
        if objective == math.inf:
            return objective, system
        products, counts = search.moments
        variances = products.diagonal() / counts.diagonal().clip(1) / self._fitting.units[: system.outputs] ** 2
        return float(np.log(variances + 1e-20).sum()), self._like(system, coordinates(point))

    def solve(self, system: Realization, request: _core.Request) -> Solution:
        """With simulation focus, the plant first and then the gain with the plant held."""
        if self._fitting.options.focus == "prediction" or system.k is None:
            return self._descend(system, request)
        given, plant_size = np.array(request.fixed), len(matrix_entries(system.plant()))
        entries = matrix_entries(system)
        held = request.padded(0)
        held.fixed = np.r_[given[:plant_size], np.zeros(system.k.size)]
        plant = self._descend(replace(system, k=0 * system.k), held, simulating=True)
        held.fixed = np.r_[matrix_entries(plant.system)[:plant_size], given[plant_size:]]
        start = replace(plant.system, k=self._like(system, entries).k)
        noise = self._descend(
            with_stable_predictor(Candidate(start, np.diag(self._fitting.units[: system.outputs] ** 2))).system
            if start.dt
            else plant.system,
            held,
        )
        found = replace(
            noise.found,
            points=plant.found.points,
            weight=plant.found.weight,
            estimates=[*plant.found.estimates, *noise.found.estimates],
        )
        return Solution(noise.system, found, np.hstack([plant.directions, noise.directions]))

    def spread(self, system: Realization) -> Array:
        """The directions of the covariance that a prediction-error estimate at these matrices would have."""
        request = self.request(system, plain=True)
        coordinates, search, _ = self._open(
            self.feasible(Candidate(system, np.diag(self._fitting.units[: system.outputs] ** 2)), request), request
        )
        try:
            estimate = search.estimate(
                coordinates.start, coordinates.request, coordinates.units, 0, 1.0, None, *NO_ROUNDS
            )
        except _core.Failure:
            return np.full((coordinates.count, 1), UNBOUNDED)
        return directions_of(search, estimate, coordinates.matrix)

    def shaped(self, start: Candidate, request: _core.Request) -> Realization:
        """A start in the basis that best meets the fixed entries, with those at their values."""
        system = nearest_basis(start.system, request.fixed, self._fitting.units, self._dt)
        entries = matrix_entries(system)
        if request.lower.size and (outside := (entries < request.lower) | (entries > request.upper)).any():
            margin = np.minimum(request.upper - request.lower, np.abs(entries)) / 4
            inside = entries.clip(request.lower + margin, request.upper - margin)
            system = nearest_basis(
                system,
                np.where(outside & np.isnan(request.fixed), inside, request.fixed),
                self._fitting.units,
                self._dt,
            )
        entries = np.where(np.isnan(request.fixed), matrix_entries(system), request.fixed)
        system = self._like(system, entries.clip(request.lower, request.upper) if request.lower.size else entries)
        return self.feasible(Candidate(system, start.covariance), request)

    def feasible(self, start: Candidate, request: _core.Request) -> Realization:
        """The start, or failing that one with another gain, or with its free entries drawn towards zero."""
        system = start.system
        options = [system]
        if system.k is not None and system.dt is not None:
            options.append(with_stable_predictor(start).system)
        if system.k is not None:
            options.append(replace(system, k=0 * system.k))
        rate = 0.0 if system.dt else 1 / self._dt
        options += [
            replace(options[-1], a=share * system.a - (1 - share) * rate * np.eye(system.states))
            for share in (0.99, 0.9, 0.5, 0.0)
        ]
        return next((option for option in options if self.explore(option, request, 0)[0] < math.inf), system)

    def in_continuous_time(self, start: Candidate) -> Candidate:
        system = continuous.closest(start.system, self._fitting.data._hold, keep_order=True)[0]
        return Candidate(system if self._feedthrough else replace(system, d=0 * system.d), start.covariance)

    def prepared(self, start: Candidate, noise_model: bool) -> Candidate:
        """Stable where that is asked for or a simulation needs it, and without a gain if there is to be none."""
        options = self._fitting.options
        if options.stable or not noise_model or options.focus == "simulation":
            start = with_stable_plant(start, self._fitting.longest)
        return start if noise_model else Candidate(start.system.plant(), start.covariance)

    def _like(self, system: Realization, entries: Array) -> Realization:
        moved = from_entries(entries, system.states, system.outputs, system.inputs, system.k is not None, system.dt)
        return replace(moved, delays=system.delays)

    def _open(
        self, system: Realization, request: _core.Request, simulating: bool = False
    ) -> tuple[Coordinates, _core.Search, list[int]]:
        fitting = self._fitting
        coordinates = Coordinates(system, request, fitting.units, self._dt)
        outputs = range(fitting.outputs)
        levels = free_levels(fitting, self._frame, system, outputs)
        form, values = system.core(self._dt, fitting.data._hold)
        model = _core.LinearModel(
            form,
            outputs,
            fitting.outputs,
            fitting.inputs,
            levels,
            simulating,
            STABLE if fitting.options.stable else math.inf,
        )
        model.origin = np.concatenate([np.zeros(len(values) - fitting.inputs), system.delays])
        model.basis, model.sizes = coordinates.basis(len(values)), coordinates.sizes
        return coordinates, fitting.search(_core.LinearDynamics(model), self._frame, self._lead), levels

    def _descend(self, system: Realization, request: _core.Request, *, simulating: bool = False) -> Solution:
        fitting, iterations = self._fitting, 0
        for centring in range(_MOST_CENTRINGS):
            coordinates, search, levels = self._open(system, request, simulating)
            is_last = (
                centring + 1 == _MOST_CENTRINGS or not coordinates.directions.size or fitting.options.max_iterations
            )
            steps = 500 if is_last else _STEPS_BETWEEN_CENTRINGS
            estimate = fitting.estimate(
                search, coordinates.start, coordinates.request, coordinates.units, steps=steps, shown=coordinates
            )
            system = self._like(system, coordinates(estimate.parameters))
            iterations += estimate.summary[3]
            if is_last or estimate.summary[4] != outcome.ITERATION_LIMIT:
                break
        if estimate.undetermined and request.lower.size:
            # A bound that is not reached fixes no basis. Without it, the changes of basis are left out again.
            loose, entries = request.padded(0), matrix_entries(system)
            loose.fixed = np.where((entries > request.lower) & (entries < request.upper), request.fixed, entries)
            loose.lower = loose.upper = np.zeros(0)
            coordinates, search, levels = self._open(system, loose, simulating)
            estimate = search.estimate(
                coordinates.start, coordinates.request, coordinates.units, 0, 1.0, None, *NO_ROUNDS
            )
        found = fitting.findings(search, self._frame, levels, estimate)
        found.points = at_input_centres(fitting, self._frame, system, found.points)
        found.summary["iterations"] = iterations
        directions = directions_of(search, estimate, coordinates.matrix)
        if max(estimate.undetermined, default=0) >= coordinates.count:
            found.notes.append(
                f"the data cannot determine a model of order {system.states}: other matrices fit as well"
            )
        return Solution(system, found, directions)


def wildness_of(system: Realization, fitting: Fitting) -> float:
    """Above one for a continuous model that its own samples do not pin down between them."""
    if system.dt is not None or not system.ports:
        return 0.0
    plant = replace(system.plant(), delays=0 * system.delays).by_inputs()
    return continuous.wildness(plant, sampled(plant, fitting.data._dt or 1.0, fitting.data._hold))


def wild_note(system: Realization, fitting: Fitting) -> list[str]:
    note = "the model is wild between the samples, where the data say nothing; lower its order or add a penalty"
    return [note] * (wildness_of(system, fitting) > 2)
