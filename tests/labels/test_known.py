"""Training, the backtest, monitoring and pruning agree with plain pandas on what was known of each row."""

import numpy as np
import pandas as pd
import pytest
from lender import TIMED, Lender, days, loans, paid_by_hand

from leastcost.checks.training_data import run_checks
from leastcost.errors import DataError
from leastcost.labels.source import LabelledSource
from leastcost.runs.backtest import BacktestRun
from leastcost.runs.inputs import load_training_data, plans_of
from leastcost.runs.pruning import prune
from leastcost.training.backtest import Backtest

DATA = TIMED | {"path": "rows.parquet", "outcomes": "late"}
FOREVER = pd.Timestamp("2200-01-01")


@pytest.fixture
def lender(tmp_path):
    lender = Lender(tmp_path)
    lender.train(days(-10, 10), data=TIMED)
    return lender


def feed(seed):
    """Customers who recur, with labels of their own, and outcomes that come late, in part and corrected."""
    random = np.random.default_rng(seed)
    rows = days(0, 30, seed).sample(400, random_state=seed).sort_values("at", ignore_index=True)
    rows["loan_id"] = random.integers(0, random.choice([150, 10**9]), len(rows))
    late = rows.sample(500, replace=True, random_state=seed)[["loan_id", "at"]]
    late["defaulted"] = random.choice(["yes", "no", None], len(late), p=[0.4, 0.55, 0.05])
    late["known"] = late["at"] + pd.to_timedelta(random.integers(1, 10**6, len(late)), "s")
    rows["defaulted"] = rows["defaulted"].where(random.random(len(rows)) < random.choice([0.1, 0.9]))
    keys = {"maturity": "5d", "outcome_time": "known", "default_label": "no" if seed % 2 else None}
    return rows, late if seed // 2 % 2 else late.drop(columns="at"), DATA | keys


def by_hand(rows, late, default, before=FOREVER):
    late = late[late["known"] < before].dropna().sort_values("known")
    if "at" not in late:
        late = pd.merge_asof(
            late.astype({"known": rows["at"].dtype}),
            rows[["loan_id", "at"]],
            left_on="known",
            right_on="at",
            by="loan_id",
            allow_exact_matches=False,
        )
    latest = late.groupby(["loan_id", "at"])["defaulted"].last().rename("late").reset_index()
    labels = rows.merge(latest, how="left")["late"].fillna(rows["defaulted"])
    return labels.fillna(default) if default else labels


@pytest.mark.parametrize("seed", range(6))
def test_every_part_knows_what_pandas_does(lender, seed):
    rows, late, data = feed(seed)
    lender.write("rows.parquet", rows)
    lender.write("late/a.parquet", late)
    config = lender.configure(data=data, score={"input": "in", "output": "out"})
    truth = rows.assign(defaulted=by_hand(rows, late, data["default_label"]))
    judged = truth[rows["at"] <= rows["at"].max() - pd.Timedelta("5D")].dropna()

    assert LabelledSource.open(config).read().to_pandas().to_dict("list") == judged.to_dict("list")

    run = BacktestRun(config, config, 3, 0.3)
    loaded = load_training_data(config, run.source, run_checks(run.source, config))
    backtest = Backtest(loaded.data, loaded.frame, config, plans_of(config), run.labels_of(loaded.data))
    for period in backtest.periods(3, 0.3):
        (seen, known), times = backtest.known_before(period), loaded.frame["at"]
        then = rows.assign(defaulted=by_hand(rows, late, data["default_label"], times[period].min()))
        now = times[times < times[period].min()].max()
        then = then[(rows["at"] <= now - pd.Timedelta("5D")) & truth["defaulted"].notna()].dropna()
        assert times[known].tolist() == then["at"].tolist()
        assert seen.y[known].tolist() == (then["defaulted"] == "yes").tolist()

    halves = {"early": rows[:200], "later": rows[200:]}
    for name, half in halves.items():
        lender.score(lender.write(f"in/{name}.parquet", half), f"out/{name}")
    decided = pd.concat([lender.read(f"out/{name}") for name in halves], ignore_index=True)
    result = lender.monitored()
    numbered = [each.assign(loan_id=each.index) for each in (judged, decided)]
    assert (result.money.rows, result.realised_cost) == (len(judged), pytest.approx(paid_by_hand(*numbered)))

    for _ in range(3):
        lender.train(days(-10, 10), data=data, score={"input": "in", "output": "out"})
    awaited = truth["defaulted"].notna() & (rows["at"] > judged["at"].max())
    assert ("v1" in prune(config, keep=1).kept) == awaited.any()


