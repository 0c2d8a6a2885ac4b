"""The report of `monitor`: the money so far, and what this run found.

Its page shows only how things stand, so a run with nothing new writes the same page.
"""

from leastcost.metrics.account import Estimate, Money
from leastcost.monitoring.ledger import Ledger
from leastcost.monitoring.result import BatchResult, Finding, Labelled, MonitorResult
from leastcost.report import findings
from leastcost.report import ledger as standing
from leastcost.report.blocks import ARTIFACT, TERMINAL, Blocks, Fold, Lines, Report, Section, Table, warnings
from leastcost.report.words import against, always, count, joined, money, percent, span
from leastcost.training.evaluation.records import Gain

MOST_BATCHES = 10
NOT_KNOWN = "It is not known whether the model saves money"


def report(result: MonitorResult, ledger: Ledger | None = None) -> Report:
    """The terminal needs no `ledger`."""
    total, details = _money(result.money, result.estimate)
    # New breaches first, then old ones, and within each the last by name.
    batches = sorted(result.batches, key=lambda batch: (batch.alarm, bool(batch.breaches)))[::-1]
    rest = len(batches) - MOST_BATCHES
    more = f"And {count(rest, 'more batch', 'more batches')}." if rest > 0 else ""
    this_run = Section("run", "This run", "", [*map(_batch, batches[:MOST_BATCHES]), more])
    blocks: Blocks = [
        joined(total, details),
        (TERMINAL | ARTIFACT).only(summary(result), warnings(result.warnings)),
        *(standing.blocks(ledger) if ledger else []),
        (TERMINAL | ARTIFACT).only(this_run),
    ]
    return Report(f"Monitoring {result.name}", headline(result), blocks, result.report)


def headline(result: MonitorResult) -> str:
    """The sentence that the terminal, the artifact, the page and the alert all open with."""
    latest = result.latest
    if result.effect:
        return f'{NOT_KNOWN}: "{result.effect.action}" seems to change the outcome. Set `data.action`.'
    if result.money and not (latest.rows or result.money.constant_action):
        return f"{NOT_KNOWN}: there is no control group. Set `explore`."
    if not latest.rows:
        why = (
            "having a label depends on the action"
            if result.money
            else "no decided row has a label that can be judged"
        )
        return f"{NOT_KNOWN}: {why}."
    name = latest.decisions.rpartition("/")[2]
    batches = f'batch "{name}"' if latest.batches == 1 else f'{latest.batches:,} batches up to "{name}"'
    if latest.status == "unknown" and latest.no_chance:
        return f"{NOT_KNOWN}: {count(latest.no_chance, 'row')} of {batches} had {_no_chance(result.money)}."
    how = ", by estimate" if latest.estimated else ""
    rows = f"on the newest {count(latest.rows, 'row')} that can be judged ({batches}{how})"
    low, high = latest.saved_interval
    saved = against(Gain(money=latest.saved, low=low, high=high), always(latest.constant_action))
    opening = {
        "saving": "The model is saving money",
        "losing": "The model is losing money",
        "unknown": "It is not clear whether the model saves money",
    }
    return f"{opening[latest.status]}: {rows}, it {saved}."


def summary(result: MonitorResult) -> str:
    breached, alarms = sum(bool(batch.breaches) for batch in result.batches), len(result.alarms)
    batches = count(len(result.batches), "batch", "batches")
    if not result.batches:
        found = "No new batch to monitor."
    elif not breached:
        found = f"No new breach in {batches}." if result.skipped else f"No breach in {batches}."
    else:
        old = f", {breached - alarms:,} of them announced before" if alarms < breached else ""
        found = f"Breaches in {breached:,} of {batches}{old}."
    return found + (f" Monitored before, with nothing new: {result.skipped:,}." if result.skipped else "")


