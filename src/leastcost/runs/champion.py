"""The current version, read from the store and held against a challenger."""

import io

import numpy as np

from leastcost.errors import DataError, StoreError
from leastcost.runs.results import SEEN, evaluation_of
from leastcost.runs.run import Run
from leastcost.training.dataset import Dataset
from leastcost.training.promotion import Champion, Comparison, compare_with_champion


def compare_with_current(run: Run, holdout: Dataset, actions: np.ndarray) -> Comparison | None:
    if (name := run.store.current_name()) is None:
        return None
    try:
        current = run.store.find()
        id_column, seen = current.manifest.id_column, np.load(io.BytesIO(current.read(SEEN)))
        champion = Champion(name, current.model(), id_column, seen, evaluation_of(current).outcome)
        ids = [name for name in run.source.schema.names if name == id_column]
        frame = run.frame(holdout, [*champion.model.columns, *ids])
        return compare_with_champion(champion, holdout, frame, actions, run.config.seed)
    except (DataError, StoreError) as error:
        if isinstance(error.__cause__, OSError):
            raise
        return Comparison(name, unusable=str(error))
