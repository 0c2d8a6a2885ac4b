"""The whole loop, replayed over history: retrain on what was known, promote, and decide what came next."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from leastcost.columns.identity import row_keys, uniform_draws
from leastcost.columns.times import learnable
from leastcost.config import Config
from leastcost.config.fields import span
from leastcost.errors import DataError
from leastcost.metrics.hidden import UNLABELLED
from leastcost.model import Model
from leastcost.policy.chunks import Choices
from leastcost.policy.decisions import risks
from leastcost.policy.exploration import Exploration
from leastcost.training.champion import Champion, compare_with_champion
from leastcost.training.dataset import Dataset
from leastcost.training.evaluation.diagnostics import importance
from leastcost.training.evaluation.outcome import decisions_of, measure
from leastcost.training.evaluation.records import HoldoutResult, Promotion, Record
from leastcost.training.evaluation.replay import Replay, Trace, summarise
from leastcost.training.history_search import choose_histories
from leastcost.training.leaks import AsScored
from leastcost.training.plan import Plan
from leastcost.training.policy import Policy
from leastcost.training.promotion import judge
from leastcost.training.selection import build, select, with_recency
from leastcost.training.splits import split

MOST_SCORED_ROWS = 20_000


class Findings(Record):
    """What a retraining measured."""

    outcome: HoldoutResult
    importance: dict[str, float]
    promotion: Promotion


Retrained = tuple[Model, Findings]
# It gets a retraining's number and its work, to run or to recall.
Attempt = Callable[[int, Callable[[], Retrained]], Retrained]


class Backtest:
    """`data` and `frame` are the whole history, with a time.

    Where outcomes are dated, `labels_before` gives the rows' classes as they were known before a time.
    """

    def __init__(
        self,
        data: Dataset,
        frame: pd.DataFrame,
        config: Config,
        plans: list[Plan],
        labels_before: Callable[[float], np.ndarray] | None = None,
    ):
        self.data, self.frame, self.config, self.plans = data, frame, config, plans
        self.labels_before = labels_before

    def periods(self, steps: int, start: float) -> list[np.ndarray]:
        """Masks of about equally many rows, after the `start` share. Young labels judge nothing."""
        time = np.asarray(self.data.time)
        mature = learnable(time, time.max(), self._span("maturity"), None)
        shares = np.linspace(start, 1, steps + 1)[:-1]
        weights = self.data.sample_weight[mature]
        ends: Any = []
        if mature.any():
            ends = np.unique(np.quantile(time[mature], shares, method="inverted_cdf", weights=weights))
        number = np.searchsorted(ends, time) * mature
        if not number.any():
            raise DataError(
                f"No mature row is newer than the first {start:.0%} of the history, so there is nothing to "
                "replay. Lower `start` or `data.maturity`, or give `data.time` a finer column."
            )
        return [number == each for each in np.unique(number[number > 0])]

    def known_before(self, period: np.ndarray) -> tuple[Dataset, np.ndarray]:
        """Just before the period: the labels, and the rows that `train` would have learned from."""
        data, time = self.data, np.asarray(self.data.time)
        past = time < time[period].min()
        rows = past & learnable(time, time[past].max(), self._span("maturity"), self._span("window"))
        if self.labels_before is None:
            return data, rows
        y = np.where(data.has_label, self.labels_before(time[period].min()), UNLABELLED)
        return replace(data, y=y), rows & ((y != UNLABELLED) | ~data.has_label)

    def retrain(
        self, data: Dataset, known: np.ndarray, champion: Champion | None, seen: np.ndarray
    ) -> Retrained:
        """The steps of the train flow, on the `known` rows alone. `data` has the labels that were seen."""
        config, frame = self.config, self.frame[known]
        data = data.take(known)
        if np.count_nonzero(data.counts) < 2:
            raise DataError(f"Its {data.counts.sum():,} labelled rows have fewer than two classes.")
        data = data.encoded(data.features.refit(frame[data.has_label], data.y[data.has_label]), frame)
        data = choose_histories(data, config.data.entities, self.plans[0], config.holdout)
        sides, auto = split(data, frame, config.holdout, config.seed), config.auto
        plans, _ = with_recency(sides.training, self.plans, config.recency)
        challenger, chosen = select(sides.training, plans, auto.time_budget, auto.allow_without_probabilities)
        predictor = challenger.model.predictor
        outcome = measure(sides.holdout, decisions_of(predictor, sides.holdout), None, config.seed)
        new = ~seen[known]
        # The history is all that is known of how its rows came to be decided.
        places = np.flatnonzero(new)[:: 1 + new.sum() // MOST_SCORED_ROWS]
        scored = AsScored((frame.iloc[places],), (places,))
        comparison = (
            compare_with_champion(champion, data, frame, new, chosen.plan, scored) if champion else None
        )
        # Under `never` a person promotes, so the replay shows what the default policy would have done.
        promotion = judge(config.promote.replace("never", "not_worse"), outcome, comparison)
        lost = importance(sides.holdout, predictor, config.seed)
        findings = Findings(outcome=outcome, importance=lost, promotion=promotion)
        return build(data.labelled, chosen.plan).model, findings

    def run(self, periods: list[np.ndarray], attempt: Attempt) -> Replay:
        """Under `explore`, the history is replayed a second time without it."""
        exploration, unexplored = self.config.exploration(self.data.table.actions), None
        trace = self._loop(periods, attempt, exploration)
        if exploration and exploration.share:
            unexplored = self._loop(periods, attempt, replace(exploration, share=0), done=len(periods))
        return summarise(self.data, periods, trace, unexplored, self.config.seed)

    def _loop(
        self, periods: list[np.ndarray], attempt: Attempt, exploration: Exploration | None, done: int = 0
    ) -> Trace:
        """`done` is the number of retrainings before this pass."""
        rows, champion, first = len(self.data), None, None
        # Three of them explore, so that they differ in their models alone. Each has slots of its own.
        loop, never, always, plain = Policy(exploration), Policy(exploration), Policy(exploration), Policy()
        by_action = () if self.data.taken is None else (len(self.data.table.actions),)
        trace = Trace(np.zeros((4, rows), int), np.zeros((rows, *by_action, len(self.data.classes))), [])
        seen, hidden, propensity = np.zeros(rows, bool), np.zeros(rows, bool), np.ones(rows)
        for number, period in enumerate(periods, 1):
            data, known = self.known_before(period)
            data = data.hiding(hidden, propensity) if exploration else data
            try:
                model, findings = attempt(done + number, partial(self.retrain, data, known, champion, seen))
                newest, promotion = (model, known), findings.promotion
                first = first or newest
            except DataError as error:
                if champion is None:
                    raise DataError(f"The first version cannot be trained. {error} Raise `start`.") from error
                reason = f"Training failed. {error}"
                promotion = Promotion(promoted=False, reason=reason, refusals=champion.refusals)
            if champion is None or promotion.promoted:
                champion, seen = Champion(f"v{number}", model, findings.outcome, findings.importance), known
            else:
                champion = replace(champion, refusals=promotion.refusals)
            trace.verdicts.append((data.has_label[known].sum(), promotion, champion.version))
            choices, p = self._decide(loop, champion.model, seen, period)
            trace.actions[:, period] = [
                choices.actions,
                self._decide(never, *(first or newest), period)[0].actions,
                self._decide(always, *newest, period)[0].actions,
                (self._decide(plain, champion.model, seen, period)[0] if exploration else choices).actions,
            ]
            if exploration:
                hidden[period] = ~np.isin(choices.actions, exploration.reveals)
                propensity[period] = choices.propensity
            if exploration or by_action:
                trace.forecast[period] = data.take(period).with_forecast(p).forecast
        return trace

    def _decide(
        self, policy: Policy, model: Model, known: np.ndarray, period: np.ndarray
    ) -> tuple[Choices, np.ndarray | None]:
        """The period's choices and probabilities, by a model that learned from the `known` rows."""
        frame, config = self.frame[period], self.config
        rows = self.data.held_out(period, known)
        if not model.has_probabilities:
            actions = model.answer(frame, rows.costs)
            return Choices(actions, np.zeros(len(rows), bool), np.ones(len(rows)), np.zeros(len(rows))), None
        if past := rows.past:
            policy.learn(past, risks(model.probabilities(self.frame.iloc[past.rows]), past.sample.costs))
        # With the live loop's own draws, it would explore just the rows whose labels stand for many.
        draws = uniform_draws(row_keys(frame, config.data.id), config.seed + (not self.data.has_label.all()))
        p = model.probabilities(frame)
        return policy.choose(rows, risks(p, rows.costs), draws), p

    def _span(self, key: str) -> float | None:
        duration = getattr(self.config.data, key)
        return duration and span(duration, self.data.calendar, f"data.{key}")
