"""The report of `train`. The evidence that only its page has is in `diagnostics`."""

from dataclasses import replace

from leastcost.checks.report import CheckReport
from leastcost.report import checks, diagnostics, effects, relabelling, savings, segments
from leastcost.report.blocks import ARTIFACT, PAGE, Blocks, Lines, Note, Report, Section, Table, warnings
from leastcost.report.grids import grids
from leastcost.report.words import against, always, count, joined, may_be_chance, money, percent, span
from leastcost.runs.results import CHECKS, TrainResult, evaluation_of
from leastcost.store.versions import Store
from leastcost.training.evaluation.records import Evaluation, HistoryUse, HoldoutResult, Promotion


def report(
    version: str, evaluation: Evaluation, found: CheckReport, run: TrainResult | None = None
) -> Report:
    """The page is part of its version, so it is written before the `run` has a result."""
    outcome, told = evaluation.outcome, run.warnings if run else evaluation.warnings
    untold = [str(each) for each in found.failures + found.warnings if each.detail not in "\n".join(told)]
    rows, paid, mean_costs = grids(evaluation)
    details: Blocks = [
        effects.budget(evaluation),
        _histories(evaluation.histories),
        _directions(evaluation),
        segments.section(evaluation.segments, "the held-out rows"),
        PAGE.only(*checks.sections(found)),
        _strategies(evaluation),
        PAGE.only(*diagnostics.sections(evaluation, rows, paid)),
        *_learning(evaluation),
        _costs(evaluation, mean_costs),
        _method(evaluation),
    ]
    blocks: Blocks = [
        savings.hidden_labels(outcome.coverage),
        _verdict(version, evaluation.promotion, run),
        Lines(evaluation.overrides, "Overridden") if evaluation.overrides else None,
        warnings(told if run else told + untold),
        savings.incumbent_section(outcome.incumbent, "This model"),
        _result(evaluation) if outcome.rows else None,
        effects.effects(evaluation),
        _worth(evaluation.histories),
        (ARTIFACT | PAGE).only(*details),
    ]
    return Report(
        f"{evaluation.name} {version}",
        joined(headline(outcome), effects.one_batch(evaluation), _caveat(evaluation.suspect)),
        blocks,
        run.report if run else "",
    )


def of_run(run: TrainResult, store: Store) -> Report:
    version = store.find(run.version)
    found = CheckReport.model_validate_json(version.read(CHECKS))
    built = report(run.version, evaluation_of(version), found, run)
    places = [(name, str(version.location / name)) for name in version.manifest.files]
    files = Section("files", "Files", "", [Table(["File", "Where"], places)])
    return replace(built, blocks=[*built.blocks, ARTIFACT.only(files)])


def headline(outcome: HoldoutResult) -> str:
    if not outcome.rows:
        return "No held-out row had a chance of every action, so what this model saves is not measured."
    opening = f"On {savings.spoken_for(outcome.rows, outcome.coverage, 'held-out row')}, this model"
    if outcome.incumbent:
        return f"{opening} {savings.against_incumbent(outcome.incumbent)}"
    constant = against(outcome.over_constant, always(outcome.constant_action))
    if outcome.coverage and outcome.coverage.of_actions:
        return f"{opening} {constant}."
    return f"{opening} {constant} and {against(outcome.over_blind, 'a cost-blind model')}."


def _caveat(suspect: str) -> str:
    return suspect and (
        f"That hangs on {suspect!r}, which alone nearly gives the class away: if it is filled in after the "
        "outcome, these savings are not real, and it belongs under `data.exclude`."
    )


def _verdict(version: str, promotion: Promotion, run: TrainResult | None) -> Lines:
    """What became of the version comes first, and then why."""
    champion, reason = promotion.against, promotion.reason
    if champion and promotion.gain and f"{promotion.unseen_rows:,} rows" not in reason:
        rows = count(promotion.unseen_rows, "row")
        reason += f" On {rows} that neither saw, it {against(promotion.gain, champion)}."
    current = f"{run.current} is current." if run and run.current else "No version is current." if run else ""
    if run and (run.unchanged or run.promoted != promotion.promoted):
        again = f"The data and the config are those of {version}." if run.unchanged else ""
        told = joined(again, current, f"When {version} was trained: {reason}")
        return Lines([told], "Unchanged" if run.unchanged else "Stored")
    if not promotion.promoted:
        return Lines([joined(f"{version} is only stored.", current, reason)], "Not promoted", "fail")
    told = f"{version} replaces {champion}" if champion else f"{version} goes into use"
    untested = ", as nothing shows it to be worse" if champion and not promotion.gain else ""
    return Lines([f"{told}{untested}. {reason}"], "Promoted")


