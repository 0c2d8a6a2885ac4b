import shutil

import numpy as np
import pandas as pd
import pytest
from lender import CONFIG, loans

from leastcost import Costs
from leastcost.decision_log.schema import LoggedRows
from leastcost.monitoring.findings.labelled import Joined, LabelSums
from leastcost.monitoring.result import MonitorResult
from leastcost.report import monitoring
from leastcost.report.render import html

TWO_ACTIONS = {name: CONFIG["costs"][name] for name in ("approve", "decline")}


def paid_by_hand(frame, decided):
    defaulted, amount = frame["defaulted"].to_numpy() == "yes", frame["amount"].to_numpy()
    paid = pd.DataFrame(
        {"approve": 0.75 * amount * defaulted, "decline": 0.2 * amount * ~defaulted, "review": 40.0}
    )
    return paid.assign(ours=[paid[action][row] for row, action in enumerate(decided["decision"])])


def week(number, rows=500):
    return loans(rows, seed=number, first_id=number * 10_000)


def shuffled(frame, share=1.0):
    other = np.random.default_rng(len(frame)).permutation(frame["defaulted"])
    return frame.assign(defaulted=np.where(frame.index < share * len(frame), other, frame["defaulted"]))


def test_the_money_is_of_all_batches_also_those_of_earlier_runs(watcher):
    frames = [week(1), week(2), week(3)]
    decided = [watcher.decide(frames[0], "1")]
    assert (watcher.monitor().savings, watcher.monitor().realised_cost) == (None, None)
    watcher.monitor(labels=frames[0])
    decided += [watcher.decide(frames[1], "2"), watcher.decide(frames[2], "3")]
    # The first week's labels and input have been archived by now.
    (watcher.folder / "in/1.parquet").unlink()
    result = watcher.monitor(labels=pd.concat(frames[1:]))

    paid = paid_by_hand(pd.concat(frames), pd.concat(decided))
    baseline = paid[list(CONFIG["costs"])].sum()
    saved = paid[baseline.idxmin()] - paid["ours"]
    assert (result.skipped, result.money.rows, result.estimate) == (1, 1500, None)
    assert result.realised_cost == pytest.approx(paid["ours"].sum())
    assert result.savings == pytest.approx(1 - paid["ours"].sum() / baseline.min())
    assert result.money.expected == pytest.approx(pd.concat(decided)["expected_cost"].sum())
    assert np.ptp(result.money.saved_interval) == pytest.approx(2 * 1.96 * saved.std() * 1500**0.5, rel=0.1)
    assert watcher.monitor().model_dump()["savings"] == result.savings
    assert watcher.monitor("out/2", frames[1]).money.rows == 500


def test_each_batch_is_priced_by_the_constants_that_it_was_decided_under(watcher):
    frames, costs = [week(1), week(2)], []
    for frame, share in zip(frames, (0.75, 0.3), strict=True):
        watcher.configure(constants={"loss_share": share})
        paid = paid_by_hand(frame, decided := watcher.decide(frame, str(share)))["ours"]
        costs.append(np.where(decided["decision"] == "approve", paid * share / 0.75, paid).sum())
    assert watcher.monitor(labels=pd.concat(frames)).realised_cost == pytest.approx(sum(costs))


def test_an_overwritten_or_copied_output_is_counted_once(watcher):
    watcher.decide(week(1))
    watcher.monitor(labels=week(1))
    watcher.score(watcher.write("in/day.parquet", week(1)[:300]), "out/day", overwrite=True)
    shutil.copytree(watcher.folder / "out/day", watcher.folder / "out/copy")
    assert watcher.monitor(labels=week(1)).money.rows == 300


def test_money_is_counted_from_the_decided_rows_alone():
    table, actions = Costs([[0, 10], [1, 0]]).resolve("01", [3, 1]), np.array([0, 0, 1, 1])
    p, unknown = np.tile([0.8, 0.2], (4, 1)), np.full(4, np.nan)
    decided = LoggedRows(
        actions,
        actions,
        np.tile([2, 0.8], (4, 1)),
        p,
        unknown,
        np.empty((4, 0)),
        unknown,
        np.zeros((4, 2)),
        p,
    )
    costs = np.broadcast_to(table.array(), (4, 2, 2))
    rows = Joined(decided, np.array([0, 0, 0, 1]), np.zeros(4, bool), costs, unknown, True, {})
    money = LabelSums.of(rows, table, limited=()).paid.money()
    assert (money.realised, money.constant_cost, money.expected) == pytest.approx((1, 3, 5.6))


