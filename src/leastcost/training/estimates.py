"""MetaCost's estimate for a job's rows: made in blocks, and kept for as long as the data stays the same."""

import io
from collections.abc import Iterable
from dataclasses import asdict, dataclass

import numpy as np

from leastcost.data.location import Location
from leastcost.learners.base import probabilities, votes
from leastcost.learners.metacost.ensemble import VoteTotals, combine
from leastcost.store.manifest import installed_libraries
from leastcost.training.job import Job, digest, read_arrays
from leastcost.training.plan import Plan
from leastcost.training.relabelling import tally_block
from leastcost.training.rows import Rows


@dataclass(frozen=True)
class Order:
    """An estimate to make from the rows of `part`: for them alone, or for `every_row` of the input."""

    plan: Plan
    part: str
    every_row: bool = False


def cache_file(job: Job, order: Order, rows: Rows) -> Location:
    """The costs are not in the key, so relabelling at new prices needs no new resamples either."""
    plan = order.plan
    settings = [repr(plan.learner), plan.select, asdict(plan.resampling), installed_libraries()]
    key = digest(rows.X, rows.y, rows.features.dump(), settings, _reaches_beyond(job, order, rows))
    return job.store.work / "estimates" / job.fingerprint / f"{key}.npz"


def count(job: Job, order: Order, rows: Rows, block: range) -> VoteTotals:
    beyond = _reaches_beyond(job, order, rows)
    own, view = tally_block(rows, order.plan, block, keep_models=beyond)
    if not beyond:
        return own
    assert rows.positions is not None
    answer, present = probabilities if order.plan.resampling.p else votes, np.unique(rows.y)
    whole, start = VoteTotals.empty(job.source.rows, len(present), own.path), 0
    for table in job.source.batches(rows.features.columns):
        X = view.transform(rows.features.transform(table))
        for model in own.models.values():
            whole.add(slice(start, start + len(X)), answer(model, X, present))
        start += len(X)
    whole.totals[rows.positions] = own.totals
    whole.never_left_out = own.never_left_out
    return whole


def keep(file: Location, tallies: Iterable[VoteTotals]) -> None:
    """Stores the estimate whole or not at all, and drops those of earlier data."""
    found, buffer = combine(tallies), io.BytesIO()
    np.savez(buffer, shares=found.probabilities, never_left_out=found.never_left_out)
    for folder in file.parent.parent.children():
        if folder != file.parent:
            folder.delete()
    file.write_bytes(buffer.getvalue())


def recall(file: Location) -> tuple[np.ndarray, int]:
    arrays = read_arrays(file)
    return arrays["shares"], int(arrays["never_left_out"])


def _reaches_beyond(job: Job, order: Order, rows: Rows) -> bool:
    return order.every_row and len(rows) < job.source.rows
