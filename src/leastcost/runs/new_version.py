"""Putting a finished training into the store, and finding one that is already there."""

import io
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from leastcost.checks.report import CheckReport
from leastcost.config.monotone import in_words
from leastcost.errors import StoreError
from leastcost.learners.weights import mean_by_class
from leastcost.metrics.segments import OTHER, SegmentTable
from leastcost.policy.demand import DEMAND, Demand
from leastcost.policy.description import describe
from leastcost.policy.limits import slots
from leastcost.reference import movement
from leastcost.reference.profile import REFERENCE, Reference
from leastcost.runs.champion import trained_keys
from leastcost.runs.exports import relabel_counts, relabelled, weight_tables, write_tables
from leastcost.runs.results import CHECKS, TRAINED_KEYS, evaluation_of
from leastcost.runs.run import Run
from leastcost.store.version import Content
from leastcost.store.versions import Provenance, Version
from leastcost.training.dataset import Dataset
from leastcost.training.evaluation.diagnostics import diagnose
from leastcost.training.evaluation.effects import measure_budgets, measure_effects
from leastcost.training.evaluation.outcome import Decisions, decisions_of, measure
from leastcost.training.evaluation.records import (
    EVALUATION,
    BudgetCurve,
    Constraint,
    Diagnostics,
    Effects,
    Evaluation,
    HistoryUse,
    HoldoutResult,
    Promotion,
)
from leastcost.training.evaluation.segments import by_segment
from leastcost.training.fit import Fit
from leastcost.training.leaks import gives_the_class_away
from leastcost.training.policy import BATCHES_A_PERIOD
from leastcost.training.promotion import doubt
from leastcost.training.selection import Selection
from leastcost.training.workspace import Handle

# The share of the holdout's cost that a refit has to save, out of fold, to be called a different model.
CONCEPT_CHANGE = 0.25


@dataclass(frozen=True)
class Splits:
    """`description` says how the holdout was drawn. `population` is `all` with the unlabelled rows."""

    population: Handle[Dataset]
    all: Handle[Dataset]
    training: Handle[Dataset]
    holdout: Handle[Dataset]
    description: str
    checks: CheckReport
    notes: list[str]
    warnings: list[str]


@dataclass(frozen=True)
class Measured:
    """The challenger on the holdout."""

    decisions: Handle[Decisions]
    outcome: HoldoutResult
    diagnostics: Diagnostics
    segments: list[SegmentTable]
    monotone: Constraint | None
    effects: Effects | None
    budget: BudgetCurve | None


def measure_challenger(run: Run, holdout: Dataset, challenger: Fit, blind: Fit, free: Fit | None) -> Measured:
    """`free` is the challenger without its `monotone`."""
    config, predictor = run.config, challenger.model.predictor
    decisions, segments, constraint = decisions_of(predictor, holdout), [], None
    outcome = measure(holdout, decisions, blind.model.predictor, config.seed)
    if config.data.segments:
        columns = pa.concat_tables(run.batches(holdout, config.data.segments))
        segments = by_segment(holdout, decisions, columns, outcome.constant_action)
    if free and config.monotone:
        rows = holdout.with_forecast(decisions.probabilities)
        theirs = decisions_of(free.model.predictor, holdout)
        gain = rows.evidence.gain(decisions.actions, theirs.actions, rows.groups, config.seed)
        constraint = Constraint(directions=in_words(config.monotone), gain=gain)
    diagnostics = diagnose(holdout, predictor, decisions, config.seed)
    return Measured(
        Handle(run.workspace, decisions),
        outcome,
        diagnostics,
        segments,
        constraint,
        measure_effects(holdout, decisions, config.seed),
        measure_budgets(holdout, decisions, config.seed),
    )


def already_trained(run: Run) -> Version | None:
    """The newest usable version that the same data, config and code made."""
    key = run.key
    for version in reversed(run.store.versions()):
        if version.manifest.run_key == key:
            with suppress(StoreError):
                version.verify()
                version.model()
                waits = evaluation_of(version).promotion.suspect and version.name != run.store.current_name()
                return None if waits and run.log.head.newest > version.manifest.logged else version
    return None


