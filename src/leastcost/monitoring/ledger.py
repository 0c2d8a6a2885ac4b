"""The money of all monitored batches together, and of each in turn, against one baseline."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Self

from pydantic import BaseModel

from leastcost.metrics.account import Account, Estimate, Money
from leastcost.metrics.additive import Additive
from leastcost.metrics.segments import Segments, SegmentTable
from leastcost.metrics.steps import Step, Steps
from leastcost.monitoring.cache import digest
from leastcost.monitoring.findings.labelled import LabelSums, loss
from leastcost.monitoring.records import Brief, Entry, MonitoringRecord
from leastcost.monitoring.result import Finding, Latest
from leastcost.monitoring.status import judge_latest

# Batches are summed in blocks of so many, and a block is summed again only if one of its own has changed.
BLOCK = 64


class Totals(Additive, frozen=True):
    """Of some `batches`. `fair` is the population of those `fair_batches` that can show a loss."""

    batches: int = 0
    paid: Account = Account()
    population: Account = Account()
    fair: Account = Account()
    fair_batches: int = 0
    estimated: int = 0
    hiding: int = 0
    uneven: int = 0
    segments: dict[str, Segments] = {}
    effects: int = 0
    steps: Steps = Steps()

    @classmethod
    def of(cls, record: MonitoringRecord, with_money: bool) -> Self:
        if not (with_money and (outcomes := record.outcomes)):
            return cls(segments=record.segments)
        return cls(
            batches=1,
            paid=outcomes.paid,
            population=outcomes.population,
            fair=outcomes.population if outcomes.judges_loss else Account(),
            fair_batches=outcomes.judges_loss,
            estimated=outcomes.weighted != outcomes.paid or outcomes.hidden.rows > 0,
            hiding=outcomes.hides,
            uneven=outcomes.uneven,
            effects=bool(outcomes.effects),
            steps=outcomes.steps,
            segments=record.segments,
        )

    @property
    def step(self) -> Step | None:
        """If there is one, the labels do not tell what a constant action would have cost."""
        return self.steps.find()

    @property
    def loss(self) -> list[Finding]:
        """Over all batches, which no single one need show."""
        found = loss(self.fair) if self.fair_batches > 1 and not self.step else []
        return [finding.model_copy(update={"batches": self.fair_batches}) for finding in found]


class LedgerCache(BaseModel):
    """`briefs` are by the name of their record, and `blocks` by a hash of what they sum."""

    briefs: dict[str, Brief] = {}
    blocks: dict[str, Totals] = {}

    def totals(self, entries: Sequence[Entry]) -> Totals:
        counted, earlier, self.blocks = _comparable(entries), self.blocks, {}
        for _, members in groupby(entries, lambda entry: entry.batch.number // BLOCK):
            block = [(entry, entry.batch.number in counted) for entry in members]
            key = digest([(entry.batch.digest, entry.brief.sums, with_money) for entry, with_money in block])
            parts = (Totals.of(entry.record, with_money) for entry, with_money in block)
            self.blocks[key] = earlier.get(key) or sum(parts, Totals())
        return sum(self.blocks.values(), Totals())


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
    warnings: list[str]
    segments: list[SegmentTable]
    latest: Latest

    @classmethod
    def of(cls, entries: Sequence[Entry], totals: Totals, columns: Sequence[str] = ()) -> Self:
        """`columns` are the segments to show."""
        entries = [entry for entry in entries if entry.brief.rows is not None]
        counted, estimated, population = _comparable(entries), bool(totals.estimated), totals.population
        baseline = (population if estimated else totals.paid).baseline(estimated)
        if step := totals.step:
            lines = [replace(_line(each, False, False, None), labelled=each.brief.paid) for each in entries]
            money = totals.paid.model_copy(update={"constants": {}}).money()
            return cls(lines, money, None, False, [f"{step.sentence}."], [], Latest())
        return cls(
            [_line(each, each.batch.number in counted, estimated, baseline) for each in entries],
            totals.paid.money(selected=bool(totals.hiding)),
            population.estimate(baseline) if estimated or population.no_chance else None,
            estimated,
            _warnings(totals, sum(each.brief.paid > 0 for each in entries)),
            [
                sums.table(name, baseline)
                for name in columns
                if (sums := totals.segments.get(name)) and sums.sums
            ],
            judge_latest([each for each in entries if each.batch.number in counted]),
        )


def _line(entry: Entry, counted: bool, estimated: bool, baseline: str | None) -> Line:
    if counted and entry.brief.basis != (basis := f"{estimated} {baseline}"):
        outcomes, forecast = entry.record.outcomes or LabelSums(), None
        account = outcomes.population if estimated else outcomes.paid
        selected = outcomes.hides and not outcomes.effects and account.rows <= outcomes.paid.rows
        money = account.money(baseline, selected) if baseline else None
        if money and money.constant_action and money.expected is not None:
            forecast = account.constants[money.constant_action].saved.forecast
        entry.brief = entry.brief.model_copy(
            update={"basis": basis, "money": money, "forecast_saved": forecast}
        )
    brief = entry.brief
    priced = (brief.paid, brief.money, brief.forecast_saved) if counted else (0, None, None)
    return Line(str(entry.output), brief.version, brief.rows or 0, *priced, brief.shown)


def _comparable(entries: Sequence[Entry]) -> set[int]:
    """The batches with money, from the newest back for as long as they share an action with no limit."""
    counted, shared = set(), None
    for entry in (entry for entry in reversed(entries) if entry.brief.paid):
        if not (shared := entry.brief.actions & (shared or entry.brief.actions)):
            break
        counted.add(entry.batch.number)
    return counted


def _warnings(totals: Totals, priced: int) -> list[str]:
    warnings = []
    if priced > totals.batches:
        warnings.append(
            f"The totals leave out the oldest {priced - totals.batches:,} of the labelled batches, which had "
            "other actions or limits, so that no baseline serves for all."
        )
    if totals.batches > 1 and totals.uneven:
        warnings.append(
            f"In {totals.uneven:,} of the batches, having a label depends on the action. "
            "The totals describe the labelled rows alone."
        )
    return warnings