def _money(paid: Money | None, estimate: Estimate | None) -> tuple[str, str]:
    """The total, and the sentences that say which rows it speaks for."""
    if paid is None:
        return "", ""
    labelled, cost = count(paid.rows, "labelled row"), _cost(paid)
    if paid.constant_action is None:
        told = f"The decisions for {labelled} {cost}"
        if estimate is None:
            return told, "What another action would have cost cannot be seen."
        others = (
            f"{count(estimate.no_chance, 'more row')} had {_no_chance(paid)}, and no figure speaks for them."
        )
        rows = f"{count(estimate.rows, 'row')}, by a doubly robust estimate"
        return _saved(rows, estimate, estimate.cost), joined(told, others if estimate.no_chance else "")
    unseen = "Every row had some chance of a label." if estimate else ""
    if estimate and estimate.no_chance:
        others = count(estimate.no_chance, "more row")
        unseen = f"{others} had no chance of a label, and no figure speaks for them."
    if estimate and (estimate.rows, estimate.cost) != (paid.rows, paid.realised):
        share = ""
        if estimate.savings_interval:
            low, high = map(percent, estimate.savings_interval)
            share = f", for savings of {percent(estimate.savings)} ({low} to {high}) against the baseline"
        return _saved(f"{count(estimate.rows, 'row')}, by estimate", estimate, estimate.cost), (
            f"The doubly robust estimate of their cost is {money(estimate.cost)} "
            f"(95% interval {span(*estimate.cost_interval)}){share}. "
            f"It rests on {labelled}, which {cost} {unseen}"
        )
    if estimate and estimate.no_chance:
        unseen += " `explore` would measure them."
    if estimate and paid.realised == paid.constant_cost:
        return f"On {labelled}, the decisions {cost} What they saved cannot be seen.", unseen
    return _saved(labelled, paid, paid.realised), joined(f"They {cost}", _baseline(paid), unseen)


def _no_chance(paid: Money | None) -> str:
    return "no chance of another action" if paid and paid.constant_action is None else "no chance of a label"


def _saved(rows: str, totals: Money | Estimate, cost: float) -> str:
    assert totals.saved_interval and totals.constant_action is not None and totals.constant_cost is not None
    low, high = totals.saved_interval
    saved = Gain(money=totals.constant_cost - cost, low=low, high=high)
    noise = " That total is within noise." if saved.money and low <= 0 <= high else ""
    return f"In all, on {rows}, the model {against(saved, always(totals.constant_action))}.{noise}"


def _cost(paid: Money) -> str:
    forecast = "" if paid.expected is None else f", where {money(paid.expected)} was forecast"
    return f"cost {money(paid.realised)}{forecast}."


def _baseline(paid: Money) -> str:
    share = "" if paid.savings is None else f": savings of {percent(paid.savings)} against that"
    return f'Always choosing "{paid.constant_action}" would have cost {money(paid.constant_cost)}{share}.'


def _batch(batch: BatchResult) -> Fold:
    undecided = f", {batch.undecided:,} of them undecided" if batch.undecided else ""
    explored = (
        "Below, the shares of actions and the expected cost a row are as they were before exploring, "
        f"which changed {count(batch.explored, 'row')}."
    ) * bool(batch.explored)
    calm = [finding for finding in batch.findings if not finding.breach]
    blocks: Blocks = [
        joined(f"{count(batch.rows, 'row')} from version {batch.version}{undecided}.", explored),
        Lines([findings.describe(finding) for finding in batch.breaches], "Breach", "fail"),
        TERMINAL.only(Lines([findings.describe(finding) for finding in calm if _is_routine(finding)])),
        TERMINAL.only(
            Lines(
                [
                    findings.describe(each)
                    for each in calm
                    if each.topic == "drift" and each.material and each.ordinary
                ],
                "Ordinary",
            )
        ),
        ARTIFACT.only(findings.table(calm)),
        *(_labels(batch.labels) if batch.labels else []),
        warnings(batch.warnings),
    ]
    return Fold(batch.decisions, blocks)


def _is_routine(finding: Finding) -> bool:
    """Whether it is worth a line when all is well. An estimate that is far off and no breach is noise."""
    if finding.topic == "estimated_share":
        return finding.chance is not None and not finding.material
    return finding.topic in ("action_share", "expected_cost")


def _labels(labels: Labelled) -> Blocks:
    young = f", {labels.young:,} too young to judge" if labels.young else ""
    hidden = f"{labels.hidden:,} hidden by their action, " if labels.hidden else ""
    paid, base = (
        labels.money,
        _baseline(labels.money)
        if labels.money and labels.money.constant_action and not labels.hidden
        else "",
    )
    bands = [
        (f"{b.low:g} to {b.high:g}", f"{b.rows:,}", percent(b.predicted), percent(b.observed))
        for b in labels.bands
    ]
    calibration = Table([f'Probability of "{labels.band_class}"', "Rows", "Predicted", "Observed"], bands)
    return [
        f"Labels: {labels.matched:,} matched, {labels.missing:,} missing, {hidden}"
        f"{labels.repeated:,} repeated ({labels.conflicting:,} in conflict), "
        f"{labels.unknown:,} of an unknown class{young}.",
        joined(count(paid.rows, "labelled row"), _cost(paid), base) if paid else "",
        ARTIFACT.only(calibration),
    ]
