"""What the checks found. A version stores it as checks.json."""

from typing import Literal

from pydantic import BaseModel

from leastcost.errors import DataError


class CheckResult(BaseModel, frozen=True):
    name: str
    status: Literal["pass", "warn", "fail"]
    detail: str

    def __str__(self) -> str:
        return f"{self.name}: {self.detail}"


class CheckReport(BaseModel, frozen=True):
    """`counts` has the classes to train on, sorted: no null or unknown label, and no empty class."""

    results: list[CheckResult]
    rows: int
    counts: dict[str, int]
    columns: dict[str, str]

    @property
    def skipped(self) -> int:
        """Rows whose label is null or unknown."""
        return self.rows - sum(self.counts.values())

    @property
    def failures(self) -> list[CheckResult]:
        return [result for result in self.results if result.status == "fail"]

    @property
    def warnings(self) -> list[CheckResult]:
        return [result for result in self.results if result.status == "warn"]

    def raise_if_failed(self) -> None:
        if self.failures:
            found = "".join(f"\n- {failure}" for failure in self.failures)
            raise DataError(
                f"The data failed its checks:{found}\n"
                "Mend the data, or change the tolerance or severity under `checks` in the config."
            )
