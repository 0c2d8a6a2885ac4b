import math

import matplotlib
import numpy as np
import pytest

from leastcost.report import figures


def dots(figure):
    return [tuple(line.get_xydata()[0]) for line in figure.axes[0].lines if line.get_gid() == "operating"]


def test_curves_mark_the_operating_point_really_used(evaluation):
    sweep, rankings = evaluation.diagnostics.sweep, evaluation.diagnostics.rankings
    odds = 1 / 100
    cost_curve = figures.cost_curve(700, sweep, evaluation.outcome)
    assert dots(cost_curve) == [pytest.approx((math.log(odds), 2495))]
    assert dots(figures.roc_curves(340, rankings)) == [(495 / 9900, 80 / 100)]
    assert dots(figures.precision_curves(340, rankings)) == [pytest.approx((80 / 100, 80 / (80 + 495)))]


def test_decisions_that_flag_nothing_have_no_precision(evaluation):
    ranking = evaluation.diagnostics.rankings[0].model_copy(update={"operating": (0, 0)})
    assert dots(figures.precision_curves(340, [ranking])) == []


@pytest.mark.parametrize("threshold", [0, 1, 1.5, math.nan])
def test_a_threshold_that_no_row_can_cross_is_not_marked(evaluation, threshold):
    sweep = evaluation.diagnostics.sweep.model_copy(update={"threshold": threshold})
    assert dots(figures.cost_curve(700, sweep, evaluation.outcome)) == []


def test_the_callers_matplotlib_settings_neither_matter_nor_change(evaluation):
    curves = figures.roc_curves, evaluation.diagnostics.rankings
    usual = figures.drawing(*curves)(340)
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30}):
        assert figures.drawing(*curves)(340) == usual
        assert matplotlib.rcParams["font.size"] == 30


@pytest.mark.parametrize(("periods", "each", "cross"), [(4, 1, 3), (3000, 30, 30)])
def test_a_long_series_is_binned_and_keeps_its_totals_and_crosses(periods, each, cross):
    figure = figures.running_totals(700, "Batch", np.full((periods, 1), 2), np.arange(periods) == 2)
    _, totals, crosses = (line.get_xydata().tolist() for line in figure.axes[0].lines)
    assert totals == [[at, 2 * at] for at in range(0, periods + 1, each)]
    assert crosses == [[cross, 2 * cross]]
