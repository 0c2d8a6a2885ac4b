"""How tasks run: without Prefect's cache, with retries for faults that can pass, here or on Dask."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import copy_context
from typing import Any, ParamSpec, TypeVar

import pyarrow as pa
from joblib import cpu_count
from prefect import Task, flow, get_run_logger, task
from prefect.cache_policies import NO_CACHE
from prefect.context import FlowRunContext
from threadpoolctl import threadpool_limits

from leastcost.config import Config
from leastcost.errors import ConfigError, StoreError, can_pass

RETRY_DELAYS = [1.0, 4.0]
# Each holds a batch of rows in memory.
MOST_LANES = 4

P = ParamSpec("P")
R = TypeVar("R")

# Under a container's CPU quota, Arrow and BLAS would start a thread for each of the host's cores.
if cpu_count() < pa.cpu_count():
    pa.set_cpu_count(cpu_count())
    threadpool_limits(cpu_count(), "blas")


def step(name: str, retry: bool = False) -> Callable[[Callable[P, R]], Task[P, R]]:
    """A task whose runs are called `name`, in which `{argument}` is filled in.

    Prefect's default cache policy would hash every argument, and its results would be pickled.
    """
    return task(
        name=name.partition(" (")[0],
        task_run_name=name,
        cache_policy=NO_CACHE,
        persist_result=False,
        retries=len(RETRY_DELAYS) if retry else 0,
        retry_delay_seconds=RETRY_DELAYS,
        retry_condition_fn=lambda task, run, state: can_pass(state.result(raise_on_failure=False)),
    )


def retried(attempt: Callable[[], R], faults: Callable[[R], Iterable[object]] = lambda _: ()) -> R:
    """A step's retries, for work that is no task or that returns its `faults` among its results."""
    for delay in RETRY_DELAYS:
        try:
            result = attempt()
            passing = next(filter(can_pass, faults(result)), None)
        except (StoreError, OSError) as error:
            if not can_pass(error):
                raise
            passing = error
        if passing is None:
            return result
        warn(f"{passing} Trying again in {delay:g} s.")
        time.sleep(delay)
    return attempt()


@contextmanager
def entered(context: Callable[[], AbstractContextManager[R]]) -> Iterator[R]:
    """Retries the opening of a context, and not its body."""
    with ExitStack() as stack:
        yield retried(lambda: stack.enter_context(context()))


def say(message: str, *values: object) -> None:
    """A line of progress, for the run's log in the UI and for standard error."""
    get_run_logger().info(message, *values, extra={"progress": True})


def say_idle(message: str, *values: object) -> None:
    """Not in a scheduled run, of which most have nothing to do."""
    if not ((context := FlowRunContext.get()) and context.flow_run and context.flow_run.auto_scheduled):
        say(message, *values)


def warn(message: str) -> None:
    get_run_logger().warning("%s", message, extra={"progress": True})


def spread(config: Config, work: Task[..., R], calls: Sequence[tuple[Any, ...]]) -> list[R]:
    """The results of `work(*call)` for each call: here, or on the Dask cluster that the config names."""
    if config.dask is None or not calls:
        return _side_by_side(work, calls)

    @flow(name="leastcost-dask", flow_run_name=f"{config.name}: {work.name}", persist_result=False)
    def on_dask() -> list[R]:
        return [future.result() for future in [work.submit(*call) for call in calls]]

    return on_dask.with_options(task_runner=_dask_runner(config.dask.address, config.dask.workers))()


def _side_by_side(work: Task[..., R], calls: Sequence[tuple[Any, ...]]) -> list[R]:
    """A learner's own threads would leave cores idle while rows are read, priced and written.

    Unlike with Prefect's thread runner, no task is left running or waiting once one has failed.
    """
    lanes = min(len(calls), cpu_count(), MOST_LANES)
    if lanes < 2:
        return [work(*call) for call in calls]
    context, share = copy_context(), (cpu_count() // lanes, "openmp")
    with ThreadPoolExecutor(lanes, initializer=threadpool_limits, initargs=share) as pool:
        return list(pool.map(lambda call: context.copy().run(work, *call), calls))


def _dask_runner(address: str | None, workers: int | None) -> Any:
    try:
        from prefect_dask import DaskTaskRunner
    except ImportError as error:
        raise ConfigError(
            "The config asks for Dask, which is not installed. Install leastcost with its `dask` extra."
        ) from error
    if address:
        return DaskTaskRunner(address=address)
    threads = str(max(1, cpu_count() // (workers or 1)))
    local = {"host": "127.0.0.1", "dashboard_address": None, "env": {"OMP_NUM_THREADS": threads}}
    return DaskTaskRunner(cluster_kwargs={"n_workers": workers, "threads_per_worker": 1, **local})
