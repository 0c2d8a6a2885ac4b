"""MetaCost against cost-blind and weighted decision trees on 28 small tasks, and the learners there.

    uv run python benchmarks/uci.py

It resumes from benchmarks/results/uci.csv, and rewrites the tables in docs/benchmarks/savings.md.
"""

import warnings
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import pandas as pd
from peers import preparation
from savings import DEFAULT, auto, default
from sklearn.tree import DecisionTreeClassifier
from suite import Decider, Method, Results, Task, publish, tasks

from leastcost import MetaCostClassifier, WeightedClassifier
from leastcost.errors import LeastcostWarning

LEARNER_SEEDS = 2
# The blend's settings were tried on these, so they are no test of it.
USED_IN_DEVELOPMENT = ["annealing", "credit_approval", "diabetes", "led", "solar_flare", "splice"]


def tree(wrapper: Callable[..., Any], **settings: Any) -> Method:
    def method(task: Task, train: pd.DataFrame) -> Decider:
        prepare = preparation(task, train)
        model = wrapper(DecisionTreeClassifier(random_state=0), costs=task.spec["costs"], **settings)
        model.fit(prepare(train), task.labels(train))
        return lambda rows: model.predict(prepare(rows))

    return method


RIVALS = {
    "cost-blind": tree(lambda estimator, costs: estimator),
    "balanced weights": tree(WeightedClassifier, weights="balanced"),
    "cost weights": tree(WeightedClassifier, weights="costs"),
}
METACOST = {
    f"MetaCost q={q} p={p}".replace("True", "on").replace("False", "off"): tree(
        MetaCostClassifier, q=q, p=p, random_state=0
    )
    for q, p in product([True, False], repeat=2)
}
LEARNERS = {DEFAULT: default} | {
    name: partial(auto, learner=name, candidates=["plain"]) for name in ["boosting", "forest", "logistic"]
}


def tally(ours: pd.Series, theirs: pd.Series) -> str:
    lead = (ours - theirs).round(4)
    return f"{(lead > 0).sum()} / {(lead == 0).sum()} / {(lead < 0).sum()}"


def standings(means: pd.DataFrame, rivals: list[str]) -> pd.DataFrame:
    table = pd.DataFrame({"mean savings": means.mean(), "median savings": means.median()})
    for rival in rivals:
        table[f"against {rival}"] = means.drop(columns=rival).apply(tally, theirs=means[rival])
    return table


def main() -> None:
    # On the smallest tasks one action is often the cheapest for every row, which MetaCost warns of.
    warnings.simplefilter("ignore", LeastcostWarning)
    results = Results("uci")
    for task in tasks("uci").values():
        results.run(RIVALS | METACOST, task, task.seeds, again=False)
        if task.name not in USED_IN_DEVELOPMENT:
            results.run(LEARNERS, task, range(LEARNER_SEEDS), again=False)
    means = results.read().pivot_table("savings", "task", "method")
    publish("savings.md", "trees", standings(means[[*RIVALS, *METACOST]], list(RIVALS)))
    publish("savings.md", "learners", standings(means[list(LEARNERS)].dropna(), [DEFAULT]))


if __name__ == "__main__":
    main()
