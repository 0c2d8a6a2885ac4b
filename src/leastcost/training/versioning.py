"""Putting a finished training into the store, and finding one that is already there."""

import io
from contextlib import suppress
from typing import Any

import numpy as np

from leastcost.costs.description import describe
from leastcost.data.check_report import CheckReport
from leastcost.data.location import redact
from leastcost.errors import StoreError
from leastcost.reference.profile import REFERENCE, Reference
from leastcost.store.version import Content
from leastcost.store.versions import Provenance, Version
from leastcost.training.evaluation import EVALUATION, Candidate, Evaluation, Promotion
from leastcost.training.fitting import as_model
from leastcost.training.job import ALL, HELD_OUT, Job
from leastcost.training.money import gain, paid
from leastcost.training.promotion import useless
from leastcost.training.relabelled import relabelled, weight_tables, write_tables
from leastcost.training.results import (
    CHECKS,
    SEEN,
    Fitted,
    Loaded,
    Measured,
    evaluation_of,
)
from leastcost.training.rows import Rows

# The share of the held-out cost that a refit has to save, out of fold, to be called a different model.
TURNED = 0.25


def already_trained(job: Job) -> Version | None:
    """The newest usable version that the same data and config made."""
    key = job.key
    for version in reversed(job.store.versions()):
        if version.manifest.run_key == key:
            with suppress(StoreError):
                version.verify()
                version.model()
                return version
    return None


def promote_if_due(job: Job, version: Version) -> None:
    """Also finishes the work of a run that was killed between storing and promoting."""
    promotion, history = evaluation_of(version).promotion, job.store.history()
    never_current = all(entry.version != version.name for entry in history)
    if (
        promotion.promoted
        and never_current
        and all(entry.at <= version.manifest.created for entry in history)
    ):
        job.store.promote(version.name, promotion.reason)


def summarise(
    job: Job,
    checks: CheckReport,
    loaded: Loaded,
    comparison: list[Candidate],
    measured: Measured,
    promotion: Promotion,
    final: Fitted,
) -> Evaluation:
    rows, guide, route = job.rows(HELD_OUT), final.guide, job.predictor(final.name).route
    notes = ["The stored model was refitted on all rows, the held-out ones included.", *loaded.notes]
    if job.config.capacity:
        notes.append("The held-out rows count as one batch for `capacity`.")
    doubts = [useless(measured.outcome) if promotion.against is None else "", _turned(job, rows, final)]
    return Evaluation(
        name=job.config.name,
        strategy=final.plan.strategy,
        learner=final.plan.learner_name,
        classes=list(rows.table.classes),
        actions=list(rows.table.actions),
        class_counts=checks.counts,
        costs=describe(rows.table, rows.costs),
        mean_costs=rows.mean_costs.tolist(),
        capacity=job.config.capacity or {},
        split=loaded.split,
        outcome=measured.outcome,
        comparison=comparison,
        diagnostics=measured.diagnostics,
        promotion=promotion,
        class_weights=guide.class_weights if guide else None,
        weight_route=None if route == "none" else route,
        relabelled=guide.relabelled if guide else None,
        notes=notes,
        warnings=[*filter(None, doubts), *loaded.warnings, *(guide.warnings if guide else ())],
    )


def _turned(job: Job, held: Rows, final: Fitted) -> str:
    """A warning, if the newest rows taught the refit something that the older ones contradict."""
    if not (job.config.data.time and final.plan.has_probabilities):
        return ""
    positions = job.load(ALL)["positions"]
    refit = job.load(final.name)["actions"][np.isin(positions, np.asarray(held.positions))]
    judged = paid(held, job.load("decided")["actions"])
    if gain(paid(held, refit), judged, held.groups, job.config.seed).low <= TURNED * np.abs(judged).sum():
        return ""
    return (
        "The newest rows follow other rules than the older ones, and the stored model has learned them. "
        "If nothing has really changed, their labels are wrong: look at them, and roll back."
    )


def add_version(
    job: Job, checks: CheckReport, evaluation: Evaluation, final: Fitted, more: dict[str, Content]
) -> Version:
    rows, held, decided = job.rows(ALL), job.rows(HELD_OUT), job.load("decided")
    model = as_model(rows, final.plan, job.predictor(final.name))
    frame = job.frame(held, model.features.columns)
    reference = Reference.build(
        model, frame, held.y, held.worth, decided.get("probabilities"), decided["actions"], held.costs
    )
    seen = io.BytesIO()
    np.save(seen, job.load("seen")["keys"])
    files: dict[str, Content] = {
        CHECKS: checks.model_dump_json(indent=2).encode(),
        EVALUATION: evaluation.model_dump_json().encode(),
        REFERENCE: reference.model_dump_json().encode(),
        SEEN: seen.getvalue(),
        **more,
    }
    guidance, data = job.load(final.guide.name) if final.guide else {}, job.config.data
    if "labels" in guidance:
        tables = relabelled(job.batches(rows), guidance["probabilities"], rows.table)
        files["relabelled.parquet"] = write_tables(job.scratch / "relabelled.parquet", tables)
    elif "weights" in guidance:
        named = job.batches(rows, [*filter(None, [data.id]), data.label])
        tables = weight_tables(named, rows, guidance["weights"])
        files["weights.parquet"] = write_tables(job.scratch / "weights.parquet", tables)
    record = Provenance(
        config=_without_credentials(job.config.model_dump(mode="json", by_alias=True)),
        run_key=job.key,
        data_fingerprint=job.fingerprint,
        rows=len(rows),
        trained_on=f"{len(rows):,} of the data's {checks.rows:,} rows, the held-out ones included",
        strategy=evaluation.strategy,
        learner=evaluation.learner,
        savings=evaluation.outcome.savings,
        id_column=data.id,
        class_counts=checks.counts,
    )
    return job.store.add(model, files, record)


def _without_credentials(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_credentials(item) for key, item in value.items()}
    return redact(value) if isinstance(value, str) else value
