"""The money of all monitored batches together, and of each in turn, against one baseline."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from leastcost.metrics.account import Account, Estimate, Money
from leastcost.metrics.segments import Segments, SegmentTable
from leastcost.monitoring.findings.labelled import LabelSums, loss
from leastcost.monitoring.records import Entry
from leastcost.monitoring.result import Finding


@dataclass(frozen=True)
class Line:
    """One batch. Its `money` is estimated if the ledger's is, and `forecast_saved` is of the same rows."""

    decisions: str
    version: str
    rows: int
    labelled: int
    money: Money | None
    forecast_saved: float | None
    findings: list[Finding]


@dataclass(frozen=True)
class Ledger:
    """`money` is of the labelled rows. If `estimated`, some of those stand in for hidden rows."""

    lines: list[Line]
    money: Money | None
    estimate: Estimate | None
    estimated: bool
    loss: list[Finding]
    warnings: list[str]
    segments: list[SegmentTable]

    @classmethod
    def of(cls, entries: Sequence[Entry], columns: Sequence[str] = ()) -> Self:
        """`columns` are the segments to sum."""
        entries = [entry for entry in entries if entry.record.decided]
        counted = _comparable(entries)
        paid = sum((each.paid for each in counted.values()), Account())
        population = sum((each.population for each in counted.values()), Account())
        estimated = any(each.weighted != each.paid or each.hidden.rows for each in counted.values())
        baseline = (population if estimated else paid).baseline(estimated)
        lines = [
            _line(each, counted.get(each.file.name, LabelSums()), estimated, baseline) for each in entries
        ]
        fair = [each.population for each in counted.values() if each.judges_loss]
        lost = loss(sum(fair, Account())) if len(fair) > 1 else []
        return cls(
            lines,
            paid.money(selected=any(each.hides for each in counted.values())),
            population.estimate(baseline) if estimated or population.no_chance else None,
            estimated,
            [finding.model_copy(update={"batches": len(fair)}) for finding in lost],
            _warnings(entries, counted),
            [sums.table(column, baseline) for column in columns if (sums := _segments(entries, column)).sums],
        )


def _line(entry: Entry, outcomes: LabelSums, estimated: bool, baseline: str | None) -> Line:
    record, account = entry.record, outcomes.population if estimated else outcomes.paid
    selected = outcomes.hides and account.rows <= outcomes.paid.rows
    money, forecast = account.money(baseline, selected), None
    if money and money.expected is not None:
        forecast = account.constants[money.constant_action].saved.forecast
    rows = record.decided.rows if record.decided else 0
    return Line(
        str(entry.output), record.version, rows, round(outcomes.paid.rows), money, forecast, record.shown
    )


def _segments(entries: Sequence[Entry], column: str) -> Segments:
    return sum((entry.record.segments.get(column, Segments()) for entry in entries), Segments())


def _comparable(entries: Sequence[Entry]) -> dict[str, LabelSums]:
    """The batches with money, from the newest back for as long as they share an action with no limit."""
    counted, shared = {}, None
    for entry in reversed(entries):
        if (outcomes := entry.record.outcomes) and outcomes.paid.rows:
            shared = set(outcomes.paid.constants) & (shared or set(outcomes.paid.constants))
            if not shared:
                break
            counted[entry.file.name] = outcomes
    return counted


def _warnings(entries: Sequence[Entry], counted: dict[str, LabelSums]) -> list[str]:
    priced = sum(bool(entry.record.outcomes and entry.record.outcomes.paid.rows) for entry in entries)
    warnings = []
    if priced > len(counted):
        warnings.append(
            f"The totals leave out the oldest {priced - len(counted):,} of the labelled batches, which had "
            "other actions or limits, so that no baseline serves for all."
        )
    if len(counted) > 1 and (uneven := sum(each.uneven for each in counted.values())):
        warnings.append(
            f"In {uneven:,} of the batches, having a label depends on the action. "
            "The totals describe the labelled rows alone."
        )
    return warnings
