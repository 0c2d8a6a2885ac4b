"""The keys of a config."""

import math
import re
import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Discriminator,
    Field,
    Tag,
    field_validator,
    model_validator,
)

from leastcost.config import fields, training
from leastcost.config.checks import ChecksConfig
from leastcost.config.environment import expand
from leastcost.config.fields import BadKey, Count, Delay, Number, Place, Section, Share, Text, by_class
from leastcost.config.mlflow import MlflowConfig
from leastcost.config.monitor import MonitorConfig
from leastcost.config.notify import BlockName
from leastcost.config.schedule import Schedule
from leastcost.costs.cells import Cell
from leastcost.costs.formula import Formula
from leastcost.costs.names import class_name
from leastcost.costs.table import Costs
from leastcost.machine import usable_memory
from leastcost.policy.budget import Budget
from leastcost.policy.exploration import Exploration
from leastcost.policy.limits import MAX_LIMITED, action_code, read_limit

if TYPE_CHECKING:
    from leastcost.columns.declared import Declared

Kind = Literal["category", "text", "number", "date"]
Promote = Literal["not_worse", "better", "never"]
Period = Literal["batch", "day", "week", "month"]

# The keys of `data` that give a column other than the label a job.
ROLES = ("id", "time", "group", "propensity", "incumbent", "action")
MAX_NAME_BYTES = 200
MOST_REASONS = 20
MOST_SEGMENT_COLUMNS = 20
MOST_MISSING = 100
MOST_ENTITIES, MOST_TABLES = 10, 20
MOST_EXPLORED = 0.5
# The `data.path` of a mapping that has none.
NO_PATH = "/no data.path"
NEEDS_TIME = "This is measured on the time column. Set `data.time`."


def _cell(cost: Any) -> float | str:
    if isinstance(cost, str):
        if not fields.NUMBER.fullmatch(cost):
            return cost
        cost = float(cost)
    if isinstance(cost, bool) or not isinstance(cost, int | float):
        raise ValueError("Expected a number or a formula. For no cost, write 0.")
    if not abs(cost) <= sys.float_info.max:
        raise ValueError("A cost must be a finite number. To rule an action out, give it a large cost.")
    return cost


def _one_class(label: Any) -> Any:
    return class_name(label) if isinstance(label, str | int | float) else label


def _values(given: Any) -> list[Any]:
    return [_one_class(each) for each in (given if isinstance(given, list | tuple) else [given])]


def _limit(limit: Any) -> int | str:
    rows = read_limit(limit)
    return rows if isinstance(rows, int) else limit


CostRow = Annotated[dict[str, Annotated[float | str, BeforeValidator(_cell)]], BeforeValidator(by_class)]
CostsValue = Annotated[
    Annotated[Literal["balanced"], Tag("<name>")] | Annotated[dict[Text, CostRow], Tag("<table>")],
    Discriminator(lambda costs: "<name>" if isinstance(costs, str) else "<table>"),
]
Capacity = Annotated[dict[Text, Annotated[int | str, BeforeValidator(_limit)]], Field(max_length=MAX_LIMITED)]
Priors = Annotated[dict[str, Annotated[Share, Field(gt=0)]], BeforeValidator(by_class)]
Columns = Annotated[tuple[Text, ...], BeforeValidator(lambda each: [each] if isinstance(each, str) else each)]

Values = Annotated[tuple[str, ...], BeforeValidator(_values), Field(max_length=MOST_MISSING)]


class SideTable(Section):
    """Attributes that are joined to each row by the columns `on`. With `time`, as they stood then."""

    path: fields.Places = Field(repr=False)
    on: Columns = Field(min_length=1)
    time: Text | None = None


