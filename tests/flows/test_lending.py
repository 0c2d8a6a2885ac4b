"""The incumbent, segments, directions and a user's own score, through the flows."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from lender import CONFIG, dated, risks_by_hand

from leastcost import DataError, load_model
from leastcost.flows import backtest, monitor, score, train

DATA = CONFIG["data"] | {"time": "day", "incumbent": "was", "segments": ["sex", "region"], "exclude": ["sex"]}


def history(rows, seed=0, first=0):
    frame = dated(rows, seed, first)
    sex = np.random.default_rng(seed).choice(["f", "m", "x"], rows, p=[0.4, 0.59, 0.01])
    return frame.assign(sex=sex, was=np.where(frame["debt"] > 1.5, "decline", "approve"))


def paid(frame, actions):
    costs = risks_by_hand(frame, frame["defaulted"] == "yes")
    return costs.to_numpy()[range(len(frame)), costs.columns.get_indexer(actions)].sum()


def test_a_lender_sees_the_gain_on_todays_process_and_each_segment_in_training_and_later(project):
    keys = {"learner": "boosting", "recency": "none", "monotone": {"yes": {"debt": "up"}}}
    project.configure(data=DATA, **keys)
    project.write("training.parquet", old := history(4000))
    result = train(str(project.path))
    found, holdout = result.outcome.incumbent, old.tail(1000)
    assert found.cost == pytest.approx(paid(holdout, holdout["was"]))
    assert result.incumbent_savings == pytest.approx(1 - result.outcome.cost / found.cost)
    assert sum(switch.saved for switch in found.switches) == pytest.approx(found.gain.money)
    assert not {"was", "sex"} & {*load_model(project.path).model.columns}
    page = Path(result.report).read_text()
    assert all(f'id="{name}"' in page for name in ("incumbent", "segments", "monotone"))

    project.write("batch.parquet", new := history(1000, seed=1, first=4000))
    score(str(project.path), project / "batch.parquet", project / "out")
    watched = monitor(str(project.path), project / "out", project / "batch.parquet")
    men, women, pooled = watched.segments[0].segments
    approved = (project.read()["decision"] == "approve").groupby(new["sex"]).mean()
    assert [(s.name, s.rows) for s in (women, pooled)] == [
        ("f", sum(new.sex == "f")),
        ("(other)", sum(new.sex == "x")),
    ]
    assert women.ratios["approve"].value == pytest.approx(approved["f"] / approved["m"])
    assert men.observed["yes"].value == pytest.approx((new["defaulted"] == "yes")[new["sex"] == "m"].mean())
    assert 'id="segments"' in Path(watched.report).read_text()

    replayed = backtest(str(project.path), steps=2)
    assert replayed.incumbent_savings > 0.1 and 'id="incumbent"' in Path(replayed.report).read_text()


def test_an_incumbent_that_is_no_action_is_named(project):
    project.configure(data=DATA)
    project.write("training.parquet", history(1000).replace({"was": {"decline": "Decline"}}))
    with pytest.raises(DataError, match="'Decline' differs from 'decline' only in case"):
        train(str(project.path))


def test_a_bureau_score_that_falls_with_the_risk_is_calibrated_and_priced(project):
    def scored(frame):
        return frame.assign(bureau=(650 - 60 * frame["debt"]).round())

    project.configure(learner={"scores": "bureau"}, strategy="auto", decisions={"reasons": 1})
    project.write("training.parquet", scored(dated(4000)))
    assert train(str(project.path)).learner == "scores in bureau"
    new = scored(dated(5000, seed=1)).sort_values("bureau")
    decided = load_model(project.path).decide(new[["loan_id", "bureau", "amount"]])
    assert decided["p_yes"].diff().max() <= 1e-12 and set(decided["reason_1"].dropna()) == {"bureau"}
    bands = pd.qcut(new["bureau"], 4)
    gaps = (decided["p_yes"] - (new["defaulted"] == "yes")).groupby(bands).mean()
    assert gaps.abs().max() < 0.04