def _result(evaluation: Evaluation) -> Section:
    outcome, base = evaluation.outcome, always(evaluation.outcome.constant_action)
    deciders = [
        (f"This model ({evaluation.strategy}, {evaluation.learner})", outcome.cost, outcome.savings),
        ("A cost-blind model", outcome.blind_cost, outcome.blind_savings),
    ]
    note = joined(
        "A cost-blind model acts on the likeliest class, whatever a mistake costs.",
        f"The baseline, {base}, is the best that can be done with no model.",
        "That costs nothing or gains, so savings are given in money only." if outcome.savings is None else "",
        may_be_chance(outcome.over_constant, "the baseline"),
        may_be_chance(outcome.over_blind, "the cost-blind model"),
    )
    guide = "The total on rows kept out of training, where lower is better and a negative cost is a gain."
    table = savings.cost_table(deciders, base, outcome.constant_cost)
    return Section("result", "What the decisions cost", guide, [table, Note(note)])


def _worth(use: HistoryUse | None) -> Lines | None:
    if use is None:
        return None
    if use.gain is None:
        return Lines(["No entity's past helped on forward folds, so the model uses none."], "Histories")
    names = " and ".join(repr(each.name) for each in use.entities if each.histories)
    worth = f"With the past of {names}, a small trial model {against(use.gain, 'one without it')}."
    worth += " That is on the later training rows, each decided from earlier ones."
    return Lines([joined(worth, may_be_chance(use.gain, "that model"))], "Histories")


def _histories(use: HistoryUse | None) -> Section | None:
    if use is None:
        return None
    rows = [
        (
            each.name,
            "used" if each.id else "not used",
            "; ".join(name.removeprefix(f"{each.name}: ") for name in each.histories) or "none",
        )
        for each in use.entities
    ]
    guide = (
        "Chosen on forward folds of the training rows. A window of labels ends where rows are mature, "
        "and a mean is taken on a log scale."
    )
    return Section(
        "histories",
        "What it knows of each entity",
        guide,
        [Table(["Entity", "Its id", "Its past"], rows, text_columns=3, prose=True)],
    )


def _directions(evaluation: Evaluation) -> Section | None:
    if (fixed := evaluation.monotone) is None:
        return None
    price = f"With `monotone`, this model {against(fixed.gain, 'one without it')}."
    guide = "What is guaranteed for every row, and what that costs on the held-out rows."
    blocks: Blocks = [Lines(fixed.directions), joined(price, may_be_chance(fixed.gain, "that model"))]
    return Section("monotone", "Fixed directions", guide, blocks)


def _strategies(evaluation: Evaluation) -> Section:
    blocks: Blocks = [f"Only {evaluation.strategy} was trained, so there is nothing to compare."]
    if tried := evaluation.comparison:
        rows = []
        for each in tried:
            name = f"{each.strategy}, {each.learner}{' (chosen)' if each.chosen else ''}"
            gain = f"{money(each.gain.money)} ({span(each.gain.low, each.gain.high)})" if each.gain else ""
            rows.append((name, money(each.cost), percent(each.savings), gain))
        against_first = "Saved against the first (95% interval)"
        header = ["Strategy", "Cost", "Savings against the baseline", against_first]
        chosen = [at for at, each in enumerate(tried) if each.chosen]
        blocks = [
            Table(header, rows, bars=[each.cost for each in tried], stressed=chosen),
            Lines([f"{each.strategy}, {each.learner}: {each.note}." for each in tried if each.note]),
            Note("The first is kept unless another is cheaper by more than chance."),
            Note("These are not the held-out rows, so the totals differ from those above."),
        ]
    guide = (
        "Each way of using the costs, tried on the same splits of the training rows, where lower is better."
    )
    return Section("strategies", "Cost by strategy", guide, blocks)


def _learning(evaluation: Evaluation) -> Blocks:
    """How the costs reached the learner, if they did."""
    weights, route = evaluation.class_weights or {}, evaluation.weight_route
    table = diagnostics.largest(
        ["Class", "Mean row weight"], weights, lambda w: f"{w:,.0f}" if w >= 100 else f"{w:.3g}"
    )
    counted = "How much an average row of each class counted in training."
    labelled = (
        "MetaCost labels each training row with its action of least expected cost, and the model learns that."
    )
    note = Note(f"Route to the learner: {route}." if route else "")
    return [
        Section("weights", "Weights", counted, [table, note]),
        Section("relabelled", "Relabelled rows", labelled, [relabelling.moves(evaluation.relabelled or {})]),
    ]


def _costs(evaluation: Evaluation, means: Table) -> Section:
    whole = (len(means.rows), len(means.header) - 1) == (len(evaluation.actions), len(evaluation.classes))
    note = "" if whole else "The table has only the classes and actions with the most money."
    guide = "Every figure rests on these, so check that they say what you mean. A negative cost is a gain."
    return Section("costs", "The costs used", guide, [Lines(evaluation.costs), PAGE.only(means, Note(note))])


def _method(evaluation: Evaluation) -> Section:
    facts = [f"Recency: {evaluation.recency}."] if evaluation.recency else []
    facts.append(f"Holdout: {evaluation.split}.")
    for action, limit in evaluation.capacity.items():
        most = limit if isinstance(limit, str) else count(limit, "row")
        facts.append(f'Capacity of "{action}": at most {most} of a {evaluation.capacity_per}.')
    guide = "Money has the unit of the costs, and is a total over the rows named."
    return Section("method", "How this was measured", guide, [Lines(facts), Lines(evaluation.notes)])
