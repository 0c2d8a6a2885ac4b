"""The report's curves. Users' names go in the page's legends, never in a plot, whose font may lack them."""

import base64
import io
import threading
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import FuncFormatter, MaxNLocator
from scipy.special import logit

from leastcost.report.words import percent
from leastcost.training.evaluation.records import Gain, HoldoutResult, Ranking, Sweep

COLOURS = ("#1d6a72", "#c0662b", "#6f5aa5", "#7d8a2e", "#b04a6e")
INK, MUTED, GUIDE, RULE, PAPER = "#1e2a2e", "#5d6a6e", "#98a3a6", "#e9e7e1", "#fdfcf9"
MOST_POINTS = 100

_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "leastcost",
    "font.sans-serif": ["Helvetica Neue", "Arial", "Liberation Sans", "DejaVu Sans"],
    "font.size": 12,
    "text.color": MUTED,
    "axes.labelcolor": MUTED,
    "axes.labelpad": 7,
    "axes.edgecolor": GUIDE,
    "axes.grid": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "grid.color": RULE,
    "lines.linewidth": 2,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "xtick.major.pad": 6,
}
_ODDS_TICKS = np.array([1e-6, 1e-5, 1e-4, 1e-3, 0.01, 0.1, 0.5, 0.9, 0.99, 0.999, 0.9999])
_UNITS = ((1e12, "tn"), (1e9, "bn"), (1e6, "m"), (1e3, "k"))
_style_lock = threading.Lock()


def drawing(plot: Callable[..., Figure], *data: Any) -> Callable[[int], str]:
    """`plot(width, *data)` as an SVG data URI, drawn only when a width is asked for, and once."""

    @cache
    def draw(width: int) -> str:
        svg, metadata = io.BytesIO(), {"Date": None, "Creator": None}
        # matplotlib's settings are one set for the process, and tasks run in threads.
        with _style_lock, matplotlib.style.context(_STYLE, after_reset=True):
            plot(width, *data).savefig(svg, format="svg", transparent=True, metadata=metadata)
        return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()

    return draw


