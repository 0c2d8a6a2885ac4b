"""A stored model under the costs and capacity of today: rows in, the decisions table out."""

import os
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa

from leastcost.config import Config, load_config
from leastcost.costs import decisions
from leastcost.costs.capacity import assign
from leastcost.costs.limits import slots
from leastcost.costs.table import CostTable
from leastcost.data.source import to_frame
from leastcost.data.values import column_names, select
from leastcost.errors import ConfigError, DataError, listed, nearest
from leastcost.model import Model
from leastcost.store.versions import Store, Version

# The most numbers in one array of costs, which bounds memory where there are many classes and actions.
MOST_CELLS = 1 << 22


@dataclass(frozen=True)
class Verdicts:
    """For each row: an action code, or -1 and a problem. The numbers are None without probabilities."""

    actions: np.ndarray
    problems: pa.Array
    probabilities: np.ndarray | None
    risks: np.ndarray | None

    @cached_property
    def expected(self) -> np.ndarray:
        """The risk of each row's action, or NaN."""
        if self.risks is None:
            return np.full(len(self.actions), np.nan)
        taken = self.risks[np.arange(len(self.actions)), self.actions]
        return np.where(self.actions < 0, np.nan, taken)


@dataclass(frozen=True, repr=False)
class Decider:
    """What `load_model` returns. `version` is the name of the stored version."""

    model: Model
    version: str
    costs: CostTable
    capacity: dict[str, int | str]
    id_column: str | None

    @classmethod
    def of(cls, config: Config, version: Version) -> "Decider":
        model = version.model()
        costs = _todays_costs(config, version, model)
        capacity = dict(config.capacity or {})
        if capacity and (model.embeds_costs or not model.has_probabilities):
            raise ConfigError(
                f"Version {version.name} cannot honour `capacity`: it gives actions with no honest "
                "probabilities, so it cannot tell which rows need a slot most. "
                "Remove `capacity`, or train with `strategy: plain` and `decide: minimum_cost`."
            )
        slots(capacity, costs.actions, rows=0)
        return cls(model, version.name, costs, capacity, config.data.id)

    def __repr__(self) -> str:
        return f"Decider(version={self.version!r}, actions={self.costs.actions!r})"

    def decide(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Takes each row's action of least expected cost, within `capacity`.

        Parameters
        ----------
        frame : DataFrame
            One batch, with the id, the features and the columns that the costs read.

        Returns
        -------
        DataFrame
            With the frame's index: the id, `decision`, `expected_cost`, `p_<class>`, `cost_<action>`,
            `model_version`, and the `problem` of a row that has no decision.

        Examples
        --------
        >>> load_model("loans.yaml").decide(new_loans)["decision"].value_counts()  # doctest: +SKIP
        """
        if not isinstance(frame, pd.DataFrame):
            raise DataError(f"`decide` takes a pandas DataFrame, not {type(frame).__name__}.")
        self.check_columns(column_names(frame))
        rows = pa.table(select(frame, [*self.model.columns, *self.costs.columns]))
        pieces = [self.judge(piece) for piece in self.pieces(rows)]
        verdicts = _joined(pieces)
        if self.capacity and verdicts.risks is not None:
            actions, _ = assign(verdicts.risks, slots(self.capacity, self.costs.actions, len(frame)))
            verdicts = replace(verdicts, actions=actions)
        decided = self.tabulate(verdicts).to_pandas().set_axis(frame.index)
        if self.id_column:
            decided.insert(0, self.id_output, frame.iloc[:, column_names(frame).index(self.id_column)].array)
        return decided

    @property
    def needs(self) -> dict[str, tuple[str, ...]]:
        """The columns that are read, by what they are for."""
        return {
            "the id": (self.id_column,) if self.id_column else (),
            f"read by version {self.version}": self.model.columns,
            "read by the costs": self.costs.columns,
        }

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for names in self.needs.values() for name in names))

    @cached_property
    def schema(self) -> pa.Schema:
        """The decisions table without its id."""
        numbers = ["expected_cost", *(f"p_{name}" for name in self.model.classes), *self.risk_columns]
        return pa.schema(
            [
                ("decision", pa.string()),
                *((name, pa.float64()) for name in numbers),
                ("model_version", pa.string()),
                ("problem", pa.string()),
            ]
        )

    @property
    def risk_columns(self) -> list[str]:
        return [f"cost_{action}" for action in self.costs.actions]

    @property
    def id_output(self) -> str | None:
        """The id's name in the decisions table, where "decision" would become "input_decision"."""
        return f"input_{self.id_column}" if self.id_column in self.schema.names else self.id_column

    def check_columns(self, present: list[str]) -> None:
        self.costs.check_columns(present)
        for purpose, names in self.needs.items():
            if missing := [name for name in names if name not in present]:
                hint = nearest(missing[0], set(present) - set(self.columns)) or " Add it."
                raise DataError(f"The data has no column {listed(missing)} ({purpose}).{hint}")
        if repeated := [name for name in self.columns if present.count(name) > 1]:
            raise DataError(f"The data has more than one column named {listed(repeated)}. Keep one.")

    def pieces(self, rows: pa.Table) -> list[pa.Table]:
        """Slices that are small enough for `judge`, at least one."""
        actions, classes = len(self.costs.actions), len(self.costs.classes)
        by_row = self.costs.columns or self.model.costs.columns
        step = max(1, MOST_CELLS // (actions * classes if by_row else actions + classes))
        return [rows.slice(start, step) for start in range(0, max(len(rows), 1), step)]

    def judge(self, rows: pa.Table) -> Verdicts:
        """Each row's action of least risk, with no regard to capacity."""
        costs = self.costs.array(to_frame(rows.select(self.costs.columns)), strict=False)
        probabilities = risks = None
        if self.model.has_probabilities:
            probabilities = self.model.probabilities(rows)
            risks = decisions.risks(probabilities, costs)
            actions = decisions.least(risks)
        else:
            unpriced = np.isnan(costs).any(axis=(1, 2))
            actions = np.where(unpriced, decisions.UNDECIDED, self.model.answer(rows, costs))
        return Verdicts(actions, self._problems(rows, actions), probabilities, risks)

    def tabulate(self, verdicts: Verdicts) -> pa.Table:
        """The decisions table without its id."""
        actions, risks, rows = verdicts.actions, verdicts.risks, len(verdicts.actions)
        if verdicts.probabilities is None or risks is None:
            numbers = [pa.nulls(rows, pa.float64())] * (len(self.schema) - 3)
        else:
            numbers = [_nullable(each) for each in (verdicts.expected, *verdicts.probabilities.T, *risks.T)]
        names = pa.array(self.costs.actions, pa.string()).take(pa.array(actions, mask=actions < 0))
        columns = [names, *numbers, pa.repeat(self.version, rows), verdicts.problems]
        return pa.Table.from_arrays(columns, schema=self.schema)

    def _problems(self, rows: pa.Table, actions: np.ndarray) -> pa.Array:
        undecided = np.flatnonzero(actions < 0)
        if not len(undecided):
            return pa.nulls(len(rows), pa.string())
        # A model that was weighted by its costs reads the columns of those as well.
        trained = [name for name in self.model.costs.columns if name in self.model.columns]
        read = list(dict.fromkeys([*self.costs.columns, *trained]))
        frame = to_frame(rows.select(read).take(undecided))
        problems = np.full(len(rows), None, dtype=object)
        cause = f"a cost is not finite for these values of {listed(read)}"
        problems[undecided] = cause if read else "the model gave no probabilities"
        for name in reversed(read):
            infinite, null = frame[name].isin([np.inf, -np.inf]), frame[name].isna()
            problems[undecided[infinite]] = f"{name!r} is infinite, and a cost needs it"
            problems[undecided[null]] = f"{name!r} is null, and a cost needs it"
        return pa.array(problems, pa.string())


def load_model(config_path: str | os.PathLike[str], version: str | None = None) -> Decider:
    """A stored model, under its config's costs and capacity as they are now.

    Parameters
    ----------
    config_path : str or path
    version : str, optional
        Such as "v2". By default the champion: the current version.

    Returns
    -------
    Decider
        Its `decide` takes a DataFrame, and its `version` names what was loaded.

    Examples
    --------
    >>> decisions = load_model("loans.yaml").decide(new_loans)  # doctest: +SKIP
    """
    config = load_config(os.fspath(config_path))
    return Decider.of(config, Store.of(config).find(version))


def _todays_costs(config: Config, version: Version, model: Model) -> CostTable:
    if model.embeds_costs and config.costs == version.manifest.config.get("costs") == "balanced":
        return model.costs
    counts = [version.manifest.class_counts.get(name, 0) for name in model.classes]
    costs = config.cost_table().resolve(model.classes, counts)
    if model.embeds_costs and costs != model.costs:
        raise ConfigError(
            f"Version {version.name} cannot be repriced: `strategy: {model.strategy}` built the costs of "
            "training into its answers, and the config's costs have changed since. Train again, or restore "
            f"the costs and constants that are in {version.location / 'manifest.json'}."
        )
    return costs


def _nullable(values: np.ndarray) -> pa.Array:
    unknown = np.isnan(values)
    return pa.array(np.ascontiguousarray(values), pa.float64(), mask=unknown if unknown.any() else None)


def _joined(pieces: list[Verdicts]) -> Verdicts:
    def join(field: str) -> np.ndarray | None:
        arrays = [getattr(piece, field) for piece in pieces]
        return None if arrays[0] is None else np.concatenate(arrays)

    actions = np.concatenate([piece.actions for piece in pieces])
    problems = pa.concat_arrays([piece.problems for piece in pieces])
    return Verdicts(actions, problems, join("probabilities"), join("risks"))
