import html as entities
import re

import numpy as np
import pandas as pd
import pytest
from lender import TIMED, days

from leastcost.report import monitoring
from leastcost.report.render import html, markdown, text

pytestmark = pytest.mark.slow


def month(number, rows=2000, flipped=False):
    frame = days(30 * number, 10, seed=number)[:rows]
    return frame.assign(defaulted=frame["defaulted"].map({"yes": "no", "no": "yes"})) if flipped else frame


def monitored(watcher, labelled, **months):
    watcher.configure(data=TIMED)
    for name, frame in months.items():
        watcher.decide(frame.drop(columns="defaulted"), name)
    return watcher.monitor(labels=pd.concat(labelled)[["loan_id", "defaulted"]], data=TIMED)


def test_a_loss_opens_every_report_until_newer_labels_overturn_it(watcher):
    april, may, june = month(1, 2000), month(2, 600, flipped=True), month(3)
    assert monitored(watcher, [april], april=april).status == "saving"
    result = monitored(watcher, [april, may], may=may, june=june)
    assert (result.status, result.latest.rows) == ("losing", 600) and result.money.constant_cost > 0

    idle = monitored(watcher, [april, may])
    report, opening = monitoring.report(idle, watcher.ledger), monitoring.headline(result)
    assert opening.startswith(
        'The model is losing money: on the newest 600 rows that can be judged (batch "may")'
    )
    page = entities.unescape(re.sub("<[^>]*>", "", html.render(report)))
    assert " ".join(text.render(report).split()).startswith(opening) and opening in page
    assert "The model is losing money" in markdown.render(report).split("\n\n")[1]
    assert "breach" in markdown.render(report) and "No breach" not in markdown.render(report)

    assert monitored(watcher, [april, may, june[:5]]).status == "losing"
    assert monitored(watcher, [april, may, june]).status == "saving"


def test_the_newest_rows_are_those_of_the_latest_time_and_not_the_last_to_be_decided(watcher):
    old, new = month(1), month(2, flipped=True)
    assert monitored(watcher, [old, new], a=new, b=old).status == "losing"


@pytest.mark.parametrize(("flipped", "status"), [(False, "saving"), (True, "losing")])
def test_batches_too_small_to_tell_are_taken_together(watcher, flipped, status):
    rows = month(1, 480, flipped)
    result = monitored(watcher, [rows], **{f"b{n}": rows[n * 12 : n * 12 + 12] for n in range(40)})
    assert result.status == status and result.latest.batches < 40


def test_few_labels_leave_it_unknown_and_the_total_is_called_noise(watcher):
    rows = month(1, 6)
    result = monitored(watcher, [rows], a=rows)
    assert result.model_dump()["status"] == "unknown"
    assert "That total is within noise." in " ".join(text.render(monitoring.report(result)).split())


def seasonal(first, count, seed):
    frame = days(first, count, seed)
    return frame.assign(debt=frame["debt"] + np.sin(frame["at"].dt.day_of_year / 3))


@pytest.mark.parametrize(
    ("change", "breach"),
    [
        (lambda debt: debt, False),
        (lambda debt: np.nan, True),
        (lambda debt: debt * 100, True),
        (lambda debt: debt + 5, True),
    ],
)
def test_movement_that_training_saw_is_a_finding_and_the_rest_a_breach(untrained, change, breach):
    untrained.train(seasonal(0, 40, 0), data=TIMED)
    frame = seasonal(41, 4, 1)
    batch = untrained.examine(frame.assign(debt=change(frame["debt"])), data=TIMED)
    (debt,) = (each for each in batch.findings if each.subject == "debt")
    assert debt.material and (debt.breach, debt.ordinary, bool(batch.breaches)) == (
        breach,
        not breach,
        breach,
    )


def test_the_same_movement_is_a_breach_where_training_saw_none(untrained):
    untrained.train(days(0, 40, 0), data=TIMED)
    assert "debt" in {each.subject for each in untrained.examine(seasonal(41, 4, 1), data=TIMED).breaches}
