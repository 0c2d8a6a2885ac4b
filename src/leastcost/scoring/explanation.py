"""Why one row got its decision, from what its batch recorded. Today's config has no say in it."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import count, takewhile
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel
from scipy.special import logit

from leastcost.columns.identity import NULL_KEY, id_keys, id_order, is_among
from leastcost.config import Config
from leastcost.config.environment import expand
from leastcost.costs.table import CostTable
from leastcost.decision_log.access import Found, find_batches, read_log
from leastcost.decision_log.files import overlap
from leastcost.decision_log.outputs import BatchRecord, open_output
from leastcost.decision_log.reader import DecisionLog, LoggedBatch
from leastcost.decision_log.sample import SAMPLE_ID
from leastcost.decision_log.schema import (
    BATCH,
    FORMULA,
    HISTORY,
    ID,
    IN_FORCE,
    PRICE,
    SPEND,
    forecast_of,
    matrix,
)
from leastcost.errors import ConfigError, DataError, LeastcostError
from leastcost.features.aggregates import Histories
from leastcost.histories.words import in_words
from leastcost.io.location import Location
from leastcost.io.source import Source
from leastcost.model import Model
from leastcost.policy.decisions import least, next_best
from leastcost.policy.description import describe, lower_envelope
from leastcost.query.side_tables import SideJoin, join_tables
from leastcost.scoring.decider import explainer_of
from leastcost.store.versions import Store

REASONS = 3
MOST_FLIPS = 4


class Reason(BaseModel, frozen=True):
    """Where the column is an entity, `history` says in words what was known of its past."""

    column: str
    effect: float
    history: str = ""


class Flip(BaseModel, frozen=True):
    """At this probability of the class, with the others in proportion, `action` would become the cheapest."""

    name: str
    probability: float
    action: str


class Explanation(BaseModel, frozen=True):
    """`costs` are the row's own, by action and class, and None if they can no longer be told.

    `cheapest` is the action of least risk, and `changed_by` what took the decision away from it.
    `earlier` are the other outputs that decided this id. Where actions change the outcome, `probabilities`
    are under the decision, and `probabilities_if` by action. A slot's price includes that of its money.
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
    probabilities_if: dict[str, dict[str, float]] = {}


def explain(config: Config, decisions: str, id: str) -> Explanation:
    """Of the newest decision for this id: in one output, in any under a folder, or else in any at all."""
    found = find_batches(config, Location.of(expand(decisions))) if decisions else _everywhere(config, id)
    decisions = decisions or "the decision log"
    if not (found.outputs or found.refused):
        raise DataError(f"There are no decisions in {decisions}. Give a folder that `score` wrote.")
    outputs = {batch.number: output for output, batch in found.outputs.items() if batch.has_ids}
    if not outputs:
        raise next(iter(found.refused.values()), None) or ConfigError(
            f"{decisions} has no decisions of {config.name} with an id. Score with `data.id`."
        )
    rows = _logged_rows(found.log, outputs, _keys_of(id))
    if not rows:
        raise DataError(f"No row in {decisions} has the id {id[:80]!r}. Spell it as the data does.")
    *earlier, number = sorted(rows)
    _, record = open_output(outputs[number])
    recorded = _Recorded(found.log, found.log.head.batches[number], outputs[number], record, id, rows[number])
    return recorded.explanation([str(outputs[each]) for each in earlier])


def _everywhere(config: Config, id: str) -> Found:
    """The outputs that have this id and are still there, but for dry runs. The newest stands in for none."""
    log = read_log(config)
    batches = {n: each for n, each in log.head.batches.items() if each.place and not each.dry_run}
    having = [batches[number] for number in _logged_rows(log, batches, _keys_of(id))] or [*batches.values()][
        -1:
    ]
    return Found(log, {log.location(batch): batch for batch in having if log.holds(batch)})


def _keys_of(id: str) -> np.ndarray:
    """The typed id is text, whatever the column's type. Whole numbers have the keys of their digits."""
    keys = [id_keys(pa.chunked_array([[id]]))]
    with suppress(ValueError):
        keys += [id_keys(pa.chunked_array([[float(id)]]))] if not float(id).is_integer() else []
    with suppress(pa.ArrowInvalid):
        keys.append(id_keys(pa.chunked_array([[id]]).cast(pa.timestamp("us"))))
    return np.setdiff1d(np.concatenate(keys), np.uint64(NULL_KEY))


def _logged_rows(log: DecisionLog, batches: Collection[int], keys: np.ndarray) -> dict[int, pa.Table]:
    """By batch."""
    files = [f for f in log.files_of(batches) if any(overlap(f.ids, (at, at)) for at in id_order(keys))]
    matches = (
        log.places[f].start + np.flatnonzero(is_among(log.files.read(f, [ID])[ID], keys)) for f in files
    )
    if not len(places := np.concatenate([np.empty(0, int), *matches])):
        return {}
    rows = log.take(places)
    return {
        n: rows.filter(pc.equal(rows[BATCH], n)) for n in rows[BATCH].unique().to_pylist() if n in batches
    }


