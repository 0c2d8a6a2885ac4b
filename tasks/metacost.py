"""MetaCost's relabelling, and the relabelled data as an output of its own."""

from contextlib import AbstractContextManager
from dataclasses import replace

import numpy as np

from leastcost.config.environment import expand
from leastcost.io.location import Location
from leastcost.io.output import Output
from leastcost.learners.metacost.ensemble import VoteTotals, blocks, combine
from leastcost.report import relabelling
from leastcost.runs import metacost_cache as cache
from leastcost.runs.exports import relabel_counts, relabelled, write_tables
from leastcost.runs.results import RelabelResult
from leastcost.runs.run import Run
from leastcost.scoring.places import protected
from leastcost.tasks.artifacts import publish
from leastcost.tasks.runtime import say, spread, step
from leastcost.training.dataset import Dataset
from leastcost.training.fit import Prepared
from leastcost.training.plan import Plan
from leastcost.training.strategies.metacost import relabel
from leastcost.training.workspace import Handle


def run_metacost(run: Run, data: Handle[Dataset], plan: Plan, whole_input: bool = False) -> Handle[Prepared]:
    """With Dask, each block of resamples is a task on a worker. Otherwise one task does them all."""
    whole_input = whole_input and len(data.load()) < run.source.rows
    shared_out = run.config.dask and not cache.cache_file(run, data.load(), plan, whole_input).exists()
    calls = [(run, data, plan, whole_input, block) for block in blocks(plan.resampling) if shared_out]
    return relabel_rows(run, data, plan, whole_input, spread(run.config, fit_resamples, calls))


@step("fit resamples ({block.start} to {block.stop})", retry=True)
def fit_resamples(run: Run, data: Handle[Dataset], plan: Plan, whole_input: bool, block: range) -> Handle:
    return Handle(run.workspace, replace(cache.tally(run, data.load(), plan, whole_input, block), models={}))


@step("relabel with MetaCost ({data.name})", retry=True)
def relabel_rows(
    run: Run, data: Handle[Dataset], plan: Plan, whole_input: bool, tallied: list[Handle[VoteTotals]]
) -> Handle[Prepared]:
    rows, resamples = data.load(), plan.resampling.n_estimators
    file = cache.cache_file(run, rows, plan, whole_input)
    if tallied:
        cache.write(file, combine(block.load() for block in tallied))
    elif file.exists():
        say("Reusing the earlier relabelling of %s.", data.name)
    else:
        say("Relabelling %s from %d resamples.", data.name, resamples)
        cache.write(file, combine([cache.tally(run, rows, plan, whole_input, range(resamples))]))
    return Handle(run.workspace, relabel(rows, plan, cache.read(file)))


@step("write relabelled data", retry=True)
def write_relabelled(
    run: Run, data: Handle[Dataset], labels: Handle[Prepared], warnings: list[str], output: Output
) -> RelabelResult:
    rows, prepared, parts = data.load(), labels.load(), run.source.parts()
    p = np.asarray(prepared.probabilities)
    for number, part in enumerate(parts):
        here, p = p[: part.rows], p[part.rows :]
        if not output.part(number).exists():
            write_tables(output.part(number), relabelled(part.batches(), here, rows.table))
    result = RelabelResult(
        name=run.config.name,
        output=str(output.location),
        rows=run.source.rows,
        relabelled=relabel_counts(rows, np.asarray(prepared.labels)),
        warnings=[*warnings, *prepared.warnings],
    )
    output.commit(output.record(len(parts), result.model_dump(mode="json")))
    publish(run.config, "relabelling", relabelling.report(result))
    return result


def show_earlier(run: Run, result: RelabelResult) -> RelabelResult:
    say("%s already holds this relabelling.", result.output)
    publish(run.config, "relabelling", relabelling.report(result, repeated=True))
    return result


def open_output(run: Run, path: str, overwrite: bool) -> AbstractContextManager[Output]:
    inputs = [file.location for file in run.source.files]
    keep_clear = {"its input": [run.source.location, *inputs], **protected(run.config)}
    return Output.open(Location.of(expand(path)), {"data or config": run.input_key}, keep_clear, overwrite)
