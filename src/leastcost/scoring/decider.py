"""A stored model under the costs and capacity of today: rows in, the decisions table out."""

import warnings
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from leastcost.columns.identity import paired_keys, row_keys, uniform_draws
from leastcost.columns.times import read_periods, read_times
from leastcost.columns.values import column_names, to_frame
from leastcost.config import Config, load_config
from leastcost.config.loader import ConfigSource
from leastcost.config.schema import DecisionsConfig
from leastcost.costs.table import CostTable
from leastcost.decision_log import writer
from leastcost.decision_log.access import locked_log, read_log
from leastcost.decision_log.files import LogFile
from leastcost.decision_log.reader import DecisionLog
from leastcost.decision_log.schema import IN_FORCE, Facts
from leastcost.decision_log.standing import NewBatch, Standing
from leastcost.errors import ConfigError, DataError, LeastcostWarning, listed, nearest
from leastcost.io.frames import as_table
from leastcost.model import Model
from leastcost.policy import decisions
from leastcost.policy.budget import Budget
from leastcost.policy.chunks import Chunk
from leastcost.policy.decisions import by_action
from leastcost.policy.demand import DEMAND, Demand
from leastcost.policy.exploration import Exploration
from leastcost.policy.limits import read_limit, slots
from leastcost.policy.quota import Quota
from leastcost.scoring.context import Context
from leastcost.scoring.layout import Layout
from leastcost.scoring.reasons import Explainer
from leastcost.scoring.settlement import Settled
from leastcost.scoring.verdicts import Verdicts
from leastcost.store.versions import Store, Version

# The most numbers in one array of costs, which bounds memory where there are many classes and actions.
MOST_CELLS = 1 << 22