def test_the_baseline_honours_the_capacity(watcher):
    frame = loans(3000)
    money = watcher.examine(frame, frame, capacity={"review": 100}).labels.money
    paid = paid_by_hand(frame, watcher.read("out/day")).sum()
    assert paid["review"] < paid["decline"] < paid["approve"]
    assert money.constant_action == "decline"
    assert money.savings == pytest.approx(1 - paid["ours"] / paid["decline"])


def test_batches_with_no_action_in_common_are_not_totalled_against_one_baseline(watcher):
    watcher.decide(week(1), "1")
    renamed = {f"{action}d": row for action, row in TWO_ACTIONS.items()}
    watcher.configure(costs=renamed)
    watcher.decide(week(2), "2")
    result = watcher.monitor(labels=pd.concat([week(1), week(2)]), costs=renamed)
    assert (result.money.rows, result.money.constant_action) == (500, "declined")
    assert "leave out the oldest 1" in result.warnings[0]


def test_a_loss_against_the_baseline_is_a_breach_and_is_told_first(watcher):
    frame = loans(6000)
    watcher.decide(frame)
    result = watcher.monitor(labels=shuffled(frame), monitor={"cost_change": 100})
    assert result.savings < -0.2
    assert [(each.topic, each.subject) for each in result.batches[0].breaches] == [("savings", "review")]
    loss = f"costs {result.realised_cost - 40 * 6000:,.0f} more than always choosing"
    assert loss in monitoring.report(result).headline


@pytest.mark.parametrize("strategy", ["plain", "metacost"])
def test_a_loss_within_noise_is_no_breach(untrained, strategy):
    """Where no declined loan happens to default, the rows alone make a loss look certain."""
    untrained.train(loans(4000, seed=0), strategy=strategy, costs=TWO_ACTIONS)
    frame = loans(12).assign(debt=1.5, amount=500.0, region="north", defaulted="no")
    batch = untrained.examine(frame, frame, strategy=strategy, costs=TWO_ACTIONS)
    (loss,) = (finding for finding in batch.findings if finding.topic == "savings")
    assert (loss.found, loss.expected, loss.breach) == (100, 0, False)


def test_a_loss_that_only_all_versions_together_show_is_announced_once(watcher):
    frames = [shuffled(week(number, 120)) for number in range(1, 14)]
    for number, frame in enumerate(frames[:-1]):
        watcher.train(loans(1000, seed=number))
        watcher.decide(frame, f"{number:02}")
    keys = {
        "labels": pd.concat(frames),
        "monitor": {"cost_change": 100, "share_change": 100, "false_alarms": 1e-6},
    }
    (alarm,) = watcher.monitor(**keys).alarms
    assert [(each.topic, each.batches) for each in alarm.breaches] == [("savings", 12)]
    watcher.decide(frames[-1], "last")
    later = watcher.monitor(**keys)
    assert later.breached and not later.alarms


def test_the_page_has_the_money_then_the_trend_the_breaches_and_every_batch(untrained):
    renamed = {"debt": "<b>debt"}
    untrained.train(loans(4000, seed=0).rename(columns=renamed))
    frames = [week(1, 2000), week(2, 2000).assign(debt=lambda frame: frame["debt"] + 1)]
    for name, frame in zip(("calm", "<i>stormy"), frames, strict=True):
        untrained.decide(frame.rename(columns=renamed), name)
        result = untrained.monitor(labels=pd.concat(frames))
    page = html.render(monitoring.report(result, untrained.ledger))
    parts = [f"{result.realised_cost:,.0f}", 'id="trend"', 'id="breaches"', 'id="drift"', "1 (calm)"]
    assert [page.index(part) for part in parts] == sorted(page.index(part) for part in parts)
    assert "&lt;b&gt;debt" in page and "<b>debt" not in page and "<i>stormy" not in page
    assert page == html.render(monitoring.report(untrained.monitor(), untrained.ledger))
    assert MonitorResult.model_validate_json(result.model_dump_json()) == result
