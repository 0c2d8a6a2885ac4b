"""A config's deployments, with its schedules."""

from pathlib import Path
from typing import Any

from joblib import cpu_count
from prefect import Flow
from prefect.deployments.runner import RunnerDeployment
from prefect.events import DeploymentEventTrigger
from prefect.schedules import Cron
from prefect.types.entrypoint import EntrypointType

from leastcost.config import Config, load_config
from leastcost.config.schedule import Schedule
from leastcost.flows.backtest import backtest
from leastcost.flows.explain import explain
from leastcost.flows.models import models
from leastcost.flows.monitor import monitor
from leastcost.flows.relabel import relabel
from leastcost.flows.score import score
from leastcost.flows.train import train
from leastcost.machine import usable_memory
from leastcost.tasks.alerts import TAG
from leastcost.tasks.artifacts import slug
from leastcost.tasks.events import BREACH_EVENT, resource_id


def deployments(config: str | Path, work_pool: str | None = None) -> list[RunnerDeployment]:
    """For `prefect.serve`, or with a `work_pool`, to `apply()` one by one."""
    settings = load_config(config)

    def deployment(flow: Flow, schedule: Schedule | None = None, **options: Any) -> RunnerDeployment:
        made = RunnerDeployment.from_flow(
            flow,
            name=slug(settings.name),
            schedules=[Cron(schedule.cron, timezone=schedule.timezone)] if schedule else [],
            parameters={"config": str(Path(config).absolute())},
            concurrency_limit=1,
            tags=["leastcost", *([f"{TAG}{settings.notify}"] if settings.notify else [])],
            work_pool_name=work_pool,
            entrypoint_type=EntrypointType.MODULE_PATH,
            # The form has text fields for numbers, and a caller may send either. The flow checks both.
            enforce_parameter_schema=False,
            **options,
        )
        _add_fields(made, settings.constants)
        return made

    breach = DeploymentEventTrigger(
        name=f"{slug(settings.name)}: retrain on a breach",
        expect={BREACH_EVENT},
        match={"prefect.resource.id": resource_id(settings.name)},
    )
    return [
        deployment(train, settings.schedule, triggers=[breach] if settings.monitor.retrain else []),
        deployment(relabel),
        deployment(score, settings.score.schedule if settings.score else None),
        deployment(monitor, settings.monitor.schedule),
        *([deployment(backtest)] if settings.data.time else []),
        deployment(models),
        *([deployment(explain)] if settings.data.id else []),
    ]


def runs_at_once(configs: list[Config]) -> int:
    """As many as have their `memory`, and a core. One core takes two, so that scoring need not wait."""
    return min(usable_memory() // max(config.memory_budget for config in configs), max(cpu_count(), 2))


def _add_fields(deployment: RunnerDeployment, constants: dict[str, float]) -> None:
    """The form gets a field for each constant, where it would have had one box for JSON."""
    # Prefect offers no public way to a schema other than the signature's.
    fields = deployment._parameter_openapi_schema.properties
    schema = fields.get("constants", {}) if constants else fields.pop("constants", {})
    # No defaults: they would be sent with every run, and outlast a change to the config.
    schema["properties"] = {
        name: {
            "type": "string",
            "title": name,
            "description": f"Empty: as configured, which was {value:.10g}.",
        }
        for name, value in constants.items()
    }
    schema.pop("additionalProperties", None)
    if "start" in fields:
        fields["start"]["default"] = "30%"
