import math

import matplotlib
import pytest

from leastcost.report import figures


def dots(figure):
    return [tuple(line.get_xydata()[0]) for line in figure.axes[0].lines if line.get_gid() == "operating"]


def test_curves_mark_the_operating_point_really_used(evaluation):
    sweep, rankings = evaluation.diagnostics.sweep, evaluation.diagnostics.rankings
    odds = 1 / 100
    cost_curve = figures.cost_curve(sweep, evaluation.outcome, figures.WIDE)
    assert dots(cost_curve) == [pytest.approx((math.log(odds), 2495))]
    assert dots(figures.roc_curves(rankings)) == [(495 / 9900, 80 / 100)]
    assert dots(figures.precision_curves(rankings)) == [pytest.approx((80 / 100, 80 / (80 + 495)))]


def test_decisions_that_flag_nothing_have_no_precision(evaluation):
    ranking = evaluation.diagnostics.rankings[0].model_copy(update={"operating": (0, 0)})
    assert dots(figures.precision_curves([ranking])) == []


@pytest.mark.parametrize("threshold", [0, 1, 1.5, math.nan])
def test_a_threshold_that_no_row_can_cross_is_not_marked(evaluation, threshold):
    sweep = evaluation.diagnostics.sweep.model_copy(update={"threshold": threshold})
    assert dots(figures.cost_curve(sweep, evaluation.outcome, figures.WIDE)) == []


def test_the_callers_matplotlib_settings_neither_matter_nor_change(evaluation):
    drawn = evaluation.diagnostics.sweep, evaluation.outcome, evaluation.diagnostics.rankings
    usual = figures.draw(*drawn)
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30}):
        assert figures.draw(*drawn) == usual
        assert matplotlib.rcParams["font.size"] == 30