def running_totals(
    width: int, across: str, saved: np.ndarray, crossed: Sequence[bool], forecast: bool = False
) -> Figure:
    """`saved` is [period, series]. The first series has the crosses, and a `forecast` follows it, dashed.

    A long series is summed in bins of periods, and a bin has a cross if any of its periods has.
    """
    figure, axes = _plot(width, across, "Saved so far")
    # The artifact shows it too, on a background that may be dark.
    figure.add_artist(Rectangle((0, 0), 1, 1, color=PAPER, zorder=-1))
    axes.axhline(0, color=GUIDE, linewidth=0.8)
    axes.spines.bottom.set_visible(False)
    edges = np.linspace(0, len(saved), min(len(saved), MOST_POINTS) + 1).round().astype(int)
    totals = np.insert(saved.cumsum(axis=0), 0, 0, axis=0)[edges]
    for at in reversed(range(saved.shape[1])):
        style, colour = ("--", GUIDE) if forecast and at else ("-", COLOURS[at])
        axes.plot(edges, totals[:, at], style, color=colour)
    marked = np.flatnonzero(np.logical_or.reduceat(crossed, edges[:-1])) + 1
    axes.plot(edges[marked], totals[marked, 0], "x", color=INK, markersize=8, mew=2)
    axes.xaxis.set_major_locator(MaxNLocator(width // 70, integer=True))
    _money_axis(axes)
    return figure


def cost_curve(width: int, sweep: Sweep, outcome: HoldoutResult) -> Figure:
    """The axis is in log odds, or the threshold of a rare and costly class would hide in a corner."""
    figure, axes = _plot(width, "Threshold", "Cost")
    thresholds, costs = np.array(sorted(point for point in sweep.points if 0 < point[0] < 1)).T
    axes.plot(logit(thresholds), costs, color=COLOURS[0])
    axes.axhline(outcome.constant_cost, color=GUIDE, linestyle="--", linewidth=1.2)
    if 0 < sweep.threshold < 1:
        axes.axvline(logit(sweep.threshold), color=INK, linewidth=0.8)
        _dot(axes, (logit(sweep.threshold), outcome.cost), INK)

    left, right = axes.get_xlim()
    ticks = _ODDS_TICKS[(logit(_ODDS_TICKS) >= left) & (logit(_ODDS_TICKS) <= right)]
    if len(ticks) > width // 60:
        ticks = ticks[::2]
    axes.set_xticks(logit(ticks), [f"{100 * tick:g}%" for tick in ticks])

    # A bad threshold can cost so much that the part worth seeing would be flat.
    low = min(costs.min(), outcome.cost, outcome.constant_cost, 0)
    high = max(outcome.cost, outcome.constant_cost)
    if high > low:
        axes.set_ylim(low * 1.08, high + 0.3 * (high - low))
    _money_axis(axes)
    return figure


def gain_curve(
    width: int, across: str, curve: Sequence[tuple[float, Gain]], chosen: float, spell: Callable[[float], str]
) -> Figure:
    figure, axes = _plot(width, across, "Saved")
    figure.add_artist(Rectangle((0, 0), 1, 1, color=PAPER, zorder=-1))
    at, saved, low, high = np.array([(x, gain.money, gain.low, gain.high) for x, gain in curve]).T
    axes.axhline(0, color=GUIDE, linewidth=0.8)
    axes.fill_between(at, low, high, color=COLOURS[0], alpha=0.15, linewidth=0)
    axes.plot(at, saved, color=COLOURS[0])
    _dot(axes, (chosen, float(np.interp(chosen, at, saved))), INK)
    axes.set_xticks(ticks := np.linspace(at[0], at[-1], 5), list(map(spell, ticks)))
    _money_axis(axes)
    return figure


def roc_curves(width: int, rankings: Sequence[Ranking]) -> Figure:
    figure, axes = _unit_square(width, "Other rows wrongly flagged", "Rows of the class caught")
    _diagonal(axes, 1)
    for ranking, colour in zip(rankings, COLOURS, strict=False):
        axes.plot(*zip(*ranking.roc, strict=True), color=colour, clip_on=False)
        _dot(axes, ranking.operating, colour)
    return figure


def precision_curves(width: int, rankings: Sequence[Ranking]) -> Figure:
    figure, axes = _unit_square(width, "Rows of the class caught", "Flags that are right")
    for ranking, colour in zip(rankings, COLOURS, strict=False):
        axes.plot(*zip(*ranking.precision_recall, strict=True), color=colour, clip_on=False)
        if (precision := operating_precision(ranking)) is not None:
            _dot(axes, (ranking.operating[1], precision), colour)
    return figure


def operating_precision(ranking: Ranking) -> float | None:
    """The share of the decisions' flags that are right, or None if they flag nothing."""
    false_alarms, caught = ranking.operating
    # With every row flagged, precision is the class's share.
    share = min((precision for recall, precision in ranking.precision_recall if recall > 1 - 1e-9), default=0)
    flagged = caught * share + false_alarms * (1 - share)
    return caught * share / flagged if share and flagged else None


def calibration_curve(width: int, ranking: Ranking, colour: str) -> Figure:
    """Both axes are square roots, which spreads out small probabilities and still has room for zero."""
    figure, axes = _plot(width, "Probability given", "Share that was in the class", height=300)
    given, found, rows = np.array(ranking.calibration).T
    highest = max(given.max(), found.max())
    top = min((end for end in (0.01, 0.04, 0.25) if end >= highest), default=1.0)
    _diagonal(axes, np.sqrt(top))
    axes.scatter(np.sqrt(given), np.sqrt(found), 8 + 18 * np.log10(rows), colour, clip_on=False, zorder=3)
    ticks = top * np.array([0, 0.02, 0.1, 0.25, 0.5, 1])
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(np.sqrt(ticks), [percent(tick) for tick in ticks])
    axes.set(xlim=(0, np.sqrt(top)), ylim=(0, np.sqrt(top)))
    return figure


def _plot(width: int, across: str, up: str, height: int = 270) -> tuple[Figure, Axes]:
    """Margins are fixed, in points, since an automatic layout draws everything twice."""
    figure = Figure(figsize=(width / 72, height / 72))
    figure.subplots_adjust(left=58 / width, right=1 - 18 / width, bottom=42 / height, top=1 - 10 / height)
    return figure, figure.add_subplot(xlabel=across, ylabel=up)


def _unit_square(width: int, across: str, up: str) -> tuple[Figure, Axes]:
    figure, axes = _plot(width, across, up, height=300)
    ticks = [0, 0.25, 0.5, 0.75, 1]
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(ticks, [percent(tick) for tick in ticks])
    axes.set(xlim=(0, 1), ylim=(0, 1))
    return figure, axes


def _money_axis(axes: Axes) -> None:
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda amount, _: _brief(amount)))


def _diagonal(axes: Axes, end: float) -> None:
    axes.plot([0, end], [0, end], color=GUIDE, linestyle="--", linewidth=1.2)


def _dot(axes: Axes, point: tuple[float, float], colour: str) -> None:
    axes.plot(*point, "o", color=colour, markersize=10, mec="white", clip_on=False, zorder=5, gid="operating")


def _brief(amount: float) -> str:
    unit, suffix = next((step for step in _UNITS if abs(amount) >= step[0]), (1, ""))
    return f"{amount / unit:.3g}{suffix}".replace("-", "−")
