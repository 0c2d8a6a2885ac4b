"""Great Expectations, run on frames in memory: offline, quiet, and with results in the order asked."""

import logging
import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import pandas as pd


@dataclass(frozen=True)
class ValidationResult:
    """`figures` is Great Expectations' own result. `error` says why an expectation could not be run."""

    success: bool
    figures: dict[str, Any]
    error: str | None


def great_expectations() -> ModuleType:
    """The library, imported late because that takes seconds."""
    os.environ.setdefault("GX_ANALYTICS_ENABLED", "false")
    shown = warnings.showwarning
    import great_expectations

    # Its import sends all warnings of the process to logging, where a library's user does not see them.
    if warnings.showwarning is not shown:
        logging.captureWarnings(False)
    return great_expectations


class Validator:
    def __init__(self) -> None:
        self._gx = great_expectations()
        settings = self._gx.data_context.types.base
        project = settings.DataContextConfig(
            store_backend_defaults=settings.InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
            progress_bars=settings.ProgressBarsConfig(globally=False),
        )
        context = self._gx.get_context(project_config=project, mode="ephemeral")
        asset = context.data_sources.add_pandas("leastcost").add_dataframe_asset("rows")
        self._batches = asset.add_batch_definition_whole_dataframe("whole")

    def validate(
        self, frame: pd.DataFrame, expectations: Sequence[Any], detail: str = "BASIC"
    ) -> list[ValidationResult]:
        """One outcome for each expectation. `detail` is a result format of Great Expectations."""
        numbered = [
            expectation.copy(update={"meta": {"position": position}, "catch_exceptions": True})
            for position, expectation in enumerate(expectations)
        ]
        suite = self._gx.ExpectationSuite("checks", expectations=numbered)
        results = self._batches.get_batch({"dataframe": frame}).validate(suite, result_format=detail).results
        found = {result.expectation_config.meta["position"]: result for result in results}
        return [_outcome(found[position]) for position in range(len(numbered))]


def _outcome(result: Any) -> ValidationResult:
    # A fault is either described at the top level, or once for each metric that it broke.
    info = result.exception_info or {}
    faults = [info] if "raised_exception" in info else info.values()
    error = next((fault["exception_message"] for fault in faults if fault["raised_exception"]), None)
    return ValidationResult(bool(result.success) and error is None, result.result, error)