def promote_if_due(run: Run, version: Version) -> None:
    """Also finishes the work of a run that was killed between storing and promoting."""
    promotion, history = evaluation_of(version).promotion, run.store.history()
    never_current = all(entry.version != version.name for entry in history)
    is_newest = all(entry.at <= version.manifest.created for entry in history)
    if promotion.promoted and never_current and is_newest:
        run.store.promote(version.name, promotion.reason)


def summarise(
    run: Run,
    splits: Splits,
    selection: Selection,
    measured: Measured,
    promotion: Promotion,
    final: Handle[Fit],
    histories: HistoryUse | None = None,
) -> Evaluation:
    data, holdout, fit = splits.all.load(), splits.holdout.load(), final.load()
    weights, labels, route = fit.prepared.weights, fit.prepared.labels, fit.model.predictor.route
    means = [] if weights is None else mean_by_class(weights, data.y, len(data.classes)).tolist()
    notes = ["The stored model was refitted on all rows, the holdout included.", *splits.notes]
    if data.period is not None:
        notes.append(
            f"Each {data.per} of the holdout was decided in order, in up to {BATCHES_A_PERIOD} batches. "
            "The strategies' costs, the threshold curve and the wrong costs take it as one batch."
        )
    elif data.capacity:
        notes.append("The holdout counts as one batch for its limits.")
    if measured.outcome.coverage and data.taken is None:
        notes.append(
            "The confusion matrix, the rankings and the strategies' costs speak for labelled rows only."
        )
    doubts = [doubt(measured.outcome) if promotion.against is None else ""]
    if run.config.data.time and promotion.promoted and fit.out_of_fold is not None and data.taken is None:
        refit = fit.out_of_fold[np.isin(np.asarray(data.positions), np.asarray(holdout.positions))]
        before = measured.decisions.load().actions[holdout.has_label]
        doubts.append(_concept_change(holdout.labelled, before, refit, run.config.seed, promotion.against))
    pooled = [
        f"No value of the segment {table.column!r} has enough holdout rows to be shown. Put it into bands."
        for table in measured.segments
        if [segment.name for segment in table.segments] == [OTHER]
    ]
    return Evaluation(
        name=run.config.name,
        strategy=selection.plan.strategy,
        learner=selection.plan.learner_name,
        classes=list(data.table.classes),
        actions=list(data.table.actions),
        class_counts=splits.checks.counts,
        costs=describe(data.table, holdout.costs, not run.config.data.action),
        mean_costs=holdout.mean_costs.tolist(),
        capacity=run.config.capacity or {},
        split=splits.description,
        outcome=measured.outcome,
        comparison=selection.candidates if len(selection.candidates) > 1 else [],
        diagnostics=measured.diagnostics,
        promotion=promotion,
        class_weights=dict(zip(data.table.classes, means, strict=False)) or None,
        weight_route=None if route == "none" else route,
        relabelled=None if labels is None else relabel_counts(data, labels),
        notes=notes,
        recency=selection.recency,
        capacity_per=run.config.capacity_per,
        monotone=measured.monotone,
        segments=measured.segments,
        suspect=_suspect(data, measured) if promotion.against is None else "",
        overrides=run.overrides,
        histories=histories,
        effects=measured.effects,
        budget=measured.budget,
        warnings=[*filter(None, doubts), *splits.warnings, *fit.prepared.warnings, *pooled],
    )


def _suspect(data: Dataset, measured: Measured) -> str:
    """A first version has no champion and no decisions to show a leak, so it can only name a candidate."""
    name, lost = next(iter(measured.diagnostics.importance.items()))
    hangs_on_it = 0 < measured.outcome.over_constant.money / 2 < lost
    return name if hangs_on_it and name in data.features.given and gives_the_class_away(data, name) else ""


