"""The commands and their arguments."""

import os
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from typer import Argument, Option, Typer

from leastcost.cli.arguments import AsJson, ConfigFile, Constants, Overwrite, constants_of, share_of
from leastcost.cli.models import models
from leastcost.cli.output import show, tell
from leastcost.cli.prefect_session import HOST, prefect_session
from leastcost.cli.preflight import absent_input, find_version, load_checks, validated
from leastcost.config import load_config
from leastcost.errors import ConfigError, listed

app = Typer(
    help="Cost-sensitive classification: Parquet in, least-cost decisions out.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.add_typer(models, name="models")


@app.command()
def demo(as_json: AsJson = False) -> None:
    """Train, score and report on synthetic data, in a new folder."""
    from leastcost.demo import set_up

    config, batch = set_up(Path.cwd())
    tell(f"Wrote synthetic loans and a config to {config.parent}.")
    with prefect_session(load_checks):
        from leastcost import flows
        from leastcost.report import scoring, training
        from leastcost.report.render.text import render
        from leastcost.store.versions import Store

        trained = flows.train(str(config))
        scored = flows.score(str(config), str(batch), str(config.parent / "decisions"))
    reports = training.of_run(trained, Store.of(load_config(config))), scoring.report(scored)
    text = "\n\n".join(["This data is synthetic.", *map(render, reports)])
    data = {**trained.model_dump(mode="json"), "scored": scored.model_dump(mode="json")}
    show({**data, "config": str(config), "synthetic": True}, text, as_json)


@app.command()
def init(
    data: Annotated[str, Argument(help="Parquet file, folder, glob or URI.")],
    label: Annotated[str, Option(help="The column that holds the true class.")],
    output: Annotated[Path | None, Option(help="Where to write it. Default: NAME.yaml, here.")] = None,
    as_json: AsJson = False,
) -> None:
    """Write a commented config for this data."""
    from leastcost.cli.init import write_config

    file, time, entities = write_config(data, label, output)
    text = f"Wrote {file}. Put your own costs in it, then run `leastcost check` and `leastcost train` on it."
    hint = f"\nIf {time!r} is when each row was decided, uncomment `time` there." if time else ""
    hint += f"\nTo learn from the past of {listed(entities)}, uncomment `entities` and `maturity`." * bool(
        entities
    )
    show({"config": str(file)}, text + hint, as_json)


@app.command()
def check(config: ConfigFile, as_json: AsJson = False) -> None:
    """Validate the config and the data, without training or starting Prefect."""
    settings = validated(config)

    from leastcost.checks.training_data import run_checks
    from leastcost.config.fields import span
    from leastcost.io.location import Location
    from leastcost.policy.description import describe
    from leastcost.report.checks import fit_to_train
    from leastcost.runs.inputs import load_training_data
    from leastcost.runs.results import reference_checks
    from leastcost.runs.run import Run
    from leastcost.training.splits import split

    run = Run(settings)
    with TemporaryDirectory() as scratch:
        run.workspace = Location.of(scratch)
        checks = run_checks(run.source, settings, reference_checks(run.store))
        checks.raise_if_failed()
        run.add_histories(checks.counts)
        loaded = load_training_data(settings, run.source, checks)
    sides = split(loaded.data, loaded.frame, settings.holdout, settings.seed)
    if not isinstance(settings.recency, str):
        span(settings.recency.half_life, loaded.data.calendar, "recency.half_life")
    notes, warnings = [f"Holdout: {sides.description}.", *loaded.notes], loaded.warnings + sides.warnings
    warnings += absent_input(settings)
    costs = describe(loaded.data.table, loaded.data.costs, not settings.data.action)
    data = {**checks.model_dump(mode="json"), "costs": costs, "notes": notes, "warnings": warnings}
    show(data, fit_to_train(checks, costs, notes, warnings), as_json)


@app.command()
def train(
    config: ConfigFile,
    constant: Constants = None,
    force: Annotated[bool, Option("--force", help="Train even if nothing has changed.")] = False,
    as_json: AsJson = False,
) -> None:
    """Check the data, train, store a version, and promote it if it earns that."""
    settings = validated(config, constants := constants_of(constant))
    with prefect_session(load_checks):
        from leastcost import flows
        from leastcost.report import training
        from leastcost.store.versions import Store

        result = flows.train(str(config.absolute()), constants=constants, force=force)
    show(result, training.of_run(result, Store.of(settings)), as_json)


@app.command()
def backtest(
    config: ConfigFile,
    steps: Annotated[int, Option(help="How many times to retrain.")] = 10,
    start: Annotated[str, Option(help="The share of rows that the first version learns from.")] = "30%",
    constant: Constants = None,
    as_json: AsJson = False,
) -> None:
    """Replay the loop over the history, and show what retraining is worth. It writes no version."""
    settings, share = validated(config, constants := constants_of(constant)), share_of(start, "--start")

    from leastcost.runs.backtest import check_backtest

    check_backtest(settings, steps, share)
    with prefect_session(load_checks):
        from leastcost import flows
        from leastcost.report.backtest import report

        result = flows.backtest(str(config.absolute()), steps, share, constants=constants)
    show(result, report(result, settings), as_json)


@app.command()
def relabel(
    config: ConfigFile,
    output: Annotated[str, Option(help="Folder or URI for the relabelled data.")],
    constant: Constants = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Write MetaCost's relabelled data set, for any other trainer."""
    validated(config, constants := constants_of(constant))
    with prefect_session(load_checks):
        from leastcost import flows
        from leastcost.report import relabelling

        result = flows.relabel(str(config.absolute()), output, constants=constants, overwrite=overwrite)
    show(result, relabelling.report(result), as_json)


@app.command()
def score(
    config: ConfigFile,
    batch: Annotated[
        str, Argument(metavar="INPUT", help="Parquet to decide. Default: what is new under score.input.")
    ] = "",
    output: Annotated[str, Option(help="Folder or URI for the decisions.")] = "",
    version: Annotated[str, Option(help="The version to use. Default: the current one.")] = "",
    constant: Constants = None,
    overwrite: Overwrite = False,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Write the output, but take no slots and count nowhere.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Decide a batch at the least expected cost."""
    constants = constants_of(constant)
    settings = load_config(config, {"constants": constants} if constants else None)
    if batch and not output:
        raise ConfigError("Say where the decisions go, with --output FOLDER.")
    with prefect_session(partial(find_version, settings, version)):
        from leastcost import flows
        from leastcost.report import scoring

        result = flows.score(str(config.absolute()), batch, output, version, overwrite, constants, dry_run)
    show(result, scoring.report(result), as_json)


@app.command()
def explain(
    config: ConfigFile,
    decisions: Annotated[str, Argument(help="A folder that `score` wrote, or a folder of those.")],
    id: Annotated[str, Argument(help="The row's value of data.id.")],
    as_json: AsJson = False,
) -> None:
    """Say why one row got its decision, from what was recorded then."""
    settings = load_config(config)

    from leastcost.report.explanation import report
    from leastcost.scoring import explanation

    found = explanation.explain(settings, decisions, id)
    show(found, report(found), as_json)


@app.command()
def monitor(
    config: ConfigFile,
    decisions: Annotated[str, Argument(help="A decisions folder. Default: score.output.")] = "",
    labels: Annotated[str, Option(help="Parquet with ids and late labels. Default: monitor.labels.")] = "",
    as_json: AsJson = False,
) -> None:
    """Compare decided batches with the training reference, and with late labels."""
    load_config(config)
    with prefect_session():
        from leastcost import flows
        from leastcost.report import monitoring

        result = flows.monitor(str(config.absolute()), decisions, labels)
    show(result, monitoring.report(result), as_json)


@app.command()
def serve(
    configs: Annotated[list[Path], Argument(metavar="CONFIG...", help="One YAML config a model.")],
    port: Annotated[
        int,
        Option(help="Port of the local server, if one is started. Reports use the next.", min=1, max=65535),
    ] = 4200,
) -> None:
    """Run deployments for the Prefect UI and the schedules, until stopped."""
    settings = [validated(config) for config in configs]
    names = [each.name for each in settings]
    if len(set(names)) < len(names):
        raise ConfigError("Two of these configs have the same `name`. Give each model its own.")
    given = os.environ.get("PREFECT_API_URL")
    with prefect_session(ui_port=port) as address:
        import prefect

        from leastcost.cli.page_server import serving_pages
        from leastcost.flows.deployments import deployments, runs_at_once
        from leastcost.tasks.artifacts import publish_status, slug
        from leastcost.tasks.liveness import sweep_dead_runs

        sweep_dead_runs(list(map(slug, names)), own_server=address == f"http://{HOST}:{port}" and not given)
        served = [deployment for config in configs for deployment in deployments(config)]
        limit = runs_at_once(settings)
        tell(f"Serving the deployments of {', '.join(names)}. Runs at a time: {limit}. Stop with Ctrl-C.")
        with serving_pages(settings, str(prefect.settings.get_current_settings().api.url), port + 1) as pages:
            for each in settings:
                publish_status(each)
            print(f"Reports: {pages}\nPrefect UI: {address}", flush=True)
            prefect.serve(*served, limit=limit, pause_on_shutdown=False, print_starting_message=False)
