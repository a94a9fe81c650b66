"""The penalty that a fit ended with, in a form that reproduces the fit without tuning."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from regid import _core
from regid._types import Array
from regid.estimators.request import prior_weights
from regid.models.structure import Structure
from regid.penalties.kernel import HYPERPARAMETERS, KINDS, Kernel, TunedBlock
from regid.penalties.l1 import L1, L1L2, elastic_net
from regid.penalties.l2 import L2, Prior
from regid.penalties.values import as_vector

Estimates: TypeAlias = Sequence[tuple[int, _core.Estimate]]


def tuned_penalty(
    penalty: L1 | L2 | L1L2 | Prior, names: Sequence[str], estimates: Estimates, initial: Array | None
) -> L1 | L2 | L1L2:
    if isinstance(penalty, L1L2):
        lasso, ridge = penalty.parts()
        return elastic_net(_tuned_l1(lasso, names, estimates, initial), _tuned_l2(ridge, names, estimates, initial))
    return (
        _tuned_l1(penalty, names, estimates, initial)
        if isinstance(penalty, L1)
        else _tuned_l2(penalty, names, estimates, initial)
    )


def _tuned_l1(penalty: L1, names: Sequence[str], estimates: Estimates, initial: Array | None) -> L1:
    nominal = initial if isinstance(penalty.nominal, str) else penalty.nominal
    if penalty.strength != "auto":
        return penalty if nominal is penalty.nominal else L1(penalty.strength, weights=penalty.weights, nominal=nominal)
    strength = max(estimate.l1_strength for _, estimate in estimates)
    weights = np.zeros(len(names))
    for first, estimate in estimates:
        if estimate.l1_strength:
            free = first + np.array(estimate.unknowns, dtype=np.intp)
            weights[free[free < len(names)]] = estimate.l1[free < len(names)] / strength
    return L1(strength, weights=weights, nominal=nominal)


def _tuned_l2(penalty: L2 | Prior, names: Sequence[str], estimates: Estimates, initial: Array | None) -> L2:
    """Outputs that were tuned apart have strengths of their own, which go into the weights."""
    nominal = penalty.mean if isinstance(penalty, Prior) else penalty.nominal
    if isinstance(nominal, str):
        nominal = initial
    if isinstance(penalty, L2) and penalty.strength != "auto":
        return penalty if nominal is penalty.nominal else L2(penalty.strength, weights=penalty.weights, nominal=nominal)
    weights: Any = prior_weights(penalty, names) if isinstance(penalty, Prior) else penalty.weights
    own_units = weights is None or isinstance(weights, float)
    if own_units:
        weights = np.zeros(len(names))
    strength = 1 / estimates[0][1].blocks[0][1]
    factors = np.ones(len(names))
    for first, estimate in estimates:
        _, scale, _, _, entries = estimate.blocks[0]
        free = first + np.array(estimate.unknowns, dtype=np.intp)
        free, entries = free[free < len(names)], entries[free < len(names)]  # without a search's own coordinates
        factors[free] = 1 / scale / strength
        if own_units:
            weights[free] = entries
    if len(estimates) > 1:
        is_matrix = np.ndim(weights) == 2
        weights = (
            weights * np.sqrt(np.outer(factors, factors))
            if is_matrix
            else as_vector(weights, names, "weights", 0) * factors
        )
    return L2(strength, weights=weights, nominal=nominal)


def tuned_kernel(structure: Structure, estimates: Estimates, pasts: Sequence[tuple[float, float, float]]) -> Kernel:
    values: dict[str, dict[str, Any]] = {name: {} for name in ("kind", *HYPERPARAMETERS)}
    noise_of_output: dict[int, float] = {}
    blocks = []
    for first, estimate in estimates:
        terms = [term for term in structure.terms if first <= term.offset < first + len(estimate.parameters)]
        for term, (kind, scale, decay, shape, places) in zip(terms, estimate.blocks, strict=False):
            name = structure.term_name(term)
            noise = noise_of_output.setdefault(term.output, estimate.prior_noise_variance)
            # A noise model that was fitted afterwards is empty in the plant's estimate, and the reverse.
            if name in values["kind"] and not len(places):
                continue
            found = {
                "scale": scale * noise,
                "decay": decay,
                "correlation": shape,
                "length": shape,
                "noise_variance": noise,
            }
            values["kind"][name] = KINDS[kind]
            for key, (_, owners) in HYPERPARAMETERS.items():
                values[key].pop(name, None)
                if KINDS[kind] in owners:
                    values[key][name] = found[key]
            if len(places):
                blocks.append(TunedBlock(term.offset, places, kind, scale, decay, shape))
    kernel = Kernel.__new__(Kernel)  # the core's values need no checking
    for key, by_block in values.items():
        shared = len(set(by_block.values())) == 1 and (len(structure.terms) == 1 or key in ("kind", "noise_variance"))
        kernel.__dict__[key] = next(iter(by_block.values())) if shared else by_block or None
    has_pasts = not all(math.isnan(past[0]) for past in pasts)
    kernel.__dict__["past"] = tuple((0.0, 0.5, 0.0) if math.isnan(p[0]) else p for p in pasts) if has_pasts else None
    kernel.__dict__["_tuned"] = (structure.size, tuple(blocks))
    return kernel
