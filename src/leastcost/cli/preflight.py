"""What a command does before its flow: all that can be refused early, and the slow imports."""

from pathlib import Path

from leastcost.config import Config, LearnerClass, load_config


def validated(path: Path, constants: dict[str, float] | None = None) -> Config:
    config = load_config(path, {"constants": constants} if constants else None)
    if config.checks.expectations:
        from leastcost.data.checks import validate_expectations

        validate_expectations(config)
    if isinstance(config.learner, LearnerClass):
        from leastcost.learners.custom import build

        build(config.learner)
    return config


def find_version(config: Config, version: str) -> None:
    from leastcost.store.versions import Store

    Store.of(config).find(version or None)


def load_checks() -> None:
    from leastcost.data.validator import great_expectations

    great_expectations()
