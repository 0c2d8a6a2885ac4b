"""The log's columns: those of the decisions table, and the facts of a row that later steps need.

A file of the log has only the columns that its batches had. A new fact is one more name here.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leastcost.columns.identity import NULL_KEY, id_keys, paired_keys, timed_keys, value_sums
from leastcost.columns.times import read_local_times, read_times
from leastcost.columns.values import as_text, plain, to_frame
from leastcost.config.schema import DataConfig
from leastcost.costs.table import CostTable
from leastcost.errors import DataError
from leastcost.features.aggregates import Histories
from leastcost.histories.events import event_facts
from leastcost.metrics.segments import NULL
from leastcost.policy.decisions import UNDECIDED, least, under

ID, KEY, BATCH = "id", "key", "batch"
DECISION, IN_FORCE, OVERRIDDEN = "decision", "in force", "overridden"
# `LOCAL_TIME` is by the clock of the column's own zone, and null unless times are of the calendar.
TIME, LOCAL_TIME, LABEL = "time", "local time", "label"
# One for each of the batch's cost formulas, each segment column and each limited action.
FORMULA, SEGMENT, PRICE = "formula {}", "segment {}", "price {}"
# One for each limited action under a budget, and for each class and action where that changes the outcome.
SPEND, IF_ACTION = "spend {}", "p_{}_if_{}"
# One for each of the version's histories. `histories.events` names the entities and amounts.
HISTORY = "history {}"


@dataclass(frozen=True)
class Facts:
    """Reads what the log keeps of input rows. A fact whose column is absent or unclear is left out.

    A row is known by its id and its time, or with no time by its id and its values in `key_columns`.
    """

    data: DataConfig
    costs: CostTable
    key_columns: tuple[str, ...]
    overridden: bool = False
    histories: Histories | None = None

    @property
    def derived(self) -> tuple[str, ...]:
        return tuple(self.histories.columns) if self.histories else ()

    @property
    def columns(self) -> list[str]:
        data = self.data
        names = [data.id, data.time, data.label, *data.segments, *self.costs.columns, *self.key_columns]
        names += [*data.entities, *(self.histories.inputs if self.histories else ()), *self.derived]
        return list(dict.fromkeys(filter(None, names)))

    def of(self, rows: pa.Table) -> pa.Table:
        data, present, none = self.data, set(rows.column_names), np.full(len(rows), np.nan)
        ids = (
            id_keys(rows[data.id], str(data.id))
            if data.id in present
            else np.full(len(rows), NULL_KEY, np.uint64)
        )
        numbers, texts, calendar = {TIME: none, LOCAL_TIME: none}, {}, False
        if data.time in present:
            with suppress(DataError):
                local, calendar = read_local_times(rows[data.time], data.time)
                times = read_times(rows[data.time])[0]
                numbers = {
                    TIME: np.where(np.isinf(times), none, times),
                    LOCAL_TIME: local if calendar else none,
                }
        if self.costs.columns and present.issuperset(self.costs.columns):
            values = self.costs.evaluate(to_frame(rows.select(self.costs.columns)))
            numbers |= {FORMULA.format(at): each for at, each in enumerate(values.T)}
        for name, column in {LABEL: data.label, **{SEGMENT.format(c): c for c in data.segments}}.items():
            if column in present:
                with suppress(pa.ArrowException):
                    text = as_text(plain(rows[column])).cast(pa.string())
                    texts[name] = text if name == LABEL else text.fill_null(NULL)
        keys = self._keys(rows, ids, numbers[TIME], calendar)
        known = {ID: ids, KEY: keys, OVERRIDDEN: np.full(len(rows), self.overridden)}
        return pa.table(
            known | {name: nullable(each) for name, each in numbers.items()} | texts | self._of_entities(rows)
        )

    def _of_entities(self, rows: pa.Table) -> dict[str, np.ndarray | pa.ChunkedArray]:
        """For the histories of later rows, and to explain those of these."""
        histories, present = self.histories, set(rows.column_names)
        entities = [
            name
            for name in (*self.data.entities, *(histories.entities if histories else ()))
            if name in present
        ]
        amounts = [name for name in (histories.subjects("amounts") if histories else ()) if name in present]
        known = {HISTORY.format(name): rows[name] for name in self.derived if name in present}
        return event_facts(rows, entities, amounts) | known

    def _keys(self, rows: pa.Table, ids: np.ndarray, times: np.ndarray, calendar: bool) -> np.ndarray:
        keys, untimed = timed_keys(ids, times, calendar), np.isnan(times) & (ids != NULL_KEY)
        if not untimed.any():
            return keys
        values = rows.select([name for name in self.key_columns if name in rows.column_names])
        by_value = paired_keys(ids, value_sums(values)) if values.num_columns else np.uint64(NULL_KEY)
        return np.where(untimed, by_value, keys)


@dataclass(frozen=True)
class LoggedRows:
    """Some decided rows of one batch. `cheapest` are the actions that they would have had unexplored.

    `formulas` are [row, formula] as `CostTable.fill` takes them. Numbers that were not logged are NaN.
    `probabilities` are under the decision, and the `forecast` is by action if the version's was.
    """

    actions: np.ndarray
    cheapest: np.ndarray
    risks: np.ndarray
    probabilities: np.ndarray | None
    propensity: np.ndarray
    formulas: np.ndarray
    times: np.ndarray
    prices: np.ndarray
    forecast: np.ndarray | None

    @classmethod
    def of(cls, table: pa.Table, costs: CostTable) -> Self:
        actions, risks = action_codes(table, costs.actions), matrix(table, "cost_{}", costs.actions)
        p = matrix(table, "p_{}", costs.classes)
        unexplored = least(risks + (prices := np.nan_to_num(matrix(table, PRICE, costs.actions))))
        cheapest = np.where(numbers(table, "explored") == 1, unexplored, actions)
        formulas = matrix(table, FORMULA, range(len(costs.formulas)))
        probabilities = None if np.isnan(p).any() else p
        return cls(
            actions,
            cheapest,
            risks,
            probabilities,
            numbers(table, "propensity"),
            formulas,
            numbers(table, TIME).copy(),
            prices,
            None if probabilities is None else forecast_of(table, costs),
        )

    def take(self, rows: np.ndarray) -> "LoggedRows":
        return replace(self, **{name: each[rows] for name, each in vars(self).items() if each is not None})

    def overridden(self, rows: np.ndarray, actions: np.ndarray) -> "LoggedRows":
        """As if these rows had been given those actions."""
        actions = np.where(rows, actions, self.actions).astype(np.intp)
        return replace(
            self,
            actions=actions,
            probabilities=None if self.forecast is None else under(self.forecast, actions),
        )

    def risk_of(self, actions: np.ndarray) -> np.ndarray:
        return self.risks[np.arange(len(actions)), actions]


def logged(decisions: pa.Table, facts: pa.Table) -> pa.Table:
    """The log's rows. Each decision is in force, until `writer.add` finds an earlier one."""
    columns = {name: table[name] for table in (decisions, facts) for name in table.column_names}
    return pa.table(columns | {IN_FORCE: decisions[DECISION].is_valid()})


