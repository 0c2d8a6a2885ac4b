"""What the train and relabel flows return, and the files of a version that they read back."""

from contextlib import suppress
from typing import Self

from pydantic import BaseModel, computed_field

from leastcost.checks.report import CheckReport
from leastcost.errors import StoreError
from leastcost.store import upgrade
from leastcost.store.versions import Store, Version
from leastcost.training.evaluation.records import EVALUATION, Evaluation, HoldoutResult

CHECKS, REPORT, TRAINED_KEYS = "checks.json", "report.html", "seen.npy"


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
    outcome: HoldoutResult
    report: str
    warnings: list[str]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def incumbent_savings(self) -> float | None:
        return self.outcome.incumbent.savings if self.outcome.incumbent else None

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
    return Evaluation.model_validate(upgrade.evaluation(version.read(EVALUATION)))


def reference_checks(store: Store) -> CheckReport | None:
    """What the current version was trained on. A damaged one must not block its own replacement."""
    with suppress(StoreError):
        if current := store.current():
            return CheckReport.model_validate_json(current.read(CHECKS))
    return None
