"""What monitoring found."""

from typing import Literal

from pydantic import BaseModel, computed_field

from leastcost.metrics.account import Estimate, Money
from leastcost.metrics.hidden import speaks_for_all
from leastcost.metrics.segments import SegmentTable
from leastcost.metrics.steps import Step

Status = Literal["saving", "losing", "unknown"]
Topic = Literal[
    "action_effect",
    "savings",
    "realised_cost",
    "action_share",
    "expected_cost",
    "drift",
    "estimated_share",
    "true_share",
    "calibration",
]


class Finding(BaseModel, frozen=True):
    """One figure of a batch beside what it should be.

    `subject` is an action, a class or a feature, or empty for a cost. `chance` is the p-value of the gap,
    or None where the two figures are shown but cannot fairly be compared. A finding with several `batches`
    is of those pooled. Drift that was tried on the model has the share of `decisions_changed`, and the
    money `at_stake`: what those changes cost if the new values are wrong. `unseen` is the share of
    rows with a category that training did not meet, where that is material.
    A gap is `ordinary`, and no breach, if the training data moved about as much between its own periods.
    """

    topic: Topic
    subject: str = ""
    expected: float | None
    found: float
    chance: float | None = None
    material: bool = False
    ordinary: bool = False
    breach: bool = False
    batches: int = 1
    decisions_changed: float | None = None
    at_stake: float | None = None
    unseen: float | None = None


class Band(BaseModel, frozen=True):
    """Rows with about the same probability of one class, and the share that turned out to be of it."""

    low: float
    high: float
    rows: int
    predicted: float
    observed: float


class Labelled(BaseModel, frozen=True):
    """Of a batch's decided rows, each is `matched`, `missing`, `hidden`, `young`, `conflicting` or `unknown`.

    A `hidden` row has no label because of its action, a `young` one has a label that is not yet mature, and
    an `unknown` one has a class that the version lacks.
    `repeated` counts the rows whose id has more than one label, whether these agree or conflict.
    """

    matched: int = 0
    missing: int = 0
    hidden: int = 0
    young: int = 0
    conflicting: int = 0
    unknown: int = 0
    repeated: int = 0
    money: Money | None
    band_class: str
    bands: list[Band]


class BatchResult(BaseModel, frozen=True):
    """`alarm` says that the batch has a breach that no earlier run announced."""

    decisions: str
    version: str
    rows: int
    undecided: int
    findings: list[Finding]
    labels: Labelled | None
    warnings: list[str]
    alarm: bool = False
    explored: int = 0

    @property
    def breaches(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.breach]


class Latest(BaseModel, frozen=True):
    """What the newest `rows` that can be judged `saved` against a constant action, with a 95% interval.

    They are of so many `batches`, up to `decisions`. `no_chance` counts those left out, if they are many.
    """

    status: Status = "unknown"
    decisions: str = ""
    batches: int = 0
    rows: int = 0
    no_chance: int = 0
    estimated: bool = False
    constant_action: str = ""
    saved: float = 0.0
    saved_interval: tuple[float, float] = (0.0, 0.0)


class MonitorResult(BaseModel, frozen=True):
    """`status` says whether the model saves money now, by the `latest` rows.

    `skipped` counts the batches that were monitored before and have nothing new.

    The money and the `segments` are of the skipped batches too.
    There is an `estimate` where decisions hid labels, or changed them. An `effect` says that they seem to
    change them, though the config does not say so.
    """

    name: str
    latest: Latest = Latest()
    batches: list[BatchResult]
    skipped: int = 0
    warnings: list[str] = []
    money: Money | None = None
    estimate: Estimate | None = None
    segments: list[SegmentTable] = []
    report: str
    effect: Step | None = None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def status(self) -> Status:
        return self.latest.status

    @computed_field  # type: ignore[prop-decorator]
    @property
    def savings(self) -> float | None:
        """Of all rows. None where too many of them had no chance of a label."""
        money, estimate = self.money, self.estimate
        if not (money and estimate):
            return money.savings if money else None
        hidden = estimate.rows + estimate.no_chance - money.rows * bool(money.constant_action)
        return estimate.savings if speaks_for_all(max(hidden, 0), estimate.no_chance) else None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def realised_cost(self) -> float | None:
        return self.money.realised if self.money else None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def breached(self) -> bool:
        return any(batch.breaches for batch in self.batches)

    @property
    def alarms(self) -> list[BatchResult]:
        return [batch for batch in self.batches if batch.alarm]
