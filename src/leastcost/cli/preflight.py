"""What a command does before its flow: all that can be refused early, and the slow imports."""

from pathlib import Path

from leastcost.config import Config, LearnerClass, load_config
from leastcost.errors import LeastcostError


def validated(path: Path, constants: dict[str, float] | None = None) -> Config:
    config = load_config(path, {"constants": constants} if constants else None)
    if config.checks.expectations:
        from leastcost.checks.expectation_types import build_expectations

        build_expectations(config)
    if isinstance(config.learner, LearnerClass):
        from leastcost.learners.custom import build

        build(config.learner)
    if config.mlflow:
        from leastcost.runs.registry import require_mlflow

        require_mlflow(config)
    return config


def absent_input(config: Config) -> list[str]:
    """A warning, since the folder may be made before the first run."""
    from leastcost.io.files import NoFilesError, list_files
    from leastcost.io.location import Location
    from leastcost.io.tables.formats import read_table

    try:
        if config.score and not read_table(place := Location.of(config.score.input)):
            list_files(place)
    except LeastcostError as error:
        if not isinstance(error, NoFilesError):
            return [f"Scheduled scoring would fail. `score.input`: {error}"]
    return []


def find_version(config: Config, version: str) -> None:
    from leastcost.store.versions import Store

    Store.of(config).find(version or None)


def load_checks() -> None:
    from leastcost.checks.validator import great_expectations

    great_expectations()
