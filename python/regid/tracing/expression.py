"""Stand-ins for numbers and arrays, which record what is done to them."""

from __future__ import annotations

import math
from collections.abc import Callable
from numbers import Real
from typing import Any, NoReturn

import numpy as np

# In the core's order.
OPERATIONS = (
    *("add", "subtract", "multiply", "divide", "negative", "power", "sqrt", "cbrt", "exp", "expm1", "log", "log1p"),
    *("sin", "cos", "tan", "arcsin", "arccos", "arctan", "arctan2", "sinh", "cosh", "tanh", "arcsinh", "absolute"),
    *("sign", "floor", "minimum", "maximum", "less", "less_equal", "equal", "where"),
)
_HIGHEST_MULTIPLIED_POWER = 8


class UntraceableError(Exception):
    """The function needs an actual value. It is no TypeError, since NumPy would take that as a cue to try otherwise."""


class Expression:
    """An operation on numbers and other expressions, or with no operands the argument of this index."""

    __slots__ = ("operands", "operation")

    def __init__(self, operation: int, operands: tuple[Any, ...] = ()) -> None:
        self.operation, self.operands = operation, operands

    def __bool__(self) -> NoReturn:
        raise UntraceableError("it branches on a value, as `if`, `min` and `max` do")

    def __float__(self) -> NoReturn:
        raise UntraceableError("it turns a value into a float, as the `math` module and an array from `np.zeros` do")

    __int__ = __index__ = __float__
    __hash__ = object.__hash__

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **keywords: Any) -> Any:
        return _apply_ufunc(ufunc, method, inputs, keywords)

    def __array_function__(self, function: Any, types: Any, arguments: Any, keywords: Any) -> Any:
        if function in _FUNCTIONS:
            return _FUNCTIONS[function](*arguments, **keywords)
        return function(*map(_as_arrays, arguments), **keywords)


class Expressions(np.ndarray[Any, Any]):
    """An array of expressions, on which NumPy's functions act entry by entry without comparing any."""

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **keywords: Any) -> Any:
        return _apply_ufunc(ufunc, method, inputs, keywords)

    def __array_function__(self, function: Any, types: Any, arguments: Any, keywords: Any) -> Any:
        if function in _FUNCTIONS:
            return _FUNCTIONS[function](*arguments, **keywords)
        if any(issubclass(kind, Expression) for kind in types):
            return function(*map(_as_arrays, arguments), **keywords)
        return _wrapped(super().__array_function__(function, types, arguments, keywords))

    def clip(self, min: Any = None, max: Any = None) -> Any:  # type: ignore[override]
        return _clip(self, min, max)


def _node(name: str) -> Callable[..., Any]:
    code = OPERATIONS.index(name)

    def build(*operands: Any) -> Any:
        if not any(isinstance(operand, Expression) for operand in operands):
            return float(np.where(operands[2], *operands[:2]) if name == "where" else getattr(np, name)(*operands))
        if name in ("add", "subtract", "multiply") and isinstance(operands[1], Real) != isinstance(operands[0], Real):
            # Products of matrices are full of these.
            number, other = operands if isinstance(operands[0], Real) else operands[::-1]
            if number == (name == "multiply") and (name != "subtract" or other is operands[0]):
                return other
            if number == 0 and name == "multiply":
                return 0.0
        return Expression(code, tuple(each if isinstance(each, Expression) else float(each) for each in operands))

    return build


def _power(base: Any, exponent: Any) -> Any:
    if isinstance(exponent, Expression) or not isinstance(base, Expression):
        return _node("power")(base, exponent)
    if exponent == 0.5:
        return _node("sqrt")(base)
    if exponent != math.floor(exponent) or abs(exponent) > _HIGHEST_MULTIPLIED_POWER:
        return _node("power")(base, exponent)
    factors: Any = [base] * int(abs(exponent))
    return math.prod(factors) if exponent >= 0 else 1 / math.prod(factors)


def _is_true(value: Any) -> Any:
    return 1 - _RULES["equal"](value, 0)


