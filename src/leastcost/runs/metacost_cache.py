"""MetaCost's estimate for a run's rows: made in blocks, and kept for as long as the data stays the same."""

import io
from dataclasses import asdict

import numpy as np

from leastcost.io.arrays import read_arrays
from leastcost.io.location import Location
from leastcost.learners.base import probabilities, votes
from leastcost.learners.metacost.ensemble import BaggedProbabilities, VoteTotals
from leastcost.runs.run import Run, code_key, digest
from leastcost.training.dataset import Dataset
from leastcost.training.plan import Plan
from leastcost.training.strategies.metacost import tally_block


def cache_file(run: Run, data: Dataset, plan: Plan, whole_input: bool) -> Location:
    """The costs are not in the key, so relabelling at new prices needs no new resamples either."""
    learner = repr((plan.learner, plan.recency))
    settings = [learner, plan.select, asdict(plan.resampling), code_key(), whole_input]
    key = digest(data.X, data.y, data.groups, data.time, data.features.dump(), settings)
    return run.store.work / "estimates" / run.fingerprint / f"{key}.npz"


def tally(run: Run, data: Dataset, plan: Plan, whole_input: bool, block: range) -> VoteTotals:
    """For the `whole_input`, the models also answer for the rows that the data set left out."""
    own, view = tally_block(data, plan, block, keep_models=whole_input)
    if not whole_input:
        return own
    answer, present = probabilities if plan.resampling.p else votes, np.unique(data.y)
    whole, start = VoteTotals(np.zeros((run.source.rows, len(present)), np.int64), own.never_left_out), 0
    for table in run.source.batches(data.features.reads):
        X = view.transform(data.features.transform(table))
        for model in own.models.values():
            whole.add(slice(start, start + len(X)), answer(model, X, present))
        start += len(X)
    whole.totals[data.positions] = own.totals
    return whole


def write(file: Location, estimate: BaggedProbabilities) -> None:
    """Stores the estimate whole or not at all, and drops those of earlier data."""
    np.savez(buffer := io.BytesIO(), p=estimate.probabilities, never_left_out=estimate.never_left_out)
    for folder in file.parent.parent.children():
        if folder != file.parent:
            folder.delete()
    file.write_bytes(buffer.getvalue())


def read(file: Location) -> BaggedProbabilities:
    arrays = read_arrays(file)
    return BaggedProbabilities(arrays["p"], int(arrays["never_left_out"]))
