import pytest
from lender import loans

from leastcost import DataError
from leastcost.config import load_config
from leastcost.decision_log import sample
from leastcost.report.explanation import report
from leastcost.report.render.text import render
from leastcost.scoring.explanation import explain

FRAME = loans(250)


def explained(lender, decided, where):
    row = decided[where].iloc[0]
    return row, FRAME.loc[row.name], explain(load_config(lender.path), lender / "out", str(row["loan_id"]))


def test_it_gives_the_costs_of_that_day_though_the_config_and_the_input_have_changed(lender):
    lender.configure(decisions={"reasons": 2})
    lender.score(batch := lender.write("batch.parquet", FRAME))
    batch.unlink()
    lender.configure(constants={"loss_share": 0.1})
    row, loan, found = explained(lender, decided := lender.read(), decided["decision"] == "approve")

    assert (found.decision, found.version, found.changed_by) == ("approve", "v1", None)
    assert found.costs["approve"] == {"no": 0, "yes": pytest.approx(0.75 * loan["amount"])}
    assert found.probabilities["yes"] == row["p_yes"] and found.risks["review"] == pytest.approx(40)
    assert found.reasons[0].column == row["reason_1"]
    assert found.flips[0].probability == pytest.approx(min(40 / (0.75 * loan["amount"]), 0.2 / 0.95))
    assert "loss_share is 0.75" in render(report(found))


def test_reasons_that_were_not_recorded_are_worked_out_only_from_the_same_row(lender, monkeypatch):
    lender.score(lender.write("batch.parquet", FRAME.head(100)))
    where = (decided := lender.read())["p_yes"] > 0.6
    lender.write("batch.parquet", FRAME.assign(debt=0.0))
    assert explained(lender, decided, where)[2].reasons[0].column == "debt"

    monkeypatch.setattr(sample, "MOST_ROWS", 1)
    lender.score(lender.write("batch.parquet", FRAME), overwrite=True)
    assert explained(lender, decided, where)[2].reasons[0].column == "debt"
    lender.write("batch.parquet", FRAME.assign(debt=0.0))
    found = explained(lender, decided, where)[2]
    assert found.reasons == [] and "No reasons were recorded" in found.notes[0]


def test_it_says_when_capacity_or_exploration_changed_the_action(lender):
    lender.configure(capacity={"review": 5}, reveals=["approve"], explore="10%")
    lender.score(lender.write("batch.parquet", FRAME))
    decided = lender.read()
    dearer = decided["expected_cost"] > decided.filter(like="cost_").min(axis=1)
    assert explained(lender, decided, decided["explored"])[2].changed_by == "exploration"
    found = explained(lender, decided, dearer & ~decided["explored"])[2]
    assert (found.changed_by, found.cheapest) == ("capacity", "review") and "no slot" in render(report(found))


def test_the_newest_of_several_batches_answers_and_an_unknown_id_is_named(lender):
    for name in ("b", "a"):
        lender.score(lender.write("batch.parquet", FRAME), f"out/{name}")
    config = load_config(lender.path)
    found = explain(config, lender / "out", str(2**60 + 1))
    assert (found.output, found.earlier) == (lender / "out/a", [lender / "out/b"])
    with pytest.raises(DataError, match="has the id 'nobody'"):
        explain(config, lender / "out", "nobody")
