import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

import regid
from regid.tracing.expression import UntraceableError
from regid.tracing.program import Program, entries, trace
from twins import AT_REST, jacobian

UNARY = "negative sqrt cbrt exp expm1 exp2 log log1p log2 log10 sin cos tan arcsin arccos arctan sinh cosh tanh arcsinh"
BINARY = "add subtract multiply divide power arctan2 hypot minimum maximum logaddexp copysign heaviside remainder"
MATRIX = np.array([[1.0, 0, 2], [0, -1, 3]])


def in_place(x):
    out = np.zeros_like(x)
    out[0] = x[1]
    out += x**2
    return out


FUNCTIONS = {
    **{name: lambda x, name=name: getattr(np, name)(x) for name in f"{UNARY} abs sign square reciprocal floor".split()},
    **{name: lambda x, name=name: getattr(np, name)(x[0], x[1:]) for name in BINARY.split()},
    "powers": lambda x: [x[0] ** 3, x[1] ** -2, x[2] ** 0.5, x[0] ** 2.5, 2 ** x[1], x[2] ** 0, (-x[0]) ** 11],
    "numbers": lambda x: [1 - x[0], 0 - x[0], x[1] - 0, np.float64(2) * x[2], 0 * x[0], 3 / x[1], +x[0], 7],
    "clip": lambda x: [np.clip(x, 0.3, 0.6), np.clip(x[0], x[1], None), x.clip(max=0.4), np.clip(x[2], 0, x[0])],
    "where": lambda x: [
        np.where(x > 0.4, x**2, -x),
        np.where((x[0] < x[1]) & ~(x[2] >= 0.9), x[0], np.log(x[1] - 0.4)),
    ],
    "masks": lambda x: (x[0] > 0.1) * x[1] + (x[0] == x[1]) + ((x[0] != 2) | (x[1] <= 0)),
    "matrices": lambda x: [
        MATRIX @ x,
        x @ x,
        np.dot(MATRIX, x),
        np.sum(x),
        x.max(),
        np.mean(x),
        np.prod(x),
        np.cumsum(x),
    ],
    "joins": lambda x: [
        np.concatenate([x[:1], 2 * x]),
        np.hstack([x[0], x[1:]]),
        np.sin(np.array([x[0], x[1]])),
        np.diff(x),
    ],
    "table": lambda x: np.interp(x, [0, 0.4, 0.6], [1, 3, 2]),
    "expit": special.expit,
    "in place": in_place,
}


@pytest.mark.parametrize("function", FUNCTIONS.values(), ids=list(FUNCTIONS))
def test_values_and_slopes(rng, function):
    def flat(x):
        return np.array(list(entries(function(x))), dtype=float)

    point, other = np.array([0.23, 0.53, 0.81]), np.array([0.71, 0.45, 0.14])
    assert_allclose(trace(function, point, flat(point)).graph(other), flat(other), rtol=1e-13)

    # The core's slopes show in the covariance of a fit in which the function is the output.
    def rule(x, u, a, b, c):
        own = np.concatenate([u[:1] * a, u[:1] * b, u[:1] * c])
        return x, sum(list(entries(function(own)))) + u[1] * a + u[2] * b + u[3] * c

    u = np.c_[rng.uniform(0.9, 1.1, 30), rng.normal(size=(30, 3))]

    def outputs(p):
        return np.array([rule(0, row, *p)[1] for row in u])

    data = regid.Data(outputs(point) + 1e-6 * rng.normal(size=30), u)
    model = regid.nonlinear_greybox(
        data, rule, dict(zip("abc", point, strict=True)), [0], continuous=False, options=AT_REST
    )
    slopes = jacobian(outputs, model.parameters)
    assert_allclose(
        np.linalg.inv(model.covariance / model.report.noise_variance), slopes.T @ slopes, rtol=1e-5, atol=1e-6
    )


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: max(x[0], x[1]), "branches"),
        (lambda x: math.sin(x[0]), "math"),
        (lambda x: np.array([x[0]], dtype=float), "float"),
        (lambda x: special.erf(x[0]), "erf, which has no rule"),
        (lambda x: np.linalg.solve(np.diag(x), x)[0], "plain numbers"),
        (lambda x: x[0] + isinstance(x[0], float), "other values"),
    ],
)
def test_untraceable_functions_say_why(function, message):
    point = np.array([0.3, 0.6])
    with pytest.raises(UntraceableError, match=message):
        trace(function, point, np.ravel(function(point)))


def test_long_chains_and_repeats():
    def chain(x):
        value = x[0]
        for _ in range(5000):
            value = np.sin(value) + np.sin(value) * 1e-3
        return value

    assert len(trace(chain, np.ones(1), np.array([chain(np.ones(1))])).steps) == 15_000


@pytest.mark.parametrize("steps", [((0, 0, 1, 0),), ((99, 0, 0, 0),), ((0, -1, 0, 0),), ()])
def test_damaged_program_is_refused(steps):
    with pytest.raises(ValueError, match="damaged"):
        Program(1, (), steps, (1,)).graph  # noqa: B018