def forecast_of(table: pa.Table, costs: CostTable) -> np.ndarray:
    """[row, action, class] if any row has those, or else [row, class]."""
    p = matrix(table, "p_{}", costs.classes)
    if IF_ACTION.format(costs.classes[0], costs.actions[0]) not in table.column_names:
        return p
    names = [IF_ACTION.format(name, action) for action in costs.actions for name in costs.classes]
    by_action = matrix(table, "{}", names).reshape(len(table), len(costs.actions), len(costs.classes))
    return p if np.isnan(by_action).all() else np.where(np.isnan(by_action), p[:, None], by_action)


def action_codes(table: pa.Table, actions: Sequence[str]) -> np.ndarray:
    return pc.index_in(table[DECISION], pa.array(actions, pa.string())).fill_null(UNDECIDED).to_numpy()


def numbers(table: pa.Table, column: str) -> np.ndarray:
    if table.schema.get_field_index(column) < 0:
        return np.full(len(table), np.nan)
    return table[column].cast(pa.float64()).to_numpy()


def matrix(table: pa.Table, pattern: str, names: Sequence[object]) -> np.ndarray:
    """[row, name]"""
    return np.reshape([numbers(table, pattern.format(name)) for name in names], (len(names), len(table))).T


def nullable(values: np.ndarray) -> pa.Array:
    unknown = np.isnan(values)
    return pa.array(np.ascontiguousarray(values), pa.float64(), mask=unknown if unknown.any() else None)
