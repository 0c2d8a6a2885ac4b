import numpy as np
import pytest

from leastcost.checks.report import CheckReport, CheckResult
from leastcost.training.evaluation.records import (
    Candidate,
    Diagnostics,
    Evaluation,
    Gain,
    HoldoutResult,
    Promotion,
    Ranking,
    Sweep,
    WrongCost,
)

# 10,000 rows, 100 of them fraud. A miss costs 100 and a false alarm 1.
# The model catches 80 with 495 false alarms.
OUTCOME = HoldoutResult(
    rows=10_000,
    cost=2495,
    constant_action="fraud",
    constant_cost=9900,
    blind_cost=6010,
    savings=1 - 2495 / 9900,
    blind_savings=1 - 6010 / 9900,
    over_constant=Gain(money=7405, low=6500, high=8200),
    over_blind=Gain(money=3515, low=2400, high=4600),
)
RANKING = Ranking(
    name="fraud",
    roc_auc=0.9412,
    average_precision=0.5234,
    roc=[(0, 0), (0.001, 0.4), (0.05, 0.8), (0.3, 0.96), (1, 1)],
    precision_recall=[(0, 1), (0.4, 0.8), (0.8, 80 / 575), (0.96, 0.031), (1, 0.01)],
    operating=(0.05, 0.8),
    calibration=[(0.0005, 0, 7000), (0.006, 0.008, 2425), (0.07, 0.076, 525), (0.78, 0.8, 50)],
)
DIAGNOSTICS = Diagnostics(
    confusion_rows=[[80, 495], [20, 9405]],
    confusion_money=[[0, 495], [2000, 0]],
    rankings=[RANKING],
    sweep=Sweep(
        name="fraud",
        threshold=1 / 101,
        exact=True,
        points=[
            (0, 9900),
            (0.0001, 8000),
            (0.001, 3370),
            (1 / 101, 2495),
            (0.1, 4100),
            (0.5, 6010),
            (1, 10_000),
        ],
    ),
    importance={"hour": 310, "amount": 4200, "colour": -12},
    wrong_costs=[
        WrongCost(
            action="honest",
            true_class="fraud",
            factor=factor,
            cost=495 + 2000 * factor,
            constant_cost=min(9900, 10_000 * factor),
            cost_repriced=455 + 2000 * factor,
            changed_share=0.012,
        )
        for factor in (0.7, 1.3)
    ],
)


@pytest.fixture
def outcome():
    return OUTCOME


@pytest.fixture
def evaluation():
    return Evaluation(
        **dict.fromkeys(["histories", "effects", "budget"]),
        name="payments",
        suspect="",
        overrides=[],
        strategy="plain",
        learner="blend",
        classes=["fraud", "honest"],
        actions=["fraud", "honest"],
        class_counts={"fraud": 400, "honest": 39_600},
        costs=["Missing a fraud costs 100.", "A false alarm costs 1."],
        mean_costs=[[0, 1], [100, 0]],
        capacity={},
        split="a random quarter of the rows",
        outcome=OUTCOME,
        comparison=[
            Candidate(strategy="plain", learner="blend", cost=7600, savings=0.744, chosen=True),
            Candidate(
                strategy="weights",
                learner="boosting",
                cost=8100,
                savings=0.727,
                gain=Gain(money=-500, low=-1300, high=200),
            ),
            Candidate(strategy="metacost", learner="boosting", note="skipped: out of time"),
        ],
        diagnostics=DIAGNOSTICS,
        promotion=Promotion(
            promoted=True,
            reason="It is no worse than v1.",
            against="v1",
            unseen_rows=2500,
            gain=Gain(money=120, low=-80, high=330),
        ),
        class_weights=None,
        weight_route=None,
        recency="",
        capacity_per="batch",
        monotone=None,
        segments=[],
        relabelled=None,
        notes=["The stored model was refitted on all rows."],
        warnings=["Column 'case_number' looks like an id."],
    )


@pytest.fixture
def checks():
    results = [
        CheckResult(name="null_labels", status="pass", detail="no row has a missing label"),
        CheckResult(name="schema", status="warn", detail="column 'hour' is new"),
    ]
    return CheckReport(results=results, rows=40_000, counts={"fraud": 400, "honest": 39_600}, columns={})


@pytest.fixture
def named(evaluation, checks):
    """An evaluation and its checks for any names. Class k has k + 1 rows in each action, at 2 a row."""

    def build(classes, actions=None):
        actions = actions or classes
        rows = np.tile(np.arange(1, len(classes) + 1), (len(actions), 1))
        counts = dict(zip(classes, rows.sum(axis=0).tolist(), strict=True))
        case = DIAGNOSTICS.wrong_costs[0]
        diagnostics = Diagnostics(
            confusion_rows=rows.tolist(),
            confusion_money=(2 * rows).tolist(),
            rankings=[RANKING.model_copy(update={"name": name}) for name in classes],
            sweep=DIAGNOSTICS.sweep.model_copy(update={"name": classes[0]}),
            importance=counts,
            wrong_costs=[case.model_copy(update={"action": actions[0], "true_class": c}) for c in classes],
        )
        changes = {
            "name": classes[0],
            "classes": classes,
            "actions": actions,
            "class_counts": counts,
            "costs": [f"Class {name} costs 2." for name in classes],
            "mean_costs": np.full(rows.shape, 2.0).tolist(),
            "capacity": {actions[0]: "2%"},
            "outcome": OUTCOME.model_copy(update={"constant_action": actions[0]}),
            "diagnostics": diagnostics,
            "class_weights": counts,
            "weight_route": "sample_weight",
            "relabelled": {name: {actions[0]: 1, actions[-1]: 3} for name in classes},
            "warnings": [f"{classes[0]} is rare."],
        }
        found = checks.model_copy(update={"counts": counts, "rows": sum(counts.values())})
        return evaluation.model_copy(update=changes), found

    return build