class DataConfig(Section):
    """Where the rows and their labels are, which rows are trained on, and the columns that have a role."""

    path: fields.Places = Field(repr=False)
    label: Text
    id: Text | None = None
    exclude: tuple[Text, ...] = ()
    time: Text | None = None
    group: Text | None = None
    outcomes: fields.Places | None = Field(default=None, repr=False)
    outcome_time: Text | None = None
    default_label: Annotated[Text, BeforeValidator(_one_class)] | None = None
    maturity: Delay | None = None
    window: fields.Duration | None = None
    where: Text | None = None
    propensity: Text | None = None
    incumbent: Text | None = None
    segments: Columns = Field(default=(), max_length=MOST_SEGMENT_COLUMNS)
    types: dict[Text, Kind] = Field(default_factory=dict)
    missing: dict[Text, Values] = Field(default_factory=dict)
    action: Text | None = None
    entities: Columns = Field(default=(), max_length=MOST_ENTITIES)
    tables: dict[Text, SideTable] = Field(default_factory=dict, max_length=MOST_TABLES)

    @property
    def declared(self) -> "Declared":
        # Imported here so that reading a config stays quick.
        from leastcost.columns.declared import Declared

        return Declared(self.types, self.missing)

    @model_validator(mode="after")
    def _columns_agree(self) -> Self:
        if self.outcomes and self.id is None:
            raise BadKey("Outcomes are joined to the rows by id. Set `data.id`.", "outcomes")
        for key in ("maturity", "window"):
            if getattr(self, key) is not None and self.time is None:
                raise BadKey(NEEDS_TIME, key)
        for role in ROLES:
            if getattr(self, role) == self.label:
                raise BadKey(f"{self.label!r} is the label, so it cannot also be the {role}.", role)
        if self.outcome_time in (self.id or "", self.label):
            raise BadKey("Name the column that says when each outcome became known.", "outcome_time")
        if self.label in self.segments:
            raise BadKey(f"{self.label!r} is the label, so it cannot also be a segment.", "segments")
        return self

    @model_validator(mode="after")
    def _context_agrees(self) -> Self:
        if self.entities and self.time is None:
            raise BadKey("An entity's past is told by the time column. Set `data.time`.", "entities")
        for name in self.entities:
            if name in (self.label, self.time) or self.entities.count(name) > 1:
                raise BadKey(f"{name!r} is the label, the time, or listed twice. Remove it.", "entities")
        for name, table in self.tables.items():
            if table.time and self.time is None:
                raise BadKey("Rows are matched by their own time. Set `data.time`.", "tables", name, "time")
            if self.label in table.on:
                raise BadKey("The label is unknown when a row is decided.", "tables", name, "on")
        return self


class ScoreConfig(Section):
    """Scheduled scoring of what has newly arrived under `input`."""

    input: Place = Field(repr=False)
    output: Place = Field(repr=False)
    schedule: Schedule | None = None

    @model_validator(mode="after")
    def _output_is_apart(self) -> Self:
        if f"{self.output}/".startswith(f"{self.input.rstrip('/')}/"):
            message = "Decisions written under `input` would be scored again. Put them elsewhere."
            raise BadKey(message, "output")
        return self


class BudgetConfig(Section):
    """The most that a batch may spend, or a period of `capacity_per`, and what some actions `spend` a row."""

    limit: Number = Field(ge=0)
    spend: Annotated[dict[Text, Annotated[float | str, BeforeValidator(_cell)]], Field(min_length=1)]


class DecisionsConfig(Section):
    """What the decisions table gains: input columns to `keep`, a number of `reasons`, and a `rank`."""

    keep: Columns = ()
    reasons: Count = Field(default=0, le=MOST_REASONS)
    rank: bool = False


class DaskConfig(Section):
    """A running Dask scheduler, or a number of local workers to start."""

    address: fields.Address | None = Field(default=None, repr=False)
    workers: fields.Positive | None = None

    @model_validator(mode="after")
    def _one_cluster(self) -> Self:
        if (self.address is None) == (self.workers is None):
            raise ValueError("Give either `address` or `workers`.")
        return self


