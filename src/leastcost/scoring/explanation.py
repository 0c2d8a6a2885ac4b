"""Why one row got its decision, from what its batch recorded. Today's config has no say in it."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import count, takewhile

import numpy as np
import pyarrow as pa
from pydantic import BaseModel
from scipy.special import logit

from leastcost.columns.identity import row_keys
from leastcost.columns.times import describe_time, read_periods
from leastcost.columns.values import as_text, plain, to_frame
from leastcost.config import Config
from leastcost.config.environment import expand
from leastcost.costs.table import CostTable
from leastcost.decision_log.recorded import agree, solve_formulas
from leastcost.errors import ConfigError, DataError, LeastcostError
from leastcost.io.location import Location
from leastcost.io.output import RECORD, read_output
from leastcost.io.source import Source
from leastcost.model import Model
from leastcost.policy.decisions import least, next_best
from leastcost.policy.description import describe, lower_envelope
from leastcost.scoring.batch import BatchRecord
from leastcost.scoring.decider import explainer_of
from leastcost.scoring.records import find_input, find_outputs
from leastcost.store.versions import Store

REASONS = 3
MOST_FLIPS = 4


class Reason(BaseModel, frozen=True):
    column: str
    effect: float


class Flip(BaseModel, frozen=True):
    """At this probability of the class, with the others in proportion, `action` would become the cheapest."""

    name: str
    probability: float
    action: str


class Explanation(BaseModel, frozen=True):
    """`costs` are the row's own, by action and class, and None if they can no longer be told.

    `cheapest` is the action of least risk, and `changed_by` what took the decision away from it.
    `earlier` are the other outputs that decided this id.
    """

    id: str
    output: str
    decided_at: datetime | None
    version: str
    decision: str | None
    problem: str | None
    costs: dict[str, dict[str, float]] | None
    cost_table: list[str]
    constants: dict[str, float]
    probabilities: dict[str, float]
    risks: dict[str, float]
    cheapest: str | None
    next_best: str | None
    changed_by: str | None
    slot_prices: dict[str, float]
    reasons: list[Reason]
    flips: list[Flip]
    notes: list[str]
    earlier: list[str]


def explain(config: Config, decisions: str, id: str) -> Explanation:
    """Of the newest decision for this id, in one output or in any under a folder."""
    outputs, found, keyed = list(find_outputs(Location.of(expand(decisions)))), [], False
    if not outputs:
        raise DataError(f"There are no decisions in {decisions}. Give a folder that `score` wrote.")
    for output in sorted(outputs, key=lambda each: (each / RECORD).info().mtime_ns):
        record = BatchRecord.read(output)
        if record and record.name != config.name:
            continue
        if record and record.id_column:
            rows, keyed = _with_id(Source.open(output), record.id_column, id), True
            found += [_Recorded(config, output, record, id, rows)] if len(rows) else []
    if not keyed:
        raise ConfigError(
            f"{decisions} has no decisions of {config.name} with an id. Give the config that scored them, "
            "and score with `data.id`."
        )
    if not found:
        raise DataError(f"No row in {decisions} has the id {id[:80]!r}. Spell it as the data does.")
    found.sort(key=lambda each: each.record.decided_at.timestamp() if each.record.decided_at else 0)
    return found[-1].explanation([str(each.output) for each in found[:-1]])


def _with_id(source: Source, id_column: str, id: str, columns: list[str] | None = None) -> pa.Table:
    """The typed id is text, whatever the column's type."""
    key, found = row_keys(pa.table({"id": [id]}), "id")[0], [source.select(columns).empty_table()]

    def matches(table: pa.Table) -> np.ndarray:
        if pa.types.is_integer(table[id_column].type):
            return row_keys(table, id_column) == key
        return as_text(plain(table[id_column])).to_numpy() == id

    if any(matches(table).any() for table in source.batches([id_column])):
        found += [table.filter(matches(table)) for table in source.batches(columns)]
    return pa.concat_tables(found)