@dataclass(frozen=True, repr=False)
class Decider:
    """What `load_model` returns. `version` is the name of the stored version."""

    # Only `version` is public. `overridden` says that a run asked for other constants or another version.
    model: Model
    version: str
    costs: CostTable
    capacity: dict[str, int | str]
    config: Config
    exploration: Exploration | None
    quota: Quota | None
    explainer: Explainer | None
    overridden: bool
    budget: Budget | None

    @classmethod
    def of(cls, config: Config, version: Version, overridden: bool = False) -> "Decider":
        model = version.model()
        costs = _todays_costs(config, version, model)
        capacity, budget = config.limits, config.budget_for(costs.actions)
        wanted = config.decisions
        asked = {
            "capacity": config.capacity,
            "budget": budget,
            "explore": config.explore,
            "decisions.reasons": wanted.reasons,
            "decisions.rank": wanted.rank,
        }
        key = next((key for key, value in asked.items() if value), "")
        if key and (model.embeds_costs or not model.has_probabilities):
            raise ConfigError(
                f"Version {version.name} cannot honour `{key}`: it gives actions with no honest "
                "probabilities, so it cannot tell for which rows another action costs least. "
                f"Remove `{key}`, or train with `strategy: plain` and `decide: minimum_cost`."
            )
        slots(capacity, costs.actions, rows=0)
        exploration = config.exploration(costs.actions) or Exploration((), config.explore)
        quota = _quota(config, version, costs, budget) if config.capacity_per != "batch" else None
        explainer = explainer_of(version, model) if wanted.reasons else None
        return cls(
            model,
            version.name,
            costs,
            capacity,
            config,
            exploration if config.explore else None,
            quota,
            explainer,
            overridden,
            budget,
        )

    def __repr__(self) -> str:
        return f"Decider(version={self.version!r}, actions={self.costs.actions!r})"

    def decide(self, frame: Any, dry_run: bool = False) -> pd.DataFrame:
        """Takes each row's action of least expected cost, within its limits and but for what it explores.

        Under `capacity_per` or `data.entities`, its decisions are logged, as those of `score` are. They then
        take slots, and are part of later rows' past.

        Parameters
        ----------
        frame : pandas, Polars or Arrow frame
            One batch, with the id, the features and the columns that the costs read.
        dry_run : bool
            Decide as things stand, but write nothing to the log.

        Returns
        -------
        pandas.DataFrame
            With the frame's index: the id, `decision`, `expected_cost`, `p_<class>`, `cost_<action>`,
            `model_version`, and the `problem` of a row that has no decision. Under `data.action`, also
            `p_<class>_if_<action>`. Under `explore`, also `explored` and `propensity`, and then what
            `decisions` in the config asks for.

        Examples
        --------
        >>> load_model("loans.yaml").decide(new_loans)["decision"].value_counts()  # doctest: +SKIP
        """
        given = frame if isinstance(frame, pd.DataFrame) else as_table(frame)
        data, logs = self.config.data, bool(self.quota or self.config.data.entities or self.context.histories)
        present = column_names(given)
        self.check_columns(
            [*present, *(name for name in self.context.joined_columns() if name not in present)]
        )
        needed = [*self.inputs, *([self.id_column] if self.id_column and (self.exploration or logs) else [])]
        logged = [data.label, data.time, *data.segments, *data.entities, *self.model.inputs] if logs else []
        rows, told = self.context.of_frame(given, needed, logged, self.layout.copied)
        pieces = self.pieces(pa.table({name: rows[name] for name in (*needed, *logged) if name in rows}))
        verdicts = list(map(self.judge, pieces))
        if logs:
            tables = self._decide_and_log(verdicts, pieces, dry_run)
        else:
            verdicts = self._settled(verdicts) if self.needs_whole_batch else verdicts
            tables = list(map(self.tabulate, verdicts, pieces))
        for warning in told + self.slot_warnings(len(given)):
            warnings.warn(warning, LeastcostWarning, stacklevel=2)
        return self.layout.frame(pa.concat_tables(tables), given, rows)

    @property
    def needs_whole_batch(self) -> bool:
        """Whether a row's decision depends on the other rows."""
        return bool(self.capacity or self.exploration or self.wanted.rank)

    def slots(self, rows: int) -> dict[int, int]:
        return slots(self.capacity, self.costs.actions, rows)

    def slot_warnings(self, rows: int) -> list[str]:
        return [
            f"{limit} of a batch of {rows:,} leaves no slot for {name!r}. To share a limit among small "
            "batches, set `capacity_per` to day, week or month."
            for name, limit in self.capacity.items()
            if rows and not self.quota and 0 < read_limit(limit) * rows < 1
        ]

    def settle(
        self, batch: Iterable[Verdicts], rows: int, logged: tuple[DecisionLog, Standing] | None = None
    ) -> Settled:
        """`batch` is read several times. A quota needs the log, and how the batch stands to it."""
        if self.quota and logged:
            settled = Settled.in_periods(batch, self.quota, self.exploration, *logged)
        else:
            settled = Settled.alone(batch, self.slots(rows), self.config.money, self.exploration)
        return settled.ranked(batch) if self.wanted.rank else settled

    def facts(self, log: DecisionLog) -> Facts:
        key_columns = log.head.key_columns or tuple(dict.fromkeys([*self.model.inputs, *self.costs.columns]))
        return Facts(self.config.data, self.costs, key_columns, self.overridden, self.context.histories)

    @cached_property
    def context(self) -> Context:
        return Context.of(self.config, self.model)

    @property
    def id_column(self) -> str | None:
        return self.config.data.id

    @property
    def wanted(self) -> DecisionsConfig:
        return self.config.decisions

    @property
    def _time(self) -> tuple[str, ...]:
        """The time column, if a quota, the histories or the draw of a control group read it."""
        time, draws = self.config.data.time, self.exploration and not self.exploration.reveals
        return (time,) if time and (self.quota or self.context.histories or draws) else ()

    @property
    def _spend_columns(self) -> tuple[str, ...]:
        return self.budget.columns if self.budget else ()

    @property
    def _timed_by(self) -> str:
        return (
            "`capacity_per`" if self.quota else "`data.entities`" if self.context.histories else "`explore`"
        )

    @cached_property
    def layout(self) -> Layout:
        features = tuple(dict.fromkeys(self.model.features.owners))
        return Layout(
            self.costs,
            self.version,
            features,
            self.id_column,
            bool(self.exploration),
            self.wanted,
            tuple(self.slots(0)),
            self.model.by_action,
            self.config.data.declared.columns,
        )

    @cached_property
    def inputs(self) -> list[str]:
        """The columns that a decision rests on."""
        return list(
            dict.fromkeys([*self.model.columns, *self.costs.columns, *self._spend_columns, *self._time])
        )

    @cached_property
    def needs(self) -> dict[str, tuple[str, ...]]:
        """The columns that are read, by what they are for."""
        return {
            "the id": (self.id_column,) if self.id_column else (),
            f"read by version {self.version}": self.model.inputs,
            "read by the costs": self.costs.columns,
            "read by `budget`": self._spend_columns,
            f"read by {self._timed_by}": self._time,
            "named by `decisions.keep`": self.wanted.keep,
        }

    @property
    def columns(self) -> list[str]:
        needed = (name for names in self.needs.values() for name in names)
        return list(dict.fromkeys([*needed, *self.model.features.derived]))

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
        by_row = self.costs.columns or self.model.costs.columns or self.model.by_action
        step = max(1, MOST_CELLS // (actions * classes if by_row else actions + classes))
        return [rows.slice(start, step) for start in range(0, max(len(rows), 1), step)]

    def judge(self, rows: pa.Table) -> Verdicts:
        """Each row's action of least risk, with no regard to capacity or exploration."""
        costs, known = self._costs_of(rows), {}
        if self.model.has_probabilities:
            probabilities = self.model.probabilities(rows)
            risks = decisions.risks(probabilities, costs)
            for time in self._time if self.quota else ():
                known["periods"], known["phases"] = read_periods(rows[time], self.config.capacity_per, time)
                risks[np.isnan(known["periods"])] = np.nan
            actions = decisions.least(risks)
        else:
            probabilities, risks = (np.broadcast_to(np.nan, (len(rows), size)) for size in costs.shape[:0:-1])
            unpriced = np.isnan(costs).any(axis=(1, 2))
            actions = np.where(unpriced, decisions.UNDECIDED, self.model.answer(rows, costs))
        if self.context.histories:
            untimed = np.isnan(read_times(rows[self._time[0]])[0])
            actions, risks = (
                np.where(untimed, decisions.UNDECIDED, actions),
                np.where(untimed[:, None], np.nan, risks),
            )
        if self.exploration:
            known["offers"] = self.exploration.offers(risks, costs, self.slots(0))
            known["draws"] = uniform_draws(self._draw_keys(rows), self.config.seed)
        if self.budget:
            known["spends"] = self.budget.spends(to_frame(rows.select(self.budget.columns)), actions >= 0)
        return Verdicts(
            actions, self._problems(rows, actions), by_action(probabilities), Chunk.of(risks, **known)
        )

    def can_decide(self, rows: pa.Table) -> np.ndarray:
        """Which rows would have no `problem`. They need no histories for that."""
        for name in self.model.features.derived:
            rows = rows.append_column(name, pa.nulls(len(rows)))
        return self.judge(rows).actions >= 0

    def tabulate(self, verdicts: Verdicts, rows: pa.Table) -> pa.Table:
        """The decisions table, without the columns that it copies."""
        reasons, p, risks = None, verdicts.probabilities, verdicts.risks
        if self.explainer:
            X, costs = self.model.features.transform(rows), self._costs_of(rows)
            rivals = decisions.next_best(risks, verdicts.actions, self.layout.limited)
            reasons = self.explainer.reasons(X, p, costs, verdicts.actions, rivals, self.wanted.reasons)
        return self.layout.tabulate(verdicts, reasons)

    def _draw_keys(self, rows: pa.Table) -> np.ndarray:
        """A customer who comes again must be drawn anew, or the control group would differ by its past."""
        if self.exploration and self.exploration.reveals:
            return row_keys(rows, self.id_column)
        return paired_keys(row_keys(rows, self.id_column), row_keys(rows, None, self._time or self.inputs))

    def _costs_of(self, rows: pa.Table) -> np.ndarray:
        return self.costs.array(rows.select(self.costs.columns), strict=False)

    def _settled(
        self, batch: list[Verdicts], logged: tuple[DecisionLog, Standing] | None = None
    ) -> list[Verdicts]:
        starts = list(accumulate((len(each.actions) for each in batch), initial=0))
        return list(map(self.settle(batch, starts[-1], logged).apply, batch, starts))

    def _decide_and_log(self, batch: list[Verdicts], pieces: list[pa.Table], dry_run: bool) -> list[pa.Table]:
        with nullcontext(read_log(self.config)) if dry_run else locked_log(self.config) as log:
            facts = list(map(self.facts(log).of, pieces))
            keys = [
                own.append_column(IN_FORCE, [each.actions >= 0])
                for own, each in zip(facts, batch, strict=True)
            ]
            standing = Standing.find(
                log, NewBatch([*map(LogFile.of, keys)], lambda: keys, None, self.overridden)
            )
            batch = self._settled(batch, (log, standing)) if self.needs_whole_batch else batch
            tables = list(map(self.tabulate, batch, pieces))
            if not dry_run:
                files = [
                    log.files.write(rows, writer.LOG)
                    for rows in map(self.layout.logged, tables, batch, facts)
                ]
                writer.save(writer.add(log, files, standing), log)
        return tables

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
        for time in self._time:
            problems[rows[time].is_null().to_numpy()] = f"{time!r} is null, and {self._timed_by} needs it"
        return pa.array(problems, pa.string())


def load_model(config_path: ConfigSource, version: str | None = None) -> Decider:
    """A stored model, under its config's costs and capacity as they are now.

    Parameters
    ----------
    config_path : str, path or mapping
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
    config = load_config(config_path)
    store = Store.of(config)
    return Decider.of(config, store.find(version), bool(version and version != store.current_name()))


def _todays_costs(config: Config, version: Version, model: Model) -> CostTable:
    if model.embeds_costs and config.costs == version.manifest.config.get("costs") == "balanced":
        return model.costs
    counts = [version.manifest.class_counts.get(name, 0) for name in model.classes]
    costs = config.cost_table().resolve(model.classes, counts)
    if model.by_action and costs.actions != model.costs.actions:
        raise ConfigError(
            f"Version {version.name} knows the effects of {listed(model.costs.actions)}, and the costs now "
            f"have {listed(costs.actions)}. Train again. To rule an action out meanwhile, give it a large "
            "cost."
        )
    if model.embeds_costs and costs != model.costs:
        raise ConfigError(
            f"Version {version.name} cannot be repriced: `strategy: {model.strategy}` built the costs of "
            "training into its answers, and the config's costs have changed since. Train again, or restore "
            f"the costs and constants that are in {version.location / 'manifest.json'}."
        )
    return costs


def _quota(config: Config, version: Version, costs: CostTable, budget: Budget | None) -> Quota:
    per, read = config.capacity_per, {*costs.columns, *(budget.columns if budget else ())}
    demand = Demand.load(version.read(DEMAND)) if DEMAND in version.manifest.files else None
    if not (demand and demand.volumes.per == per and read <= {*demand.sample.column_names}):
        raise ConfigError(
            f"Version {version.name} cannot honour `capacity_per: {per}`: the price of a slot is learned "
            "in training, with that key and the columns that costs and spends read. Train again."
        )
    return Quota(config.limits, costs.actions, demand.volumes, demand.risks(costs, budget), config.money)


def explainer_of(version: Version, model: Model) -> Explainer:
    if (sample := version.reference().sample) is None:
        raise ConfigError(
            f"Version {version.name} was stored without the rows that `decisions.reasons` needs. Train again."
        )
    return Explainer.of(model, sample.rows())
