"""What monitoring found."""

from typing import Literal

from pydantic import BaseModel, computed_field

Topic = Literal[
    "action_share", "expected_cost", "drift", "estimated_share", "true_share", "calibration", "realised_cost"
]


class Finding(BaseModel, frozen=True):
    """One figure of a batch beside what it should be.

    `subject` is an action, a class or a feature, or empty for a cost. `chance` is the p-value of the gap,
    or None where the two figures are shown but cannot fairly be compared.
    """

    topic: Topic
    subject: str = ""
    expected: float | None
    found: float
    chance: float | None = None
    material: bool = False
    breach: bool = False


class Band(BaseModel, frozen=True):
    """Rows with about the same probability of one class, and the share that turned out to be of it."""

    low: float
    high: float
    rows: int
    predicted: float
    observed: float


class Money(BaseModel, frozen=True):
    """Totals over the `rows` that have a label and costs."""

    rows: int
    realised: float
    expected: float | None
    constant_action: str
    constant_cost: float
    savings: float | None


class Labelled(BaseModel, frozen=True):
    """Of a batch's decided rows, each is `matched`, `missing`, `young`, `conflicting` or `unknown`.

    A `young` row has a label that is not yet mature, and an `unknown` one a class that the version lacks.
    `repeated` counts the rows whose id has more than one label, whether these agree or conflict.
    """

    matched: int = 0
    missing: int = 0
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

    @property
    def breaches(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.breach]


class MonitorResult(BaseModel, frozen=True):
    """`skipped` counts the batches that were monitored before and have nothing new."""

    name: str
    batches: list[BatchResult]
    skipped: int = 0
    warnings: list[str] = []

    @computed_field  # type: ignore[prop-decorator]
    @property
    def breached(self) -> bool:
        return any(batch.breaches for batch in self.batches)

    @property
    def alarms(self) -> list[BatchResult]:
        return [batch for batch in self.batches if batch.alarm]
