import os
from datetime import date
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from leastcost.checks.expectation_types import build_expectations
from leastcost.checks.report import CheckReport
from leastcost.checks.training_data import run_checks
from leastcost.config import load_config
from leastcost.errors import ConfigError, DataError
from leastcost.io.source import Source

CONFIG = """
name: loans
data: {path: data, label: y}
costs: {approve: {no: 0, yes: 9}, decline: {no: 1, yes: 0}}
"""


@pytest.fixture
def configure(tmp_path):
    (tmp_path / "loans.yaml").write_text(CONFIG)
    return lambda **overrides: load_config(tmp_path / "loans.yaml", overrides)


@pytest.fixture
def check(tmp_path, configure):
    """Checks a folder that has one file for each dict of columns."""

    def run(*parts, reference=None, **overrides):
        (tmp_path / "data").mkdir(exist_ok=True)
        for number, columns in enumerate(parts):
            pq.write_table(pa.table(columns), tmp_path / "data" / f"{number}.parquet")
        config = configure(**overrides)
        return run_checks(Source.open(config.data.path), config, reference)

    return run


def labels(no, yes, *others):
    return ["no"] * no + ["yes"] * yes + list(others)


def faults(report):
    return {result.name: result.status for result in report.results if result.status != "pass"}


def expecting(kind, severity="fail", **kwargs):
    return {"type": f"expect_{kind}", "kwargs": kwargs, "severity": severity}


def test_clean_data_passes_quietly_and_the_report_survives_json(check, capfd):
    report = check({"y": labels(3, 2), "x": range(5)}, {"y": labels(1, 1), "x": [0.5, None]})
    assert (report.rows, report.counts) == (7, {"no": 4, "yes": 3})
    assert report.columns == {"y": "text", "x": "number"}
    assert [result.status for result in report.results] == ["pass"] * 6
    assert CheckReport.model_validate_json(report.model_dump_json()) == report
    assert capfd.readouterr() == ("", "")
    assert "GX_ANALYTICS_ENABLED" in os.environ


def test_null_and_unknown_labels_fail_with_their_figures(check):
    report = check({"y": labels(4, 3, None, "maybe", "maybe")})
    assert faults(report) == {"null_labels": "fail", "unknown_classes": "fail"}
    with pytest.raises(DataError, match=r"(?s)1 of 10 rows \(10%\).*2 of 10 rows \(20%\).*'maybe'"):
        report.raise_if_failed()


def test_tolerated_rows_are_counted_and_left_out(check):
    checks = {"null_labels": 0.1, "severity": {"unknown_classes": "warn"}}
    report = check({"y": labels(4, 3, None, "maybe", "maybe")}, checks=checks)
    report.raise_if_failed()
    assert faults(report) == {"unknown_classes": "warn"}
    assert (report.counts, report.skipped) == ({"no": 4, "yes": 3}, 3)


def test_a_class_that_has_costs_but_no_rows_is_missing(check):
    report = check({"y": labels(2, 2)}, costs={"approve": {"late": 1}, "decline": {"late": 0}})
    assert list(map(str, report.failures)) == ["missing_classes: class 'late' has no rows"]
    assert list(report.counts) == ["no", "yes"]


def test_without_named_classes_those_of_the_current_version_are_expected(check):
    reference = CheckReport(results=[], rows=150, counts={"2": 50, "7": 50, "10": 50}, columns={"y": "text"})
    report = check({"y": [10.0, 2.0] * 50}, reference=reference, costs="balanced")
    assert faults(report) == {"missing_classes": "fail", "share_change": "warn"}
    assert list(report.counts) == ["2", "10"]


def test_a_small_class_is_named_with_the_rows_it_needs(check):
    assert not faults(check({"y": labels(50, 2)}))
    report = check({"y": labels(50, 2)}, checks={"min_class_rows": 5})
    assert list(map(str, report.failures)) == ["min_class_rows: class 'yes' needs 5 rows and has 2"]


def test_a_long_list_of_faults_is_cut_short(check):
    (failure,) = check({"y": range(300)}, costs="balanced").failures
    assert failure.detail.endswith("class '7' needs 2 rows and has 1; and 292 more")


@pytest.mark.parametrize(
    ("y", "cause"),
    [(pa.array([], pa.string()), "no rows"), (pa.nulls(4), "All 4 labels"), ([np.nan] * 4, "All 4 labels")],
)
def test_an_empty_or_unlabelled_table_is_refused(check, y, cause):
    with pytest.raises(DataError, match=cause):
        check({"y": y}, checks={"null_labels": 1})


