import numpy as np
import pytest
from scipy.special import expit


@pytest.fixture(scope="session")
def skewed():
    """Overlapping classes, about one row in six in the second."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 4))
    return X, (rng.random(300) < expit(1.5 * X[:, 0] - X[:, 1] - 2.3)).astype(int)
