"""A traced function as plain data."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from regid import _core
from regid._types import Array
from regid.tracing.expression import Expression, Expressions, UntraceableError


@dataclass(frozen=True)
class Program:
    """Its slots are the arguments, the constants, and the result of each step."""

    arguments: int
    constants: tuple[float, ...]
    steps: tuple[tuple[int, int, int, int], ...]  # an operation and three slots
    results: tuple[int, ...]

    @cached_property
    def graph(self) -> _core.Graph:
        table = np.array(self.steps, dtype=np.int32).reshape(-1, 4)
        return _core.Graph(self.arguments, np.array(self.constants, dtype=float), table, self.results)

    def __reduce__(self) -> tuple[Any, ...]:
        return Program, (self.arguments, self.constants, self.steps, self.results)


def symbols(count: int) -> Any:
    """Arguments to call a function with."""
    array = np.empty(count, dtype=object)
    array[:] = [Expression(index) for index in range(count)]
    return array.view(Expressions)


def entries(values: Any) -> Iterator[Any]:
    """The numbers or expressions in any nesting of sequences and arrays."""
    if isinstance(values, np.ndarray):
        values = values.ravel().tolist()
    if isinstance(values, list | tuple):
        for value in values:
            yield from entries(value)
    else:
        yield values


def compiled(results: Any, arguments: int) -> Program:
    """What these results need, with each distinct step once."""
    results = list(entries(results))
    constants: dict[float, int] = {}
    steps: dict[tuple[Any, ...], int] = {}
    places: dict[int, tuple[int, int]] = {}  # by id: (0, 1 or 2 for an argument, a constant or a step; its index)

    def place(item: Any) -> tuple[int, int]:
        if not isinstance(item, Expression):
            return 1, constants.setdefault(float(item), len(constants))
        return places[id(item)] if item.operands else (0, item.operation)

    waiting = [item for item in results[::-1] if isinstance(item, Expression) and item.operands]
    while waiting:
        item = waiting[-1]
        unplaced = [
            each for each in item.operands if isinstance(each, Expression) and each.operands and id(each) not in places
        ]
        if unplaced:
            waiting += unplaced
            continue
        operands = (*item.operands, *item.operands[:1] * 2)[:3]
        places[id(waiting.pop())] = 2, steps.setdefault((item.operation, *map(place, operands)), len(steps))
    ends = list(map(place, results))
    firsts = 0, arguments, arguments + len(constants)
    table: Any = tuple(
        (operation, *(firsts[kind] + index for kind, index in operands)) for operation, *operands in steps
    )
    return Program(arguments, tuple(constants), table, tuple(firsts[kind] + index for kind, index in ends))


def trace(function: Callable[[Any], Any], point: Array, expected: Array) -> Program:
    """`function` takes one vector, and at this point has given these values. Raises `UntraceableError`."""
    try:
        program = compiled(function(symbols(len(point))), len(point))
    except UntraceableError:
        raise
    except Exception as error:  # the function has run on numbers, so it is the stand-ins that it cannot take
        cause = error.__cause__ or error.__context__
        raise UntraceableError(
            cause if isinstance(cause, UntraceableError) else f"it needs plain numbers ({error})"
        ) from error
    found = program.graph(point)
    if (
        found.shape != expected.shape
        or not (np.abs(found - expected) <= 1e-9 * np.abs(expected) + 1e-13 * np.abs(expected).max()).all()
    ):
        raise UntraceableError("it gives other values from one call to the next, or to stand-ins for numbers")
    return program
