"""A value means the same however it is stored, in each role that a column can have."""

import json
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from lender import CONFIG, TIMED, Lender, days

from leastcost import load_model
from leastcost.checks.training_data import run_checks
from leastcost.cli.init import write_config
from leastcost.config import load_config
from leastcost.errors import DataError
from leastcost.labels.source import LabelledSource
from leastcost.runs.inputs import load_training_data
from leastcost.scoring.explanation import explain

ZONE = "Asia/Tokyo"


def each(spell, type_=None):
    return lambda values: pa.array([spell(value) for value in values], type_)


WHOLE = [each(int), each(float), each(str), each("{}.0".format), each(Decimal, pa.decimal128(38, 10))]
FRACTIONS = [each(float), each(float, pa.float32()), each(str), each(lambda x: Decimal(f"{x:.2f}"))]
UUIDS = [
    each(lambda n: str(uuid.UUID(int=n * 7**30))),
    each(lambda n: str(uuid.UUID(int=n * 7**30)).upper()),
    each(lambda n: uuid.UUID(int=n * 7**30).hex),
    each(lambda n: uuid.UUID(int=n * 7**30).bytes, pa.uuid()),
    each(lambda n: uuid.UUID(int=n * 7**30).bytes, pa.binary()),
]
MOMENTS = [
    each(lambda at: at, pa.timestamp("ns", ZONE)),
    each(lambda at: at, pa.timestamp("ms", ZONE)),
    each(pd.Timestamp.isoformat),
    each(lambda at: at.strftime("%Y-%m-%d %H:%M:%S+09")),
    each(lambda at: at.strftime("%Y-%m-%dT%H:%M:%S.000000000+0900")),
]
DATES = [each(pd.Timestamp.date), each(lambda at: at), each(lambda at: str(at.date())), each(str)]
FLAGS = [each(bool), each(lambda flag: str(flag).lower())]
# By role, a column and its spellings. The first is the plain one.
ROLES = {
    "id": ("loan_id", WHOLE),
    "uuid": ("loan_id", UUIDS),
    "time": ("at", MOMENTS),
    "label": ("defaulted", WHOLE),
    "number": ("debt", FRACTIONS),
    "date": ("opened", DATES),
    "moment": ("seen", MOMENTS),
    "segment": ("insured", FLAGS),
    "formula": ("amount", FRACTIONS),
}
COSTS = {
    "approve": {"0": 0, "1": 'where(amount > 500.1 and opened >= "2025-03-01", 1, 0.5) * amount'},
    "decline": {"0": "0.2 * amount + 5 * insured", "1": 0},
    "review": {"0": 40, "1": 40},
}


def plain_rows():
    rows = (
        days(0, 4)
        .assign(defaulted=lambda rows: (rows["defaulted"] == "yes") * 1)
        .round({"debt": 2, "amount": 1})
    )
    at, random = rows["at"].dt.tz_localize(ZONE), np.random.default_rng(0)
    opened = pd.Timestamp("2025-01-01") + pd.to_timedelta(random.integers(0, 120, len(rows)), "D")
    rows.loc[::9, "amount"] = 500.1
    return rows.assign(
        at=at, seen=at.sample(frac=1, random_state=0).array, opened=opened, insured=rows.index % 3 == 0
    )


def stored(rows, roles, random):
    table = pa.Table.from_pandas(rows, preserve_index=False).replace_schema_metadata()
    for name, spellings in (ROLES[role] for role in roles if ROLES[role][0] in rows):
        spell = spellings[random.integers(len(spellings)) if random else 0]
        table = table.set_column(table.column_names.index(name), name, spell(rows[name].tolist()))
    return table


def loop(folder, roles, random):
    """What training is given, and what scoring and monitoring make of it."""
    folder.mkdir()
    rows, lender = plain_rows(), Lender(folder)
    inputs = rows.drop(columns="defaulted")
    for name, frame in {
        "training": inputs,
        "in": inputs,
        "late": rows[["loan_id", "at", "defaulted"]],
    }.items():
        pq.write_table(stored(frame, roles, random), folder / f"{name}.parquet")
    data = TIMED | {
        "outcomes": "late.parquet",
        "segments": "insured",
        "maturity": "1d",
        "exclude": ["insured"],
    }
    keys = {"data": data, "costs": COSTS, "constants": {}, "capacity": {"review": 10}, "capacity_per": "day"}
    config = lender.configure(**keys, score={"input": "in.parquet", "output": "out"})
    source = LabelledSource.open(config)
    given = load_training_data(config, source, run_checks(source, config)).data
    lender.store_fit(config, given, source.read().to_pandas())
    lender.score(folder / "in.parquet", "out/a")
    result, decided = lender.monitored(), lender.read("out/a")
    segments = [(each.name, each.rows) for each in result.segments[0].segments]
    numbers = [given.X, given.costs, given.period, given.time, decided["expected_cost"], result.realised_cost]
    return (given.y.tolist(), decided["decision"].tolist(), segments), numbers


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return loop(tmp_path_factory.mktemp("plain") / "loop", [role for role in ROLES if role != "uuid"], None)


@pytest.mark.parametrize("seed", range(10))
def test_every_role_gives_the_same_joins_periods_prices_and_decisions(tmp_path, plain, seed):
    roles = [role for role in ROLES if role != ("id", "uuid")[seed % 2]]
    exact, numbers = loop(tmp_path / "loop", roles, np.random.default_rng(seed))
    assert exact == plain[0]
    for found, expected in zip(numbers, plain[1], strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-6)


def loaded(lender, **data):
    config = lender.configure(data=CONFIG["data"] | data)
    source = LabelledSource.open(config)
    return load_training_data(config, source, run_checks(source, config)).data