@dataclass(frozen=True)
class _Recorded:
    """`rows` are those of one output that have the id. The last is explained."""

    config: Config
    output: Location
    record: BatchRecord
    id: str
    rows: pa.Table

    def explanation(self, earlier: list[str]) -> Explanation:
        table, row, costs, prices = self._table, self._row, self._costs, self._slot_prices()
        cheapest = rival = None
        if self._priced:
            cheapest, rival = (table.actions[each[0]] for each in (least(self._risks), self._rival))
        reasons, notes = self._reasons()
        if len(self.rows) > 1:
            notes.append(f"{len(self.rows):,} rows of this batch have that id, and this is the last.")
        if self._priced and costs is None:
            notes.append("The row's own costs, and so the flip, cannot be told without the batch's input.")
        if self._priced and prices is None:
            notes.append("The row's period, and so the flip, cannot be told without the batch's input.")
        changed = "exploration" if row.get("explored") and self.record.summary.explored else "capacity"
        return Explanation(
            id=self.id,
            output=str(self.output),
            decided_at=self.record.decided_at,
            version=self.record.version,
            decision=row["decision"],
            problem=row["problem"],
            costs=None
            if costs is None
            else {a: _known(table.classes, own) for a, own in zip(table.actions, costs, strict=True)},
            cost_table=[line for line in describe(table) if not line.startswith("The break-even")],
            constants=table.constants,
            probabilities=_known(table.classes, self._p[0]),
            risks=_known(table.actions, self._risks[0]),
            cheapest=cheapest,
            next_best=rival,
            changed_by=changed
            if self._priced and (cheapest != row["decision"] or changed == "exploration")
            else None,
            slot_prices=prices or {},
            reasons=reasons,
            flips=self._flips(costs + [[prices.get(a, 0)] for a in table.actions])
            if self._priced and costs is not None and prices is not None
            else [],
            notes=notes,
            earlier=earlier,
        )

    @cached_property
    def _table(self) -> CostTable:
        return CostTable.load(self.record.costs)

    @cached_property
    def _job(self) -> dict:
        return record.job if (record := read_output(self.output)) else {}

    @cached_property
    def _row(self) -> dict:
        return self.rows.slice(len(self.rows) - 1).to_pylist()[0]

    @cached_property
    def _p(self) -> np.ndarray:
        return np.array([[self._row[f"p_{name}"] for name in self._table.classes]], dtype=float)

    @cached_property
    def _risks(self) -> np.ndarray:
        return np.array([[self._row[f"cost_{name}"] for name in self._table.actions]], dtype=float)

    @property
    def _priced(self) -> bool:
        return bool(np.isfinite(self._risks).all())

    @property
    def _action(self) -> np.ndarray:
        return np.flatnonzero(np.array(self._table.actions) == self._row["decision"])

    @property
    def _rival(self) -> np.ndarray:
        limited = [self._table.actions.index(name) for name in self.record.summary.capacity]
        return next_best(self._risks, self._action, limited)

    def _slot_prices(self) -> dict[str, float] | None:
        """Those of the row's own period, or None if that cannot be told."""
        if len(self.record.period_prices) < 2:
            return {name: limit.one_more_saves for name, limit in self.record.summary.capacity.items()}
        per, time = self._job["capacity_per"]
        with suppress(LeastcostError):
            start = read_periods(self._input((time,))[time], per)[0][0]
            return (
                None
                if np.isnan(start)
                else self.record.period_prices.get(describe_time(start, calendar=True))
            )
        return None

    @cached_property
    def _costs(self) -> np.ndarray | None:
        """[action, class]. Mostly the risks tell the value of each formula, and then no input is needed."""
        table = self._table
        if not table.columns:
            return table.array()[0]
        if np.isfinite(values := solve_formulas(table, self._p, self._risks)[0]).all():
            return table.fill(np.array([[float(f"{value:.10g}") for value in values]]))[0]
        with suppress(LeastcostError):
            costs = table.array(to_frame(self._input(table.columns)))
            if not self._priced or agree(self._p, costs, self._risks)[0]:
                return costs[0]
        return None

    def _input(self, columns: tuple[str, ...]) -> pa.Table:
        if {*columns} <= {*self.rows.column_names}:
            return self.rows.slice(len(self.rows) - 1).select(columns)
        source = Source.open(find_input(self.output, self.record.summary, self.config))
        id_column = self._job["id column"]
        if not len(rows := _with_id(source, id_column, self.id, [id_column, *columns])):
            raise DataError("The input no longer has this row.")
        return rows.slice(len(rows) - 1)

    def _reasons(self) -> tuple[list[Reason], list[str]]:
        """With any note on where they came from."""
        if not self._priced:
            return [], []
        if self._job.get("columns", {}).get("reasons"):
            names = takewhile(self._row.get, (f"reason_{number}" for number in count(1)))
            return [Reason(column=self._row[name], effect=self._row[f"{name}_effect"]) for name in names], []
        try:
            version = Store.of(self.config).find(self.record.version)
            rows = self._input((model := version.model()).columns)
            self._check_same(model, rows)
            X, costs = model.features.transform(rows), np.asarray(self._costs)[np.newaxis]
            found = explainer_of(version, model).reasons(
                X, self._p, costs, self._action, self._rival, REASONS
            )
        except LeastcostError:
            return [], [
                "No reasons were recorded, and none can be worked out now. `decisions.reasons` records them."
            ]
        pairs = zip(found.columns[0], found.effects[0], strict=True)
        return [
            Reason(column=model.features.columns[at], effect=effect) for at, effect in pairs if at >= 0
        ], ["The reasons were not recorded. They are worked out now, from the same version and row."]

    def _check_same(self, model: Model, rows: pa.Table) -> None:
        same = model.has_probabilities and model.classes == self._table.classes and self._costs is not None
        if not (same and np.allclose(model.probabilities(rows), self._p, rtol=1e-4, atol=0)):
            raise DataError("The version or the row has changed.")

    def _flips(self, costs: np.ndarray) -> list[Flip]:
        """The nearest ones, in log odds. With two classes, those of the second say it all."""
        p, found = self._p[0], []
        for code in range(len(p) == 2, len(p)):
            rest = np.delete(p, code) + 1e-300
            line = lower_envelope(
                np.column_stack([np.delete(costs, code, axis=1) @ rest / rest.sum(), costs[:, code]])
            )
            # The row that sets a slot's price lies right on a boundary, so its own action tells the side.
            holding = [at for at, (_, action) in enumerate(line) if action in self._action]
            now = sum(start <= p[code] for start, _ in line) - 1
            now = holding[0] if holding and not self._row.get("explored") else now
            below = [(line[now][0], line[now - 1][1])] if now else []
            for at, action in [*below, *line[now + 1 : now + 2]]:
                flip = Flip(
                    name=self._table.classes[code], probability=at, action=self._table.actions[action]
                )
                found.append((abs(logit(at) - logit(p[code])), flip))
        return [flip for _, flip in sorted(found, key=lambda pair: pair[0])[:MOST_FLIPS]]


def _known(names: tuple[str, ...], values: np.ndarray) -> dict[str, float]:
    return {name: value for name, value in zip(names, values.tolist(), strict=True) if np.isfinite(value)}
