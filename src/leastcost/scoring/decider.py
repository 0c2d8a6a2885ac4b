"""A stored model under the costs and capacity of today: rows in, the decisions table out."""

import os
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa

from leastcost.config import Config, load_config
from leastcost.costs import decisions
from leastcost.costs.exploration import Choices, Chunk, Exploration, plan_batch
from leastcost.costs.limits import slots
from leastcost.costs.table import CostTable
from leastcost.data.identity import row_keys, uniform_draws
from leastcost.data.source import to_frame
from leastcost.data.values import column_names, select
from leastcost.errors import ConfigError, DataError, listed, nearest
from leastcost.model import Model
from leastcost.store.versions import Store, Version

# The most numbers in one array of costs, which bounds memory where there are many classes and actions.
MOST_CELLS = 1 << 22


@dataclass(frozen=True)
class Verdicts:
    """For each row: an action code, or -1 and a problem. The numbers are None without probabilities.

    Under `explore`, `offers` has each row's revealing action, and `choices` what became of it.
    """

    actions: np.ndarray
    problems: pa.Array
    probabilities: np.ndarray | None
    risks: np.ndarray | None
    offers: np.ndarray
    choices: Choices | None = None

    @cached_property
    def expected(self) -> np.ndarray:
        """The risk of each row's action, or NaN."""
        if self.risks is None:
            return np.full(len(self.actions), np.nan)
        taken = self.risks[np.arange(len(self.actions)), self.actions]
        return np.where(self.actions < 0, np.nan, taken)

    def chunk(self, draws: np.ndarray) -> Chunk:
        return Chunk(np.asarray(self.risks), self.offers, draws)

    def under(self, choices: Choices) -> "Verdicts":
        return replace(self, actions=choices.actions, choices=choices)


@dataclass(frozen=True, repr=False)
class Decider:
    """What `load_model` returns. `version` is the name of the stored version."""

    model: Model
    version: str
    costs: CostTable
    capacity: dict[str, int | str]
    id_column: str | None
    exploration: Exploration | None = None
    seed: int = 0

    @classmethod
    def of(cls, config: Config, version: Version) -> "Decider":
        model = version.model()
        costs = _todays_costs(config, version, model)
        capacity = dict(config.capacity or {})
        key = "capacity" if capacity else "explore" if config.explore else ""
        if key and (model.embeds_costs or not model.has_probabilities):
            raise ConfigError(
                f"Version {version.name} cannot honour `{key}`: it gives actions with no honest "
                "probabilities, so it cannot tell for which rows another action costs least. "
                f"Remove `{key}`, or train with `strategy: plain` and `decide: minimum_cost`."
            )
        slots(capacity, costs.actions, rows=0)
        exploration = config.exploration(costs.actions) if config.explore else None
        return cls(model, version.name, costs, capacity, config.data.id, exploration, config.seed)

    def __repr__(self) -> str:
        return f"Decider(version={self.version!r}, actions={self.costs.actions!r})"

    def decide(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Takes each row's action of least expected cost, within `capacity` and but for what it explores.

        Parameters
        ----------
        frame : DataFrame
            One batch, with the id, the features and the columns that the costs read.

        Returns
        -------
        DataFrame
            With the frame's index: the id, `decision`, `expected_cost`, `p_<class>`, `cost_<action>`,
            `model_version`, and the `problem` of a row that has no decision. Under `explore`, also `explored`
            and `propensity`.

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
        if self.needs_whole_batch:
            chunk = verdicts.chunk(self.draws(frame, self.id_column))
            verdicts = verdicts.under(
                plan_batch([chunk], self.slots(len(frame)), self.exploration).decide(chunk)
            )
        decided = self.tabulate(verdicts).to_pandas().set_axis(frame.index)
        if self.id_column:
            decided.insert(0, self.id_output, frame.iloc[:, column_names(frame).index(self.id_column)].array)
        return decided

    @property
    def needs_whole_batch(self) -> bool:
        """Whether a row's action depends on the other rows."""
        return bool(self.capacity or self.exploration)

    def slots(self, rows: int) -> dict[int, int]:
        return slots(self.capacity, self.costs.actions, rows)

    def draws(self, rows: pd.DataFrame | pa.Table, id_column: str | None) -> np.ndarray:
        return uniform_draws(row_keys(rows, id_column), self.seed) if self.exploration else np.ones(len(rows))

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
                *([("explored", pa.bool_()), ("propensity", pa.float64())] if self.exploration else []),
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
        """Each row's action of least risk, with no regard to capacity or exploration."""
        costs = self.costs.array(to_frame(rows.select(self.costs.columns)), strict=False)
        probabilities = risks = None
        if self.model.has_probabilities:
            probabilities = self.model.probabilities(rows)
            risks = decisions.risks(probabilities, costs)
            actions = decisions.least(risks)
        else:
            unpriced = np.isnan(costs).any(axis=(1, 2))
            actions = np.where(unpriced, decisions.UNDECIDED, self.model.answer(rows, costs))
        offers = np.full(len(rows), decisions.UNDECIDED)
        if self.exploration and risks is not None:
            offers = self.exploration.offers(risks, costs, self.slots(0))
        return Verdicts(actions, self._problems(rows, actions), probabilities, risks, offers)

    def tabulate(self, verdicts: Verdicts) -> pa.Table:
        """The decisions table without its id."""
        actions, risks, rows = verdicts.actions, verdicts.risks, len(verdicts.actions)
        if verdicts.probabilities is None or risks is None:
            numbers = [pa.nulls(rows, pa.float64())] * (1 + len(self.model.classes) + len(self.costs.actions))
        else:
            numbers = [_nullable(each) for each in (verdicts.expected, *verdicts.probabilities.T, *risks.T)]
        names = pa.array(self.costs.actions, pa.string()).take(pa.array(actions, mask=actions < 0))
        columns = [names, *numbers, pa.repeat(self.version, rows), verdicts.problems]
        if self.exploration:
            chosen = verdicts.choices or Choices(actions, np.zeros(rows, bool), *np.zeros((2, rows)))
            columns += [pa.array(chosen.explored), _nullable(chosen.propensity)]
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
    return Verdicts(
        actions,
        problems,
        join("probabilities"),
        join("risks"),
        np.concatenate([piece.offers for piece in pieces]),
    )
