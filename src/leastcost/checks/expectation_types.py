"""Turns the config's expectations into Great Expectations' own, refusing any that could run code."""

import re
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from leastcost.checks.validator import great_expectations
from leastcost.config import Config
from leastcost.config.checks import Severity
from leastcost.config.fields import keys_within
from leastcost.errors import ConfigError, listed, nearest

NEEDS_DATABASE = re.compile(r"query|like_pattern|other_table|unexpected_rows")
COMPARES_ROWS = re.compile(r"to_be_unique$|increasing|decreasing|z_scores|outliers")
READS_NAMES_ONLY = re.compile(r"expect_table_column|expect_column_to_exist")
# Every form of row condition ends in DataFrame.query, which evaluates text. References are fetched.
EVALUATED = {"row_condition", "condition_parser", "$PARAMETER", "$ref", "$dynamicRef", "$recursiveRef"}
SET_BY_US = {
    *("id", "meta", "severity", "result_format", "catch_exceptions"),
    *("batch_id", "windows", "rendered_content", "library_metadata"),
}


class Needs(Enum):
    """How much of the table an expectation must see at once."""

    NAMES = auto()
    ROW_COUNT = auto()
    ANY_ROWS = auto()
    WHOLE_COLUMNS = auto()


@dataclass(frozen=True)
class UserExpectation:
    name: str
    columns: tuple[str, ...]
    needs: Needs
    severity: Severity
    gx: Any


def build_expectations(config: Config) -> list[UserExpectation]:
    """Raises ConfigError for a misspelled, ill-argued or unsafe expectation. Instant if there are none."""
    built = []
    for position, entry in enumerate(config.checks.expectations):
        where = f"checks.expectations[{position}]"
        kind = _find_type(entry.type, where)
        gx = _construct(kind, entry.kwargs, f"{where} ({entry.type})")
        needs = _needs(kind)
        columns = () if needs is Needs.NAMES and "column" not in entry.kwargs else _columns(entry.kwargs)
        name = f"{entry.type}({', '.join(columns)})" if columns else entry.type
        built.append(UserExpectation(name, columns, needs, entry.severity, gx))
    return built


def _find_type(name: str, where: str) -> Any:
    registry = great_expectations().expectations.registry
    known = registry.list_registered_expectation_implementations()
    if name not in known:
        hint = (
            nearest(name, known) or " Use its snake-case name, such as 'expect_column_values_to_be_between'."
        )
        raise ConfigError(f"{where}: Great Expectations has no {name[:100]!r}.{hint}")
    if NEEDS_DATABASE.search(name):
        raise ConfigError(
            f"{where}: {name} is for SQL databases, and a config may not run a query. "
            "Use an expectation on columns, such as expect_column_values_to_match_regex."
        )
    return registry.get_expectation_impl(name)


def _construct(kind: Any, kwargs: dict[str, Any], where: str) -> Any:
    if evaluated := EVALUATED.intersection(keys_within(kwargs)):
        raise ConfigError(
            f"{where}: {listed(sorted(evaluated))} would be evaluated or fetched, and a config may not run "
            "code. Give plain values, and put any condition into a column of the data."
        )
    arguments = sorted(kind.__fields__.keys() - SET_BY_US - EVALUATED)
    for key in kwargs:
        if key not in arguments:
            raise ConfigError(
                f"{where} has no argument {key!r}.{nearest(key, arguments)} It takes {listed(arguments, 20)}."
            )
    try:
        expectation = kind(**kwargs)
        for pattern in [*kwargs.get("regex_list", ()), kwargs.get("regex", "")]:
            re.compile(pattern)
    except (ValueError, TypeError, re.error, great_expectations().exceptions.GreatExpectationsError) as error:
        raise ConfigError(f"{where}: {_first_fault(error)}. Correct its `kwargs`.") from error
    return expectation


def _first_fault(error: Exception) -> str:
    if not hasattr(error, "errors"):
        return str(error)
    fault = error.errors()[0]
    return f"{fault['loc'][0]}: {fault['msg']}".removeprefix("__root__: ").rstrip(".")


def _columns(kwargs: dict[str, Any]) -> tuple[str, ...]:
    single = [kwargs[key] for key in ("column", "column_A", "column_B") if key in kwargs]
    return tuple(dict.fromkeys([*single, *kwargs.get("column_list", ())]))


def _needs(kind: Any) -> Needs:
    name = kind.expectation_type
    if READS_NAMES_ONLY.match(name):
        return Needs.NAMES
    if name.startswith("expect_table_row_count"):
        return Needs.ROW_COUNT
    aggregate = issubclass(kind, great_expectations().expectations.expectation.ColumnAggregateExpectation)
    return Needs.WHOLE_COLUMNS if aggregate or COMPARES_ROWS.search(name) else Needs.ANY_ROWS
