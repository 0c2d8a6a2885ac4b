import os
from pathlib import Path

import pytest
from lender import Lender, loans

pytest_plugins = ["prefect_server", "clouds"]


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return folder


@pytest.fixture
def project(tmp_path, prefect_ui):
    """A lender with a config, labelled loans and a new batch, but no version yet. Prefect is running."""
    lender = Lender(tmp_path)
    lender.configure()
    lender.write("training.parquet", loans(1200, seed=0, first_id=0))
    lender.write("batch.parquet", loans(300).drop(columns="defaulted"))
    return lender


def pytest_configure():
    # The test workers always share their cores, so they take no threads unasked, and those do not spin.
    os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "GOMP_SPINCOUNT": "0"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        in_cloud = any(name in item.fixturenames or f"[{name}" in item.name for name in ("s3", "gs", "az"))
        if in_cloud or "prefect_ui" in item.fixturenames or item.path.parent.name == "faults":
            item.add_marker("server")


def pytest_addoption(parser):
    parser.addoption("--kills", type=int, default=5, help="at how many moments tests/faults kills a run")
