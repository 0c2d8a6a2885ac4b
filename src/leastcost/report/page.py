"""A version's report: one HTML page that needs no network and runs no script."""

import math
from functools import cache
from itertools import groupby

from jinja2 import Environment, PackageLoader, StrictUndefined

from leastcost.checks.report import CheckReport
from leastcost.report import figures, segments, words
from leastcost.report.bars import bars
from leastcost.report.grids import grids, relabel_grid
from leastcost.training.evaluation.records import Evaluation, Ranking, WrongCost

MOST_ROWS = 12
LONGEST_NAME = 60


def render(version: str, evaluation: Evaluation, checks: CheckReport) -> str:
    diagnostics = evaluation.diagnostics
    rankings = _rankings(evaluation)
    drawn = rankings[: len(figures.COLOURS)]
    return (
        templates()
        .get_template("page.html")
        .render(
            version=version,
            evaluation=evaluation,
            checks=checks,
            warnings=_warnings(evaluation, checks),
            grids=grids(evaluation),
            relabelled=relabel_grid(evaluation.relabelled) if evaluation.relabelled else None,
            rankings=rankings,
            legend=list(zip(drawn, figures.COLOURS, strict=False)),
            pictures=figures.draw(diagnostics.sweep, evaluation.outcome, drawn),
            wrong_costs=_by_cell(diagnostics.wrong_costs),
            least_saved=min(map(_saved, diagnostics.wrong_costs), default=None),
        )
    )


@cache
def templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("leastcost.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"words": words, "most_rows": MOST_ROWS, "segment_measures": segments.measures}
    environment.filters |= {
        "bars": bars,
        "money": lambda amount: words.money(amount).replace("-", "−"),
        "percent": lambda share: words.percent(share).replace("-", "−"),
        "number": "{:,}".format,
        "weight": words.weight,
        "score": lambda score: f"{score:.3f}" if math.isfinite(score) else words.NO_FIGURE,
        "short": _short,
        "saved": _saved,
        "precision": figures.operating_precision,
    }
    return environment


def _warnings(evaluation: Evaluation, checks: CheckReport) -> list[str]:
    """The training's warnings, and those of the checks that it does not repeat."""
    told = "\n".join(evaluation.warnings)
    found = checks.failures + checks.warnings
    return evaluation.warnings + [str(result) for result in found if result.detail not in told]


def _rankings(evaluation: Evaluation) -> list[Ranking]:
    """The classes whose rows carry most money come first."""
    by_class = zip(*evaluation.diagnostics.confusion_money, strict=True)
    money = {name: sum(map(abs, paid)) for name, paid in zip(evaluation.classes, by_class, strict=True)}
    return sorted(evaluation.diagnostics.rankings, key=lambda ranking: -money[ranking.name])


def _by_cell(wrong_costs: list[WrongCost]) -> list[list[WrongCost]]:
    """The cases of each cost together, starting with the cost that moves the total most."""
    ordered = sorted(wrong_costs, key=lambda case: (case.action, case.true_class, case.factor))
    cells = [list(cases) for _, cases in groupby(ordered, lambda case: (case.action, case.true_class))]
    return sorted(cells, key=lambda cases: -abs(cases[-1].cost - cases[0].cost))


def _saved(case: WrongCost) -> float:
    return case.constant_cost - case.cost


def _short(name: str) -> str:
    """Long names tend to differ at their ends, so the middle goes."""
    half = LONGEST_NAME // 2
    return name if len(name) <= LONGEST_NAME else f"{name[:half]}…{name[-half:]}"
