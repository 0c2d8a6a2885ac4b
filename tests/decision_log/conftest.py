import pytest
from lender import TIMED, Lender, days

from leastcost.scoring import batch

QUEUE = {"data": TIMED, "capacity": {"review": 20}, "capacity_per": "day"}


@pytest.fixture
def lender(tmp_path, monkeypatch):
    """Its batches are cut into parts of 100 rows."""
    monkeypatch.setattr(batch, "PART_ROWS", 100)
    lender = Lender(tmp_path)
    lender.train()
    return lender


@pytest.fixture
def queue(lender):
    """A lender who can review 20 loans a day."""
    lender.train(days(0, 6, seed=0), **QUEUE)
    return lender
