"""Random mixes of shapes, gaps, orders, penalties and options: a finite model or one of regid's errors comes out."""

import os
import pickle

import numpy as np
import pytest

import regid
from regid import L1, L1L2, L2, Data, Kernel, Options, Prior
from twins import KINDS


def odd_record(rng, outputs, inputs):
    samples = int(rng.choice([1, 2, 5, 12, 40, 150, 1300]))
    signals = rng.normal(size=(samples, outputs + inputs))
    signals[1:, :outputs] += signals[:-1, outputs:].sum(axis=1, keepdims=True)
    for column in signals.T:
        kind = rng.integers(14)
        if kind < 4:
            column[:] = [0, 7.5, np.arange(samples) > 0, column.cumsum()][kind]
        if rng.random() < 0.15:
            column[rng.random(samples) < rng.choice([0.02, 0.3, 1], p=[0.6, 0.3, 0.1])] = np.nan
        column *= rng.choice([1, 1, 1, 1e-9, 1e9])
    return Data(signals[:, :outputs], signals[:, outputs:] if inputs else None)


def odd_request(rng):
    outputs, inputs = rng.choice([1, 1, 2, 3]), rng.choice([0, 1, 1, 2])
    data = Data.merge(odd_record(rng, outputs, inputs) for _ in range(rng.choice([1, 1, 3])))
    shapes = {"na": (outputs, outputs), "nb": (outputs, inputs), "nf": (outputs, inputs), "nc": outputs, "nd": outputs}
    orders = {
        name: rng.integers(0, 4, shape) * (rng.random() < (0.9 if name == "nb" else 0.4))
        for name, shape in shapes.items()
    }
    count = sum(np.sum(order * (orders["nb"] > 0 if name == "nf" else 1)) for name, order in orders.items())
    root = rng.normal(size=(2, count))
    penalties = [
        None,
        None,
        L2(),
        L2(1),
        L2(weights=root.T @ root),
        Prior(0, 1),
        L1(),
        L1(1),
        L1L2(),
        Kernel(),
        Kernel(str(rng.choice(KINDS))),
    ]
    choices = {
        "offset": [False, "each"],
        "initial_state": ["rest", "estimate", "skip"],
        "focus": ["simulation"],
        "stable": [True],
        "loss": ["huber"],
        "output_weight": ["noise", np.eye(outputs) + 0.5],
    }
    options = {name: values[rng.integers(len(values))] for name, values in choices.items() if rng.random() < 0.2}
    return data, orders | {
        "nk": rng.integers(0, 6, (outputs, inputs)),
        "integrate_noise": bool(rng.random() < 0.1),
        "penalty": penalties[rng.integers(len(penalties))],
        "options": Options(max_iterations=20, **options),
    }


@pytest.mark.filterwarnings("ignore::regid.EstimationWarning")
@pytest.mark.parametrize("seed", range(int(os.environ.get("REGID_ODD_REQUESTS", "180"))))
def test_outcome_is_a_finite_model_or_a_clear_error(seed):
    rng = np.random.default_rng(seed)
    data, keywords = odd_request(rng)
    try:
        model = regid.polynomial(data, **keywords)
        if len(model.parameters) and rng.random() < 0.4:
            first, last = model.parameter_names[0], model.parameter_names[-1]
            model = regid.refine(data, model, **[{"fixed": {first: 0.1}}, {"bounds": {last: (0, 0.2)}}][seed % 2])
    except regid.DataError as error:
        assert "usable samples" in str(error) or "no parameters" in str(error)  # noqa: PT017
        return
    except regid.EstimationError as error:
        assert "no stable predictor" in str(error)  # noqa: PT017
        return
    model = pickle.loads(pickle.dumps(model))
    assert np.isfinite(np.hstack([model.parameters, *model.operating_point, model.report.objective])).all()
    assert not np.isnan(model.standard_errors).any()
    assert model.is_stable or not keywords["options"].stable
    assert "y = " in str(model)
    assert "aic" in repr(model.report)
    assert regid.compare(data, model, horizon=[1, 3, "auto"][seed % 3]).fit.shape == (1, len(data.outputs))