@pytest.mark.parametrize("own", [True, False])
@pytest.mark.parametrize("key", ["outcomes", "labels"])
def test_a_feed_of_chargebacks_gives_the_money_of_all_rows(lender, own, key):
    rows = days(0, 10)
    lender.write("late/a.parquet", rows[rows["defaulted"] == "yes"][["loan_id", "defaulted"]])
    scored = rows.assign(defaulted="no") if own else rows.drop(columns="defaulted")
    data = (
        TIMED | ({} if own else {"default_label": "no"}) | ({"outcomes": "late"} if key == "outcomes" else {})
    )
    lender.configure(
        data=data,
        score={"input": "in", "output": "out"},
        monitor={"labels": "late"} if key == "labels" else {},
    )
    lender.score(lender.write("in/a.parquet", scored), "out/a")
    result = lender.monitored()
    assert result.realised_cost == pytest.approx(paid_by_hand(rows, lender.read("out/a")))
    assert result.status == "saving"


def test_a_feed_of_chargebacks_alone_counts_no_money_and_names_the_key(lender):
    rows = days(0, 10)
    lender.write("late/a.parquet", rows[rows["defaulted"] == "yes"][["loan_id", "defaulted"]])
    config = lender.configure(data=DATA, score={"input": "in", "output": "out"})
    lender.score(lender.write("rows.parquet", rows.drop(columns="defaulted")), "out/a")
    result = lender.monitored()
    assert (result.money, result.status) == (None, "unknown")
    assert "`data.default_label: no`" in " ".join(result.batches[0].warnings)
    with pytest.raises(DataError, match=r"data\.default_label"):
        run_checks(LabelledSource.open(config), config)


def test_a_hidden_row_does_not_get_the_default_label(lender):
    rows, keys = days(0, 10), {"reveals": "approve", "score": {"input": "in", "output": "out"}}
    config = lender.configure(data=DATA | {"default_label": "no"}, **keys)
    lender.score(lender.write("rows.parquet", rows.drop(columns="defaulted")), "out/a")
    approved = lender.read("out/a")["decision"] == "approve"
    lender.write("late/a.parquet", rows[approved & (rows["defaulted"] == "yes")][["loan_id", "defaulted"]])
    source = LabelledSource.open(config)
    y = load_training_data(config, source, run_checks(source, config)).data.y
    assert y.tolist() == np.where(approved, rows["defaulted"] == "yes", -1).tolist()
    labels = lender.monitored().batches[0].labels
    assert (labels.matched, labels.hidden) == (approved.sum(), (~approved).sum())


@pytest.mark.parametrize("spell", [lambda at: at, lambda at: at.dt.strftime("%Y-%m-%d")])
def test_the_only_column_of_dates_orders_corrections_and_without_it_many_are_refused(lender, spell):
    rows = days(0, 5)
    first = rows[["loan_id"]].assign(defaulted="no", recorded=spell(rows["at"] + pd.Timedelta("2D")))
    later = rows[rows["defaulted"] == "yes"].assign(recorded=spell(rows["at"] + pd.Timedelta("9D")))
    lender.write("rows.parquet", rows.drop(columns="defaulted"))
    lender.write("late/a.parquet", late := pd.concat([later[first.columns], first]))
    config = lender.configure(data=DATA)
    assert LabelledSource.open(config).read()["defaulted"].to_pylist() == rows["defaulted"].tolist()
    lender.write("late/a.parquet", late.drop(columns="recorded"))
    with pytest.raises(DataError, match=rf"outcomes of {len(later)} rows disagree.*data\.outcome_time"):
        LabelledSource.open(config)


@pytest.mark.parametrize("time", ["at", None])
def test_outcomes_for_ids_that_recur_are_refused_unless_a_time_tells_their_row(lender, time):
    rows = days(0, 2).assign(loan_id=np.arange(400) % 200)
    lender.write("rows.parquet", rows.drop(columns="defaulted"))
    lender.write("late/a.parquet", rows[["loan_id", "defaulted"]][:200])
    with pytest.raises(DataError, match="400 rows share their 'loan_id'"):
        LabelledSource.open(lender.configure(data=DATA | {"time": time}))


def test_an_outcome_that_carries_only_its_rows_date_finds_that_row(lender):
    rows = days(0, 3).assign(loan_id=np.arange(600) % 200)
    lender.write("rows.parquet", rows.drop(columns="defaulted"))
    lender.write("late/a.parquet", rows[["loan_id", "defaulted"]].assign(at=rows["at"].dt.date))
    assert (
        LabelledSource.open(lender.configure(data=DATA)).read()["defaulted"].to_pylist()
        == rows["defaulted"].tolist()
    )


