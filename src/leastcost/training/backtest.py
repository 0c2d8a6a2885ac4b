"""The whole loop, replayed over history: retrain on what was known, promote, and decide what came next."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from leastcost.config import Config
from leastcost.costs.decisions import savings
from leastcost.data.features import Features
from leastcost.data.times import describe_time, learnable, span
from leastcost.errors import DataError
from leastcost.model import Model
from leastcost.training.champion import Champion, compare_with_champion
from leastcost.training.dataset import Dataset
from leastcost.training.evaluation.diagnostics import importance
from leastcost.training.evaluation.outcome import decisions_of, measure
from leastcost.training.evaluation.records import Gain, Outcome, Promotion, Record
from leastcost.training.evaluation.savings import baseline, decide, gain, realised_costs
from leastcost.training.plan import Plan
from leastcost.training.promotion import judge
from leastcost.training.selection import build, select, with_recency
from leastcost.training.splits import blocks, split


class Step(Record):
    """A retraining on `trained_rows`, and then the `rows` from `start` to `end`, decided by `version`.

    The costs are those of the loop, of the first version, of the newest, and of the baseline.
    """

    number: int
    start: str
    end: str
    rows: int
    trained_rows: int
    promoted: bool
    reason: str
    version: str
    cost: float
    never_retrained_cost: float
    always_promoted_cost: float
    constant_cost: float


class Replay(Record):
    """Savings over all steps together. `retraining` and `gate` are the loop's gains on the other two."""

    savings: float | None
    never_retrained: float | None
    always_promoted: float | None
    retraining: Gain
    gate: Gain
    constant_action: str
    steps: list[Step]


class Findings(Record):
    """What a retraining measured."""

    outcome: Outcome
    importance: dict[str, float]
    promotion: Promotion


Retrained = tuple[Model, Findings]


class Backtest:
    """`data` and `frame` are the whole history, with a time."""

    def __init__(self, data: Dataset, frame: pd.DataFrame, config: Config, plans: list[Plan]):
        self.data, self.frame, self.config, self.plans = data, frame, config, plans

    def periods(self, steps: int, start: float) -> list[np.ndarray]:
        """Masks of about equally many rows, after the `start` share. Young labels judge nothing."""
        time = np.asarray(self.data.time)
        mature = learnable(time, time.max(), self._span("maturity"), None)
        shares = np.linspace(start, 1, steps + 1)[:-1]
        weights = self.data.sample_weight[mature]
        ends: Any = (
            np.unique(np.quantile(time[mature], shares, method="inverted_cdf", weights=weights))
            if mature.any()
            else []
        )
        number = np.searchsorted(ends, time) * mature
        if not number.any():
            raise DataError(
                f"No mature row is newer than the first {start:.0%} of the history, so there is nothing to "
                "replay. Lower --start or `data.maturity`, or give `data.time` a finer column."
            )
        return [number == each for each in np.unique(number[number > 0])]

    def known_before(self, period: np.ndarray) -> np.ndarray:
        """The rows that `train` would have learned from, just before the first row of the period."""
        time = np.asarray(self.data.time)
        past = time < time[period].min()
        return past & learnable(time, time[past].max(), self._span("maturity"), self._span("window"))

    def retrain(self, known: np.ndarray, champion: Champion | None, seen: np.ndarray) -> Retrained:
        """The steps of the train flow, on the `known` rows alone."""
        config, frame = self.config, self.frame[known]
        roles = [name for name in frame if name not in self.data.features.columns]
        data = self.data.take(known).encoded(Features.fit(frame, roles), frame)
        sides, auto = split(data, frame, config.holdout, config.seed), config.auto
        plans, _ = with_recency(sides.training, self.plans, config.recency)
        challenger, selection = select(
            sides.training, plans, auto.time_budget, auto.allow_without_probabilities
        )
        predictor = challenger.model.predictor
        outcome = measure(sides.holdout, decisions_of(predictor, sides.holdout), None, config.seed)
        comparison = (
            compare_with_champion(champion, data, frame, ~seen[known], selection.plan) if champion else None
        )
        # Under `never` a person promotes, so the replay shows what the default policy would have done.
        promotion = judge(config.promote.replace("never", "not_worse"), outcome, comparison)
        findings = Findings(
            outcome=outcome, importance=importance(sides.holdout, predictor, config.seed), promotion=promotion
        )
        return build(data, selection.plan).model, findings

    def run(
        self, periods: list[np.ndarray], attempt: Callable[[int, Callable[[], Retrained]], Retrained]
    ) -> Replay:
        """`attempt` gets each step's number and its retraining, to run or to recall."""
        champion, seen = None, np.zeros(len(self.data), bool)
        models: list[Model] = []
        verdicts, costs = [], np.zeros((3, len(self.data)))
        for number, period in enumerate(periods, 1):
            known = self.known_before(period)
            try:
                if np.count_nonzero(self.data.take(known).counts) < 2:
                    raise DataError(f"Its {known.sum():,} rows have fewer than two classes.")
                model, findings = attempt(number, partial(self.retrain, known, champion, seen))
                models, promotion = [*models[:1], model], findings.promotion
            except DataError as error:
                if champion is None:
                    raise DataError(f"The first version cannot be trained. {error} Raise --start.") from error
                promotion = Promotion(
                    promoted=False, reason=f"Training failed. {error}", refusals=champion.refusals
                )
            if champion is None or promotion.promoted:
                champion, seen = Champion(f"v{number}", model, findings.outcome, findings.importance), known
            else:
                champion = replace(champion, refusals=promotion.refusals)
            costs[:, period] = [
                self.costs_of(each, period) for each in (champion.model, models[0], models[-1])
            ]
            verdicts.append((known.sum(), promotion, champion.version))
        return self._summary(periods, verdicts, costs)

    def costs_of(self, model: Model, period: np.ndarray) -> np.ndarray:
        """What each row costs when the model decides the period as one batch."""
        rows, frame = self.data.take(period), self.frame[period]
        actions = (
            decide(rows, model.probabilities(frame))
            if model.has_probabilities
            else model.answer(frame, rows.costs)
        )
        return realised_costs(rows, actions)

    def _summary(self, periods: list[np.ndarray], verdicts: list, costs: np.ndarray) -> Replay:
        judged, time = np.any(periods, axis=0), np.asarray(self.data.time)
        rows, constant = self.data.take(judged), np.zeros(len(time))
        action, constant[judged] = baseline(rows)
        steps = [
            Step(
                number=number,
                start=describe_time(time[period].min(), self.data.calendar),
                end=describe_time(time[period].max(), self.data.calendar),
                rows=period.sum(),
                trained_rows=trained_rows,
                promoted=promotion.promoted,
                reason=promotion.reason,
                version=version,
                cost=costs[0, period].sum(),
                never_retrained_cost=costs[1, period].sum(),
                always_promoted_cost=costs[2, period].sum(),
                constant_cost=constant[period].sum(),
            )
            for number, (period, (trained_rows, promotion, version)) in enumerate(
                zip(periods, verdicts, strict=True), 1
            )
        ]
        loop, never, always = costs[:, judged]
        return Replay(
            savings=savings(loop.sum(), constant.sum()),
            never_retrained=savings(never.sum(), constant.sum()),
            always_promoted=savings(always.sum(), constant.sum()),
            retraining=gain(loop, never, blocks(rows), self.config.seed),
            gate=gain(loop, always, blocks(rows), self.config.seed),
            constant_action=action,
            steps=steps,
        )

    def _span(self, key: str) -> float | None:
        duration = getattr(self.config.data, key)
        return duration and span(duration, self.data.calendar, f"data.{key}")
