"""What a training and a backtest both tell: whom the money beats, and which rows it speaks for."""

from collections.abc import Sequence

from leastcost.report.blocks import PAGE, Blocks, Lines, Section, Table
from leastcost.report.words import against, count, joined, money, percent
from leastcost.training.evaluation.records import Coverage, Incumbent


def cost_table(deciders: Sequence[tuple[str, float, float | None]], base: str, base_cost: float) -> Table:
    """Each decider's name, cost and savings against `base`, which comes last. Ours is the first."""
    rows = [(name, money(cost), percent(saved)) for name, cost, saved in deciders]
    rows.append((base[0].upper() + base[1:], money(base_cost), ""))
    columns = 2 if deciders[0][2] is None else 3
    header = ["Decided by", "Cost", f"Savings against {base}"][:columns]
    costs = [*(cost for _, cost, _ in deciders), base_cost]
    return Table(header, [row[:columns] for row in rows], bars=costs, stressed=[0])


def spoken_for(rows: int, coverage: Coverage | None, noun: str = "row") -> str:
    if coverage is None:
        return count(rows, noun)
    if coverage.labelled == coverage.rows - coverage.no_chance and not coverage.of_actions:
        return f"the {count(coverage.labelled, noun)} whose labels were seen"
    return f"{count(coverage.rows - coverage.no_chance, noun)} (estimated)"


def hidden_labels(coverage: Coverage | None) -> Lines | None:
    if coverage is None:
        return None
    if coverage.of_actions:
        told = "The money is a doubly robust estimate, from the rows that really got each action. "
        none = (
            f"In {coverage.no_chance:,} of {coverage.rows:,} rows some action had no chance, so they are not "
            "counted."
        )
        told += (
            f"{none} `explore` keeps a control group."
            if coverage.no_chance
            else "Every row had a chance of each."
        )
        return Lines([told], "Estimated", "warn" if coverage.no_chance else "pass")
    none = f"{coverage.no_chance:,} of {coverage.rows:,} rows had no chance of a label"
    if coverage.labelled == coverage.rows - coverage.no_chance:
        told = f"{none}, so what is saved on them is unknown and not counted. `explore` would measure it."
    else:
        told = f"The money is a doubly robust estimate from {count(coverage.labelled, 'label')}. "
        told += f"{none}, and are not counted." if coverage.no_chance else "Every row had a chance of one."
    return Lines([told], "Hidden labels", "warn")


def against_incumbent(found: Incumbent) -> str:
    share = f"That is {percent(abs(found.savings))} of that process's cost." if found.savings else ""
    return joined(against(found.gain, "today's process") + ".", share)


def incumbent_section(found: Incumbent | None, ours: str) -> Section | None:
    if found is None:
        return None
    moved, unmeasured = (sum(getattr(each, key) for each in found.switches) for key in ("rows", "unmeasured"))
    told = f"Of the {count(found.rows, 'row')} that today's process decided, {moved:,} would switch."
    if unmeasured:
        told += f" For {unmeasured:,} of those no label could tell the outcome, so they add no money."
    switches = [(f'"{s.incumbent}" to "{s.model}"', f"{s.rows:,}", money(s.saved)) for s in found.switches]
    costs = cost_table([(ours, found.model_cost, found.savings)], "today's process", found.cost)
    guide = "The same rows as today's process decided them, and those that would get another action."
    blocks: Blocks = [PAGE.only(costs), told, Table(["Switch", "Rows", "Saved"], switches)]
    return Section("incumbent", "Against today's process", guide, blocks)
