"""Class names: one text for a label, however a file or a config happens to type it."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any
from unicodedata import normalize

import numpy as np

from leastcost.errors import DataError, listed

MAX_CLASSES = 1000

_WHOLE = re.compile(r"(-?[1-9][0-9]*)\.0+|-?(0)\.0+")
_NUMBER = re.compile(r"[-+]?[0-9]+(\.[0-9]+)?(e[-+]?[0-9]{1,3})?")


def class_name(value: object) -> str:
    """The name of a label: 1, 1.0 and "1.0" give "1", True gives "true", and other text stays."""
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, bytes):
        value = value.decode(errors="backslashreplace")
    if isinstance(value, float | np.floating | Decimal) and math.isfinite(value):
        if value == int(value):
            return str(int(value))
        return str(float(value) if isinstance(value, Decimal) else value)
    whole = _WHOLE.fullmatch(str(value))
    return (whole[1] or whole[2]) if whole else str(value)


def sort_classes(names: Iterable[str]) -> tuple[str, ...]:
    """The distinct names in order: by number if all are numbers, else as text."""
    ordered = sorted(set(names))
    if all(_NUMBER.fullmatch(name) for name in ordered):
        ordered.sort(key=Decimal)
    return tuple(ordered)


def near_misses(names: Iterable[str], known: Iterable[str]) -> str:
    """Sentences on the names that differ from a known one only in case, spaces or encoding, or nothing."""
    folded = {_fold(name): name for name in known}
    pairs = [(name, folded[_fold(name)]) for name in names if folded.get(_fold(name), name) != name]
    return "".join(f" {new!r} differs from {old!r} only in {_how(new, old)}." for new, old in pairs[:4])


def encode_labels(y: Any, classes: Sequence[str]) -> np.ndarray:
    """Each label's position in `classes`. `y` is a list, an array, a Series or an Arrow column."""
    codes, names = factorize(y)
    if nulls := np.count_nonzero(codes < 0):
        raise DataError(f"{nulls:,} of {len(codes):,} labels are null. Fill them in or leave those rows out.")
    positions = {name: position for position, name in enumerate(classes)}
    if unknown := [name for name in names if name not in positions]:
        raise DataError(
            f"The labels hold {listed(unknown)}, but the classes are {listed(classes)}."
            f"{near_misses(unknown, classes)} Correct the labels, or give every class its costs."
        )
    return np.array([positions[name] for name in names], dtype=np.intp)[codes]


def class_positions(y: Any, classes: Sequence[str]) -> np.ndarray:
    """As `encode_labels`, but with -1 for a null label or one of another class."""
    (codes, names), positions = factorize(y), {name: position for position, name in enumerate(classes)}
    return np.array([*(positions.get(name, -1) for name in names), -1], dtype=np.intp)[codes]


def label_counts(y: Any) -> dict[str | None, int]:
    """Rows per class that occurs. Null labels are counted under None."""
    codes, names = factorize(y)
    counts: Counter[str | None] = Counter()
    for name, rows in zip([None, *names], np.bincount(codes + 1, minlength=1).tolist(), strict=True):
        if rows:
            counts[name] += rows
    return dict(counts)


def _fold(name: str) -> str:
    return normalize("NFC", "".join(name.split()).casefold())


def _how(name: str, other: str) -> str:
    alike = normalize("NFC", name) == normalize("NFC", other)
    return "how its accents are encoded (Unicode NFC or NFD)" if alike else "case or spaces"


def factorize(y: Any) -> tuple[np.ndarray, list[str]]:
    """A code per row, -1 for null, and the name of each code. Two codes may share a name."""
    # Imported here so that reading a config stays quick.
    import pandas as pd
    import pyarrow as pa

    try:
        if isinstance(y, pa.Array | pa.ChunkedArray):
            # Without the option, one null turns whole numbers into floats and merges the large ones.
            y = y.to_pandas(integer_object_nulls=True)
        elif not hasattr(y, "dtype"):
            y = np.array(y, dtype=object)
        if y.dtype == object and pd.api.types.infer_dtype(y).startswith("mixed"):
            # True == 1 in Python, so hashing would merge two classes.
            y = pd.Series(y).map(class_name, na_action="ignore")
        codes, values = pd.factorize(y)
    except (TypeError, ValueError, NotImplementedError) as error:
        raise DataError(f"Labels must be one number, text or boolean a row ({error}).") from error
    if pd.api.types.is_float_dtype(values.dtype):
        # Iterating an Index would widen a float32 0.1 to 0.10000000149.
        values = np.asarray(values)
    return codes, [class_name(value) for value in values]
