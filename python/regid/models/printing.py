"""A polynomial model as text."""

from __future__ import annotations

import textwrap
from typing import TYPE_CHECKING

import numpy as np

from regid.models.report import Report, format_value
from regid.models.structure import Structure, Term
from regid.penalties.kernel import Kernel

if TYPE_CHECKING:
    from regid.models.polynomial import Polynomial

_MOST_COEFFICIENTS = 12
_GLUE = "\N{NO-BREAK SPACE}"  # keeps a coefficient on one line

_FAMILIES = {
    "b": "FIR",
    "ab": "ARX",
    "abc": "ARMAX",
    "bf": "Output-error",
    "bcdf": "Box-Jenkins",
    "bdf": "Box-Jenkins",
    "bcf": "Box-Jenkins",
    "a": "AR",
    "c": "MA",
    "ac": "ARMA",
}


def _letters(structure: Structure) -> str:
    return "".join(sorted({term.letter for term in structure.terms}))


def headline(structure: Structure, dt: float | None) -> str:
    family = _FAMILIES.get(_letters(structure), "Polynomial")
    return f"{family} model with {structure.size} parameters" + (f", dt {dt:g}" if dt else "")


def _equation(structure: Structure) -> str:
    letters = _letters(structure)
    divisors = ["D(q)"] * ("d" in letters) + ["(1 - q^-1)"] * structure.integrate_noise
    noise = "C(q)" if "c" in letters else "1"
    if divisors:
        noise = f"[{noise} / {divisors[0] if len(divisors) == 1 else '(' + ' '.join(divisors) + ')'}]"
    plant = "[B(q) / F(q)] u + " if "f" in letters else "B(q) u + " if "b" in letters else ""
    return f"{'A(q) ' * ('a' in letters)}y = {plant}{'' if noise == '1' else noise + ' '}e"


def _polynomial(model: Polynomial, structure: Structure, term: Term) -> str:
    is_monic = term.letter in "cdf" or (term.letter == "a" and term.channel == term.output)
    parts = ["1"] if is_monic else []
    shown = min(term.size, _MOST_COEFFICIENTS)
    for k in range(shown):
        value, error = model.parameters[term.offset + k], model.standard_errors[term.offset + k]
        sign = ("- " if value < 0 else "+ ") if parts else "-" * bool(value < 0)
        text = f"{sign}{abs(value):.4g}" + (f" (±{error:.2g})" if error else "")
        parts.append((text + (f" q^-{term.lag + k}" if term.lag + k else "")).replace(" ", _GLUE))
    if shown < term.size:
        parts.append(f"+ ... {term.size - shown} more, to q^-{term.lag + term.size - 1}".replace(" ", _GLUE))
    name = f"  {structure.term_name(term).upper()}(q) = "
    lines = textwrap.fill(
        " ".join(parts), 100, initial_indent=name, subsequent_indent=" " * len(name), break_on_hyphens=False
    )
    return lines.replace(_GLUE, " ")


def _fit_lines(report: Report) -> list[str]:
    penalty = report.penalty
    kind = f"kernel {penalty.kind}" if isinstance(penalty, Kernel) else type(penalty).__name__
    return [
        f"Prediction fit (one step, %): {format_value(report.prediction_fit, 4)}",
        f"Simulation fit (%): {format_value(report.simulation_fit, 4)}",
        f"Noise variance: {format_value(report.noise_variance, 4)}, from {report.samples_used} samples",
        *([f"Penalty: {kind}, leaving {report.effective_parameters:.1f} effective parameters"] if penalty else []),
        *(f"Warning: {warning}" for warning in report.warnings),
    ]


def describe(model: Polynomial, structure: Structure, report: Report | None) -> str:
    lines = [f"{headline(structure, model.dt)}: {_equation(structure)}"]
    lines += [_polynomial(model, structure, term) for term in structure.terms]
    lines.append(
        f"Outputs: {', '.join(model.outputs)}" + (f"; inputs: {', '.join(model.inputs)}" if model.inputs else "")
    )
    levels = np.hstack(model.operating_point)
    if levels.any():
        pairs = zip(model.inputs + model.outputs, levels, strict=True)
        lines.append("Operating point: " + ", ".join(f"{name} = {level:.5g}" for name, level in pairs))
    if np.any(model.drift):
        lines.append(f"Drift per sample: {format_value(model.drift, 4)}")
    return "\n".join(lines + (_fit_lines(report) if report else []))
