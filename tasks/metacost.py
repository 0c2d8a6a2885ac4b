"""MetaCost's relabelling, and the relabelled data as an output of its own."""

from contextlib import AbstractContextManager

from leastcost.data.location import Location
from leastcost.learners.metacost.ensemble import VoteTotals, blocks
from leastcost.report import relabels
from leastcost.scoring.output import Output
from leastcost.tasks.artifacts import publish
from leastcost.tasks.runtime import say, spread, step
from leastcost.training import estimates
from leastcost.training.estimates import Order
from leastcost.training.job import ALL, Job
from leastcost.training.money import decide
from leastcost.training.relabelled import relabel_counts, relabelled, write_tables
from leastcost.training.relabelling import cautions, true_shares
from leastcost.training.results import Guide, Loaded, RelabelResult


def run_metacost(job: Job, order: Order) -> Guide:
    """With Dask, each block of resamples is a task on a worker. Otherwise one task does them all."""
    shared_out = job.config.dask and not estimates.cache_file(job, order, job.rows(order.part)).exists()
    calls = [(job, order, block.start, block.stop) for block in blocks(order.plan.resampling)]
    return relabel_rows(job, order, spread(job.config, fit_resamples, calls if shared_out else []))


@step("fit resamples ({start} to {stop})", retry=True)
def fit_resamples(job: Job, order: Order, start: int, stop: int) -> tuple[str, int]:
    tally = estimates.count(job, order, job.rows(order.part), range(start, stop))
    return job.save(f"tally {order.part} {start}", totals=tally.totals), tally.never_left_out


@step("relabel with MetaCost ({order.part})", retry=True)
def relabel_rows(job: Job, order: Order, tallied: list[tuple[str, int]]) -> Guide:
    rows, resamples = job.rows(order.part), order.plan.resampling.n_estimators
    file = estimates.cache_file(job, order, rows)
    if tallied:
        estimates.keep(file, (VoteTotals(job.load(name)["totals"], "", never) for name, never in tallied))
    elif file.exists():
        say("Reusing the earlier relabelling of %s.", order.part)
    else:
        say("Relabelling %s from %d resamples.", order.part, resamples)
        estimates.keep(file, [estimates.count(job, order, rows, range(resamples))])
    shares, never_left_out = estimates.recall(file)
    p = true_shares(rows, shares)
    labels = decide(rows, p if len(p) == len(rows) else p[rows.positions])
    return Guide(
        job.save(f"labels of {order.part}", labels=labels, probabilities=p),
        relabelled=relabel_counts(rows, labels),
        warnings=cautions(rows, order.plan, labels, never_left_out),
    )


@step("write relabelled data", retry=True)
def write_relabelled(job: Job, loaded: Loaded, guide: Guide, output: Output) -> RelabelResult:
    p, table, parts = job.load(guide.name)["probabilities"], job.rows(ALL).table, job.source.parts()
    for number, part in enumerate(parts):
        here, p = p[: part.rows], p[part.rows :]
        if not output.part(number).exists():
            write_tables(output.part(number), relabelled(part.batches(), here, table))
    result = RelabelResult(
        name=job.config.name,
        output=str(output.location),
        rows=job.source.rows,
        relabelled=guide.relabelled or {},
        warnings=[*loaded.notes, *loaded.warnings, *guide.warnings],
    )
    output.commit(len(parts), result.model_dump(mode="json"))
    publish(job.config.name, "relabelling", relabels.markdown(result))
    return result


def open_output(job: Job, path: str, overwrite: bool) -> AbstractContextManager[Output]:
    inputs = [file.location for file in job.source.files]
    keep_clear = {"its input": [job.source.location, *inputs], "the store": [job.store.location]}
    return Output.open(Location.of(path), {"data or config": job.key}, keep_clear, overwrite)
