"""The `checks` section: what the data must satisfy."""

from typing import Literal

from pydantic import Field, JsonValue

from leastcost.config.fields import Number, Positive, Section, Share, Text

Severity = Literal["warn", "fail"]
CheckName = Literal[
    "null_labels", "unknown_classes", "missing_classes", "min_class_rows", "share_change", "schema"
]


class Expectation(Section):
    """One of the user's own Great Expectations expectations."""

    type: Text
    kwargs: dict[str, JsonValue] = Field(default_factory=dict)
    severity: Severity = "fail"


class ChecksConfig(Section):
    """Tolerances of the built-in checks, changes to their severity, and the user's own expectations."""

    null_labels: Share = 0.0
    unknown_classes: Share = 0.0
    min_class_rows: Positive = 2
    share_change: Number = Field(default=1.5, gt=1)
    undecided: Share = 0.01
    severity: dict[CheckName, Severity] = Field(default_factory=dict)
    expectations: tuple[Expectation, ...] = ()