@dataclass(frozen=True)
class _Recorded:
    """`rows` are those of one batch that have the id. The last is explained."""

    log: DecisionLog
    batch: LoggedBatch
    output: Location
    record: BatchRecord
    id: str
    rows: pa.Table

    def explanation(self, earlier: list[str]) -> Explanation:
        table, row, costs, prices = self._table, self._row, self._costs, self._slot_prices
        cheapest = rival = None
        if self._priced:
            cheapest, rival = (table.actions[each[0]] for each in (least(self._risks), self._rival))
        reasons, notes = self._reasons()
        reasons = [each.model_copy(update={"history": self._history(each.column)}) for each in reasons]
        if len(self.rows) > 1:
            notes.append(f"{len(self.rows):,} rows of this batch have that id, and this is the last.")
        if self._priced and costs is None:
            notes.append("The row's own costs were not logged, so the flip cannot be told.")
        if row["decision"] and not row[IN_FORCE]:
            cause = "it is a dry run's" if self.batch.dry_run else "the row has another"
            notes.append(f"This decision is not in force, since {cause}.")
        spends = self.record.summary.budget and self.record.summary.budget.one_more_saves
        limit = "budget" if spends and row.get(SPEND.format(cheapest)) else "capacity"
        changed, by_action = "exploration" if row.get("explored") else limit, self._forecast.ndim == 3
        return Explanation(
            id=self.id,
            output=str(self.output),
            decided_at=self.record.decided_at,
            version=row["model_version"],
            decision=row["decision"],
            problem=row["problem"],
            costs=None
            if costs is None
            else {a: _known(table.classes, own) for a, own in zip(table.actions, costs, strict=True)},
            cost_table=[
                line
                for line in describe(table, break_even=not by_action)
                if not line.startswith("The break-even")
            ],
            constants=table.constants,
            probabilities=_known(table.classes, self._p[0]),
            risks=_known(table.actions, self._risks[0]),
            cheapest=cheapest,
            next_best=rival,
            changed_by=changed
            if self._priced and (cheapest != row["decision"] or changed == "exploration")
            else None,
            slot_prices=prices,
            reasons=reasons,
            flips=self._flips(costs + [[prices.get(a, 0)] for a in table.actions])
            if self._priced and costs is not None and not by_action
            else [],
            notes=notes,
            earlier=earlier,
            probabilities_if={
                a: _known(table.classes, p) for a, p in zip(table.actions, self._forecast[0], strict=True)
            }
            if by_action
            else {},
        )

    @cached_property
    def _table(self) -> CostTable:
        return CostTable.load(self.record.costs)

    @cached_property
    def _last(self) -> pa.Table:
        return self.rows.slice(len(self.rows) - 1)

    @cached_property
    def _row(self) -> dict:
        return self._last.to_pylist()[0]

    @cached_property
    def _p(self) -> np.ndarray:
        return matrix(self._last, "p_{}", self._table.classes)

    @cached_property
    def _forecast(self) -> np.ndarray:
        return forecast_of(self._last, self._table)

    @cached_property
    def _risks(self) -> np.ndarray:
        return matrix(self._last, "cost_{}", self._table.actions)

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

    @property
    def _slot_prices(self) -> dict[str, float]:
        return _known(self._table.actions, matrix(self._last, PRICE, self._table.actions)[0])

    @cached_property
    def _costs(self) -> np.ndarray | None:
        """[action, class]"""
        costs = self._table.fill(matrix(self._last, FORMULA, range(len(self._table.formulas))))[0]
        return costs if np.isfinite(costs).all() else None

    def _history(self, entity: str) -> str:
        histories = self.record.histories and Histories.load(self.record.histories)
        own = [each for each in histories.aggregates if each.entity == entity] if histories else []
        return in_words({each: self._row.get(HISTORY.format(each.name)) for each in own}, self._row)

    def _features(self, columns: tuple[str, ...]) -> pa.Table:
        """For reasons that were not recorded: the row in the log's sample, or else in the input."""
        key, sample = self._row[ID], self.log.sample(self.batch)
        if (
            sample
            and {*columns} <= {*sample.column_names}
            and (at := sample[SAMPLE_ID].to_numpy() == key).any()
        ):
            return sample.take(np.flatnonzero(at)[-1:])
        source = Source.open(self.log.locate(self.record.summary.input, self.batch.store))
        id_column, found = str((data := self.log.config.data).id), None
        with TemporaryDirectory() as scratch:
            source = join_tables(source.read_as(data.declared), SideJoin.open_all(data), Location.of(scratch))
            for rows in source.batches([id_column, *columns]):
                found = rows.take(np.flatnonzero(id_keys(rows[id_column]) == key)[-1:]) or found
        if not found:
            raise DataError("The input no longer has this row.")
        return found

    def _reasons(self) -> tuple[list[Reason], list[str]]:
        """With any note on where they came from."""
        if not self._priced:
            return [], []
        if self._row.get("reason_1"):
            names = takewhile(self._row.get, (f"reason_{number}" for number in count(1)))
            return [Reason(column=self._row[name], effect=self._row[f"{name}_effect"]) for name in names], []
        try:
            version = Store.of(self.log.config).find(self._row["model_version"])
            derived = (model := version.model()).features.derived
            rows = self._features(tuple(name for name in model.columns if name not in derived))
            for name in derived:
                rows = rows.append_column(name, self._last[HISTORY.format(name)])
            self._check_same(model, rows)
            X, costs = model.features.transform(rows), np.asarray(self._costs)[np.newaxis]
            found = explainer_of(version, model).reasons(
                X, self._forecast, costs, self._action, self._rival, REASONS
            )
        except LeastcostError:
            return [], [
                "No reasons were recorded, and none can be worked out now. `decisions.reasons` records them."
            ]
        pairs = zip(found.columns[0], found.effects[0], strict=True)
        return [
            Reason(column=[*dict.fromkeys(model.features.owners)][at], effect=effect)
            for at, effect in pairs
            if at >= 0
        ], ["The reasons were not recorded. They are worked out now, from the same version and row."]

    def _check_same(self, model: Model, rows: pa.Table) -> None:
        same = model.has_probabilities and model.classes == self._table.classes and self._costs is not None
        if not (same and np.allclose(model.probabilities(rows), self._forecast, rtol=1e-4, atol=0)):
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
