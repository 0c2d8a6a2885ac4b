from leastcost.report.render import markdown, text
from leastcost.report.scoring import report
from leastcost.scoring.summary import BatchSummary, ScoreResult


def scored(*names, repeated=0):
    facts = {"version": "v1", "rows": 10, "actions": {"approve": 10}, "undecided": 0, "repeated": repeated}
    facts |= {"problems": {}, "unseen": {}, "capacity": {}}
    facts |= {"expected_cost": 5, "constant_action": "approve", "constant_cost": 5}
    batches = [BatchSummary(input=f"in/{name}", output=f"out/{name}", **facts) for name in names]
    return ScoreResult.of("loans", "v1", "out", batches)


def test_the_artifact_gives_each_input_with_its_own_output():
    assert markdown.render(report(scored("a"))).endswith("Input: in/a\n\nDecisions: out/a")
    assert "| in/a | out/a | 10 | 0 | 5 |\n| in/b | out/b |" in markdown.render(report(scored("a", "b")))


def test_the_headline_of_a_dry_run_says_so():
    assert report(scored("a")).headline == "Version v1 decided 10 rows."
    assert "dry run" in report(scored("a").model_copy(update={"dry_run": True})).headline


def test_rows_with_a_decision_in_force_are_counted_over_the_batches():
    assert "6 rows already had a decision in force" in text.render(report(scored("a", "b", repeated=3)))
    assert "in force" not in text.render(report(scored("a")))


def test_a_run_in_which_every_batch_failed_lists_the_faults():
    assert markdown.render(report(scored(), ["a is damaged."])).endswith("## Failed\n\n- a is damaged.")
