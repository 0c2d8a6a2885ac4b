"""Whether the model saves money now: by as few of the newest batches as give a clear answer."""

from collections.abc import Sequence

from leastcost.metrics.hidden import speaks_for_all
from leastcost.monitoring.findings.labelled import LabelSums, loss
from leastcost.monitoring.records import Entry
from leastcost.monitoring.result import Latest

# One tail of a 95% interval.
LEVEL = 0.025
MOST_BATCHES = 256


def judge_latest(entries: Sequence[Entry]) -> Latest:
    """A loss stands until newer rows clearly save. Older savings count only if newer rows agree."""
    if all(entry.brief.time is not None for entry in entries):
        entries = sorted(entries, key=lambda entry: entry.brief.time or 0)
    window, newest, batches, found = LabelSums(), "", 0, Latest()
    for entry in entries[: -MOST_BATCHES - 1 : -1]:
        if not ((outcomes := entry.record.outcomes) and outcomes.judges_loss):
            continue
        if (alone := _judged(outcomes, str(entry.output), 1)).status == "losing":
            return alone
        newer, newest, batches = found, newest or str(entry.output), batches + 1
        window += LabelSums(
            paid=outcomes.paid, weighted=outcomes.population, counts=outcomes.counts, effects=outcomes.effects
        )
        found = _judged(window, newest, batches)
        if (
            found.status == "saving"
            and newer.rows
            and newer.saved_interval[1] / newer.rows < found.saved / found.rows
        ):
            return newer
        if found.status != "unknown":
            break
    return found


def _judged(sums: LabelSums, newest: str, batches: int) -> Latest:
    account = sums.population
    lost = [each.subject for each in loss(account) if each.chance is not None and each.chance < LEVEL]
    estimated = sums.hides
    if (found := account.estimate(lost[0] if lost else account.baseline(estimated))) is None:
        return Latest()
    hidden = account.rows + account.no_chance - sums.paid.rows * (not sums.effects)
    whole = speaks_for_all(max(hidden, 0), account.no_chance)
    # The best constant action is not certain either, so the decisions have to beat each.
    others = (account.estimate(name) for name in account.rivals)
    saves = whole and all(each and each.saved_interval[0] > 0 for each in others)
    return Latest(
        status="losing" if lost else "saving" if saves else "unknown",
        decisions=newest,
        batches=batches,
        rows=found.rows,
        no_chance=0 if whole else found.no_chance,
        estimated=estimated and (found.rows > sums.paid.rows or bool(sums.effects)),
        constant_action=found.constant_action,
        saved=account.constants[found.constant_action].saved.total,
        saved_interval=found.saved_interval,
    )
