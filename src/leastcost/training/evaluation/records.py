"""What a training measured. Stored as evaluation.json, and all that the report and the artifacts show.

Money is summed over the rows in question, each weighted to restore the true class shares.
"""

from pydantic import BaseModel, ConfigDict

from leastcost.metrics.evidence import Gain
from leastcost.metrics.segments import Interval, SegmentTable

EVALUATION = "evaluation.json"


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, ser_json_inf_nan="strings")


class Candidate(Record):
    """A strategy on the training rows, each decided by a model that had not seen it.

    `gain` is against the first candidate, the default. A skipped one has only its `note`.
    """

    strategy: str
    learner: str
    cost: float | None = None
    savings: float | None = None
    gain: Gain | None = None
    chosen: bool = False
    note: str = ""


class Ranking(Record):
    """One class against the rest. Curves are (x, y) points; `operating` is the decisions' own ROC point.

    A calibration point is (mean probability, observed share, rows); there are none without probabilities.
    """

    name: str
    roc_auc: float
    average_precision: float
    roc: list[tuple[float, float]]
    precision_recall: list[tuple[float, float]]
    operating: tuple[float, float]
    calibration: list[tuple[float, float, int]]


class Sweep(Record):
    """Cost as the threshold on class `name` moves. `threshold` is the one in use.

    Unless `exact`, no single threshold exists, and the axis is that of a row with median costs.
    """

    name: str
    threshold: float
    exact: bool
    points: list[tuple[float, float]]


class WrongCost(Record):
    """If one cost is really `factor` times the config's: the total cost, and what deciding again would do."""

    action: str
    true_class: str
    factor: float
    cost: float
    constant_cost: float
    cost_repriced: float | None
    changed_share: float | None


class Diagnostics(Record):
    """`confusion_*` are [action][class]. `importance` is the money lost when a column is shuffled."""

    confusion_rows: list[list[int]]
    confusion_money: list[list[float]]
    rankings: list[Ranking]
    sweep: Sweep | None
    importance: dict[str, float]
    wrong_costs: list[WrongCost]


class Coverage(Record):
    """Where decisions hid labels: all `rows`, the `labelled` ones, and those with `no_chance` of one.

    The money is that of the rows with a chance, and is an estimate unless all of them are labelled.
    Where actions change the outcome, the chances are those `of_actions`, and it is always an estimate.
    """

    rows: int
    labelled: int
    no_chance: int
    of_actions: bool = False


class Switch(Record):
    """The rows that today's process decides one way and the model another, and the money that this saves.

    For the `unmeasured` among them, no label could tell, and they add no money.
    """

    incumbent: str
    model: str
    rows: int
    unmeasured: int
    saved: float


class Incumbent(Record):
    """Today's process costs `cost` on the `rows` that it decided, where the model costs `model_cost`."""

    rows: int
    cost: float
    model_cost: float
    savings: float | None
    gain: Gain
    switches: list[Switch]


class Constraint(Record):
    """What `monotone` asks, in words, and what it gains on a model without it: as a rule, a loss."""

    directions: list[str]
    gain: Gain


class EntityUse(Record):
    """Whether the model reads the entity's `id` itself, and the columns that it has of its past."""

    name: str
    id: bool
    histories: list[str]


class HistoryUse(Record):
    """`gain` is what a booster with the histories saves on the holdout, against one without them."""

    entities: list[EntityUse]
    gain: Gain | None


class Effect(Record):
    """What `action` for all held-out rows does against the baseline: to the classes, and in money."""

    action: str
    shares: dict[str, Interval]
    gain: Gain


class Effects(Record):
    """`curve` has the gain if that share of the rows is treated, those with the most expected gain first."""

    effects: list[Effect]
    curve: list[tuple[float, Gain]]
    treated: float


class BudgetCurve(Record):
    """The held-out rows' gain on the baseline under each budget, the config's `limit` among them."""

    limit: float
    curve: list[tuple[float, Gain]]


class HoldoutResult(Record):
    """The result on the holdout. `savings` is None where the constant action costs nothing or gains.

    `guessing` says that the model tells the classes apart no better than chance.
    """

    rows: int
    cost: float
    constant_action: str
    constant_cost: float
    blind_cost: float
    savings: float | None
    blind_savings: float | None
    over_constant: Gain
    over_blind: Gain
    guessing: bool = False
    coverage: Coverage | None = None
    incumbent: Incumbent | None = None


class Promotion(Record):
    """`refusals` counts the versions in a row that the champion has outlasted, this one included.

    A version that was refused for a `suspect` column is trained again once a later batch has been decided.
    """

    promoted: bool
    reason: str
    against: str | None = None
    unseen_rows: int = 0
    gain: Gain | None = None
    refusals: int = 0
    suspect: str = ""


class Evaluation(Record):
    """`class_weights` is the mean row weight by class; `relabelled` is {class: {action: rows}}.

    A first version's savings may hang on a `suspect` column. `overrides` say where the run left the config.
    """

    name: str
    strategy: str
    learner: str
    classes: list[str]
    actions: list[str]
    class_counts: dict[str, int]
    costs: list[str]
    mean_costs: list[list[float]]
    capacity: dict[str, int | str]
    split: str
    outcome: HoldoutResult
    comparison: list[Candidate]
    diagnostics: Diagnostics
    promotion: Promotion
    class_weights: dict[str, float] | None
    weight_route: str | None
    relabelled: dict[str, dict[str, int]] | None
    notes: list[str]
    warnings: list[str]
    recency: str
    capacity_per: str
    monotone: Constraint | None
    segments: list[SegmentTable]
    suspect: str
    overrides: list[str]
    histories: HistoryUse | None
    effects: Effects | None
    budget: BudgetCurve | None
