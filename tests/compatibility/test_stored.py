"""What each released format stored still opens and decides as it did."""

import tarfile
from pathlib import Path

import pandas as pd
import pytest

from leastcost import load_model
from leastcost.config import load_config
from leastcost.monitoring.watch import Watch
from leastcost.store.manifest import FORMAT
from leastcost.store.versions import Store
from leastcost.training.results import evaluation_of, reference_checks


@pytest.fixture(scope="module", params=range(1, FORMAT + 1), ids="format {}".format)
def folder(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(Path(__file__).with_name(f"format-{request.param}.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return folder


def test_every_version_opens_whole_and_decides_as_before(folder):
    store, batch = Store.of(load_config(folder / "loans.yaml")), pd.read_parquet(folder / "batch.parquet")
    assert {evaluation_of(version).strategy for version in store.versions()} == {
        "plain",
        "weights",
        "metacost",
    }
    assert store.history() and reference_checks(store)
    for version in store.versions():
        version.verify()
        decided = load_model(folder / "loans.yaml", version.name).decide(batch)
        before = pd.read_parquet(folder / "decisions" / version.name)
        pd.testing.assert_frame_equal(decided[before.columns], before, rtol=1e-4, atol=1e-6)


def test_stored_decisions_can_still_be_monitored(folder):
    places = (str(folder / name) for name in ("decisions", "batch.parquet"))
    result = Watch(load_config(folder / "loans.yaml"), *places).examine()
    assert [batch.labels.matched for batch in result.batches] == [100] * 5