def test_a_decimal_column_is_checked_as_numbers(check):
    amounts = [Decimal("1.50"), Decimal("2.25"), Decimal("3.00"), Decimal("1.25")]
    mean = expecting("column_mean_to_be_between", column="amount", min_value=2, max_value=2)
    report = check({"y": labels(2, 2), "amount": amounts}, checks={"expectations": [mean]})
    assert report.columns["amount"] == "number"
    assert not faults(report)


def test_a_rare_class_that_halved_is_flagged(check):
    reference = check({"y": labels(499_000, 1000)})
    (warning,) = check({"y": labels(499_500, 500)}, reference=reference).warnings
    assert "class 'yes' went from 0.2% of rows (1,000) to 0.1% (500)" in warning.detail


@pytest.mark.parametrize(("before", "after", "flagged"), [(3, 8, False), (3, 30, True), (2000, 2800, False)])
def test_a_share_must_change_both_beyond_noise_and_beyond_the_ratio(check, before, after, flagged):
    reference = check({"y": labels(10_000 - before, before)})
    report = check({"y": labels(10_000 - after, after)}, reference=reference)
    assert faults(report) == ({"share_change": "warn"} if flagged else {})


def test_schema_names_columns_that_are_gone_new_or_of_another_kind(check):
    first = check({"y": labels(2, 2), "same": range(4), "code": range(4), "old": range(4)})
    columns = {"y": labels(2, 2), "same": [0.5] * 4, "code": list("abcd"), "fresh": range(4)}
    (warning,) = check(columns, reference=first).warnings
    assert warning.detail == (
        "column 'code' changed from number to text; column 'old' is gone; column 'fresh' is new"
    )


@pytest.mark.parametrize(
    ("y", "cause"),
    [
        (labels(5, 0), "at least two classes"),
        ([0, 1, 0, 1], "holds '0', '1', and `costs` names 'no', 'yes'"),
        (labels(2, 2, "Yes"), "only in case or spaces"),
        (["no", "no", "yes ", "yes "], "'yes ' differs from 'yes'"),
        (np.arange(1001) + 0.5, "more than 1,000 distinct values"),
    ],
)
def test_some_labels_are_refused_whatever_the_tolerance(check, y, cause):
    with pytest.raises(DataError, match=cause):
        check({"y": y}, checks={"unknown_classes": 1, "severity": {"missing_classes": "warn"}})


@pytest.mark.parametrize(
    "overrides",
    [
        *({"data": {key: "absent"}} for key in ("label", "id", "time", "group")),
        {"data": {"exclude": ["absent"]}},
        {"costs": {"approve": {"yes": "2 * absent"}}},
        {"strategy": "weights", "weights": {"column": "absent"}},
    ],
)
def test_a_column_that_the_config_names_must_exist(check, overrides):
    with pytest.raises(DataError, match="absent"):
        check({"y": labels(2, 2)}, **overrides)


@pytest.mark.parametrize("key", ["entities", "segments"])
def test_columns_listed_without_brackets_are_told_to_have_them(check, key):
    columns = {"y": labels(2, 2), "day": [1, 2, 3, 4], "card": list("abab"), "shop": list("ccdd")}
    with pytest.raises(DataError, match=r"A list needs brackets: \['card', 'shop'\]"):
        check(columns, data={"time": "day", key: "card, shop"})


def test_two_columns_for_a_key_that_takes_one_are_told_to_choose(check):
    columns = {"y": labels(2, 2), "card": list("abab"), "shop": list("ccdd")}
    with pytest.raises(DataError, match="Choose one"):
        check(columns, data={"group": "card, shop"})


