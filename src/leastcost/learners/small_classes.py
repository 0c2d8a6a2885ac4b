"""A library that refuses a class of few rows seldom says which, and may have seen only a fold."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from leastcost.errors import DataError, LeastcostError

FEW_ROWS = 10


@contextmanager
def naming_small_classes(
    learner: str, classes: Sequence[str] | np.ndarray, counts: np.ndarray
) -> Iterator[None]:
    """If a fit fails and a class has few of these `counts`, the error says so."""
    try:
        yield
    except ValueError as error:
        smallest = int(np.where(counts > 0, counts, np.inf).argmin())
        if counts[smallest] >= FEW_ROWS or isinstance(error, LeastcostError | TypeError):
            raise
        raise DataError(
            f"{learner} failed, and class '{classes[smallest]}' has only {counts[smallest]} of the rows. "
            f"If that is too few for it, give the class at least {2 * FEW_ROWS} rows or choose another "
            f"learner. It said: {error}"
        ) from error
