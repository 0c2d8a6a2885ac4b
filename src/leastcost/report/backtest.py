"""The report of `backtest`."""

import numpy as np

from leastcost.config import Config
from leastcost.report import savings
from leastcost.report.blocks import PAGE, Blocks, Figure, Lines, Report, Section, Table, warnings
from leastcost.report.figures import COLOURS, drawing, running_totals
from leastcost.report.words import against, always, count, money
from leastcost.runs.backtest import BacktestResult

WAYS = ("This loop", "Never retrained", "Always promoted")


def report(result: BacktestResult, config: Config) -> Report:
    steps = result.steps
    costs = np.array([(s.cost, s.never_retrained_cost, s.always_promoted_cost) for s in steps])
    baseline = np.array([[step.constant_cost] for step in steps])
    shares = result.savings, result.never_retrained, result.always_promoted
    deciders = list(zip(WAYS, costs.sum(axis=0).tolist(), shares, strict=True))
    totals = savings.cost_table(deciders, always(result.constant_action), baseline.sum())
    guide = "The total over all steps, where lower is better."
    blocks: Blocks = [
        _gate(result),
        Lines(result.overrides, "Overridden") if result.overrides else None,
        _exploration(result),
        savings.hidden_labels(result.coverage),
        warnings(result.warnings),
        savings.incumbent_section(result.incumbent, WAYS[0]),
        Section("result", "What the decisions cost", guide, [totals]),
        PAGE.only(_trend(result, baseline - costs)),
        _steps(result, baseline - costs),
        PAGE.only(_method(result, config)),
    ]
    return Report(f"Backtest of {result.name}", _headline(result), blocks, result.report)


def _headline(result: BacktestResult) -> str:
    steps, rows = result.steps, savings.spoken_for(sum(step.rows for step in result.steps), result.coverage)
    subject, worth = "retraining", against(result.retraining, "never retraining")
    if result.incumbent:
        subject = f"this loop {savings.against_incumbent(result.incumbent)} Retraining"
    return f"On {rows} from {steps[0].start} to {steps[-1].end}, {subject} {worth}."


def _gate(result: BacktestResult) -> Lines:
    told = "Every retraining was promoted."
    if refused := sum(not step.promoted for step in result.steps):
        retrainings = count(len(result.steps) - 1, "retraining")
        effect = against(result.gate, "always promoting")
        told = f"The gate refused {refused:,} of {retrainings}, which {effect}."
    return Lines([told], "Promotion")


def _exploration(result: BacktestResult) -> Lines | None:
    if (found := result.exploration) is None:
        return None
    net = against(found.gain, "one that never explores")
    spent = f"cost {money(found.spent)}" if found.spent >= 0 else f"gained {money(-found.spent)}"
    told = f"Exploring {count(found.rows, 'row')} {spent} on those rows. In all, the loop {net}."
    return Lines([told], "Exploration")


def _trend(result: BacktestResult, saved: np.ndarray) -> Section:
    refused = [not step.promoted for step in result.steps]
    draw = drawing(running_totals, "Step", saved, refused)
    legend = [*zip(COLOURS, WAYS, strict=False)] + [("cross", "Not promoted")] * any(refused)
    guide = "The running total against the baseline: the one action that was cheapest over all steps."
    return Section("trend", "Money saved, step by step", guide, [Figure("Money saved so far", draw, legend)])


def _steps(result: BacktestResult, saved: np.ndarray) -> Section:
    rows = []
    for step, ways in zip(result.steps, saved.tolist(), strict=True):
        champion = step.version if step.promoted else f"{step.version} stays"
        rows.append((f"{step.number}: {step.start}", champion, f"{step.rows:,}", *map(money, ways)))
    table = Table(["Step", "Champion", "Rows", "Loop saved", *WAYS[1:]], rows, text_columns=2, most=len(rows))
    refusals = [f"Step {step.number}: {step.reason}" for step in result.steps if not step.promoted]
    guide = (
        "Each retrains on the rows that were known, and the champion then decides the next rows. "
        "Money is what each way saved against the baseline."
    )
    return Section("steps", "The steps", guide, [table, Lines(refusals, most=len(refusals))])


def _method(result: BacktestResult, config: Config) -> Section:
    facts = [
        f"Strategy: {config.strategy}.",
        f"Learner: {config.learner if isinstance(config.learner, str) else config.learner.name}.",
        f"Maturity: {config.data.maturity or 'none, so each label counts as known at once'}.",
        f"Window: {config.data.window or 'none, so all earlier rows'}.",
    ]
    if config.reveals:
        actions = " or ".join(f'"{action}"' for action in config.reveals)
        facts.append(
            f'After the start, labels are seen only where the loop chose {actions}, also by "{WAYS[2]}".'
        )
    period = "step" if config.capacity_per == "batch" else config.capacity_per
    for action, limit in (config.capacity or {}).items():
        facts.append(f'Capacity of "{action}": at most {limit} of a {period}.')
    facts += [f"Budget: {money(config.money)} a {period}."] * bool(config.budget)
    guide = "Every step trains and promotes as the train flow does, and sees no row before its time."
    return Section("method", "How this was measured", guide, [Lines(facts), Lines(result.notes)])
