"""Time and peak memory of work done in a process of its own."""

import multiprocessing
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest.mock import patch

import psutil
from joblib.externals.loky import get_reusable_executor


@dataclass(frozen=True)
class Measured:
    seconds: float
    megabytes: float
    result: Any

    def __str__(self) -> str:
        return f"{self.seconds:,.1f} s, {self.megabytes:,.0f} MB"


def apart(work: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_tidily, work, *arguments).result()


def _tidily(work: Callable[..., Any], *arguments: Any) -> Any:
    """joblib's idle workers would keep the process from ending for five minutes."""
    result = work(*arguments)
    get_reusable_executor(reuse=True).shutdown(kill_workers=True)
    return result


def timed(work: Callable[[], Any]) -> Measured:
    """The memory is the sum of the peaks of this process and its workers, with the libraries and the data."""
    started = time.perf_counter()
    result = work()
    seconds, process = time.perf_counter() - started, psutil.Process()
    # Unlike `ru_maxrss`, this does not start from the peak of the parent process.
    statuses = (Path(f"/proc/{each.pid}/status").read_text() for each in (process, *process.children()))
    peak = sum(int(status.partition("VmHWM:")[2].split()[0]) for status in statuses)
    return Measured(seconds, peak * 1024 / 1e6, result)


@contextmanager
def workplace() -> Iterator[Path]:
    """A temporary folder, and one Prefect server for all the processes that are started meanwhile."""
    # It sets Prefect's defaults once, and they must outlast this block.
    import leastcost.tasks  # noqa: F401

    with tempfile.TemporaryDirectory() as scratch, patch.dict(os.environ):
        os.environ |= {"PREFECT_HOME": f"{scratch}/prefect", "PREFECT_LOGGING_LEVEL": "ERROR"}
        from leastcost.cli.prefect_session import prefect_session

        with prefect_session() as address:
            os.environ["PREFECT_API_URL"] = f"{address}/api"
            yield Path(scratch)
