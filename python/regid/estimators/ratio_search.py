"""The search for one output's continuous ratios, with their dead times and noise filter."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from regid import _core
from regid._types import Array, ComplexArray
from regid.estimators import outcome
from regid.estimators.delay_scan import Guess, Signals
from regid.estimators.fitting import NO_ROUNDS, NOTHING, STABLE, Fitting, Rounds
from regid.estimators.levels import free_levels
from regid.estimators.ratio_forms import Form, Scales, TransferForm, traced
from regid.estimators.state_search import wildness_of
from regid.models.transfer_function import realize_rows

_PLAIN_ORDER = 3  # up to which coefficients are coordinates good enough, and the scan for dead times is run
_HIGH_ORDER = 8  # beyond which forward differences lose too many digits
_EXPLORED_STARTS = 3
_HOPELESS = 5  # times the best loss, for a start that has had only its gains fitted
_DRIFT = 5  # e-foldings over the record, beyond which a growing mode needs a Kalman filter
_NEAR_A_KINK = 0.2
_ROUNDS = Rounds(10, 0.02)
_INTEGRATOR = 0.1  # e-foldings that the estimate of one may show
_STANDS_OUT = 10  # the loss per row, over that of the other rows
TAME = 0.5
_MOST_MOVES = 40


@dataclass
class Run:
    """One search. Its points are the parameters, and then any steps along `directions`."""

    search: _core.Search
    dynamics: _core.LinearDynamics
    levels: list[int]
    lead: int
    directions: Array

    def parameters(self, point: Array) -> Array:
        count = len(self.directions)
        parameters: Array = point[:count] + self.directions @ point[count:]
        return parameters

    @property
    def matrix(self) -> Array:
        return np.hstack([np.eye(len(self.directions)), self.directions])


class Trial(NamedTuple):
    loss: float
    parameters: Array


class RatioSearch:
    def __init__(
        self, fitting: Fitting, frame: _core.Frame, output: int, form: Form, request: _core.Request, signals: Signals
    ) -> None:
        self.fitting, self.frame, self.output, self.form, self.signals = fitting, frame, output, form, signals
        self.dt = fitting.data._dt or 1.0
        self.scales = Scales(self.dt, fitting.longest, tuple(fitting.units[output] / fitting.units[fitting.outputs :]))
        self.roles = form.roles
        self._is = {
            role: np.array([own == role for own, _ in self.roles]) for role in ("gain", "shape", "delay", "c", "d")
        }
        count = len(self.roles)
        lower, self._sizes = form.limits(self.scales)
        self.request = request.padded(0)
        self.fixed = np.array(request.fixed) if request.fixed.size else np.full(count, np.nan)
        self.upper = np.array(request.upper) if request.upper.size else np.full(count, np.inf)
        self.lower = np.minimum(np.maximum(request.lower, lower) if request.lower.size else lower, self.upper)
        self._is_bounded = np.isfinite(self.upper) | (self.lower > lower)
        self.free_delays = np.flatnonzero(self._is["delay"] & np.isnan(self.fixed))
        free = self.free_delays  # beyond the record's length, a dead time changes nothing
        self.upper[free] = np.maximum(np.minimum(self.upper[free], fitting.longest * self.dt), self.lower[free])
        self._coefficients = self._is["gain"] | self._is["shape"]
        self._past_differs = False
        self._shared: dict[Any, Run] = {}

    @property
    def is_unconstrained(self) -> bool:
        return not (self._coefficients & (self._is_bounded | ~np.isnan(self.fixed))).any()

    def delays(self, parameters: Array) -> Array:
        """By input, in samples."""
        delays = np.zeros(self.fitting.inputs)
        delays[[j for role, j in self.roles if role == "delay"]] = parameters[self._is["delay"]]
        return delays / self.dt

    def best_start(self) -> Trial:
        """Ranks the scan's guesses with only their gains fitted, and descends from the best."""
        starts = [self._from_guess(guess) for guess in self._guesses()]
        ranked = sorted((self.with_gains(start) for start in starts), key=lambda trial: trial.loss)
        best = self.explore(ranked[0].parameters)
        for trial in ranked[1 : _EXPLORED_STARTS if max(self.form.orders) <= _PLAIN_ORDER else None]:
            if trial.loss < _HOPELESS * max(best.loss, ranked[0].loss / 2) and not self._is_like(
                trial.parameters, ranked[0].parameters
            ):
                best = min(best, self.explore(trial.parameters, to_beat=best.loss), key=lambda each: each.loss)
        return self._with_rescanned_delays(best)

    def wildness(self, parameters: Array) -> float:
        return wildness_of(realize_rows([self.form.row(parameters)], None, self.dt), self.fitting)

    def last_tame_point(self) -> Trial:
        """The best that a descent from any guess reaches before it turns wild between the samples."""
        best = Trial(math.inf, NOTHING)
        for guess in self._guesses():
            trial, before = self.with_gains(self._from_guess(guess)), math.inf
            while trial.loss < (1 - 0.1 / len(self.fitting.data)) * before and self.wildness(trial.parameters) <= TAME:
                best, before = min(best, trial, key=lambda each: each.loss), trial.loss
                trial = self.explore(trial.parameters, 2)
        return best

    def explore(
        self,
        parameters: Array,
        steps: int = 20,
        *,
        to_beat: float = math.inf,
        run: Run | None = None,
        gains_only: bool = False,
    ) -> Trial:
        run = run or self.open(parameters, turned=self.is_unconstrained)
        request, point = self._request(_core.Request(), run, parameters), self._point(run, parameters)
        if gains_only:
            moving = np.concatenate([self._is["gain"], run.directions[self._is["gain"]].any(axis=0)])
            request.fixed = np.where(moving & np.isnan(request.fixed), np.nan, point)
        loss, point = self.fitting.explore(run.search, point, request, steps, to_beat)
        return Trial(loss if math.isfinite(loss) else math.inf, run.parameters(point))

    def with_gains(self, parameters: Array) -> Trial:
        return self.explore(parameters, 1, gains_only=True)

    def open(
        self, parameters: Array, *, turned: bool, lead: int = 0, rate: float | None = None, drifts: bool = False
    ) -> Run:
        """`turned` moves the coefficients of a high order along well-conditioned directions. `drifts` lets a
        slow pole cross the axis."""
        fitting, form, count = self.fitting, self.form, len(self.roles)
        system, program, _ = traced(form)
        foldings = self._foldings(parameters)
        growth, is_slow = foldings.real.max(initial=-math.inf), bool((np.abs(foldings) < _DRIFT).any())
        stabilises = bool(growth > _DRIFT) and not fitting.options.stable
        levels = [self.output] * bool(outcome.OFFSETS[self.frame.offset])
        if is_slow:
            with_gain = np.where(self._is["gain"] & (parameters == 0), self._sizes + 1e-9, parameters)
            levels = free_levels(fitting, self.frame, realize_rows([form.row(with_gain)], None, self.dt), [self.output])
        radius, directions, sizes = math.inf, np.zeros((count, 0)), self._sizes
        if isinstance(form, TransferForm):
            # A spare pole that grows would fit a drift at the end of the record. That of an integrator stays near zero.
            is_plain = max(form.orders) <= _PLAIN_ORDER or self.signals.feedback
            may_drift = (growth >= 0 or (is_slow and (is_plain or drifts))) and not fitting.options.stable
            radius = math.inf if stabilises else 1 + _DRIFT / fitting.longest if may_drift else STABLE
            steps = form.directions(parameters, self.scales, rate)
            sizes = np.where(self._coefficients, 1e-2 * np.abs(steps).max(axis=1, initial=0), sizes)
            directions = steps if turned and (rate or max(form.orders) > _PLAIN_ORDER) else directions
        key = (*levels, lead)
        if not isinstance(form, TransferForm) and key in self._shared:
            return self._shared[key]
        core_form, _ = system.core(self.dt, fitting.data._hold, stabilises)
        model = _core.LinearModel(core_form, [self.output], fitting.outputs, fitting.inputs, levels, False, radius)
        model.set_function(program.graph)
        if directions.size:
            model.origin, model.basis = np.zeros(count), np.hstack([np.eye(count), directions])
        model.sizes = np.concatenate([sizes, np.ones(directions.shape[1])])
        varying = {self.roles[index][1] for index in self.free_delays}
        model.varying_delays = [int(j in varying) for j in system.ports]
        dynamics = _core.LinearDynamics(model)
        if max(form.orders) > _HIGH_ORDER:
            dynamics.sharpen()
        run = Run(fitting.search(dynamics, self.frame, lead, [self.output]), dynamics, levels, lead, directions)
        self._shared[key] = run
        return run

    def estimate(
        self, parameters: Array, prior_rate: float | None = None, steps: int = 500, *, drifts: bool = True
    ) -> tuple[Run, _core.Estimate]:
        """With `prior_rate`, under a ridge on the chain of filters at that rate, in place of the request's penalty.

        The loss has a kink wherever a dead time is whole samples. So each is held between two of those, and moves on to
        the next interval if it ends at an edge.
        """
        is_free = self.request.strength == 0 == self.request.l1_strength and self.is_unconstrained
        parameters = self.form.tidied(parameters) if is_free else parameters
        run = self.open(
            parameters,
            turned=is_free or prior_rate is not None,
            lead=self._lead(parameters),
            rate=prior_rate,
            drifts=drifts,
        )
        point, units = self._point(run, parameters), NOTHING
        request = self._request(self.request, run, parameters)
        if prior_rate is not None:
            point, units, request = self._under_chain_prior(run, parameters, prior_rate)
        cells = np.minimum(
            np.floor(parameters[self.free_delays] / self.dt), np.ceil(self.upper[self.free_delays] / self.dt) - 1
        ).clip(0)
        lower, upper = np.array(request.lower), np.array(request.upper)
        seen = set()
        for _ in range(_MOST_MOVES):
            seen.add(tuple(cells))
            low, high = self._pin(run, request, cells, lower, upper)
            estimate = self.fitting.estimate(
                run.search,
                point,
                request,
                units,
                steps=steps,
                tolerance=1e-10,
                rounds=_ROUNDS if prior_rate else NO_ROUNDS,
                shown=run.parameters,
            )
            point, delays = np.array(estimate.parameters), estimate.parameters[self.free_delays]
            moves = ((delays >= high) & (high < upper[self.free_delays])).astype(int) - (
                (delays <= low) & (cells * self.dt > lower[self.free_delays])
            )
            if tuple(cells := cells + moves) in seen or estimate.summary[4] == outcome.CALLBACK:
                break
        found = run.parameters(point)
        if (
            drifts
            and max(self.form.orders) > _PLAIN_ORDER
            and self._growth(found) > _INTEGRATOR > self._growth(parameters)
        ):
            return self.estimate(parameters, prior_rate, steps, drifts=False)
        if self.delays(found).max() > run.lead > 0 or (is_free and (self.form.tidied(found) != found).any()):
            return self.estimate(found, prior_rate, steps, drifts=drifts)
        return run, estimate

    def _foldings(self, parameters: Array) -> ComplexArray:
        """The poles times the length of the record."""
        system, program, rows = traced(self.form)
        a = program.graph(parameters)[: rows * system.states].reshape(-1, rows)[:, : system.states]
        return _core.eigenvalues(a * (self.dt * self.fitting.longest))

    def _growth(self, parameters: Array) -> float:
        return float(self._foldings(parameters).real.max())

    def _pin(self, run: Run, request: _core.Request, cells: Array, lower: Array, upper: Array) -> tuple[Array, Array]:
        # A feedthrough jumps at the lower edge, which belongs to the interval before.
        low = np.maximum((cells + 1e-6 * self.form.has_feedthrough) * self.dt, lower[self.free_delays])
        high = np.maximum(np.minimum((cells + 1) * self.dt, upper[self.free_delays]), low)
        own_lower, own_upper = lower.copy(), upper.copy()
        own_lower[self.free_delays], own_upper[self.free_delays] = low, high
        request.lower, request.upper = own_lower, own_upper
        by_input = dict(
            zip((self.roles[index][1] for index in self.free_delays), cells.astype(int).tolist(), strict=True)
        )
        run.dynamics.pin([by_input.get(j, 0) for j in traced(self.form)[0].ports])
        return low, high

    def _under_chain_prior(self, run: Run, parameters: Array, rate: float) -> tuple[Array, Array, _core.Request]:
        nominal = np.where(self._coefficients, self.nominal(rate), parameters)
        norms = np.abs(run.directions).max(axis=1, keepdims=True)[self._coefficients]
        steps = np.linalg.solve(
            run.directions[self._coefficients] / norms, (parameters - nominal)[self._coefficients] / norms[:, 0]
        )
        request = self._request(_core.Request(), run, nominal)
        request.strength, request.weights = math.nan, np.r_[np.zeros(len(parameters)), np.ones(len(steps))]
        return np.r_[nominal, steps], np.ones(len(parameters) + len(steps)), request

    def nominal(self, rate: float) -> Array:
        """No gain, and all poles at the rate."""
        return self.form.start(np.full(max(self.form.orders), -rate * self.dt + 0j), self.scales)

    def _reach(self, parameters: Array) -> int:
        """The rows that depend on unknown inputs before the record."""
        if outcome.STARTS[self.frame.start] == "rest":
            return 0
        return math.ceil(float(self.delays(parameters).max()) + 2 * bool(len(self.free_delays)) - 1e-9)

    def _lead(self, parameters: Array) -> int:
        """The rows to leave out: those, unless the inputs before the record were most likely as at its start."""
        reach = self._reach(parameters)
        if reach == 0 or self._past_differs:
            return reach
        moves = sum(np.count_nonzero((part[1:, 1:] != part[1:, :-1]).any(axis=0)) for part in self.signals.parts)
        return reach if 2 * moves * reach > len(self.fitting.data) else 0

    def _held(self, parameters: Array) -> Array:
        return np.where(np.isnan(self.fixed), parameters.clip(self.lower, self.upper), self.fixed)

    def _point(self, run: Run, parameters: Array) -> Array:
        return np.concatenate([self._held(parameters), np.zeros(run.directions.shape[1])])

    def _request(self, asked: _core.Request, run: Run, parameters: Array) -> _core.Request:
        request = asked.padded(0)
        request.fixed = np.where(self._coefficients, parameters, self.fixed) if run.directions.size else self.fixed
        request.lower, request.upper = self.lower, self.upper
        return request.padded(run.directions.shape[1])

    def _ranges(self) -> list[tuple[int, int]]:
        """By input: the least and greatest whole dead time to try."""
        known = self.delays(np.nan_to_num(self.fixed))
        ranges = [(int(delay), int(delay)) for delay in known]
        for index in self.free_delays:
            low = int(self.lower[index] / self.dt)
            ranges[self.roles[index][1]] = (
                low,
                max(int(min(self.upper[index] / self.dt, 0.5 * self.fitting.longest)), low),
            )
        return ranges

    def _guesses(self) -> list[Guess]:
        order, ranges = max(self.form.orders), self._ranges()
        instant = self.form.has_feedthrough
        guesses = self.signals.guesses(min(order, _PLAIN_ORDER), ranges, instant)
        if order > _PLAIN_ORDER:
            best = min(guesses, key=lambda guess: self.with_gains(self._from_guess(guess)).loss)
            guesses += self.signals.guesses(order, [(int(delay), int(delay)) for delay in best.delays], instant)
            guesses += self.signals.subspace_guess(order, best.delays, instant)
        return guesses

    def _from_guess(self, guess: Guess) -> Array:
        poles, edge = guess.poles, 0.1 / self.fitting.longest
        # Only feedback lets a record come from a plant that grows.
        if self.fitting.options.stable or not self.signals.feedback:
            poles = -np.abs(poles.real).clip(edge) + 1j * poles.imag
        start = self.form.start(poles, self.scales)
        for index in self.free_delays:
            start[index] = (guess.delays[self.roles[index][1]] + (0 if self.form.has_feedthrough else 0.3)) * self.dt
        if (lags := int(self._is["d"].sum())) and len(poles):  # as if the noise passed through the plant
            tail = np.poly(np.exp(-np.abs(poles.real) + 1j * poles.imag)[:lags]).real[1:]
            start[np.flatnonzero(self._is["d"])[: len(tail)]] = tail
        return self._held(start)

    def _is_like(self, first: Array, second: Array) -> bool:
        """Whether two starts of a low order will end alike."""
        shapes = first[self._is["shape"]], second[self._is["shape"]]
        near = np.abs(self.delays(first) - self.delays(second)).max() < 0.5
        return bool(near and (np.abs(shapes[0] - shapes[1]) <= 0.3 * np.abs(shapes[1])).all())

    def settled(self, parameters: Array) -> Array:
        """The dead times once more, on just the rows that the estimate will use."""
        if not len(self.free_delays):
            return parameters
        run, best = self._on_own_rows(parameters)
        if run.lead == 0 < (reach := self._reach(parameters)) and math.isfinite(best.loss):
            # An input that seldom moves may still have moved just before the record. Then the first rows stand out.
            later = self.explore(parameters, run=self.open(parameters, turned=self.is_unconstrained, lead=reach))
            share = reach * len(self.signals.parts) / len(self.fitting.data)
            if share < 0.25 and best.loss > later.loss * (1 + _STANDS_OUT * share):
                self._past_differs = True
                run, best = self._on_own_rows(later.parameters)
        # Just beside a whole dead time, a minimum may hide a better one on the other side.
        for index in self.free_delays.tolist() * (best.loss < math.inf):
            whole = round(best.parameters[index] / self.dt)
            if whole and abs(beside := best.parameters[index] / self.dt - whole) < _NEAR_A_KINK:
                moved = best.parameters.copy()
                moved[index] = (whole + (0.3 if beside < 0 else -0.3)) * self.dt
                best = min(best, self.explore(moved, run=run, to_beat=best.loss), key=lambda each: each.loss)
        return best.parameters if best.loss < math.inf else parameters

    def _on_own_rows(self, parameters: Array) -> tuple[Run, Trial]:
        run = self.open(parameters, turned=self.is_unconstrained, lead=self._lead(parameters))
        return run, self.explore(parameters, run=run)

    def _with_rescanned_delays(self, best: Trial) -> Trial:
        """Slides each input's fitted response along what the others leave, and descends from any better dead time."""
        for index in self.free_delays.tolist() if best.loss < math.inf else ():
            j, run = self.roles[index][1], self.open(best.parameters, turned=False)
            self.explore(best.parameters, 0, run=run)
            row = self.form.row(best.parameters)
            whole = int(self.delays(best.parameters)[j] - 1e-9 * self.form.has_feedthrough)
            rest = row._replace(
                numerators=row.numerators[j : j + 1],
                denominators=row.denominators[j : j + 1],
                delays=row.delays[j : j + 1] - whole * self.dt,
            )
            # The errors have passed the inverse of the noise filter, so the response does too.
            system = _core.StateSystem(
                *realize_rows([rest], None, self.dt).plant().core(self.dt, self.fitting.data._hold),
                np.zeros(2),
                NOTHING,
                np.ones((1, 1)),
            )
            responses, targets = [], []
            for (part, begin, end), errors in zip(run.search.stretches, run.search.errors(), strict=True):
                u = part.signals[self.fitting.outputs + j, begin:end]
                centre = (
                    u[0]
                    if self.signals.is_slow
                    else self.frame.centres[self.fitting.outputs + j, self.fitting.data._parts.index(part)]
                )
                responses.append(_core.filter(row.d, row.c, system.simulate(u[:, None] - centre, NOTHING)[:, 0]))
                targets.append(errors[0] + np.pad(responses[-1], (whole, 0))[: len(u)])
            if not all(np.abs(response).max() < 1e100 for response in responses):
                continue
            shift = self.signals.best_delay(responses, targets, self._ranges()[j]) - whole
            if shift:
                moved = best.parameters.copy()
                moved[index] += shift * self.dt
                best = min(
                    best, self.explore(self.with_gains(moved).parameters, to_beat=best.loss), key=lambda each: each.loss
                )
        return best
