import shutil
from collections import defaultdict
from html.parser import HTMLParser

import pytest
from playwright.sync_api import sync_playwright

from leastcost.report import training
from leastcost.report.render import html, markdown, text
from leastcost.runs.results import TrainResult
from leastcost.training.evaluation.records import Gain, Incumbent, Promotion

AWKWARD = ["<script>alert(1)</script>", "\"><u a='", "$x^$ {{ 1 }}", "../../up", "_hidden", "欺诈 احتيال"]


class Page(HTMLParser):
    """The tags and addresses of a report, and its text by the id of the part that holds it."""

    def __init__(self, source):
        super().__init__()
        self.tags, self.addresses, self.parts, self.part = set(), [], defaultdict(str), "head"
        self.feed(source)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.parts[self.part] += "" if tag in ("bdi", "span", "code") else " "
        self.addresses += [value for key, value in attrs if key in ("src", "srcset", "href")]
        self.part = dict(attrs).get("id", "opening" if tag == "body" else self.part)

    def handle_data(self, data):
        self.parts[self.part] += data

    def __getitem__(self, part):
        return " ".join(self.parts[part].split())


def render(version, evaluation, checks):
    return html.render(training.report(version, evaluation, checks))


def run_of(evaluation, current, unchanged=False):
    same = evaluation.model_dump(include={"name", "strategy", "learner", "outcome", "warnings"})
    return TrainResult(
        **same,
        version="v2",
        promoted=current == "v2",
        reason="",
        unchanged=unchanged,
        current=current,
        savings=None,
        report="/store/report.html",
    )


def changed(record, **changes):
    return record.model_copy(update=changes)


def test_the_result_and_the_verdict_come_before_the_evidence(evaluation, checks):
    page = Page(render("v2", evaluation, checks))
    assert " ".join(page.parts) == (
        "head opening result labels checks strategies confusion threshold "
        "ranking calibration features wrong-costs costs method"
    )
    assert "saves 7,405" in page["opening"]
    assert (
        "Promoted v2 replaces v1. It is no worse than v1. On 2,500 rows that neither saw, it saves 120"
        in page["opening"]
    )
    assert page["opening"].endswith("looks like an id. schema: column 'hour' is new")
    assert "weights, boosting 8,100 72.7% −500 (−1,300 to 200)" in page["strategies"]
    assert "metacost, boosting: skipped: out of time." in page["strategies"]
    assert "amount 4,200 hour 310 colour −12" in page["features"]
    assert (
        "30% smaller 1,895 5,105 40 1.2% honest fraud 30% larger 3,095 6,805 40 1.2%" in page["wrong-costs"]
    )
    assert "still saves 5,105" in page["wrong-costs"]


def test_each_share_names_its_base(evaluation, checks):
    gain = Gain(money=2495, low=2000, high=3000)
    today = Incumbent(rows=10_000, cost=4990, model_cost=2495, savings=0.5, gain=gain, switches=[])
    page = Page(
        render("v1", changed(evaluation, outcome=changed(evaluation.outcome, incumbent=today)), checks)
    )
    assert "That is 50% of that process's cost." in page["opening"]
    assert "Savings against today's process This model 2,495 50%" in page["incumbent"]
    assert 'Savings against always choosing "fraud" This model (plain, blend) 2,495 74.8%' in page["result"]


@pytest.mark.parametrize(
    ("promoted", "current", "unchanged", "verdict"),
    [
        (True, "v2", False, "Promoted: v2 replaces v1, as nothing shows it to be worse. Why."),
        (False, "v1", False, "Not promoted: v2 is only stored. v1 is current. Why."),
        (False, None, False, "Not promoted: v2 is only stored. No version is current. Why."),
        (
            True,
            "v1",
            True,
            "Unchanged: The data and the config are those of v2. v1 is current. When v2 was trained: Why.",
        ),
    ],
)
def test_the_verdict_says_which_version_decides_before_it_says_why(
    evaluation, checks, promoted, current, unchanged, verdict
):
    judged = changed(evaluation, promotion=Promotion(promoted=promoted, reason="Why.", against="v1"))
    report = training.report("v2", judged, checks, run_of(judged, current, unchanged))
    assert text.render(report).split("\n\n")[1] == verdict