def test_each_expectation_gets_its_own_result_in_order(check):
    cases = [
        (expecting("column_values_to_be_between", column="a", min_value=0), "fail", "1 of 3 rows"),
        (expecting("column_values_to_be_unique", "warn", column="b"), "warn", "2 of 4 rows"),
        (expecting("column_values_to_be_between", "warn", column="a", min_value=0), "warn", "'-1.0'"),
        (expecting("column_values_to_not_be_null", column="a", mostly=0.75), "pass", "1 of 4 rows"),
        (expecting("column_max_to_be_between", column="b", max_value=3), "pass", "found 3"),
        (expecting("table_row_count_to_equal", value=5), "fail", "found 4"),
        (expecting("table_row_count_to_be_between", min_value=4), "pass", "found 4"),
        (expecting("table_columns_to_match_ordered_list", column_list=[*"yab", "void"]), "pass", "'void'"),
        (expecting("column_to_exist", column="c"), "fail", "not met"),
        (expecting("column_pair_values_to_be_equal", column_A="a", column_B="b"), "fail", "of 4 rows"),
        (expecting("column_values_to_be_of_type", column="b", type_="int64"), "pass", "nt64"),
        (expecting("column_distinct_values_to_be_in_set", column="y", value_set=["no"]), "fail", "'yes'"),
        (expecting("column_distinct_values_to_be_in_set", column="y", value_set=["no"]), "fail", "'yes'"),
        (expecting("column_values_to_be_between", column="void", min_value=0), "fail", "every value is null"),
        (expecting("column_values_to_be_between", column="voit", min_value=0), "fail", "mean 'void'"),
        (expecting("column_mean_to_be_between", column="y", min_value=0), "fail", "could not be checked"),
    ]
    columns = {"y": labels(2, 2), "a": [1.0, -1.0, None, 3.0], "b": [1, 2, 2, 3], "void": [np.nan] * 4}
    results = check(columns, checks={"expectations": [entry for entry, _, _ in cases]}).results[6:]
    for result, (entry, status, words) in zip(results, cases, strict=True):
        assert result.name.startswith(entry["type"])
        assert (result.status, words in result.detail) == (status, True), result


def test_past_the_budget_rows_are_added_up_and_whole_column_checks_say_why_they_did_not_run(check):
    rows = 100_000
    parts = [{"y": labels(rows // 2, rows // 2), "x": np.full(rows, x)} for x in (1.0, 1.0, -1.0, 1.0)]
    expectations = [
        expecting("column_values_to_be_between", column="x", min_value=0, mostly=0.75),
        expecting("column_values_to_be_between", column="x", min_value=0, mostly=0.76),
        expecting("column_values_to_be_unique", "warn", column="x"),
    ]
    enough, too_few, whole = check(*parts, memory="2MB", checks={"expectations": expectations}).results[6:]
    assert (enough.status, too_few.status, whole.status) == ("pass", "fail", "warn")
    assert enough.detail.startswith("100,000 of 400,000 rows are unexpected")
    assert "Raise `memory`" in whole.detail


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        (expecting("colum_values_to_be_uniqe", column="x"), "mean 'expect_column_values_to_be_unique'"),
        (expecting("column_values_to_be_between", column="x", min_valeu=0), "mean 'min_value'"),
        (expecting("column_values_to_be_between", column="x"), "min_value"),
        (expecting("column_values_to_be_unique"), "column: field required"),
        (expecting("column_values_to_be_unique", column="x", mostly=7), "mostly"),
        (expecting("column_values_to_match_regex", column="x", regex="("), "unterminated"),
        (expecting("column_values_to_be_unique", column="x", row_condition="x > 1"), "may not run code"),
        (
            expecting("column_max_to_be_between", column="x", max_value={"$PARAMETER": "1"}),
            "may not run code",
        ),
        (expecting("column_values_to_match_json_schema", column="x", json_schema={"$ref": "a"}), "fetched"),
        ({"type": "unexpected_rows_expectation", "kwargs": {"unexpected_rows_query": "select 1"}}, "SQL"),
    ],
)
def test_a_bad_expectation_is_refused_before_any_data_is_read(configure, entry, cause):
    with pytest.raises(ConfigError, match=cause):
        build_expectations(configure(checks={"expectations": [entry]}))


@pytest.mark.parametrize("kind", [pa.date32(), pa.timestamp("us"), pa.timestamp("ms", "Europe/Paris")])
def test_expectations_on_dates_and_types_pass_on_valid_data_and_fail_on_other(check, kind):
    days = pa.array([date(2026, 1, 2), date(2026, 2, 2)] * 2).cast(pa.timestamp("us")).cast(kind)
    cases = [
        (expecting("column_values_to_be_between", column="d", min_value="2026-01-01"), "pass"),
        (expecting("column_values_to_be_between", column="d", min_value="2026-02-01"), "fail"),
        (expecting("column_max_to_be_between", column="d", max_value="2026-03-01T00:00:00Z"), "pass"),
        (expecting("column_values_to_be_of_type", column="d", type_="datetime64"), "pass"),
        (expecting("column_values_to_be_in_type_list", column="y", type_list=["int", "string"]), "pass"),
        (expecting("column_values_to_be_of_type", column="y", type_="int"), "fail"),
    ]
    report = check({"y": labels(2, 2), "d": days}, checks={"expectations": [case for case, _ in cases]})
    assert [result.status for result in report.results[-len(cases) :]] == [status for _, status in cases]
