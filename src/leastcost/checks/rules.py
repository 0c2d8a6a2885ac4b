"""The built-in checks. Each measures its subjects, and Great Expectations holds the figures to a limit.

Its own checks of a raw label column miss a rare class that vanished or grew tenfold, so they get a row for
every class instead. A new check is a function here and a line in `RULES`.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

from scipy.stats import hypergeom

from leastcost.checks.report import CheckReport
from leastcost.config import Config
from leastcost.config.checks import Severity
from leastcost.errors import listed

SIGNIFICANCE = 0.01
NO_REFERENCE = "there is no current version to compare with"


@dataclass(frozen=True)
class DataSummary:
    """`counts` has every expected class, even one with no rows."""

    rows: int
    nulls: int
    counts: dict[str, int]
    unknown: dict[str, int]
    columns: dict[str, str]
    reference: CheckReport | None


@dataclass(frozen=True)
class Measure:
    """Figures, each under the words that describe it if it lies outside the limits."""

    figures: dict[str, float]
    when_met: str
    least: float | None = None
    most: float | None = None


def null_labels(data: DataSummary, config: Config) -> Measure:
    if config.reveals:
        return Measure({}, f"{data.nulls:,} of {data.rows:,} rows have no label, which `reveals` expects")
    return _skipped_rows(data, data.nulls, "no label", config.checks.null_labels)


def unknown_classes(data: DataSummary, config: Config) -> Measure:
    names = sorted(data.unknown, key=lambda name: -data.unknown[name])
    fault = "a class that `costs` lacks" + (f" ({listed(names)})" if names else "")
    return _skipped_rows(data, sum(data.unknown.values()), fault, config.checks.unknown_classes)


def missing_classes(data: DataSummary, config: Config) -> Measure:
    figures = {f"class {name!r} has no rows": float(rows) for name, rows in data.counts.items()}
    return Measure(figures, f"all {len(figures):,} classes have rows", least=1)


def min_class_rows(data: DataSummary, config: Config) -> Measure:
    needed = config.checks.min_class_rows
    present = {name: rows for name, rows in data.counts.items() if rows}
    figures = {f"class {name!r} needs {needed:,} rows and has {n:,}": float(n) for name, n in present.items()}
    smallest = min(present, key=present.__getitem__)
    return Measure(figures, f"the smallest class, {smallest!r}, has {present[smallest]:,} rows", least=needed)


def share_change(data: DataSummary, config: Config) -> Measure:
    if data.reference is None:
        return Measure({}, NO_REFERENCE)
    if config.reveals:
        return Measure({}, "under `reveals`, promotion tests the shares instead")
    limit, before = config.checks.share_change, data.reference.counts
    total, old_total = sum(data.counts.values()), sum(before.values())
    figures = {}
    for name, rows in data.counts.items():
        old_rows = before.get(name, 0)
        # Fisher's exact test, with the level shared between the classes and the two directions.
        draw = total + old_total, rows + old_rows, total
        p_value = min(hypergeom.cdf(rows, *draw), hypergeom.sf(rows - 1, *draw))
        if p_value < SIGNIFICANCE / (2 * len(data.counts)):
            share, old_share = rows / total, old_rows / old_total
            words = (
                f"class {name!r} went from {_percent(old_share)} of rows ({old_rows:,}) "
                f"to {_percent(share)} ({rows:,}), a change of more than {limit:g} times"
            )
            figures[words] = max(share / old_share, old_share / share) if rows and old_rows else math.inf
    return Measure(figures, f"no class share changed more than {limit:g} times, beyond noise", most=limit)


def schema(data: DataSummary, config: Config) -> Measure:
    if data.reference is None:
        return Measure({}, NO_REFERENCE)
    before, now = data.reference.columns, data.columns
    figures = {}
    # A label matches however it is typed.
    for name in (name for name in before | now if name != config.data.label):
        if name not in now:
            change = "is gone"
        elif name not in before:
            change = "is new"
        else:
            change = f"changed from {before[name]} to {now[name]}"
        figures[f"column {name!r} {change}"] = float(before.get(name) != now.get(name))
    return Measure(figures, f"the same {len(now):,} columns as the current version", most=0)


RULES: dict[str, tuple[Callable[[DataSummary, Config], Measure], Severity]] = {
    "null_labels": (null_labels, "fail"),
    "unknown_classes": (unknown_classes, "fail"),
    "missing_classes": (missing_classes, "fail"),
    "min_class_rows": (min_class_rows, "fail"),
    "share_change": (share_change, "warn"),
    "schema": (schema, "warn"),
}


def _skipped_rows(data: DataSummary, rows: int, fault: str, tolerated: float) -> Measure:
    share = rows / data.rows
    found = f"{rows:,} of {data.rows:,} rows ({_percent(share)}) have {fault}"
    when_met = f"{found} and are left out" if rows else f"0 rows have {fault}"
    return Measure({f"{found}; {_percent(tolerated)} is tolerated": share}, when_met, most=tolerated)


def _percent(share: float) -> str:
    return f"{100 * share:.3g}%"
