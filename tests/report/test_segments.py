from leastcost.metrics.segments import Interval, Segment, SegmentTable
from leastcost.report.blocks import Report
from leastcost.report.render import html, markdown
from leastcost.report.segments import section


def table(column, margin, **declined):
    def segment(name, rate):
        rates = {"approve": 1 - rate, "decline": rate}
        actions = {key: Interval(value=p, low=p - margin, high=p + margin) for key, p in rates.items()}
        unlabelled = {"errors": {}, "predicted": {}, "observed": {}, "savings": None, "saved": None}
        return Segment(name=name, rows=100, labelled=0, actions=actions, ratios={}, **unlabelled)

    return SegmentTable(column=column, segments=[segment(*each) for each in declined.items()])


def test_the_largest_gaps_beyond_noise_come_first_and_the_tables_are_folded():
    noisy = table("<b>|", 0.3, a=0.3, b=0.7)
    tables = [table("sex", 0.01, f=0.2, m=0.25), noisy, table("age", 0.01, old=0.1, middle=0.2, young=0.4)]
    report = Report("", "", [found := section(tables, "the rows")])
    assert found.blocks[0].rows == [
        ["age", 'Rows decided "decline"', "young: 40%", "old: 10%", "30.0"],
        ["sex", 'Rows decided "decline"', "m: 25%", "f: 20%", "5.0"],
    ]
    assert html.render(report).count("<details>") == 3
    assert r"### By \<b\>\|" in markdown.render(report)


def test_segments_within_noise_of_each_other_have_no_gap():
    found = section([table("sex", 0.05, f=0.2, m=0.25)], "the rows")
    assert found.blocks[0] == "No two segments differ by more than their intervals."
