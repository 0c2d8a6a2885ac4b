"""find model → check schema → decide, part by part → commit the output and its log → summary"""

from typing import Annotated

from pydantic import Field

from leastcost.config import load_config
from leastcost.decision_log.outputs import BatchSummary
from leastcost.errors import LeastcostError
from leastcost.flows.definition import leastcost_flow
from leastcost.flows.parameters import ConfigPath, Constants, Overwrite, Place, Rows, Typed, overrides
from leastcost.io.frames import staged
from leastcost.io.location import Location
from leastcost.io.source import Source
from leastcost.io.tables.formats import read_table
from leastcost.io.tables.snapshot import Snapshot
from leastcost.runs.registry import mirror
from leastcost.scoring.batch import Batch
from leastcost.scoring.places import frame_output, places
from leastcost.scoring.run import ScoringRun
from leastcost.scoring.scheduled.appended import Appended
from leastcost.scoring.scheduled.arrivals import Arrival, raise_faults, sole_run
from leastcost.scoring.summary import ScoreResult
from leastcost.store.versions import Store
from leastcost.tasks import score as tasks
from leastcost.tasks.histories import share_shards
from leastcost.tasks.runtime import entered, retried, say_idle, spread, warn

Input = Annotated[
    Rows, Field(description="Parquet file, folder, glob or URI. Empty: what is new under score.input.")
]
Output = Annotated[
    Place,
    Field(description="Folder or URI for the decisions, needed with an input. With neither: score.output."),
]
VersionName = Annotated[Typed, Field(description="A stored version, such as v3. Empty: the current one.")]
DryRun = Annotated[bool, Field(description="Write the output, but take no slots and count nowhere.")]


@leastcost_flow("leastcost-score")
def score(
    config: ConfigPath,
    input: Input = "",
    output: Output = "",
    version: VersionName = "",
    overwrite: Overwrite = False,
    constants: Constants = {},  # noqa: B006
    dry_run: DryRun = False,
) -> ScoreResult:
    """Decide each row at the lowest expected cost, under the config's costs as they are now."""
    settings = load_config(config, overrides(constants=constants))
    written = load_config(config) if constants else settings
    options = settings, version, settings.constants != written.constants, dry_run
    if not isinstance(input, str):
        run = tasks.find_model(*options)
        with entered(lambda: staged(input, Store.of(settings).frames)) as rows:
            target = frame_output(run, rows, output)
            result = tasks.summarise(run, target, [_score_batch(run, rows, target, overwrite)])
    elif input:
        (source, target), run = places(settings, input, output), tasks.find_model(*options)
        result = tasks.summarise(run, target, [_score_batch(run, source, target, overwrite)])
    else:
        source, target = places(settings, input, output)
        run = retried(lambda: ScoringRun.find(*options, target))
        with entered(lambda: sole_run(run, source, target)):
            if snapshot := retried(lambda: read_table(source)):
                result = _score_appended(run, source, snapshot, target)
            else:
                result = _score_arrivals(run, source, target, overwrite)
    if not result.batches:
        say_idle("Nothing is new. The last decisions are in %s.", result.output)
    elif not dry_run:
        for warning in mirror(written):
            warn(warning)
    return result


def _score_batch(
    run: ScoringRun, input: Location | Arrival | Source, to: Location, overwrite: bool
) -> BatchSummary:
    source, arrived = tasks.check_schema(run, input)
    with entered(lambda: Batch.open(run, source, to, overwrite, share_shards(run.config))) as batch:
        parts = [
            (part, f"{part.number + 1} of {len(batch.parts)}") for part in retried(batch.undecided_parts)
        ]
        spread(run.config, tasks.decide_part, parts)
        return tasks.commit_output(batch, arrived)


def _score_appended(run: ScoringRun, table: Location, snapshot: Snapshot, output: Location) -> ScoreResult:
    appended = retried(lambda: Appended.find(run, table, snapshot, output))
    batches = [_score_batch(run, appended.rows, appended.output, False)] if appended.rows else []
    retried(appended.remember)
    return (tasks.summarise if batches else tasks.result_of)(run, output, [*batches], appended.decided)


def _score_arrivals(run: ScoringRun, input: Location, output: Location, overwrite: bool) -> ScoreResult:
    arrivals = tasks.find_arrivals(input, output, overwrite)
    if not (arrivals.pending or arrivals.faults):
        return tasks.result_of(run, output, [], arrivals.decided)
    outcomes: list[BatchSummary | LeastcostError] = []
    groups = arrivals.groups
    for number, group in enumerate(groups, 1):
        try:
            if (first := group[0]).is_large:
                outcomes.append(_score_batch(run, first, first.output, first.overwrite))
            else:
                outcomes += tasks.decide_small_batches(run, group, f"{number} of {len(groups)}")
        except LeastcostError as fault:
            outcomes.append(fault)
    outcomes += arrivals.faults
    result = tasks.summarise(run, output, outcomes, arrivals.decided)
    raise_faults(outcomes)
    return result
