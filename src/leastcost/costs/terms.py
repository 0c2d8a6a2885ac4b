"""What a parsed formula is made of, and its arithmetic. NaN stands for null and is never lost."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Column:
    """A column of the data."""

    name: str


@dataclass(frozen=True)
class Call:
    """An operator or function with its arguments. `a < b <= c` is the one operation "< <="."""

    operation: str
    arguments: tuple["Term", ...]


Term = float | Column | Call

_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "//": np.floor_divide,
    "negative": np.negative,
    "positive": np.positive,
    "abs": np.abs,
    "min": lambda *values: reduce(np.minimum, values),
    "max": lambda *values: reduce(np.maximum, values),
    "where": lambda test, then, otherwise: np.where(np.isnan(test), np.nan, np.where(test, then, otherwise)),
}
# These would turn a NaN into a number: NaN ** 0 is 1, and NaN > 5 is false.
_FORGETFUL: dict[str, Callable[..., Any]] = {
    "**": np.power,
    "and": lambda *values: reduce(np.logical_and, values),
    "or": lambda *values: reduce(np.logical_or, values),
    "not": np.logical_not,
}
_COMPARISONS: dict[str, Callable[..., Any]] = {
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
}


def apply(operation: str, values: Sequence[Any]) -> Any:
    """One operation on numbers or arrays. True is 1 and false is 0."""
    if operation in _ARITHMETIC:
        return _ARITHMETIC[operation](*values)
    if operation in _FORGETFUL:
        result = _FORGETFUL[operation](*values)
    else:
        links = zip(operation.split(), pairwise(values), strict=True)
        result = reduce(np.logical_and, (_COMPARISONS[symbol](*pair) for symbol, pair in links))
    return np.where(reduce(np.logical_or, map(np.isnan, values)), np.nan, result)


def evaluate(term: Term, columns: Mapping[str, np.ndarray]) -> Any:
    """The value of a term for each row."""
    if isinstance(term, Call):
        return apply(term.operation, [evaluate(argument, columns) for argument in term.arguments])
    return columns[term.name] if isinstance(term, Column) else term


def columns_of(term: Term) -> set[str]:
    """The names of the columns that a term reads."""
    if isinstance(term, Call):
        return {name for argument in term.arguments for name in columns_of(argument)}
    return {term.name} if isinstance(term, Column) else set()
