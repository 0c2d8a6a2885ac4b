"""Mirroring the store in MLflow: a run and a registered model for each version, and the champion's alias."""

import json
import os
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from textwrap import shorten
from typing import Any

from leastcost.config import Config
from leastcost.errors import ConfigError
from leastcost.io.location import redact
from leastcost.policy.demand import DEMAND
from leastcost.reference.profile import REFERENCE
from leastcost.runs.results import REPORT, evaluation_of
from leastcost.runs.run import digest
from leastcost.store import plain
from leastcost.store.manifest import MANIFEST
from leastcost.store.versions import Store, Version

ALIAS = "champion"
# Registered models name this module, so it stays.
LOADER = "leastcost.pyfunc"
VERSION_TAG, CREATED_TAG, CONFIG_TAG = "leastcost.version", "leastcost.created", "leastcost.config"
SERVED_CONFIG = "config.json"
DECIDING = (
    "data",
    "costs",
    "constants",
    "capacity",
    "budget",
    "capacity_per",
    "reveals",
    "explore",
    "decisions",
    "store",
    "seed",
)
LONGEST_PARAMETER = 6000
DEFAULTS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    # Its own default would keep a run waiting for minutes on a server that is down.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_LOGGING_LEVEL": "WARNING",
}


def require_mlflow(config: Config) -> None:
    if config.mlflow and not find_spec("mlflow"):
        raise ConfigError(
            "The config names MLflow, which is not installed. Install leastcost's `mlflow` extra."
        )


def mirror(config: Config) -> list[str]:
    """Brings MLflow up to date with the store, whatever it has missed. Gives a warning if that fails."""
    if config.mlflow is None:
        return []
    for name, value in DEFAULTS.items():
        os.environ.setdefault(name, value)
    try:
        require_mlflow(config)
        _mirror(config, config.mlflow.uri, config.mlflow.experiment or config.name)
    # Whatever goes wrong there must not stop the loop, and its faults have no common base.
    except Exception as error:
        cause = shorten(redact(str(error)), 300)
        return [f"MLflow was not updated ({cause}). The next run catches up."]
    return []


def _mirror(config: Config, uri: str, experiment: str) -> None:
    """The current version is registered again whenever the config would have it decide otherwise."""
    from mlflow import MlflowClient

    client, name, store = MlflowClient(uri, uri), config.name, Store.of(config)
    if not _exists(client, name):
        client.create_registered_model(name)
    numbers, current, settings = _registered(client, name), store.current_name(), config.without_credentials()
    deciding = digest({key: settings[key] for key in DECIDING})[:16]
    for version in store.versions():
        tags = {
            VERSION_TAG: version.name,
            CREATED_TAG: version.manifest.created.isoformat(),
            CONFIG_TAG: deciding,
        }
        known = numbers.get(tags[CREATED_TAG], {})
        if not known or (version.name == current and deciding not in known):
            run = _log(client, _experiment_id(client, uri, experiment), version, tags, settings)
            known[deciding] = client.create_model_version(
                name, f"{run.artifact_uri}/model", run.run_id, tags
            ).version
        if version.name == current:
            client.set_registered_model_alias(name, ALIAS, known[deciding])


def _exists(client: Any, name: str) -> bool:
    from mlflow.exceptions import MlflowException

    try:
        return bool(client.get_registered_model(name))
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise
        return False


def _registered(client: Any, name: str) -> dict[str, dict[str, str]]:
    """MLflow's numbers, by a version's time of creation and its config. A filter cannot escape a quote."""
    numbers, token, query = dict[str, dict[str, str]](), None, None if "'" in name else f"name = '{name}'"
    while True:
        page = client.search_model_versions(query, page_token=token)
        for each in (each for each in page if each.name == name):
            numbers.setdefault(each.tags.get(CREATED_TAG), {})[each.tags.get(CONFIG_TAG)] = each.version
        if not (token := page.token):
            return numbers


def _experiment_id(client: Any, uri: str, name: str) -> str:
    if found := client.get_experiment_by_name(name):
        if found.lifecycle_stage == "deleted":
            client.restore_experiment(found.experiment_id)
        return found.experiment_id
    # By default the artifacts would go under whichever folder the run was started in.
    beside = None
    if uri.startswith("sqlite:"):
        beside = Path(uri.removeprefix("sqlite:///")).with_name("mlruns").as_uri()
    return client.create_experiment(name, beside)


def _log(client: Any, experiment: str, version: Version, tags: dict[str, str], config: dict[str, Any]) -> Any:
    from mlflow.entities import Param

    manifest, outcome = version.manifest, evaluation_of(version).outcome
    run = client.create_run(experiment, tags=tags, run_name=f"{manifest.config['name']} {version.name}").info
    settings = manifest.config | {"strategy": manifest.strategy, "learner": manifest.learner}
    texts = {key: value if isinstance(value, str) else json.dumps(value) for key, value in settings.items()}
    client.log_batch(run.run_id, params=[Param(key, text[:LONGEST_PARAMETER]) for key, text in texts.items()])
    figures = outcome.model_dump(include={"savings", "cost", "constant_cost", "blind_cost", "rows"})
    figures["incumbent_savings"] = outcome.incumbent.savings if outcome.incumbent else None
    for key in (key for key, value in figures.items() if value is not None):
        client.log_metric(run.run_id, key, figures[key])
    with TemporaryDirectory() as scratch:
        _save(version, config, Path(scratch))
        client.log_artifacts(run.run_id, f"{scratch}/artifacts")
    client.set_terminated(run.run_id)
    return run


def _save(version: Version, config: dict[str, Any], folder: Path) -> None:
    """Only the files that deciding reads, since others hold training rows."""
    from mlflow.pyfunc import save_model

    (data := folder / version.name).mkdir()
    reasons = config["decisions"]["reasons"]
    for name in {plain.TREE, plain.ARRAYS, DEMAND, REFERENCE if reasons else ""} & {*version.manifest.files}:
        (data / name).write_bytes(version.read(name))
    (data / MANIFEST).write_bytes((version.location / MANIFEST).read_bytes())
    (data / SERVED_CONFIG).write_text(json.dumps(config), encoding="utf-8")
    needs = [f"{name}=={metadata.version(name)}" for name in ("leastcost", "scikit-learn")]
    save_model(str(folder / "artifacts/model"), LOADER, str(data), pip_requirements=needs)
    (folder / "artifacts" / REPORT).write_bytes(version.read(REPORT))
