"""The keys that say how a model is trained: strategy, learner and weights."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, JsonValue, Tag, field_validator

from leastcost.config.fields import Duration, Number, Positive, Section, Text, by_class, mappings_within
from leastcost.errors import listed, nearest

# Each is a file in training/strategies, and `auto` tries them in this order.
STRATEGIES = ["plain", "weights", "metacost"]

Strategy = Annotated[str, BeforeValidator(lambda name: one_of(name, ["auto", *STRATEGIES]))]
Candidate = Annotated[str, BeforeValidator(lambda name: one_of(name, STRATEGIES))]
LearnerName = Literal["blend", "boosting", "logistic", "forest", "tree"]
WeightsName = Literal["costs", "balanced", "inverse_counts", "tuned"]
Decide = Literal["minimum_cost", "predict"]
Selector = Literal["linear_svc", "extra_trees"]

ALLOWED_PACKAGES = ("sklearn", "xgboost", "lightgbm", "catboost", "imblearn")

_PUBLIC_CLASS = re.compile(rf"({'|'.join(ALLOWED_PACKAGES)})(\.[a-z][a-z0-9_]*)*\.[A-Z][A-Za-z0-9_]*")


class LearnerClass(Section):
    """A classifier from an allowed package. A parameter may itself be a `{class, params}`."""

    class_: Annotated[Text, AfterValidator(lambda name: _allowed(name))] = Field(alias="class")
    params: dict[str, JsonValue] = Field(default_factory=dict)

    @field_validator("params")
    @classmethod
    def _allowed_nested_classes(cls, params: dict[str, JsonValue]) -> dict[str, JsonValue]:
        for nested in (each for each in mappings_within(list(params.values())) if "class" in each):
            name = _allowed(nested["class"])
            if set(nested) - {"class", "params"} or not isinstance(nested.get("params", {}), dict):
                raise ValueError(f"Put the parameters of {name} in a mapping under `params`.")
        return params

    @property
    def name(self) -> str:
        return self.class_


class ScoreColumns(Section):
    """A score that is already a column, or a column for each class: in a list, or by class."""

    scores: Text | tuple[Text, ...] | Annotated[dict[str, Text], BeforeValidator(by_class)]

    @field_validator("scores", mode="wrap")
    @classmethod
    def _one_message(cls, value: Any, validate: Callable[[Any], Any]) -> Any:
        with suppress(ValueError):
            if scores := validate(value):
                return scores
        raise ValueError("Name a column, or one for each class, as in {low: p_low, high: p_high}.")

    @property
    def columns(self) -> tuple[str, ...]:
        names = self.scores.values() if isinstance(self.scores, dict) else self.scores
        return (self.scores,) if isinstance(self.scores, str) else tuple(names)

    @property
    def name(self) -> str:
        return f"scores in {', '.join(self.columns)}"


class WeightColumn(Section):
    """A column that holds each row's weight."""

    column: Text


class HalfLife(Section):
    """The age at which a row weighs half as much as the newest."""

    half_life: Duration


class MetaCostConfig(Section):
    """MetaCost's resampling. `fast: false` turns approximate paths off."""

    n_estimators: Positive = 50
    n_samples: Positive | None = None
    p: bool = True
    q: bool = True
    fast: bool = True


class AutoConfig(Section):
    """What `strategy: auto` compares, for how many seconds, and what it may pick."""

    candidates: tuple[Candidate, ...] = ("plain", "weights", "metacost")
    time_budget: Annotated[Number, Field(gt=0)] | None = None
    allow_without_probabilities: bool = False

    @field_validator("candidates")
    @classmethod
    def _distinct(cls, candidates: tuple[Candidate, ...]) -> tuple[Candidate, ...]:
        if not candidates or len(set(candidates)) < len(candidates):
            raise ValueError("Name at least one candidate, and each only once.")
        return candidates


def one_of(name: Any, known: list[str]) -> str:
    if name not in known:
        raise ValueError(f"Expected one of {listed(known)}, not {listed([name])}.{nearest(str(name), known)}")
    return name


def _allowed(name: object) -> str:
    if not isinstance(name, str) or not _PUBLIC_CLASS.fullmatch(name):
        raise ValueError(
            f"{str(name)[:80]!r} is not a public class of {listed(ALLOWED_PACKAGES)}. "
            "Give its full name, such as sklearn.svm.LinearSVC."
        )
    return name


def _recency_name(name: str) -> str:
    if name not in ("auto", "none"):
        raise ValueError("Expected `auto`, `none` or a half-life, written as {half_life: 180d}.")
    return name


def _learner_form(learner: Any) -> str:
    keys = set(learner) if isinstance(learner, Mapping) else set()
    if isinstance(learner, ScoreColumns) or keys & {"scores", "score"}:
        return "<column>"
    return "<name>" if isinstance(learner, str) else "<class>"


def _weights_form(weights: Any) -> str:
    if isinstance(weights, str):
        return "<name>"
    if isinstance(weights, WeightColumn) or (isinstance(weights, Mapping) and set(weights) == {"column"}):
        return "<column>"
    return "<per class>"


# Choosing the form first gives one message about that form, not one for each form that did not fit.
Learner = Annotated[
    Annotated[LearnerName, Tag("<name>")]
    | Annotated[LearnerClass, Tag("<class>")]
    | Annotated[ScoreColumns, Tag("<column>")],
    Discriminator(_learner_form),
]
Weights = Annotated[
    Annotated[WeightsName, Tag("<name>")]
    | Annotated[WeightColumn, Tag("<column>")]
    | Annotated[dict[str, Annotated[Number, Field(ge=0)]], BeforeValidator(by_class), Tag("<per class>")],
    Discriminator(_weights_form),
]
# Class -> column -> how the class's probability moves as the column rises.
Monotone = Annotated[dict[str, dict[Text, Literal["up", "down"]]], BeforeValidator(by_class)]
RecencyChoice = Annotated[
    Annotated[Literal["auto", "none"], BeforeValidator(_recency_name), Tag("<name>")]
    | Annotated[HalfLife, Tag("<table>")],
    Discriminator(lambda recency: "<name>" if isinstance(recency, str) else "<table>"),
]