_RULES: dict[str, Callable[..., Any]] = {name: _node(name) for name in OPERATIONS}
_RULES |= {
    "power": _power,
    "float_power": _power,
    "positive": lambda x: x,
    "conjugate": lambda x: x,
    "square": lambda x: x * x,
    "reciprocal": lambda x: 1 / x,
    "fabs": _RULES["absolute"],
    "fmin": _RULES["minimum"],
    "fmax": _RULES["maximum"],
    "ceil": lambda x: -_RULES["floor"](-x),
    "floor_divide": lambda x, y: _RULES["floor"](x / y),
    "remainder": lambda x, y: x - y * _RULES["floor"](x / y),
    "hypot": lambda x, y: _RULES["sqrt"](x * x + y * y),
    "exp2": lambda x: _RULES["exp"](x * math.log(2)),
    "log2": lambda x: _RULES["log"](x) / math.log(2),
    "log10": lambda x: _RULES["log"](x) / math.log(10),
    "logaddexp": lambda x, y: _RULES["maximum"](x, y) + _RULES["log1p"](_RULES["exp"](-abs(x - y))),
    "expit": lambda x: (1 + _RULES["tanh"](x / 2)) / 2,
    "deg2rad": lambda x: x * (math.pi / 180),
    "radians": lambda x: x * (math.pi / 180),
    "rad2deg": lambda x: x * (180 / math.pi),
    "degrees": lambda x: x * (180 / math.pi),
    "copysign": lambda x, y: _RULES["where"](-abs(x), abs(x), _RULES["less"](y, 0)),
    "heaviside": lambda x, y: _RULES["where"](y, _RULES["less"](0, x), _RULES["equal"](x, 0)),
    "greater": lambda x, y: _RULES["less"](y, x),
    "greater_equal": lambda x, y: _RULES["less_equal"](y, x),
    "not_equal": lambda x, y: 1 - _RULES["equal"](x, y),
    "logical_not": lambda x: _RULES["equal"](x, 0),
    "logical_and": lambda x, y: _is_true(x) * _is_true(y),
    "logical_or": lambda x, y: _RULES["maximum"](_is_true(x), _is_true(y)),
}
_RULES |= {"invert": _RULES["logical_not"], "bitwise_and": _RULES["logical_and"], "bitwise_or": _RULES["logical_or"]}


def _plain(values: Any) -> Any:
    return np.asarray(values, dtype=object).view(np.ndarray)


def _wrapped(result: Any) -> Any:
    return result.view(Expressions) if isinstance(result, np.ndarray) and result.dtype == object else result


def _as_arrays(argument: Any) -> Any:
    if isinstance(argument, list | tuple):
        return type(argument)(map(_as_arrays, argument))
    return _plain(argument).view(Expressions) if isinstance(argument, Expression) else argument


def _entry_by_entry(rule: Callable[..., Any], *operands: Any) -> Any:
    if all(isinstance(operand, Expression | Real) for operand in operands):
        return rule(*operands)
    return _wrapped(np.frompyfunc(rule, len(operands), 1)(*map(_plain, operands)))


def _apply_ufunc(ufunc: np.ufunc, method: str, inputs: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    name = ufunc.__name__
    if name == "matmul":
        result = _wrapped(np.matmul(*map(_plain, inputs)))
    elif name not in _RULES or method not in ("__call__", "reduce", "accumulate", "outer"):
        raise UntraceableError(f"it calls {name}, which has no rule")
    elif method == "__call__":
        result = _entry_by_entry(_RULES[name], *inputs)
    else:
        own = {key: value for key, value in keywords.items() if key in ("axis", "keepdims")}
        result = _wrapped(
            getattr(np.frompyfunc(_RULES[name], 2, 1, identity=None if np.size(inputs[0]) else ufunc.identity), method)(
                *map(_plain, inputs), **own
            )
        )
    if keywords.get("out"):
        keywords["out"][0][...] = result
        return keywords["out"][0]
    return result


def _clip(x: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    for name, limit in (("maximum", a_min), ("maximum", min), ("minimum", a_max), ("minimum", max)):
        x = x if limit is None else _entry_by_entry(_RULES[name], x, limit)
    return x


def _interp(x: Any, xp: Any, fp: Any) -> Any:
    pieces = zip(xp[:-1], xp[1:], fp[:-1], fp[1:], strict=True)
    return fp[0] + sum(
        (high - low) * ((_clip(x, left, right) - left) / (right - left)) for left, right, low, high in pieces
    )


_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.where: lambda condition, x, y: _entry_by_entry(_RULES["where"], x, y, condition),
    np.clip: _clip,
    np.interp: _interp,
}


def _add_operators() -> None:
    def method(name: str, *, swapped: bool = False) -> Callable[..., Any]:
        rule = _RULES[name]
        if swapped:
            return lambda self, other: _entry_by_entry(rule, other, self)
        return lambda *operands: _entry_by_entry(rule, *operands)

    arithmetic = {"add": "add", "sub": "subtract", "mul": "multiply", "truediv": "divide", "pow": "power"}
    arithmetic |= {"floordiv": "floor_divide", "mod": "remainder", "and": "logical_and", "or": "logical_or"}
    others = {"neg": "negative", "pos": "positive", "abs": "absolute", "invert": "logical_not", "lt": "less"}
    others |= {"le": "less_equal", "gt": "greater", "ge": "greater_equal", "eq": "equal", "ne": "not_equal"}
    for short, name in (arithmetic | others).items():
        setattr(Expression, f"__{short}__", method(name))
    for short, name in arithmetic.items():
        setattr(Expression, f"__r{short}__", method(name, swapped=True))
    for name in _RULES:  # on a plain array of objects, NumPy calls the method of its function's name
        setattr(Expression, name, method(name))


_add_operators()
