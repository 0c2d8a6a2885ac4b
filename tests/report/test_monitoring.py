from leastcost.monitoring.ledger import Ledger, Line
from leastcost.monitoring.result import Finding, Money, MonitorResult
from leastcost.report import monitoring
from leastcost.report.render import html, markdown

MONEY = Money(
    rows=10,
    realised=40,
    expected=50,
    constant_action="approve",
    constant_cost=100,
    savings=0.6,
    saved_interval=(50, 70),
)
BREACH = Finding(topic="realised_cost", expected=1, found=4, breach=True)


def report(batches):
    lines = [Line(f"/out/day{n:04}", "v1", 10, 10, MONEY, 50, [BREACH]) for n in range(1, batches + 1)]
    result = MonitorResult(name="loans", batches=[], money=MONEY, report="/store/page.html")
    return monitoring.report(
        result, Ledger(lines, MONEY, None, estimated=False, warnings=[], segments=[], latest=result.latest)
    )


def test_a_long_ledger_shows_its_newest_batches_and_the_totals_of_all():
    page, artifact = html.render(report(3000)), markdown.render(report(3000))
    assert "2901 (day2901)" in page and "day2900" not in page and "And 2,900 more." in page
    assert "day2971" in artifact and "day2970" not in artifact and "And 2,970 more." in artifact
    assert "3,000 breaches" in page and "120,000" in page


def test_the_page_and_the_artifact_stop_growing_with_the_ledger():
    for render in (html.render, markdown.render):
        assert len(render(report(3000))) < 1.1 * len(render(report(300)))
