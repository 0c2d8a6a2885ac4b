"""What a parsed formula is made of, and its arithmetic. NaN stands for null, and is kept unless asked for."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np

from leastcost.costs.comparisons import COMPARISONS, coalesce, compare, is_null


@dataclass(frozen=True)
class Column:
    """A column of the data."""

    name: str


@dataclass(frozen=True)
class Call:
    """An operator or function with its arguments. `a < b <= c` is the one operation "< <="."""

    operation: str
    arguments: tuple["Term", ...]


# Text stands only in a comparison, beside a column, or in a `coalesce` there.
Term = float | str | Column | Call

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
    "coalesce": lambda *values: reduce(coalesce, values),
    "isnull": is_null,
    # Beside a test for null, one part can settle the answer although another is null.
    "and (SQL)": lambda *values: _settled(0, values),
    "or (SQL)": lambda *values: _settled(1, values),
}
# These would turn a NaN into a number: NaN ** 0 is 1, and `not` NaN is false.
_FORGETFUL: dict[str, Callable[..., Any]] = {
    "**": np.power,
    "and": lambda *values: reduce(np.logical_and, values),
    "or": lambda *values: reduce(np.logical_or, values),
    "not": np.logical_not,
}


def is_comparison(operation: str) -> bool:
    return operation.split()[0] in COMPARISONS


def is_raw(term: Term) -> bool:
    """Whether its value is a column's own, which may be text or a date."""
    return isinstance(term, Column) or (isinstance(term, Call) and term.operation == "coalesce")


def tests_null(term: Term) -> bool:
    return isinstance(term, Call) and (term.operation == "isnull" or any(map(tests_null, term.arguments)))


def apply(operation: str, values: Sequence[Any]) -> Any:
    """One operation on numbers or arrays. True is 1 and false is 0."""
    if operation in _ARITHMETIC:
        return _ARITHMETIC[operation](*values)
    if is_comparison(operation):
        links = zip(operation.split(), pairwise(values), strict=True)
        return reduce(np.multiply, (compare(symbol, *pair) for symbol, pair in links))
    result = _FORGETFUL[operation](*values)
    return np.where(reduce(np.logical_or, map(np.isnan, values)), np.nan, result)


def evaluate(term: Term, columns: Mapping[str, Any]) -> Any:
    """The value of a term for each row."""
    if isinstance(term, Call):
        return apply(term.operation, [evaluate(argument, columns) for argument in term.arguments])
    return columns[term.name] if isinstance(term, Column) else term


def columns_of(term: Term) -> set[str]:
    """The names of the columns that a term reads."""
    if isinstance(term, Call):
        return {name for argument in term.arguments for name in columns_of(argument)}
    return {term.name} if isinstance(term, Column) else set()


def numeric_columns_of(term: Term, numeric: bool = True) -> set[str]:
    """The columns that must hold numbers: all but those that are only compared, or tested for null."""
    if not isinstance(term, Call):
        return columns_of(term) if numeric else set()
    if term.operation != "coalesce":
        numeric = not (is_comparison(term.operation) or term.operation == "isnull")
    return {name for argument in term.arguments for name in numeric_columns_of(argument, numeric)}


def _settled(answer: int, values: Sequence[Any]) -> np.ndarray:
    """`answer` where any value is that, else null where any is null, else the other answer."""
    found = reduce(np.logical_or, (np.abs(np.sign(value)) == answer for value in values))
    return np.where(found, answer, np.where(reduce(np.logical_or, map(np.isnan, values)), np.nan, 1 - answer))
