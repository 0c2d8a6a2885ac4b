"""Whether a condition can hold anywhere in a block of rows, given each column's least and greatest value."""

from collections.abc import Mapping
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from leastcost.costs.comparisons import compare, holds
from leastcost.costs.formula import Formula
from leastcost.costs.inputs import read_columns
from leastcost.costs.terms import Call, Column, Term, evaluate, is_comparison

Values = Mapping[str, Any]


def may_hold(condition: Formula, least: pd.DataFrame, greatest: pd.DataFrame) -> np.ndarray:
    """The frames have a row for each block, and a null for a bound that is unknown."""
    constant = least.where((least == greatest).fillna(False))
    # With their offsets, times in text need not sort as they are spelled.
    text = least.select_dtypes(["object", "string"])
    timed = [name for name in text if text[name].astype(str).str.match(r"\d{4}-\d\d-\d\d.").any()]
    least, greatest = (each.assign(**{name: constant[name] for name in timed}) for each in (least, greatest))
    lows, highs, constants = (read_columns([condition], frame) for frame in (least, greatest, constant))
    with np.errstate(all="ignore"):
        return _may_hold(condition.term, lows, highs, constants)


def _may_hold(term: Term, lows: Values, highs: Values, constants: Values) -> np.ndarray:
    # What is unknown comes out as NaN, which is not 0.
    possible = [np.ones(len(next(iter(lows.values()))), bool)]
    # Bounds say nothing of a block's nulls.
    possible += [] if _reads_nulls(term) else [evaluate(term, constants) != 0]
    if isinstance(term, Call) and (joint := term.operation.split()[0]) in ("and", "or"):
        parts = [_may_hold(argument, lows, highs, constants) for argument in term.arguments]
        possible += parts if joint == "and" else [reduce(np.logical_or, parts)]
    elif isinstance(term, Call) and is_comparison(term.operation):
        for symbol, (left, right) in zip(term.operation.split(), pairwise(term.arguments), strict=True):
            if not (_is_bounded(left, right, lows) and _is_bounded(right, left, lows)):
                continue
            if symbol in ("<", "<=", "=="):
                below = compare(symbol.replace("==", "<="), evaluate(left, lows), evaluate(right, highs))
                possible.append(below != 0)
            if symbol in (">", ">=", "=="):
                above = compare(symbol.replace("==", ">="), evaluate(left, highs), evaluate(right, lows))
                possible.append(above != 0)
    return reduce(np.logical_and, possible)


def _reads_nulls(term: Term) -> bool:
    return isinstance(term, Call) and (
        term.operation in ("isnull", "coalesce") or any(map(_reads_nulls, term.arguments))
    )


def _is_bounded(side: Term, other: Term, lows: Values) -> bool:
    """The bounds of text are alphabetical, so they say nothing of the numbers or dates that it spells."""
    if isinstance(side, Column):
        return holds(lows[side.name]) != "text" or isinstance(other, str)
    return not isinstance(side, Call)
