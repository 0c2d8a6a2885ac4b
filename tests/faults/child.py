"""Runs that meet a fault, each in a real process that is forked with the libraries already loaded."""

import multiprocessing
import os
import resource
import signal
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from leastcost.config import load_config
from leastcost.decision_log import writer
from leastcost.flows import backtest, score, train
from leastcost.io import location, locks, output
from leastcost.runs import pruning
from leastcost.scoring import batch
from leastcost.store import promotions, version, versions

WRITERS = {module.__file__ for module in (output, writer, locks, promotions, version, versions)}

FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(["leastcost.flows", "great_expectations"])


def apart(work, *arguments):
    """A future. It raises BrokenProcessPool if the process was killed."""
    pool = ProcessPoolExecutor(1, FORKS)
    future = pool.submit(work, *arguments)
    pool.shutdown(wait=False)
    return future


def run(command, folder):
    batch.PART_ROWS, config = 100, f"{folder}/loans.yaml"
    if command == "train":
        return train(config)
    if command == "score":
        return score(config, f"{folder}/batch.parquet", f"{folder}/out")
    if command == "backtest":
        return backtest(f"{folder}/timed.yaml", steps=2)
    if command == "prune":
        return pruning.prune(load_config(config), keep=1)
    return versions.Store.of(load_config(config)).promote("v1", "By hand.").name


def run_until(moment, command, folder):
    """Dies by SIGKILL at that moment, or counts the moments: the lines run by code that stores things."""
    passed = 0

    def line(frame, event, argument):
        nonlocal passed
        passed += 1
        if passed == moment:
            os.kill(os.getpid(), signal.SIGKILL)
        return line

    def call(frame, event, argument):
        code = frame.f_code
        writes = code.co_filename == location.__file__ and code.co_name in ("write_bytes", "delete")
        return line if writes or code.co_filename in WRITERS else None

    sys.settrace(call)
    run(command, folder)
    sys.settrace(None)
    return passed


def run_on_a_full_disk(room, command, folder):
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
    return run(command, Path(folder))
