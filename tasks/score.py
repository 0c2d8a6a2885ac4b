"""The tasks of the score flow."""

from prefect import get_run_logger

from leastcost.config import Config
from leastcost.decision_log.outputs import ArrivedFile, BatchSummary
from leastcost.errors import LeastcostError, can_pass
from leastcost.io.location import Location
from leastcost.io.source import Source
from leastcost.policy.description import describe
from leastcost.report import scoring
from leastcost.report.words import count
from leastcost.scoring.batch import Batch
from leastcost.scoring.part import Part
from leastcost.scoring.run import ScoringRun
from leastcost.scoring.scheduled.arrivals import Arrival, Arrivals
from leastcost.scoring.summary import ScoreResult
from leastcost.store.versions import Store
from leastcost.tasks.artifacts import publish, publish_status
from leastcost.tasks.assets import record_decisions
from leastcost.tasks.runtime import retried, say, step, warn


@step("find model", retry=True)
def find_model(config: Config, version: str, other_constants: bool, dry_run: bool) -> ScoringRun:
    run = ScoringRun.find(config, version, other_constants, dry_run)
    say("Scoring with %s %s.", config.name, run.version.name)
    return run


def find_arrivals(input: Location, output: Location, overwrite: bool) -> Arrivals:
    """Not a task, since most scheduled runs find nothing, and Prefect would keep each task run."""
    arrivals = retried(lambda: Arrivals.find(input, output, overwrite), lambda found: found.faults)
    if arrivals.pending:
        say("Found %s under %s.", count(len(arrivals.pending), "new batch", "new batches"), input)
    for warning in arrivals.warnings:
        warn(warning)
    return arrivals


@step("check schema", retry=True)
def check_schema(
    run: ScoringRun, input: Location | Arrival | Source
) -> tuple[Source, dict[str, ArrivedFile]]:
    input = Source.open(input) if isinstance(input, Location) else input
    source, arrived = input.open() if isinstance(input, Arrival) else (input, {})
    source = run.checked(source)
    say("%s has %s in %s.", source.title, count(source.rows, "row"), count(len(source.files), "file"))
    return source, arrived


@step("decide part ({position})", retry=True)
def decide_part(part: Part, position: str) -> None:
    part.decide()
    say("Decided part %s: %s.", position, count(part.source.rows, "row"))


@step("decide small batches ({position})")
def decide_small_batches(
    run: ScoringRun, arrivals: list[Arrival], position: str
) -> list[BatchSummary | LeastcostError]:
    outcomes: dict[Arrival, BatchSummary | LeastcostError] = {}

    def attempt() -> list[BatchSummary | LeastcostError]:
        for arrival in arrivals:
            if arrival not in outcomes or can_pass(outcomes[arrival]):
                outcomes[arrival] = arrival.score(run)
        return list(outcomes.values())

    finished = retried(attempt, lambda results: results)
    say("Finished group %s: %s.", position, count(len(arrivals), "batch", "batches"))
    return finished


@step("commit output", retry=True)
def commit_output(batch: Batch, arrived: dict[str, ArrivedFile]) -> BatchSummary:
    if batch.run.config.limits and not batch.output.finished:
        say("Sharing out the limits over %s.", count(batch.source.rows, "row"))
    return batch.commit(arrived)


@step("summary")
def summarise(
    run: ScoringRun,
    output: Location,
    outcomes: list[BatchSummary | LeastcostError],
    decided_before: int = 0,
) -> ScoreResult:
    batches = [outcome for outcome in outcomes if isinstance(outcome, BatchSummary)]
    faults = [str(outcome) for outcome in outcomes if isinstance(outcome, LeastcostError)]
    result = result_of(run, output, batches, decided_before)
    for warning in result.warnings:
        get_run_logger().warning("%s", warning)
    publish(
        run.config,
        "decisions",
        scoring.report(
            result, faults, describe(run.decider.costs, break_even=not run.decider.model.by_action)
        ),
    )
    if fresh := [batch for batch in batches if not (batch.reused or run.dry_run)]:
        record_decisions(Store.of(run.config), run.version, output, fresh)
        publish_status(run.config)
    return result


def result_of(
    run: ScoringRun, output: Location, batches: list[BatchSummary], decided_before: int
) -> ScoreResult:
    result = ScoreResult.of(run.config.name, run.version.name, output, batches, decided_before)
    smallest = min((batch.rows for batch in batches if batch.rows), default=0)
    theirs = list(dict.fromkeys(warning for batch in batches for warning in batch.warnings))
    warnings = run.warnings + run.decider.slot_warnings(smallest) + theirs
    return result.model_copy(update={"warnings": warnings, "dry_run": run.dry_run})
