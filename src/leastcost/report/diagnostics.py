"""The evidence on a version's page: where the money goes, and how good the probabilities are."""

import math
from collections.abc import Callable, Mapping
from itertools import groupby

from leastcost.report import figures
from leastcost.report.blocks import Blocks, Figure, Note, Section, Table
from leastcost.report.figures import COLOURS, drawing
from leastcost.report.words import NO_FIGURE, count, joined, money, percent
from leastcost.training.evaluation.records import Evaluation, Ranking, WrongCost

MOST_NAMES = 12


def sections(evaluation: Evaluation, rows: Table, paid: Table) -> list[Section]:
    found = evaluation.diagnostics
    by_class = zip(evaluation.classes, zip(*found.confusion_money, strict=True), strict=True)
    at_stake = {name: sum(map(abs, column)) for name, column in by_class}
    rankings = sorted(found.rankings, key=lambda ranking: -at_stake[ranking.name])
    return [
        _confusion(evaluation, rows, paid),
        _threshold(evaluation),
        _ranking(rankings, len(evaluation.classes)),
        _calibration(rankings),
        _features(found.importance),
        _wrong_costs(found.wrong_costs),
    ]


def largest(header: list[str], values: Mapping[str, float], spell: Callable[[float], str]) -> Table:
    ordered = sorted(values.items(), key=lambda item: -item[1])
    rows = [(name, spell(value)) for name, value in ordered]
    return Table(header, rows, bars=[value for _, value in ordered])


def _confusion(evaluation: Evaluation, rows: Table, paid: Table) -> Section:
    seen = evaluation.outcome.coverage
    note = f"Only the {count(seen.labelled, 'labelled row')}, each counted once." if seen else ""
    note = (
        "Estimated: the classes that these decisions would have led to." if seen and seen.of_actions else note
    )
    guide = (
        "The confusion matrix: the held-out rows by the action taken and the class that was true, "
        "and what each group cost. A negative figure is a gain. "
        "Of many classes or actions, those with least money are summed."
    )
    return Section("confusion", "Where the money goes", guide, [rows, paid, Note(note)])


def _threshold(evaluation: Evaluation) -> Section:
    sweep, outcome, classes = evaluation.diagnostics.sweep, evaluation.outcome, evaluation.classes
    blocks: Blocks = ["This model's decisions do not turn on a threshold that could be moved."]
    if sweep and any(0 < threshold < 1 for threshold, _ in sweep.points):
        mirrored = len(classes) == 2 and sweep.name == classes[0]
        mirror = f'That is the same as {percent(1 - sweep.threshold)} for class "{classes[-1]}".'
        told = joined(
            "The decision" if sweep.exact else "For a row with median costs, the decision",
            f'changes when the probability of class "{sweep.name}" reaches {percent(sweep.threshold)}.',
            mirror if mirrored else "",
            "" if sweep.exact else "No single threshold holds for all rows.",
        )
        legend = [("dot", "Operating point: the decisions really made"), ("dashed", "The baseline")]
        blocks = [told, Figure("Cost against threshold", drawing(figures.cost_curve, sweep, outcome), legend)]
    guide = (
        "What the held-out rows would cost if the model were quicker or slower to act, "
        "where a flat valley means that the exact threshold matters little."
    )
    return Section("threshold", "Cost against threshold", guide, blocks)