def test_an_empty_folder_of_outcomes_trains_on_own_labels_and_a_mistyped_one_is_refused(lender):
    lender.write("rows.parquet", days(0, 1))
    config = lender.configure(data=DATA)
    with pytest.raises(DataError, match="late"):
        LabelledSource.open(config)
    (lender.folder / "late").mkdir()
    assert LabelledSource.open(config).read()["defaulted"].to_pylist() == days(0, 1)["defaulted"].tolist()


@pytest.mark.parametrize("stray", ["2205-01-01", "2027-02-01"])
@pytest.mark.parametrize(
    ("keys", "kept"), [({}, 5999), ({"maturity": "10d"}, 3999), ({"window": "10d"}, 2000)]
)
def test_a_stray_time_is_set_aside_and_the_clock_stays(lender, stray, keys, kept):
    rows = days(0, 30)
    rows.loc[7, "at"] = pd.Timestamp(stray)
    lender.write("training.parquet", rows)
    history = LabelledSource.open(lender.configure(data=TIMED | keys))
    assert history.rows == kept and stray in history.warnings[0]


def test_a_stray_time_does_not_make_decided_rows_mature(lender):
    rows = days(0, 30)
    rows.loc[7, "at"] = pd.Timestamp("2205-01-01")
    lender.write("late/a.parquet", rows[["loan_id", "defaulted"]])
    lender.configure(data=DATA | {"maturity": "10d"}, score={"input": "in", "output": "out"})
    lender.score(lender.write("rows.parquet", rows.drop(columns="defaulted")), "out/a")
    result = lender.monitored()
    assert result.batches[0].labels.matched == 3999 and "2205-01-01" in " ".join(result.warnings)


def test_the_first_rows_of_a_new_month_are_not_stray(lender):
    months = np.repeat(pd.date_range("2026-01-01", periods=5, freq="MS"), [1500] * 4 + [3])
    lender.write("training.parquet", loans(6003).assign(at=months))
    assert LabelledSource.open(lender.configure(data=TIMED | {"maturity": "20d"})).rows == 6000


def test_an_outcome_of_a_training_row_does_not_label_the_same_ids_first_decided_row(lender):
    june, july = (loans(300, seed, 0).assign(at=pd.Timestamp(2026, seed, 1)) for seed in (6, 7))
    lender.write("rows.parquet", june)
    lender.write("late/a.parquet", june[["loan_id", "defaulted"]].assign(known=pd.Timestamp("2026-07-01")))
    lender.configure(data=DATA, score={"input": "in", "output": "out"})
    lender.score(lender.write("in/a.parquet", july.drop(columns="defaulted")), "out/a")
    assert lender.monitored().batches[0].labels.missing == 300


def test_an_export_with_coarser_times_has_the_same_rows(lender):
    rows = days(0, 2).assign(at=lambda rows: rows["at"].dt.as_unit("ns") + pd.Timedelta(123_456_789, "ns"))
    for name, unit in {"a": "ns", "b": "ms", "c": "s"}.items():
        lender.score(
            lender.write(f"in/{name}.parquet", rows.assign(at=rows["at"].dt.floor(unit))), f"out/{name}"
        )
    assert lender.account(rows).money.rows == 400


def test_a_feed_that_is_behind_shows_no_loss(lender):
    old, new = days(0, 3), days(3, 3)
    bad = [each[each["defaulted"] == "yes"][["loan_id", "defaulted"]] for each in (old, new)]
    lender.write("late/old.parquet", bad[0])
    lender.configure(data=DATA | {"default_label": "no"}, score={"input": "in", "output": "out"})
    for name, rows in {"old": old, "new": new}.items():
        lender.score(lender.write(f"in/{name}.parquet", rows.drop(columns="defaulted")), f"out/{name}")
    result = lender.monitored()
    assert (result.status, result.money.rows, result.breached) == ("saving", 600, False)
    lender.write("late/new.parquet", bad[1])
    assert lender.monitored().money.rows == 1200


def test_outcomes_with_no_row_are_counted_and_misdated_ones_refused(lender):
    rows = days(0, 5)
    late = rows[["loan_id", "defaulted"]].assign(known=rows["at"] + pd.Timedelta("1D"))
    lender.write("rows.parquet", rows[:900].drop(columns="defaulted"))
    lender.write("late/a.parquet", late)
    config = lender.configure(data=DATA | {"outcome_time": "known"})
    assert "100 of the 1,000 outcomes have the id of no row" in LabelledSource.open(config).notes[-1]
    lender.write("late/a.parquet", late.assign(known=pd.Timestamp("2026-01-01")))
    with pytest.raises(DataError, match="700 rows have only outcomes whose 'known' does not fit"):
        LabelledSource.open(config)
