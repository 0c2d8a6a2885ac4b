import pytest
from lender import Lender

from leastcost.scoring import batch


@pytest.fixture
def lender(tmp_path, monkeypatch):
    """A lender with one version, whose batches are cut into parts of 100 rows."""
    monkeypatch.setattr(batch, "PART_ROWS", 100)
    lender = Lender(tmp_path)
    lender.train()
    return lender
