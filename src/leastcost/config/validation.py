"""The config as a whole, whose keys may each be valid and still contradict one another."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Self

from pydantic import model_validator

from leastcost.config.fields import BadKey
from leastcost.config.monotone import check_monotone
from leastcost.config.schema import NEEDS_TIME, Schema
from leastcost.config.training import ScoreColumns
from leastcost.costs.cells import value_of
from leastcost.costs.formula import Formula
from leastcost.costs.table import Costs
from leastcost.errors import ConfigError, listed, nearest

# Shares are often typed to three places: 0.333, 0.333, 0.333.
_PRIORS_SLACK = 0.0015


class Config(Schema):
    """One model: its data, its costs, and how it is trained, stored and run."""

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        costs = _valid_costs(self)
        strategies = self.auto.candidates if self.strategy == "auto" else (self.strategy,)
        _check_weights(self, costs, strategies)
        _check_priors(self, costs)
        if not isinstance(self.recency, str) and self.data.time is None:
            raise BadKey(NEEDS_TIME, "recency")
        _check_capacity(self, costs)
        _check_budget(self, costs)
        _check_action(self, costs)
        _check_hidden_labels(self, costs)
        _check_condition(self)
        if self.monotone:
            _need_probabilities(self, "A direction", "monotone")
            with _blaming("monotone"):
                check_monotone(self.monotone, costs.classes, self.learner, strategies)
        _check_scores(self, costs)
        for key in (key for key in ("reasons", "rank") if getattr(self.decisions, key)):
            _need_probabilities(self, f"`decisions.{key}`", "decisions", key)
        if self.mlflow and ":" in self.name:
            raise BadKey("MLflow takes no colon in a model's name. Remove it, or `mlflow`.", "name")
        if self.monitor.maturity and self.data.time is None:
            raise BadKey(NEEDS_TIME, "monitor", "maturity")
        return self


@contextmanager
def _blaming(*key: str) -> Iterator[None]:
    """A fault that is found inside belongs to this key, so that the message has its line."""
    try:
        yield
    except ConfigError as error:
        raise BadKey(str(error), *key) from None


def _valid_costs(config: Config) -> Costs:
    for action, row in () if isinstance(config.costs, str) else config.costs.items():
        for name in (name for name, cost in row.items() if isinstance(cost, str)):
            with _blaming("costs", action, name):
                Formula.parse(str(row[name]), config.constants)
    with _blaming("costs"):
        costs = config.cost_table()
    if config.data.label in costs.columns:
        raise BadKey(
            f"A formula reads the label {config.data.label!r}, which is unknown when a row is decided. "
            "Give each class its own cost instead.",
            "costs",
        )
    return costs


def _check_condition(config: Config) -> None:
    with _blaming("data", "where"):
        condition = config.condition()
    if condition and not condition.columns:
        raise BadKey("This reads no column. Write a condition such as amount > 0.", "data", "where")
    if condition and config.data.outcomes and config.data.label in condition.columns:
        raise BadKey(
            f"This reads the label {config.data.label!r}, but rows are chosen before `data.outcomes` is "
            "joined. To leave a class out, give it no costs and raise `checks.unknown_classes`.",
            "data",
            "where",
        )


def _check_weights(config: Config, costs: Costs, strategies: tuple[str, ...]) -> None:
    if config.weights != "costs" and "weights" not in strategies:
        remedy = "Set `strategy: weights` or remove this key."
        raise BadKey(f"The strategy {listed(strategies)} uses no weights. {remedy}", "weights")
    if config.weight_column == config.data.label:
        raise BadKey("That column is the label. Give a weight per class instead.", "weights", "column")
    if isinstance(config.weights, dict):
        _check_known(config.weights, costs.classes, "class", "weights")
        if not any(config.weights.values()):
            raise BadKey("At least one class needs a weight above 0.", "weights")


def _check_priors(config: Config, costs: Costs) -> None:
    if not config.priors:
        return
    _check_known(config.priors, costs.classes, "class", "priors")
    total = sum(config.priors.values())
    if abs(total - 1) > _PRIORS_SLACK:
        raise BadKey(f"The shares add up to {total:g}, not 1. Give the true share of every class.", "priors")


def _check_capacity(config: Config, costs: Costs) -> None:
    if config.capacity_per != "batch":
        if not config.limits:
            raise BadKey(
                "There is no limit to hold. Set `capacity` or `budget`, or remove this key.", "capacity_per"
            )
        if config.data.time is None:
            raise BadKey(NEEDS_TIME, "capacity_per")
    if not config.capacity:
        return
    _check_known(config.capacity, costs.actions, "action", "capacity")
    if costs.actions and len(config.capacity) == len(costs.actions):
        raise BadKey(
            "Every action is limited. Leave one without a limit, to take the other rows.", "capacity"
        )
    _need_probabilities(config, "Sharing out slots", "capacity")


def _check_budget(config: Config, costs: Costs) -> None:
    if config.budget is None:
        return
    _check_known(config.budget.spend, costs.actions, "action", "budget", "spend")
    with _blaming("budget", "spend"):
        cells = config.spend_cells()
    for name, cell in cells.items():
        if isinstance(value := value_of(cell), Formula):
            if config.data.label in value.columns:
                raise BadKey(
                    "This reads the label, which is unknown when a row is decided.", "budget", "spend", name
                )
        elif not value >= 0:
            raise BadKey("A spend cannot be negative. Put gains into `costs`.", "budget", "spend", name)
    if costs.actions and {*costs.actions} <= {*config.limits}:
        raise BadKey("Leave one action with no spend and no capacity, to take the other rows.", "budget")
    if config.explore and {*cells} & {*(config.reveals or ())}:
        raise BadKey("Exploring by an action that spends could pass the budget. Remove one key.", "explore")
    _need_probabilities(config, "Sharing out a budget", "budget")


def _check_action(config: Config, costs: Costs) -> None:
    if config.data.action is None:
        return
    _need_probabilities(config, "Telling an action's effect", "data", "action")
    reasons = {
        "costs": (costs.actions is None, "Write out each action's costs, under the names in that column."),
        "reveals": (config.reveals, "An effect cannot be learned where the action hides the outcome."),
        "strategy": (
            config.strategy == "weights" or config.weights != "costs",
            "Weights would bias the effects.",
        ),
        "learner": (
            config.learner not in ("blend", "boosting", "logistic"),
            "Use blend, boosting or logistic.",
        ),
        "select": (config.select, "A column that predicts nothing may still tell whom an action moves."),
        "monotone": (
            config.monotone,
            "A direction of the risk is none of an effect, so no decision would keep it.",
        ),
    }
    for key, (clashes, reason) in reasons.items():
        if clashes:
            raise BadKey(f"This cannot go with `data.action`. {reason}", key)
    if config.data.action in costs.columns:
        raise BadKey(
            "A formula reads the action, which is what is to be decided. Give it its own costs.", "costs"
        )


def _check_hidden_labels(config: Config, costs: Costs) -> None:
    if config.explore and config.data.id is None and (config.reveals or config.data.action):
        raise BadKey(
            "Each row's draw depends on its id, which also finds its label. Set `data.id`.", "explore"
        )
    if config.data.action:
        return
    if config.reveals is None:
        needs = (
            "Set `reveals` to the actions after which a label is seen, such as [approve], or `data.action` "
            "if actions change the outcome."
        )
        if config.explore:
            raise BadKey(f"There is nothing to explore while every label is seen. {needs}", "explore")
        if config.data.propensity:
            raise BadKey(f"A propensity is for labels that decisions hide. {needs}", "data", "propensity")
        return
    with _blaming("reveals"):
        config.exploration(costs.actions or config.reveals)
    if config.priors:
        message = "Under `reveals`, the labelled rows are no sample of the classes. Remove one key."
        raise BadKey(message, "priors")
    if config.explore:
        _need_probabilities(config, "Finding the rows that are cheapest to explore", "explore")


def _check_scores(config: Config, costs: Costs) -> None:
    if not isinstance(learner := config.learner, ScoreColumns):
        return
    _need_probabilities(config, "Pricing a score", "learner")
    if config.strategy not in ("auto", "plain") or config.weights != "costs" or config.select:
        raise BadKey("A score is only calibrated. Remove `strategy`, `weights` and `select`.", "learner")
    if config.data.entities:
        raise BadKey(
            "A score is only calibrated, so it has no use for a past. Remove one key.", "data", "entities"
        )
    if barred := [name for name in learner.columns if name in (*config.data.exclude, *config.roles)]:
        message = f"{listed(barred)} is excluded or has another role under `data`. Keep one use."
        raise BadKey(message, "learner", "scores")
    if isinstance(learner.scores, dict):
        _check_known(learner.scores, costs.classes, "class", "learner", "scores")


def _need_probabilities(config: Config, purpose: str, *key: str) -> None:
    if config.strategy == "metacost":
        cause = "strategy: metacost"
    elif config.decide == "predict":
        cause = "decide: predict"
    elif config.strategy == "auto" and config.auto.allow_without_probabilities:
        cause = "allow_without_probabilities: true"
    else:
        return
    remedy = "Remove one of the two keys."
    raise BadKey(f"{purpose} needs probabilities, and with `{cause}` the model may have none. {remedy}", *key)


def _check_known(names: Iterable[str], known: tuple[str, ...] | None, kind: str, *key: str) -> None:
    """`known` is None for balanced costs, whose classes come from the data."""
    for name in names:
        if known is not None and name not in known:
            raise BadKey(
                f"The costs have no such {kind}: they have {listed(known)}.{nearest(name, known)}", *key, name
            )
