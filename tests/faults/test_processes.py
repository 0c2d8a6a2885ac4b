import os
import signal

import psutil
import pytest
from command import read_until, started, still_running
from lender import Lender, loans
from prefect_server import eventually, free_port


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return str(tmp_path_factory.mktemp("prefect"))


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL], ids=["Ctrl-C", "SIGKILL"])
def test_a_stopped_command_leaves_no_server_or_worker(tmp_path, home, stop):
    lender = Lender(tmp_path)
    lender.train()
    lender.configure(dask={"workers": 1})
    lender.write("batch.parquet", loans(300))
    line = "leastcost score loans.yaml batch.parquet --output out"
    with started(line, tmp_path, PREFECT_API_URL=None, PREFECT_HOME=home) as process:
        read_until(process, "has 300 rows")

        def family():
            members = psutil.Process(process.pid).children(recursive=True)
            return any("spawn_main" in " ".join(each.cmdline()) for each in members) and members

        members = eventually(family)
        (os.killpg if stop == signal.SIGINT else os.kill)(process.pid, stop)
        assert process.wait(120) != 0
        eventually(lambda: not still_running(members))
    assert not (tmp_path / "out").exists()


def test_an_unreachable_prefect_server_is_a_clear_error(tmp_path):
    Lender(tmp_path).configure()
    closed = f"http://user:secret@127.0.0.1:{free_port()}/api"
    with started("leastcost train loans.yaml", tmp_path, PREFECT_API_URL=closed) as process:
        said = process.communicate()[0]
    assert process.returncode == 1 and "does not answer" in said
    assert "Traceback" not in said and "secret" not in said
