from pathlib import Path

import pandas as pd
import pytest
from lender import CONFIG, dated, risks_by_hand

from leastcost import DataError, load_model
from leastcost.flows import backtest, monitor, score, train

TIMED = CONFIG["data"] | {"time": "day"}
COSTS = {action: CONFIG["costs"][action] for action in ("approve", "decline")}
KEYS = {"data": TIMED, "costs": COSTS, "reveals": ["approve"], "recency": "none"}
OLD, NEW = dated(3000), dated(9000, seed=1, first=3000)


def first_round(project, **keys):
    """The new rows with the first version's decisions, and only the labels that those reveal."""
    project.configure(**KEYS | keys)
    project.write("training.parquet", OLD)
    train(str(project.path))
    decided = load_model(project.path).decide(NEW)
    return NEW.assign(defaulted=NEW["defaulted"].where(decided["decision"] == "approve")), decided


def test_without_exploration_the_figures_speak_only_for_the_labelled_rows(project):
    seen, _ = first_round(project)
    project.write("training.parquet", pd.concat([OLD, seen]))
    result = train(str(project.path))

    coverage, newest = result.outcome.coverage, seen.tail(result.outcome.coverage.rows)
    assert result.promoted and result.warnings == []
    assert (result.outcome.rows, coverage.no_chance) == (
        newest["defaulted"].count(),
        newest["defaulted"].isna().sum(),
    )
    assert abs(result.savings) < 0.05 and "had no chance of a label" in Path(result.report).read_text()


def test_shuffled_labels_are_still_refused(project):
    seen, _ = first_round(project)
    known = seen["defaulted"].notna()
    seen.loc[known, "defaulted"] = seen["defaulted"][known].to_numpy()[::-1]
    project.write("training.parquet", pd.concat([OLD, seen]))
    assert not train(str(project.path)).promoted


def test_propensities_from_a_column_or_the_decisions_give_the_whole_populations_savings(project):
    keys = {"explore": "5%", "score": {"input": "in", "output": "out"}}
    seen, decided = first_round(project, **keys)
    first = load_model(project.path, "v1")
    project.write("in/new.parquet", NEW.drop(columns="defaulted"))
    score(str(project.path))
    project.write("training.parquet", pd.concat([OLD, seen.drop(columns="defaulted")]))
    project.write("outcomes.parquet", seen[["loan_id", "defaulted"]].dropna())
    project.configure(**KEYS | keys | {"data": TIMED | {"outcomes": "outcomes.parquet"}})
    outcome = train(str(project.path)).outcome

    assert outcome.constant_action == "decline"
    newest = NEW.tail(outcome.coverage.rows)
    paid = risks_by_hand(newest, newest["defaulted"] == "yes")
    cheapest = first.decide(newest)[["cost_approve", "cost_decline"]].to_numpy().argmin(axis=1)
    truth = paid[outcome.constant_action].sum() - paid.to_numpy()[range(len(paid)), cheapest].sum()
    assert (
        outcome.coverage.no_chance == 0 and 0 < outcome.over_constant.low < truth < outcome.over_constant.high
    )

    project.write("training.parquet", pd.concat([OLD, seen.assign(chance=decided["propensity"])]))
    project.configure(**KEYS | {"data": TIMED | {"propensity": "chance"}})
    assert train(str(project.path)).outcome == outcome


def test_labels_that_did_not_come_by_exploring_stand_for_no_other_rows(project):
    keys = {"explore": "1%", "score": {"input": "training.parquet", "output": "out"}}
    project.configure(**KEYS | keys)
    project.write("training.parquet", OLD)
    first = train(str(project.path))
    score(str(project.path))
    assert first.warnings == [] and train(str(project.path), force=True).savings == pytest.approx(
        first.savings
    )
    watched = monitor(str(project.path), labels=project / "training.parquet")
    assert watched.estimate is None and watched.savings > 0.2 and not watched.breached


def test_a_propensity_that_is_no_chance_is_refused(project):
    project.configure(**KEYS | {"data": TIMED | {"propensity": "chance"}})
    project.write("training.parquet", OLD.assign(chance=50))
    with pytest.raises(DataError, match="3,000 of its values, such as '50', are no chance"):
        train(str(project.path))


def test_a_backtest_hides_labels_as_the_live_loop_does_and_prices_exploration(project):
    _, decided = first_round(project, explore="5%")
    project.write("training.parquet", pd.concat([OLD, NEW, dated(9000, seed=2, first=12_000)]))
    result = backtest(str(project.path), steps=2, start=1 / 7)

    assert [step.trained_rows for step in result.steps] == [
        3000,
        3000 + sum(decided["decision"] == "approve"),
    ]
    assert result.exploration.rows > decided["explored"].sum() and result.exploration.spent > 0
    assert (
        result.exploration.savings_without > result.savings and "Exploring" in Path(result.report).read_text()
    )
