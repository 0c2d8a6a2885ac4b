"""What the stateful property tests share: a seeded runner, and a kill that needs no process of its own."""

import shutil
import sys
import tempfile
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis.stateful import run_state_machine_as_test
from lender import Lender

from leastcost.decision_log import writer
from leastcost.io import location, output
from leastcost.scoring.scheduled import ledger

WRITERS = {
    location.__file__: ("write_bytes", "delete"),
    ledger.__file__: ("save",),
    output.__file__: None,
    writer.__file__: None,
}


class Killed(BaseException):
    pass


@contextmanager
def killed(folder, moment, after=None):
    """Stops at that line of the code that writes, counted from the first call of the function `after`.

    The folder is put back as it was then, since a killed run cleans nothing up.
    """
    snapshot, lines, counting = folder.with_name("snapshot"), count(1), after is None

    def line(frame, event, argument):
        if next(lines) == moment:
            shutil.copytree(folder, snapshot)
            raise Killed
        return line

    def call(frame, event, argument):
        nonlocal counting
        counting |= after is not None and frame.f_code is after.__code__
        names = WRITERS.get(frame.f_code.co_filename, ())
        return line if counting and (names is None or frame.f_code.co_name in names) else None

    tracer = sys.gettrace()
    sys.settrace(call)
    try:
        yield
    except Killed:
        shutil.rmtree(folder)
        snapshot.rename(folder)
    finally:
        sys.settrace(tracer)


def run_machine(machine, lender, examples, steps):
    """Each example gets its own copy of the lender."""

    def start():
        return machine(Lender(shutil.copytree(lender.folder, Path(tempfile.mkdtemp(dir=parent), "lender"))))

    quick = settings(
        max_examples=examples,
        stateful_step_count=steps,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=[HealthCheck.too_slow],
    )
    with tempfile.TemporaryDirectory() as parent:
        run_state_machine_as_test(seed(11)(start), settings=quick)