class Schema(Section):
    """Every key, each checked on its own."""

    name: Annotated[Text, AfterValidator(expand)]
    data: DataConfig
    costs: CostsValue
    constants: dict[str, Number] = Field(default_factory=dict)
    strategy: training.Strategy = "auto"
    learner: training.Learner = "blend"
    weights: training.Weights = "costs"
    decide: training.Decide = "minimum_cost"
    metacost: training.MetaCostConfig = training.MetaCostConfig()
    auto: training.AutoConfig = training.AutoConfig()
    select: training.Selector | None = None
    recency: training.RecencyChoice = "auto"
    monotone: training.Monotone | None = None
    reveals: tuple[Text, ...] | None = None
    explore: Share = 0.0
    checks: ChecksConfig = ChecksConfig()
    capacity: Capacity | None = None
    budget: BudgetConfig | None = None
    capacity_per: Period = "batch"
    decisions: DecisionsConfig = DecisionsConfig()
    priors: Priors | None = None
    holdout: Number = Field(default=0.25, gt=0, lt=1)
    memory: fields.Bytes = 4 * 10**9
    dask: DaskConfig | None = None
    promote: Promote = "not_worse"
    schedule: Schedule | None = None
    score: ScoreConfig | None = None
    monitor: MonitorConfig = MonitorConfig()
    notify: BlockName = None
    mlflow: MlflowConfig | None = None
    store: Place = Field(default="store", validate_default=True, repr=False)
    links: fields.Address | None = None
    seed: Count = Field(default=0, lt=2**32)

    @property
    def memory_budget(self) -> int:
        """`memory`, or less on a machine or in a container that does not have so much."""
        return min(self.memory, usable_memory())

    @property
    def roles(self) -> list[str]:
        """The columns that have another job than to be a feature."""
        names = self.data.label, *(getattr(self.data, role) for role in ROLES), self.weight_column
        return [name for name in names if name]

    @property
    def weight_column(self) -> str | None:
        return self.weights.column if isinstance(self.weights, training.WeightColumn) else None

    @property
    def limits(self) -> dict[str, int | str]:
        """`capacity`, and all rows for an action that only the budget limits. Neither can be the baseline."""
        return dict[str, int | str](dict.fromkeys(self.budget.spend if self.budget else (), "100%")) | (
            self.capacity or {}
        )

    @property
    def money(self) -> float:
        return self.budget.limit if self.budget else math.inf

    def spend_cells(self) -> dict[str, Cell]:
        spend = self.budget.spend.items() if self.budget else ()
        return {
            a: Formula.parse(cell, self.constants) if isinstance(cell, str) else cell for a, cell in spend
        }

    def spend_formulas(self) -> list[Formula]:
        return [cell for cell in self.spend_cells().values() if isinstance(cell, Formula)]

    def budget_for(self, actions: Sequence[str]) -> Budget | None:
        return Budget.of(self.budget.limit, self.spend_cells(), actions) if self.budget else None

    def without_credentials(self) -> dict[str, Any]:
        """As JSON data, to be stored."""
        # Imported here so that reading a config stays quick.
        from leastcost.io.location import redact

        def clean(value: Any) -> Any:
            if isinstance(value, dict):
                return {key: clean(item) for key, item in value.items()}
            return (
                list(map(clean, value))
                if isinstance(value, list)
                else redact(value)
                if isinstance(value, str)
                else value
            )

        return clean(self.model_dump(mode="json", by_alias=True))

    def cost_table(self) -> Costs:
        """The costs, with the constants filled in."""
        return Costs(self.costs, self.constants)

    def exploration(self, actions: Sequence[str]) -> Exploration | None:
        """None if every label is seen. Its budget may be nothing."""
        if self.reveals is None:
            return None
        codes = tuple(action_code(name, actions, "`reveals`") for name in self.reveals)
        return Exploration(codes, self.explore)

    def condition(self) -> Formula | None:
        """`data.where`, with the constants filled in."""
        return Formula.parse(self.data.where, self.constants) if self.data.where else None

    def monitored_maturity(self) -> tuple[str, Delay | None]:
        """The key that says how old a row must be for `monitor` to judge its label, and its value."""
        if self.monitor.maturity is None:
            return "data.maturity", self.data.maturity
        return "monitor.maturity", self.monitor.maturity

    @field_validator("name")
    @classmethod
    def _one_folder(cls, name: str) -> str:
        if name.startswith(".") or "/" in name or "\\" in name or not name.isprintable():
            raise ValueError(
                "The name becomes a folder in the store, so it cannot start with a dot or hold "
                "a slash or an unprintable character."
            )
        if len(name.encode()) > MAX_NAME_BYTES:
            raise ValueError(f"The name becomes a folder in the store, so keep it to {MAX_NAME_BYTES} bytes.")
        return name

    @field_validator("links")
    @classmethod
    def _web_address(cls, links: str) -> str:
        if not re.fullmatch(r"https?://[\w.:\[\]-]+(/[\w.~%/+=,:@-]*)?", links):
            raise ValueError(
                "Expected an address with no login or query, such as https://reports.example.com/store."
            )
        return links.rstrip("/")

    @field_validator("reveals", mode="before")
    @classmethod
    def _one_action_is_a_list(cls, value: Any) -> Any:
        if value == []:
            raise ValueError("Name the actions after which a label is seen, or remove this key.")
        return [value] if isinstance(value, str) else value

    @field_validator("explore")
    @classmethod
    def _small_budget(cls, share: float) -> float:
        if share > MOST_EXPLORED:
            raise ValueError(
                f"That is {share:.0%} of the baseline's cost. Write a share up to 50%, such as 1%."
            )
        return share

    @model_validator(mode="before")
    @classmethod
    def _data_keys_are_under_data(cls, given: Any) -> Any:
        for key in (key for key in DataConfig.model_fields if isinstance(given, Mapping) and key in given):
            raise BadKey("Unknown key here. Move it under `data`.", key)
        return given

    @field_validator(
        "select",
        "monotone",
        "capacity",
        "budget",
        "priors",
        "dask",
        "schedule",
        "score",
        "mlflow",
        mode="before",
    )
    @classmethod
    def _none_is_off(cls, value: Any) -> Any:
        return None if value in ("none", "None") or (isinstance(value, Mapping) and not value) else value
