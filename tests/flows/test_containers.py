"""A container's limits count, and not the sizes of its host."""

import pytest
from lender import Lender

from leastcost import machine
from leastcost.config import load_config
from leastcost.flows.deployments import runs_at_once


@pytest.mark.parametrize(
    ("limit", "cores", "budget", "runs"),
    [("500000000", 8, 4e8, 1), ("2500000000", 8, 5e8, 4), ("2500000000", 1, 5e8, 2), ("max", 1, 5e8, 2)],
)
def test_the_memory_budget_and_the_runs_at_once_keep_to_the_limits(
    tmp_path, monkeypatch, limit, cores, budget, runs
):
    (tmp_path / "memory.max").write_text(f"{limit}\n")
    monkeypatch.setattr(machine, "LIMIT_FILES", [tmp_path / "memory.max", tmp_path / "absent"])
    monkeypatch.setitem(runs_at_once.__globals__, "cpu_count", lambda: cores)
    Lender(tmp_path).configure(memory="500MB")
    config = load_config(tmp_path / "loans.yaml")
    assert (config.memory_budget, runs_at_once([config])) == (budget, runs)
