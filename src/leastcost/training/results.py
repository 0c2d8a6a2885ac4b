"""The small records that training's tasks hand on, and that its flows return."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Self

from pydantic import BaseModel

from leastcost.data.check_report import CheckReference, CheckReport
from leastcost.errors import StoreError
from leastcost.store.versions import Store, Version
from leastcost.training.evaluation import EVALUATION, Diagnostics, Evaluation, Outcome
from leastcost.training.plan import Plan

CHECKS, REPORT, SEEN = "checks.json", "report.html", "seen.npy"


@dataclass(frozen=True)
class Loaded:
    split: str
    notes: list[str]
    warnings: list[str]


@dataclass(frozen=True)
class Guide:
    """`name` is that of the job's scratch arrays, which hold a `Guidance`."""

    name: str
    class_weights: dict[str, float] | None = None
    relabelled: dict[str, dict[str, int]] | None = None
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Fitted:
    """`name` is that of the job's scratch predictor, and of its out-of-fold actions."""

    name: str
    plan: Plan
    guide: Guide | None = None
    has_predictor: bool = True


@dataclass(frozen=True)
class Measured:
    outcome: Outcome
    diagnostics: Diagnostics


class TrainResult(BaseModel, frozen=True):
    """`promoted` says whether `version` is now current. An `unchanged` run found it already there."""

    name: str
    version: str
    promoted: bool
    reason: str
    unchanged: bool
    current: str | None
    strategy: str
    learner: str
    savings: float | None
    outcome: Outcome
    report: str
    warnings: list[str]

    @classmethod
    def of(cls, store: Store, version: Version, unchanged: bool = False) -> Self:
        evaluation, current = evaluation_of(version), store.current_name()
        return cls(
            name=evaluation.name,
            version=version.name,
            promoted=current == version.name,
            reason="The data and the config are unchanged." if unchanged else evaluation.promotion.reason,
            unchanged=unchanged,
            current=current,
            strategy=evaluation.strategy,
            learner=evaluation.learner,
            savings=evaluation.outcome.savings,
            outcome=evaluation.outcome,
            report=str(version.location / REPORT),
            warnings=evaluation.warnings,
        )


class RelabelResult(BaseModel, frozen=True):
    """`relabelled` is {class: {new label: rows}}, over the rows that MetaCost learned from."""

    name: str
    output: str
    rows: int
    relabelled: dict[str, dict[str, int]]
    warnings: list[str]


def evaluation_of(version: Version) -> Evaluation:
    return Evaluation.model_validate_json(version.read(EVALUATION))


def reference_checks(store: Store) -> CheckReference | None:
    """What the current version was trained on. A damaged one must not block its own replacement."""
    with suppress(StoreError):
        if current := store.current():
            return CheckReference.of(CheckReport.model_validate_json(current.read(CHECKS)))
    return None
