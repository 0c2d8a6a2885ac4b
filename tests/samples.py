"""Small data sets in memory, for tests of the training core."""

import numpy as np
import pandas as pd
from scipy.special import expit

from leastcost import Costs
from leastcost.features.matrix import Features
from leastcost.training.dataset import Dataset

COSTS = [[0, 10], [1, 0]]


def dataset(frame, y, costs=COSTS, **fields):
    y = np.asarray(y, dtype=int)
    return Dataset.of(frame, y, Costs(costs).resolve("01", np.bincount(y, minlength=2)), **fields)


def risky(rows, seed=0, slope=1.5):
    """A frame, and labels whose log odds are -2 + slope * x."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": random.normal(size=rows), "noise": random.normal(size=rows)})
    return frame, random.random(rows) < expit(slope * frame["x"].to_numpy() - 2)


def fit_features(rows, **options):
    """For columns whose encoders have no use for the labels."""
    return Features.fit(rows, np.arange(len(rows)) % 2, **options)
