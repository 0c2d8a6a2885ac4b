"""What a replayed loop saved, step by step and in all."""

from dataclasses import dataclass, replace

import numpy as np
from pydantic import computed_field

from leastcost.columns.times import describe_time
from leastcost.policy.decisions import savings
from leastcost.training.dataset import Dataset
from leastcost.training.evaluation.incumbent import against_incumbent
from leastcost.training.evaluation.outcome import coverage
from leastcost.training.evaluation.records import Coverage, Gain, Incumbent, Promotion, Record
from leastcost.training.splits import blocks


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


class ExplorationResult(Record):
    """Exploring the `rows` cost `spent`. Net of that, the loop has a `gain` on one that never explores."""

    rows: int
    spent: float
    gain: Gain
    savings_without: float | None


class Replay(Record):
    """Savings over all steps together. `retraining` and `gate` are the loop's gains on the other two.

    `coverage` is set where the history itself lacks labels that decisions hid.
    """

    savings: float | None
    never_retrained: float | None
    always_promoted: float | None
    retraining: Gain
    gate: Gain
    constant_action: str
    steps: list[Step]
    exploration: ExplorationResult | None = None
    coverage: Coverage | None = None
    incumbent: Incumbent | None = None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def incumbent_savings(self) -> float | None:
        return self.incumbent.savings if self.incumbent else None


@dataclass(frozen=True)
class Trace:
    """One pass over the history. A verdict is a step's labelled rows, its promotion, and the champion.

    `actions` has four rows: the loop's, the first version's, the newest's, and the loop's before exploring.
    """

    actions: np.ndarray
    forecast: np.ndarray
    verdicts: list[tuple[int, Promotion, str]]


def summarise(
    data: Dataset, periods: list[np.ndarray], trace: Trace, unexplored: Trace | None, seed: int
) -> Replay:
    judged = np.any(periods, axis=0)
    rows = replace(data, forecast=trace.forecast).take(judged)
    loop, never, always, cheapest = trace.actions[:, judged]
    evidence, baseline, time, groups = rows.evidence, rows.baseline, np.asarray(rows.time), blocks(rows)
    costs = np.array([evidence.cost(way) for way in (loop, never, always, baseline)])

    def step(number: int, period: np.ndarray) -> Step:
        (trained_rows, promotion, version), totals = trace.verdicts[number - 1], costs[:, period].sum(axis=1)
        # The time of day is noise in a step of weeks.
        ends = np.quantile(time[period], [0, 1])
        ends = np.floor(ends) if data.calendar and np.ptp(ends) > 2 else ends
        return Step(
            number=number,
            start=describe_time(ends[0], data.calendar),
            end=describe_time(ends[1], data.calendar),
            rows=period.sum(),
            trained_rows=trained_rows,
            promoted=promotion.promoted,
            reason=promotion.reason,
            version=version,
            cost=totals[0],
            never_retrained_cost=totals[1],
            always_promoted_cost=totals[2],
            constant_cost=totals[3],
        )

    def saved(actions: np.ndarray) -> float | None:
        return savings(evidence.cost(actions).sum(), costs[3].sum())

    explored = None
    if unexplored:
        explored = ExplorationResult(
            rows=np.sum(loop != cheapest),
            spent=costs[0].sum() - evidence.cost(cheapest).sum(),
            gain=evidence.gain(loop, unexplored.actions[0, judged], groups, seed),
            savings_without=saved(unexplored.actions[0, judged]),
        )
    return Replay(
        savings=saved(loop),
        never_retrained=saved(never),
        always_promoted=saved(always),
        retraining=evidence.gain(loop, never, groups, seed),
        gate=evidence.gain(loop, always, groups, seed),
        constant_action=data.table.actions[baseline],
        steps=[step(number, period[judged]) for number, period in enumerate(periods, 1)],
        exploration=explored,
        coverage=coverage(rows),
        incumbent=against_incumbent(rows, loop, groups, seed),
    )