def test_the_terminal_has_the_result_and_the_artifact_adds_the_comparison(evaluation, checks):
    report = training.report("v2", evaluation, checks, run_of(evaluation, "v2"))
    lines, artifact = text.render(report).splitlines(), markdown.render(report)
    assert len(lines) == 12 and lines[-1] == "Report: /store/report.html"
    assert "| weights, boosting | 8,100 | 72.7% |" in artifact and "file:///store/report.html" in artifact
    assert "Weights" not in artifact and "data:" not in artifact


def test_the_page_shows_the_operating_point_of_costs_100_to_1(evaluation, checks):
    page = Page(render("v1", evaluation, checks))
    assert 'class "fraud" reaches 0.99%' in page["threshold"]
    assert "fraud 80 495 honest 20 9,405" in page["confusion"]
    assert "fraud 0 495 honest 2,000 0" in page["confusion"]
    assert "fraud 0.941 0.523 80% 13.9%" in page["ranking"]


def test_names_stay_text_and_the_page_needs_nothing_else(named):
    page = Page(render("v1", *named(AWKWARD)))
    for part in (
        "labels",
        "confusion",
        "ranking",
        "weights",
        "relabelled",
        "features",
        "wrong-costs",
        "costs",
    ):
        assert all(name in page[part] for name in AWKWARD), part
    assert not page.tags & {"script", "u", "link", "a"}
    assert [address[:18] for address in page.addresses] == ["data:image/svg+xml"] * 9


def test_a_thousand_classes_are_cut_down_and_the_page_says_so(named):
    source = render("v1", *named([f"c{k}" for k in range(1000)]))
    page = Page(source)
    assert "And 970 more." in page["labels"]
    assert 'The smallest class, "c0", has 1,000' in page["labels"]
    assert "993 others" in page["confusion"]
    assert "Of 1,000 classes, 12 are listed and 5 are drawn" in page["ranking"]
    assert len(source) < 300_000


def test_gains_are_reported_in_money_and_a_loss_as_a_loss(evaluation, checks):
    loss = Gain(money=-100, low=-250, high=50)
    outcome = changed(
        evaluation.outcome,
        cost=-900,
        constant_cost=-1000,
        savings=None,
        blind_savings=None,
        over_constant=loss,
    )
    promotion = changed(evaluation.promotion, promoted=False, gain=None)
    page = Page(render("v1", changed(evaluation, outcome=outcome, promotion=promotion), checks))
    assert "costs 100 more than always" in page["opening"]
    assert "Not promoted v1 is only stored." in page["opening"]
    assert "This model (plain, blend) −900" in page["result"]
    assert "may be chance" in page["result"]
    assert "%" not in page["result"]


def test_a_model_without_probabilities_says_what_it_cannot_show(evaluation, checks):
    found = evaluation.diagnostics
    diagnostics = changed(
        found,
        sweep=None,
        rankings=[changed(found.rankings[0], calibration=[])],
        wrong_costs=[changed(case, cost_repriced=None, changed_share=None) for case in found.wrong_costs],
    )
    page = Page(render("v1", changed(evaluation, diagnostics=diagnostics, comparison=[]), checks))
    assert "nothing to compare" in page["strategies"]
    assert "do not turn on a threshold" in page["threshold"]
    assert "no probabilities" in page["calibration"]
    assert "must be trained again" in page["wrong-costs"]
    assert len(page.addresses) == 2


def test_a_report_with_nothing_to_draw_still_renders(evaluation, checks):
    diagnostics = changed(evaluation.diagnostics, sweep=None, rankings=[], importance={}, wrong_costs=[])
    page = Page(render("v1", changed(evaluation, diagnostics=diagnostics), checks))
    assert page.addresses == []
    assert "No class could be ranked" in page["ranking"]


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_long_names_fit_a_phone_and_a_desk_and_every_picture_loads(named):
    source = render(
        "v1", *named([f"{k}{'W' * 200}" for k in range(10)], ["accept", "refuse", "review " * 30])
    )
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        for width in (390, 700, 1280):
            page.set_viewport_size({"width": width, "height": 800})
            page.set_content(source)
            assert page.evaluate("document.documentElement.scrollWidth") == width
            assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 8
