"""The checks that training data must pass. They stream, so they cover every row of a table of any size."""

from collections import Counter
from collections.abc import Sequence
from typing import cast

import pandas as pd

from leastcost.checks.expectation_types import build_expectations
from leastcost.checks.expectations import run_expectations
from leastcost.checks.report import CheckReport, CheckResult
from leastcost.checks.rules import RULES, DataSummary
from leastcost.checks.validator import Validator, great_expectations
from leastcost.columns.schema import kind_of
from leastcost.config import Config, ScoreColumns
from leastcost.config.checks import CheckName
from leastcost.config.schema import ROLES
from leastcost.costs.names import MAX_CLASSES, class_name, label_counts, near_misses, sort_classes
from leastcost.errors import DataError, listed, nearest
from leastcost.io.source import Source

FAULTS_SHOWN = 8
KIND_WORDS = {"category": "text", "null": "empty"}


def run_checks(source: Source, config: Config, reference: CheckReport | None = None) -> CheckReport:
    """Every check's result. `reference` is the report on the current version's data.

    Raises DataError for data that no tolerance could make fit to train on.
    """
    expectations = build_expectations(config)
    if not source.rows:
        raise DataError("The table has no rows. Point `data.path` at data that has some.")
    _require_columns(source, config)
    summary = _summarise(source, config, reference)
    validator = Validator()
    results = _run_rules(summary, config, validator)
    return CheckReport(
        results=results + run_expectations(source, expectations, config.memory_budget, validator),
        rows=summary.rows,
        counts={name: rows for name, rows in summary.counts.items() if rows},
        columns=summary.columns,
    )


def _require_columns(source: Source, config: Config) -> None:
    data = config.data
    # The decision log can tell these instead.
    logged = ("action", "propensity") if data.action and data.id else ()
    named: dict[str, Sequence[str | None]] = {
        **{f"data.{role}": [getattr(data, role)] for role in ("label", *ROLES) if role not in logged},
        "data.segments": data.segments,
        "data.entities": data.entities,
        "learner.scores": config.learner.columns if isinstance(config.learner, ScoreColumns) else [],
        "costs": config.cost_table().columns,
        "budget": [name for formula in config.spend_formulas() for name in formula.columns],
        "weights.column": [config.weight_column],
    }
    for key, columns in named.items():
        source.require([column for column in columns if column is not None], f"`{key}` in the config")
    for key in ("segments", "entities"):
        if nested := [n for n in getattr(data, key) if kind_of(source.schema.field(n).type) == "nested"]:
            raise DataError(
                f"`data.{key}` names {listed(nested)}, which is nested. Derive a flat column from it."
            )
    names, elsewhere = source.schema.names, [data.outcome_time, *(each.time for each in data.tables.values())]
    config.cost_table().check_columns(names)
    # An excluded column is never read, so it may be unreadable, or absent from some files.
    for key in ("exclude", "types", "missing"):
        if missing := [column for column in getattr(data, key) if column not in (*names, *elsewhere)]:
            remedy = nearest(missing[0], names) or " Take it off the list."
            raise DataError(f"{source.title} has no column {listed(missing)} (`data.{key}`).{remedy}")


def _summarise(source: Source, config: Config, reference: CheckReport | None) -> DataSummary:
    label = config.data.label
    found = count_labels(source, label)
    if not found:
        raise DataError(f"All {source.rows:,} labels in {label!r} are null. Training needs labelled rows.")
    declared = config.cost_table().classes
    expected = sort_classes(declared or [*found, *(reference.counts if reference else ())])
    if misspelled := near_misses(found, [*found, *(declared or ())]):
        raise DataError(
            f"A class in {label!r} is spelled in two ways.{misspelled} Use one spelling in data and `costs`."
        )
    holds = f"{label!r} holds {listed(sort_classes(found))}"
    if len(found) < 2:
        raise DataError(
            f"Training needs at least two classes, but {holds}. Check `data.label` and the data."
            + " If `data.outcomes` lists only one class, name the other as `data.default_label`."
            * bool(config.data.outcomes)
        )
    if len(found.keys() & set(expected)) < 2:
        transposed = set(found) <= set(map(class_name, config.costs))
        remedy = "The table looks transposed." if transposed else "Spell the classes as the data does."
        raise DataError(
            f"Training needs at least two classes with costs, but {holds}, and `costs` names "
            f"{listed(expected)}. {remedy} Costs are action -> true class -> cost."
        )
    kinds = {field.name: kind_of(field.type) for field in source.schema}
    return DataSummary(
        rows=source.rows,
        nulls=source.rows - sum(found.values()),
        counts={name: found[name] for name in expected},
        unknown={name: found[name] for name in sort_classes(found.keys() - set(expected))},
        columns={name: KIND_WORDS.get(kind, kind) for name, kind in kinds.items()},
        reference=reference,
    )


def count_labels(source: Source, label: str) -> Counter[str]:
    counts: Counter[str] = Counter()
    for table in source.batches([label]):
        counts.update({name: rows for name, rows in label_counts(table[label]).items() if name is not None})
        if len(counts) > MAX_CLASSES:
            raise DataError(
                f"{label!r} has more than {MAX_CLASSES:,} distinct values, like {listed(list(counts)[:3])}. "
                "It looks like an id or an amount. Set `data.label` to the column that holds the class."
            )
    return counts


def _run_rules(summary: DataSummary, config: Config, validator: Validator) -> list[CheckResult]:
    measures = {name: rule(summary, config) for name, (rule, _) in RULES.items()}
    # Shorter columns are padded with nulls, which the expectation passes over.
    columns = {name: pd.Series([*each.figures.values()], dtype=float) for name, each in measures.items()}
    between = great_expectations().expectations.ExpectColumnValuesToBeBetween
    judged = [name for name, measure in measures.items() if measure.figures]
    limits = [between(column=n, min_value=measures[n].least, max_value=measures[n].most) for n in judged]
    outcomes = dict(zip(judged, validator.validate(pd.DataFrame(columns), limits, "SUMMARY"), strict=True))
    results = []
    for name, measure in measures.items():
        if name not in outcomes or outcomes[name].success:
            results.append(CheckResult(name=name, status="pass", detail=measure.when_met))
            continue
        found, faults = outcomes[name].figures, list(measure.figures)
        shown = [faults[row] for row in found["partial_unexpected_index_list"][:FAULTS_SHOWN]]
        if more := found["unexpected_count"] - len(shown):
            shown.append(f"and {more:,} more")
        severity = config.checks.severity.get(cast(CheckName, name), RULES[name][1])
        results.append(CheckResult(name=name, status=severity, detail="; ".join(shown)))
    return results
