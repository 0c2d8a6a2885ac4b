"""The columns of the decisions table."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from leastcost.columns.values import Frame, column_names, to_series
from leastcost.config.schema import DecisionsConfig
from leastcost.costs.table import CostTable
from leastcost.decision_log.schema import IF_ACTION, PRICE, SPEND, logged, nullable
from leastcost.policy.decisions import gains, under
from leastcost.scoring.reasons import Reasons
from leastcost.scoring.verdicts import Verdicts

# What pandas keeps text in, which depends on its version.
_TEXT = pd.Series([""]).dtype


@dataclass(frozen=True)
class Layout:
    """The id comes first, then the columns of `schema`, then those that are kept."""

    costs: CostTable
    version: str
    features: tuple[str, ...]
    id_column: str | None
    explores: bool
    wanted: DecisionsConfig
    limited: tuple[int, ...]
    by_action: bool = False
    declared: Collection[str] = ()

    @cached_property
    def schema(self) -> pa.Schema:
        numbers = [*(f"p_{name}" for name in self.costs.classes), *(f"cost_{a}" for a in self.costs.actions)]
        fields = {"decision": pa.string(), **dict.fromkeys(["expected_cost", *numbers], pa.float64())}
        fields |= {"model_version": pa.string(), "problem": pa.string()}
        if self.by_action:
            names = (
                IF_ACTION.format(name, action) for action in self.costs.actions for name in self.costs.classes
            )
            fields |= dict.fromkeys(names, pa.float64())
        if self.explores:
            fields |= {"explored": pa.bool_(), "propensity": pa.float64()}
        if self.wanted.rank:
            fields |= {"gain": pa.float64(), "rank": pa.int64()}
        for number in range(1, self.wanted.reasons + 1):
            fields |= {f"reason_{number}": pa.string(), f"reason_{number}_effect": pa.float64()}
        return pa.schema(fields)

    @cached_property
    def copied(self) -> dict[str, str]:
        """The input columns that are repeated, and their new names: "decision" becomes "input_decision"."""
        names: dict[str, str] = {}
        for column in dict.fromkeys(filter(None, [self.id_column, *self.wanted.keep])):
            names[column] = column
            while names[column] in self.schema.names or list(names.values()).count(names[column]) > 1:
                names[column] = f"input_{names[column]}"
        return names

    @property
    def id_output(self) -> str | None:
        return self.copied[self.id_column] if self.id_column else None

    @cached_property
    def names(self) -> list[str]:
        return list(
            dict.fromkeys([*filter(None, [self.id_output]), *self.schema.names, *self.copied.values()])
        )

    def tabulate(self, verdicts: Verdicts, reasons: Reasons | None) -> pa.Table:
        """The columns of `schema`."""
        actions, risks, rows = verdicts.actions, verdicts.risks, len(verdicts.actions)
        p = verdicts.probabilities
        own = np.where(actions[:, None] < 0, np.nan, under(p, actions)) if self.by_action else p[:, 0]
        numbers = map(nullable, (verdicts.expected, *own.T, *risks.T))
        columns = [
            _named(actions, self.costs.actions),
            *numbers,
            pa.repeat(self.version, rows),
            verdicts.problems,
        ]
        if self.by_action:
            columns += [nullable(each) for of_action in p.swapaxes(0, 1) for each in of_action.T]
        if self.explores and verdicts.choices:
            columns += [pa.array(verdicts.choices.explored), nullable(verdicts.choices.propensity)]
        if self.wanted.rank:
            columns += [
                nullable(gains(risks, actions, self.limited)),
                pa.array(verdicts.ranks, mask=actions < 0),
            ]
        for codes, effects in zip(reasons.columns.T, reasons.effects.T, strict=True) if reasons else ():
            columns += [_named(codes, self.features), nullable(effects)]
        return pa.Table.from_arrays(columns, schema=self.schema)

    def logged(self, decided: pa.Table, verdicts: Verdicts, facts: pa.Table) -> pa.Table:
        """What `tabulate` gave, as rows for the log."""
        for action, prices in verdicts.prices.items():
            facts = facts.append_column(PRICE.format(self.costs.actions[action]), nullable(prices))
            if verdicts.chunk.spends.shape[1]:
                spends = nullable(verdicts.chunk.spends[:, action])
                facts = facts.append_column(SPEND.format(self.costs.actions[action]), spends)
        return logged(decided, facts)

    def whole(self, decided: pa.Table, rows: pa.Table) -> pa.Table:
        """What `tabulate` gave, with the copied columns of the input `rows`."""
        for column, name in self.copied.items():
            decided = decided.append_column(name, rows[column])
        return decided.select(self.names)

    def frame(self, decided: pa.Table, given: Frame, read: Mapping[str, pa.ChunkedArray]) -> pd.DataFrame:
        """As `whole`, for `decide`. A pandas frame hands on its index, and the dtypes of its copied columns.

        `read` has the columns that were joined, or read as declared. Arrow's own conversion would take
        longer than deciding a row does.
        """
        columns = dict(zip(self.schema.names, map(_to_array, decided.columns), strict=True))
        present, index = column_names(given), given.index if isinstance(given, pd.DataFrame) else None
        for column, name in self.copied.items():
            if index is not None and column in present and column not in self.declared:
                columns[name] = given.iloc[:, present.index(column)].array.copy()
            else:
                columns[name] = to_series(read[column] if column in read else given[column]).array
        frame = pd.DataFrame(dict(enumerate(map(columns.get, self.names))), index, copy=False)
        frame.columns = self._header.view()
        return frame

    @cached_property
    def _header(self) -> pd.Index:
        return pd.Index(self.names)


def _to_array(column: pa.ChunkedArray) -> Any:
    if column.type == pa.string() and hasattr(_TEXT, "__from_arrow__"):
        return _TEXT.__from_arrow__(column)
    return np.array(column.to_numpy())


def _named(codes: np.ndarray, names: tuple[str, ...]) -> pa.Array:
    return pa.array(names, pa.string()).take(pa.array(codes, mask=codes < 0))
