"""The resamples. Each depends only on the seed and its own number, so any process can draw it."""

from dataclasses import dataclass
from numbers import Integral

import numpy as np

from leastcost.errors import ConfigError


@dataclass(frozen=True)
class Resampling:
    """MetaCost's parameters. `fast` allows the shortcuts that are only approximate."""

    n_estimators: int = 50
    n_samples: int | None = None
    p: bool = True
    q: bool = True
    fast: bool = True
    seed: int = 0

    def __post_init__(self) -> None:
        _require_whole("n_estimators", self.n_estimators, least=1)
        _require_whole("seed", self.seed, least=0)
        if self.n_samples is not None:
            _require_whole("n_samples", self.n_samples, least=1)
        for name in ("p", "q", "fast"):
            if not isinstance(getattr(self, name), bool | np.bool_):
                raise ConfigError(f"MetaCost's {name} is {getattr(self, name)!r}. Give true or false.")

    def counts(self, resample: int, rows: int) -> np.ndarray:
        """How many times each row is drawn into resample number `resample`."""
        drawn = np.random.default_rng([self.seed, resample, 0]).integers(rows, size=self.n_samples or rows)
        return np.bincount(drawn, minlength=rows)

    def model_seed(self, resample: int) -> int:
        return int(np.random.default_rng([self.seed, resample, 1]).integers(2**31))

    def never_left_out(self, rows: int) -> np.ndarray:
        """A mask of the rows that are in every resample. Even without `q`, all models answer for them."""
        everywhere = np.ones(rows, dtype=bool)
        for resample in range(self.n_estimators):
            everywhere &= self.counts(resample, rows) > 0
            if not everywhere.any():
                break
        return everywhere


def _require_whole(name: str, value: object, least: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ConfigError(f"MetaCost's {name} is {value!r}. Give a whole number of at least {least}.")