def test_a_partition_is_the_column_that_it_was_written_from(tmp_path):
    lender, rows = Lender(tmp_path), days(0, 3).drop(columns="at")
    rows = rows.assign(amount=100.5 * (1 + rows.index // 200), term=12 * (1 + rows.index // 200))
    lender.write("training.parquet", rows)
    rows.to_parquet(tmp_path / "parts", partition_cols=["term", "amount"])
    whole, parts = loaded(lender), loaded(lender, path="parts")
    assert (whole.X == parts.X).all() and (whole.costs == parts.costs).all()


@pytest.mark.parametrize(
    ("ours", "theirs", "cause"),
    [
        (each(lambda n: 10**16 + n), each(lambda n: float(10**16 + n)), "lost precision"),
        (each(lambda n: 10**8 + n), each(lambda n: 10**8 + n * 1.0, pa.float32()), "lost precision"),
        (each(lambda n: 10**16 + n), each(lambda n: str(float(10**16 + n))), "lost precision"),
        (each("{:03}".format), each(int), "lost the zeros"),
    ],
)
def test_ids_that_lost_digits_are_refused_by_name(tmp_path, ours, theirs, cause):
    lender, rows = Lender(tmp_path), days(0, 1)
    for name, spell in {"training": ours, "late": theirs}.items():
        pq.write_table(
            pa.table(rows).set_column(0, "loan_id", spell(range(200))), tmp_path / f"{name}.parquet"
        )
    with pytest.raises(DataError, match=f"'loan_id'.*{cause}"):
        loaded(lender, outcomes="late.parquet")


@pytest.mark.parametrize(
    "spell",
    [lambda at: int(at.strftime("%Y%m%d")), lambda at: at.strftime("%Y%m%d"), pd.Timestamp.timestamp]
    + [lambda at, scale=scale: int(at.timestamp()) * scale for scale in (10**3, 10**6, 10**9)],
)
def test_numbers_that_are_declared_dates_are_read_as_those(tmp_path, spell):
    lender, rows = Lender(tmp_path), days(0, 5).assign(at=lambda rows: rows["at"].dt.floor("D"))
    lender.write("training.parquet", rows)
    lender.write("numbers.parquet", rows.assign(at=rows["at"].map(spell)))
    keys = {"time": "at", "maturity": "2d"}
    found = loaded(lender, path="numbers.parquet", types={"at": "date"}, **keys)
    assert found.time.tolist() == loaded(lender, **keys).time.tolist()


def test_declared_types_and_missing_values_hold_in_training_scoring_and_decide(tmp_path):
    lender, rows = Lender(tmp_path), days(0, 3).drop(columns="at")
    clean = rows.assign(
        debt=rows["debt"].where(rows.index % 7 > 0),
        zip=(rows.index % 5).astype(str),
        term=rows.index % 4 * 12,
    )
    raw = clean.assign(debt=clean["debt"].fillna(-1), zip=rows.index % 5, term=clean["term"].astype(str))
    data = CONFIG["data"] | {"types": {"zip": "category", "term": "number"}, "missing": {"debt": [-1, "n/a"]}}
    lender.write("training.parquet", clean)
    lender.write("raw/a.parquet", raw[:300])
    lender.write("raw/b.parquet", clean[300:].assign(term=raw["term"]))
    np.testing.assert_array_equal(loaded(lender, **data | {"path": "raw"}).X, loaded(lender).X)

    lender.train(clean, data=data)
    lender.score(lender.write("in.parquet", raw), "out")
    expected = load_model(lender.path).decide(clean)["p_yes"].tolist()
    assert (
        load_model(lender.path).decide(raw)["p_yes"].tolist()
        == lender.read("out")["p_yes"].tolist()
        == expected
    )


def test_a_value_that_does_not_fit_its_declared_type_is_refused_by_name(tmp_path):
    (lender := Lender(tmp_path)).write("training.parquet", days(0, 1))
    with pytest.raises(DataError, match=r"'region' cannot be read as `data\.types`"):
        loaded(lender, types={"region": "number"})
    with pytest.raises(DataError, match=r"no column 'regoin' \(`data\.missing`\)"):
        loaded(lender, missing={"regoin": "?"})


def test_init_suggests_types_and_missing_values(tmp_path):
    rows = days(0, 3).drop(columns="at")
    rows = rows.assign(
        zip=10_000 + rows.index % 9, opened=20260101 + rows.index % 28, term=(rows.index % 4).astype(str)
    )
    rows.loc[:5, "amount"] = 999999999
    rows.to_parquet(tmp_path / "rows.parquet")
    file, time, _ = write_config(str(tmp_path / "rows.parquet"), "defaulted", tmp_path / "loans.yaml")
    file.write_text(file.read_text().replace("# types", "types").replace("# missing", "missing"))
    data = load_config(file).data
    assert data.types == {"zip": "category", "opened": "date", "term": "number"} and time == "opened"
    assert data.missing == {"amount": ("999999999",)}


def test_a_uuid_is_taken_for_the_id_and_explained_in_any_spelling(tmp_path):
    lender, rows = Lender(tmp_path), days(0, 1)
    lender.train()
    pq.write_table(pa.table(rows).set_column(0, "loan_id", UUIDS[3](range(1, 201))), tmp_path / "in.parquet")
    lender.score(tmp_path / "in.parquet")
    found = explain(load_config(lender.path), lender / "out", UUIDS[1]([5])[0].as_py())
    file, *_ = write_config(lender / "in.parquet", "defaulted", tmp_path / "other.yaml")
    assert load_config(file).data.id == "loan_id"
    assert json.loads(found.model_dump_json())["decision"] == lender.read()["decision"][4]
