"""The report of `explain`."""

from leastcost.report.blocks import MOST_ROWS, Blocks, Fold, Lines, Place, Report, Table
from leastcost.report.words import joined, money, percent
from leastcost.scoring.explanation import Explanation


def report(found: Explanation) -> Report:
    when = f" on {found.decided_at:%Y-%m-%d at %H:%M} UTC" if found.decided_at else ""
    verdict = f'"{found.decision}"' if found.decision else f"nothing: {found.problem}"
    likeliest = sorted(found.probabilities.items(), key=lambda item: -item[1])
    flips = [
        f'If the probability of "{flip.name}" were '
        f'{percent(flip.probability)}, "{flip.action}" would be the cheapest.'
        for flip in found.flips
    ]
    prices = [
        f'A slot of "{name}" was worth {money(price)}, which counts in that.'
        for name, price in found.slot_prices.items()
        if flips
    ]
    reasons = [(reason.column, money(reason.effect)) for reason in found.reasons]
    earlier = [f"This id was also decided in {output}." for output in found.earlier[-MOST_ROWS:]]
    blocks: Blocks = [
        Table(
            ["Class", "Probability"],
            [(name, percent(p)) for name, p in likeliest if not found.probabilities_if],
        ),
        Table(
            ["Probability if", *(f'"{name}"' for name in found.probabilities)],
            [(action, *map(percent, p.values())) for action, p in found.probabilities_if.items()],
        ),
        _risks(found),
        Table(["Reason", f'Effect against "{found.next_best}"'], reasons),
        Lines([*(reason.history for reason in found.reasons if reason.history), *flips, *prices]),
        Fold("The costs of that day", [Lines(found.cost_table, most=len(found.cost_table))]),
        Lines([*found.notes, *earlier], most=len(found.notes) + MOST_ROWS),
        Place("Decisions", found.output),
    ]
    headline = f'For "{found.id}", version {found.version}{when} decided {verdict}.'
    return Report(f"The decision for {found.id}", joined(headline, _cause(found)), blocks)


def _cause(found: Explanation) -> str:
    if found.changed_by == "exploration":
        before = ", before the price of its limit" if found.slot_prices.get(found.cheapest or "") else ""
        least = f'"{found.cheapest}" had the least expected cost{before}'
        return f"That was drawn at random, to learn from, and {least}."
    if found.changed_by == "budget":
        return f'"{found.cheapest}" had a lower expected cost, but the budget bought more in other rows.'
    if found.changed_by:
        return f'"{found.cheapest}" had a lower expected cost, but the capacity had no slot for this row.'
    if found.cheapest:
        return "That had the least expected cost, and neither a limit nor exploration changed it."
    return "This model gives actions with no probabilities." if found.decision else ""


def _risks(found: Explanation) -> Table:
    costs = found.costs or {}
    classes = list(found.probabilities) if costs and len(found.probabilities) <= 5 else []
    rows = [
        (action, money(risk), *(money(costs[action][name]) for name in classes))
        for action, risk in sorted(found.risks.items(), key=lambda item: item[1])
    ]
    return Table(["Action", "Expected cost", *(f'Cost if "{name}"' for name in classes)], rows)