def _ranking(rankings: list[Ranking], classes: int) -> Section:
    blocks: Blocks = ["No class could be ranked on the held-out rows."]
    if rankings:
        rows = [_ranking_row(each) for each in rankings[:MOST_NAMES]]
        roc, precision = drawing(figures.roc_curves, rankings), drawing(figures.precision_curves, rankings)
        key = [(colour, f'Class "{each.name}"') for each, colour in zip(rankings, COLOURS, strict=False)]
        cut = f"Of {classes:,} classes, {len(rows)} are listed and {len(key)} are drawn."
        blocks = [
            Table(["Class", "ROC AUC", "Average precision", "Its rows caught", "Flags that are right"], rows),
            Figure("ROC curve", roc, [*key, ("dashed", "Guessing")], square=True),
            Figure("Precision and recall", precision, [("dot", "Operating point")], square=True),
            Note(cut if classes > max(2, len(key)) else ""),
        ]
    guide = (
        "Each class against the rest, whatever the costs: "
        "the higher a curve, the better, and a perfect model scores 1 on both measures."
    )
    return Section("ranking", "Telling the classes apart", guide, blocks)


def _ranking_row(found: Ranking) -> list[str]:
    areas = (f"{a:.3f}" if math.isfinite(a) else NO_FIGURE for a in (found.roc_auc, found.average_precision))
    return [found.name, *areas, percent(found.operating[1]), percent(figures.operating_precision(found))]


def _calibration(rankings: list[Ranking]) -> Section:
    curves = [
        Figure(f'Class "{each.name}"', drawing(figures.calibration_curve, each, colour), square=True)
        for each, colour in zip(rankings, COLOURS, strict=False)
        if each.calibration
    ]
    note = Note(
        "Each point is a group of held-out rows with similar probabilities. A small point has few rows, "
        "so it may stray by chance. Above the line, the class was more common than the model said. "
        "The axes stretch small probabilities."
    )
    guide = (
        "Whether the probabilities can be taken at their word: "
        "on the dashed line, one in ten of the rows given 10% is really in the class."
    )
    blocks: Blocks = [*curves, note if curves else "This model gives no probabilities that could be checked."]
    return Section("calibration", "Calibration", guide, blocks)


def _features(importance: dict[str, float]) -> Section:
    note = "Columns that say the same thing cover for each other, and a figure near or below zero is noise."
    table = largest(["Column", "Money lost"], importance, money)
    guide = "The money lost when a column is shuffled, so that the model can learn nothing from it."
    blocks: Blocks = [table, Note(note) if importance else "No column was measured."]
    return Section("features", "Features that matter most", guide, blocks)


def _wrong_costs(cases: list[WrongCost]) -> Section:
    blocks: Blocks = ["No cost was varied."]
    if cases:
        ordered = sorted(cases, key=lambda case: (case.action, case.true_class, case.factor))
        cells = [list(group) for _, group in groupby(ordered, lambda case: (case.action, case.true_class))]
        cells.sort(key=lambda group: -abs(group[-1].cost - group[0].cost))
        rows = [_wrong_cost(case) for group in cells for case in group]
        header = ["Action", "Class", "If its cost is", "Total cost", "Saved"]
        least = min(case.constant_cost - case.cost for case in cases)
        worst = f"still saves {money(least)} against" if least > 0 else "does not beat"
        note = "This model has the costs inside it, so it must be trained again to follow new ones."
        if cases[0].cost_repriced is not None:
            header += ["Deciding again saves", "Decisions changed"]
            note = (
                "Deciding again can lose a little by chance, since these are the costs that really followed."
            )
        blocks = [
            f"In the worst of these cases the model {worst} the best constant action.",
            Table(header, rows, text_columns=3),
            Note(f"The costs that move the total most come first. A negative saving is a loss. {note}"),
        ]
    guide = (
        "What the same decisions would save if one cost were really smaller or larger, "
        "and what deciding again with the right cost would save on top."
    )
    return Section("wrong-costs", "If a cost is wrong", guide, blocks)


def _wrong_cost(case: WrongCost) -> list[str]:
    change = f"{percent(abs(case.factor - 1))} {'smaller' if case.factor < 1 else 'larger'}"
    row = [case.action, case.true_class, change, money(case.cost), money(case.constant_cost - case.cost)]
    if case.cost_repriced is not None:
        row += [money(case.cost - case.cost_repriced), percent(case.changed_share)]
    return row
