"""The tasks of the backtest flow."""

from collections.abc import Callable
from functools import partial

from leastcost.checks.report import CheckReport
from leastcost.checks.training_data import run_checks
from leastcost.report import backtest
from leastcost.report.render import html
from leastcost.runs.backtest import BacktestResult, BacktestRun
from leastcost.runs.inputs import load_training_data, plans_of
from leastcost.tasks.artifacts import publish
from leastcost.tasks.data import make_histories
from leastcost.tasks.runtime import say, step
from leastcost.training.backtest import Backtest, Retrained
from leastcost.training.evaluation.replay import Replay


@step("check history", retry=True)
def check_history(run: BacktestRun) -> CheckReport:
    say("Checking %s rows.", f"{run.source.rows:,}")
    checks = run_checks(run.source, run.config)
    checks.raise_if_failed()
    return checks


@step("load history", retry=True)
def load_history(run: BacktestRun, checks: CheckReport) -> tuple[Backtest, list[str], list[str]]:
    """The rows stay in memory, since every step reads them."""
    if run.config.data.entities and not run.source.histories:
        # Which labels the replay hides is not known beforehand, so under `reveals` no history may count any.
        make_histories(run, {} if run.config.reveals else checks.counts)
    loaded = load_training_data(run.config, run.source, checks)
    if run.config.data.entities and run.config.reveals:
        loaded.notes.append("Under `reveals`, the replay's histories count rows and amounts, but no labels.")
    if run.config.data.action and run.config.explore:
        loaded.notes.append(
            "The replay does not explore: each step learns from the actions that were really taken."
        )
    history = Backtest(
        loaded.data, loaded.frame, run.config, plans_of(run.config), run.labels_of(loaded.data)
    )
    return history, loaded.notes, loaded.warnings


def replay(run: BacktestRun, history: Backtest) -> Replay:
    periods = history.periods(run.steps, run.start)
    return history.run(periods, partial(retrain, run, len(periods)))


@step("retrain ({number})", retry=True)
def retrain(run: BacktestRun, steps: int, number: int, work: Callable[[], Retrained]) -> Retrained:
    earlier = run.recall(number)
    model, findings = earlier or run.keep(number, work)
    verdict = "promoted" if findings.promotion.promoted else "not promoted"
    position = (
        f"{number} of {steps}" if number <= steps else f"{number - steps} of {steps}, without exploring"
    )
    say("Step %s: %s%s.", position, verdict, ", as an earlier run found" if earlier else "")
    return model, findings


@step("report", retry=True)
def report(run: BacktestRun, found: Replay, notes: list[str], warnings: list[str]) -> BacktestResult:
    result = BacktestResult(
        **dict(found),
        name=run.config.name,
        report=str(run.report),
        overrides=run.overrides,
        notes=notes,
        warnings=warnings,
    )
    built = backtest.report(result, run.config)
    run.report.write_bytes(html.render(built).encode())
    publish(run.config, "backtest", built)
    return result
