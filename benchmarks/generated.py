"""Generated tasks, each with one structure that money data has, and with known probabilities."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit

RARE_SHARE = 0.03
MISS = 50
NEW_ROWS = 20_000

# From a generator and a number of rows, to the columns and the log odds, but for their offset.
Structure = Callable[[np.random.Generator, int], tuple[np.ndarray, np.ndarray]]


def difference(rng: np.random.Generator, n: int) -> tuple[np.ndarray, np.ndarray]:
    """The gap between two nearly equal columns, such as billed and paid."""
    X = rng.gamma(3, size=(n, 1)) + rng.normal(0, 0.25, (n, 8))
    return X, 5 * (X[:, 0] - X[:, 1])


def ratio(rng: np.random.Generator, n: int) -> tuple[np.ndarray, np.ndarray]:
    """Debt over income, where both follow the customer's size."""
    X = np.exp(rng.normal(8, 1, (n, 1)) + rng.normal(0, 0.3, (n, 8)))
    return X, 4 * np.log(X[:, 0] / X[:, 1])


def thresholds(rng: np.random.Generator, n: int) -> tuple[np.ndarray, np.ndarray]:
    X = rng.normal(size=(n, 8))
    return X, 3.0 * (X[:, 0] > 1.2) + 2.5 * (X[:, 1] < -1.3) + 2.5 * (np.abs(X[:, 2] - 0.5) < 0.15)


def interactions(rng: np.random.Generator, n: int) -> tuple[np.ndarray, np.ndarray]:
    X = rng.normal(size=(n, 8))
    return X, 1.5 * X[:, 0] * X[:, 1] + 3.0 * ((X[:, 2] > 0.5) & (X[:, 3] > 0.5))


def heavy_tails(rng: np.random.Generator, n: int) -> tuple[np.ndarray, np.ndarray]:
    X = rng.pareto(1, (n, 8)) * rng.choice([-1, 1], (n, 8), p=[0.2, 0.8])
    return X, np.arcsinh(X[:, :3]) @ [0.9, -0.7, 0.5]


def informative_nulls(rng: np.random.Generator, n: int) -> tuple[np.ndarray, np.ndarray]:
    X, null = rng.normal(size=(n, 8)), rng.random((n, 8)) < 0.15
    log_odds = np.where(null[:, :3], [2.5, 2.0, -1.0], X[:, :3] * [0.5, -0.5, 1.0]).sum(axis=1)
    return np.where(null, np.nan, X), log_odds


def noise_columns(rng: np.random.Generator, n: int) -> tuple[np.ndarray, np.ndarray]:
    """Three columns of sixty matter."""
    X = rng.normal(size=(n, 60))
    return X, X[:, :3] @ [1.3, -1.0, 0.8]


def weak_columns(rng: np.random.Generator, n: int) -> tuple[np.ndarray, np.ndarray]:
    """Twenty columns each matter a little, as in a scorecard."""
    X = rng.normal(size=(n, 20))
    return X, 0.4 * X.sum(axis=1)


STRUCTURES: dict[str, Structure] = {
    each.__name__.replace("_", " "): each
    for each in [
        difference,
        ratio,
        thresholds,
        interactions,
        heavy_tails,
        informative_nulls,
        noise_columns,
        weak_columns,
    ]
}


@dataclass(frozen=True)
class Generated:
    """Training rows and labels; new rows and their true probabilities. A miss costs MISS false alarms."""

    train: pd.DataFrame
    y: np.ndarray
    new: pd.DataFrame
    truth: np.ndarray

    @classmethod
    def draw(cls, structure: str, rare_rows: int, seed: int) -> "Generated":
        rng, n = np.random.default_rng([seed, rare_rows]), round(rare_rows / RARE_SHARE)
        X, log_odds = STRUCTURES[structure](rng, n + NEW_ROWS)
        p = expit(log_odds + brentq(lambda offset: expit(log_odds + offset).mean() - RARE_SHARE, -50, 50))
        frame = pd.DataFrame(X).add_prefix("x")
        return cls(frame[:n], (rng.random(n) < p[:n]).astype(int), frame[n:], p[n:])

    def savings(self, p: np.ndarray) -> float:
        """What deciding the new rows by `p` is expected to save, which no draw of their labels blurs."""
        passed, flagged = MISS * self.truth, 1 - self.truth
        paid = np.where(MISS * p >= 1 - p, flagged, passed)
        return float(1 - paid.sum() / min(passed.sum(), flagged.sum()))
