"""All that can be refused about a training config before Prefect starts."""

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