def _concept_change(
    holdout: Dataset, before: np.ndarray, refit: np.ndarray, seed: int, replaced: str | None
) -> str:
    """A warning, if the newest rows taught the refit something that the older ones contradict."""
    holdout, before, refit = holdout.take(refit >= 0), before[refit >= 0], refit[refit >= 0]
    if not len(holdout):
        return ""
    saved = holdout.evidence.gain(refit, before, holdout.groups, seed)
    if saved.low <= CONCEPT_CHANGE * np.abs(holdout.evidence.cost(before)).sum():
        return ""
    back = f" `leastcost models rollback` goes back to {replaced}." if replaced else ""
    return (
        "The stored model, which also learned from the held-out rows, decides those far better than one that "
        "knew only the older rows. What predicts the class has moved, or the newest rows were recorded "
        f"otherwise. Unless you expect that, look at them.{back}"
    )


def add_version(
    run: Run, splits: Splits, measured: Measured, evaluation: Evaluation, fit: Fit, more: dict[str, Content]
) -> Version:
    data, holdout, decisions = splits.all.load(), splits.holdout.load(), measured.decisions.load()
    frame, checks, keys = run.frame(holdout, data.features.reads), splits.checks, run.config.data
    p, actions = decisions.probabilities, decisions.actions
    reference = Reference.build(fit.model, frame, holdout.y, holdout.sample_weight, p, actions, holdout.costs)
    if keys.time:
        reference = _with_movement(run, reference, fit, splits.population.load())
    row_keys, seen_all = trained_keys(run, splits.population.load(), checks.rows)
    np.save(seen := io.BytesIO(), row_keys)
    files: dict[str, Content] = {
        CHECKS: checks.model_dump_json(indent=2).encode(),
        EVALUATION: evaluation.model_dump_json().encode(),
        REFERENCE: reference.model_dump_json().encode(),
        TRAINED_KEYS: seen.getvalue(),
        **more,
    }
    if holdout.period is not None:
        files[DEMAND] = _demand(run, splits.population.load(), holdout, decisions).dump()
    if fit.prepared.probabilities is not None:
        tables = relabelled(run.batches(data), fit.prepared.probabilities, data.table)
        files["relabelled.parquet"] = write_tables(run.workspace / "relabelled.parquet", tables)
    elif fit.prepared.weights is not None:
        batches = run.batches(data, [*filter(None, [keys.id]), keys.label])
        tables = weight_tables(batches, data, fit.prepared.weights)
        files["weights.parquet"] = write_tables(run.workspace / "weights.parquet", tables)
    provenance = Provenance(
        config=run.config.without_credentials(),
        run_key=run.key,
        data_fingerprint=run.fingerprint,
        rows=len(data),
        trained_on=f"{len(data):,} of the data's {checks.rows:,} rows, the holdout included",
        strategy=evaluation.strategy,
        learner=evaluation.learner,
        savings=evaluation.outcome.savings,
        id_column=keys.id,
        class_counts=checks.counts,
        seen_all=seen_all,
        snapshots=run.source.snapshots,
        overridden=run.overridden,
        logged=run.log.head.newest,
    )
    return run.store.add(fit.model, files, provenance)


def _with_movement(run: Run, reference: Reference, fit: Fit, population: Dataset) -> Reference:
    drawn = np.random.default_rng(0).permutation(len(population))[: movement.MOST_ROWS]
    rows = population.take(np.sort(drawn))
    frame, time = run.frame(rows, population.features.reads), np.asarray(rows.time)
    reference = reference.anchored()
    found = movement.measure(reference, fit.model, frame, rows.y, rows.sample_weight, rows.costs, time)
    return reference.model_copy(update={"movement": found})


def _demand(run: Run, population: Dataset, holdout: Dataset, decisions: Decisions) -> Demand:
    time, table = str(run.config.data.time), holdout.table
    spends = [name for formula in run.config.spend_formulas() for name in formula.columns]
    rows = pa.concat_tables(run.batches(holdout, list(dict.fromkeys([*table.columns, *spends, time]))))
    limited = list(slots(holdout.capacity, table.actions, rows=0))
    p = np.asarray(decisions.probabilities)
    return Demand.learn(population.volumes, rows, p, holdout.costs, holdout.sample_weight, limited)
