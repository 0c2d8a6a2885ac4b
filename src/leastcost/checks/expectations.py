"""Runs the user's own expectations over every row, within the memory budget."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd
import pyarrow as pa

from leastcost.checks.expectation_types import Needs, UserExpectation
from leastcost.checks.expectation_values import has_named_type, with_dates
from leastcost.checks.report import CheckResult
from leastcost.checks.validator import ValidationResult, Validator, great_expectations
from leastcost.columns.values import to_frame
from leastcost.errors import listed, nearest
from leastcost.io.source import Source

# A column is held by Arrow and by pandas, and Great Expectations copies it to filter it.
COPIES = 4
LARGEST_CHUNK = 2**27


def run_expectations(
    source: Source, expectations: list[UserExpectation], memory: int, validator: Validator
) -> list[CheckResult]:
    together = defaultdict(list)
    results: dict[int, CheckResult] = {}
    for position, expectation in enumerate(expectations):
        if has_named_type(expectation.gx, source.schema):
            detail = f"found {source.schema.field(expectation.columns[0]).type}"
            results[position] = CheckResult(name=expectation.name, status="pass", detail=detail)
        else:
            together[expectation.needs, expectation.columns].append(position)
    for positions in together.values():
        group = [expectations[position] for position in positions]
        outcomes = _validate(source, group, memory // COPIES, validator)
        results |= dict(zip(positions, map(_result, group, outcomes), strict=True))
    return [results[position] for position in range(len(expectations))]


def _validate(
    source: Source, group: list[UserExpectation], budget: int, validator: Validator
) -> list[Sequence[ValidationResult]]:
    """For expectations that need the same of the table: each one's outcome on each chunk."""
    needs, columns = group[0].needs, list(group[0].columns)
    suite = [with_dates(item.gx, source.schema) for item in group]
    if needs is Needs.NAMES:
        frames = iter([pd.DataFrame(columns=source.schema.names)])
    elif needs is Needs.ROW_COUNT:
        frames, suite = iter([pd.DataFrame({"rows": [source.rows]})]), [_on_row_count(gx) for gx in suite]
    elif obstacle := _obstacle(source, columns, needs, budget):
        return [[ValidationResult(False, {}, obstacle)] for _ in group]
    elif needs is Needs.WHOLE_COLUMNS:
        frames = iter([to_frame(source.read(columns))])
    else:
        frames = _chunks(source, columns, min(budget, LARGEST_CHUNK))
    return list(zip(*(validator.validate(frame, suite) for frame in frames), strict=True))


def _obstacle(source: Source, columns: list[str], needs: Needs, budget: int) -> str | None:
    if missing := [column for column in columns if column not in source.schema.names]:
        return f"the data has no column {listed(missing)}.{nearest(missing[0], source.schema.names)}"
    if needs is Needs.WHOLE_COLUMNS and (size := source.estimate_bytes(columns)) > budget:
        return (
            f"it needs all rows at once, which takes about {COPIES * size / 1e6:,.1f} MB. "
            "Raise `memory`, or use an expectation that looks at one row at a time."
        )
    return None


def _on_row_count(gx: Any) -> Any:
    """The same limits on a one-row table that holds the count, so that no row need be read."""
    exact = getattr(gx, "value", None)
    limits = gx.dict(include={"min_value", "max_value", "strict_min", "strict_max"})
    return great_expectations().expectations.ExpectColumnMaxToBeBetween(
        column="rows", **(limits or {"min_value": exact, "max_value": exact})
    )


def _chunks(source: Source, columns: list[str], size: int) -> Iterator[pd.DataFrame]:
    """Batches joined up to `size` bytes, since each validation has a fixed cost."""
    tables, held = [], 0
    for table in source.batches(columns):
        tables.append(table)
        held += table.nbytes
        if held >= size:
            yield to_frame(pa.concat_tables(tables))
            tables, held = [], 0
    if tables:
        yield to_frame(pa.concat_tables(tables))


def _result(expectation: UserExpectation, outcomes: Sequence[ValidationResult]) -> CheckResult:
    if error := next((outcome.error for outcome in outcomes if outcome.error), None):
        met, detail = False, f"could not be checked: {error[:300]}"
    elif all("element_count" in outcome.figures for outcome in outcomes):
        met, detail = _add_up([outcome.figures for outcome in outcomes], getattr(expectation.gx, "mostly", 1))
    else:
        worst = min(outcomes, key=lambda outcome: outcome.success)
        met, detail = worst.success, _observed(worst)
    return CheckResult(name=expectation.name, status="pass" if met else expectation.severity, detail=detail)


def _add_up(chunks: list[dict[str, Any]], mostly: float) -> tuple[bool, str]:
    """`mostly` is a share of the whole table, so a chunk's own verdict counts for nothing."""
    rows, nulls, unexpected = (
        sum(chunk.get(key) or 0 for chunk in chunks)
        for key in ("element_count", "missing_count", "unexpected_count")
    )
    checked = rows - nulls
    if not checked:
        return False, "could not be checked: every value is null"
    examples = [str(value) for chunk in chunks for value in chunk.get("partial_unexpected_list", ())]
    detail = f"{unexpected:,} of {checked:,} rows are unexpected"
    if examples:
        detail += f", such as {listed(list(dict.fromkeys(examples))[:3])}"
    if mostly < 1:
        detail += f"; {100 * (1 - mostly):.3g}% is tolerated"
    if nulls:
        detail += f"; {nulls:,} rows with nulls were passed over"
    return (checked - unexpected) / checked >= mostly, detail


def _observed(outcome: ValidationResult) -> str:
    for word in ("unexpected", "missing"):
        if values := outcome.figures.get(f"partial_{word}_list"):
            return f"{word}: {listed(values)}"
    value = outcome.figures.get("observed_value")
    if value is None:
        return "met" if outcome.success else "not met"
    return f"found {listed(value) if isinstance(value, list) else str(value)[:300]}"
