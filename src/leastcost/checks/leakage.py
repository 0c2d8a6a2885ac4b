"""Features that should probably not be features: ids, and columns that give the label away."""

import re

import numpy as np

from leastcost.features.matrix import Features

FEWEST_ROWS = 50
FEWEST_CLASS_ROWS = 20
MOST_ROWS = 20_000
GIVEAWAY = 0.99

_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|key|index|uuid)$)|[a-z](Id|ID)$")


def leakage_warnings(features: Features, X: np.ndarray, y: np.ndarray) -> list[str]:
    """A warning for each suspect column. `X` is the matrix that `features` made, and `y` its labels."""
    learn, test, codes = _halves(y)
    found: dict[str, str] = {}
    for j, (column, kind) in enumerate((name, features.kinds[name]) for name in features.sources):
        if column in features.derived:
            continue
        accuracy = _accuracy_alone(X[learn, j], codes[learn], X[test, j], codes[test]) if len(test) else 0
        if accuracy >= GIVEAWAY:
            found[column] = (
                f"Column {column!r} gives the label away: alone, it names the class of {accuracy:.1%} "
                "of held-out rows. If it is known only after the outcome, list it under data.exclude."
            )
        elif kind == "number" and _looks_like_id(column, X[:MOST_ROWS, j], len(X)):
            found[column] = (
                f"Column {column!r} looks like an id: it is a different whole number in almost every row. "
                "Name it as data.id, or list it under data.exclude."
            )
    return list(found.values())


def _looks_like_id(name: str, values: np.ndarray, rows: int) -> bool:
    """Amounts in cents can all differ too, so an id must also be named as one, count up or leave few gaps."""
    if len(values) < FEWEST_ROWS or not np.array_equal(values, np.floor(values)):
        return False
    distinct = len(np.unique(values)) / len(values)
    if _ID_NAME.search(name):
        return distinct >= 0.9
    return distinct == 1 and bool(np.ptp(values) < 5 * rows or (np.diff(values) > 0).all())


def _halves(y: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Two sets of rows from each class that is large enough to judge, and the class code of every row."""
    _, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
    judged = np.flatnonzero(counts >= FEWEST_CLASS_ROWS)
    if len(judged) < 2:
        return np.empty(0, int), np.empty(0, int), codes
    random = np.random.default_rng(0)
    most = max(FEWEST_CLASS_ROWS, 4000 // len(judged))
    picks = [random.choice(np.flatnonzero(codes == k), min(most, counts[k]), replace=False) for k in judged]
    return np.concatenate([p[::2] for p in picks]), np.concatenate([p[1::2] for p in picks]), codes


def _accuracy_alone(x: np.ndarray, y: np.ndarray, test_x: np.ndarray, test_y: np.ndarray) -> float:
    """Mean accuracy over the classes when each test row takes the class of the nearest learned value."""
    x, test_x = (np.nan_to_num(each.astype(np.float64), nan=1e30) for each in (x, test_x))
    values, places = np.unique(x, return_inverse=True)
    votes = np.zeros((len(values), y.max() + 1))
    np.add.at(votes, (places, y), 1 / np.bincount(y)[y])
    answers = votes.argmax(axis=1)[np.searchsorted((values[1:] + values[:-1]) / 2, test_x)]
    return float(np.average(answers == test_y, weights=1 / np.bincount(test_y)[test_y]))
