"""Labelled Parquet in, the same rows with MetaCost's labels out."""

from typing import Annotated

from pydantic import Field

from leastcost.config import load_config
from leastcost.flows import parameters as form
from leastcost.flows.definition import leastcost_flow
from leastcost.runs.inputs import plans_of
from leastcost.runs.results import RelabelResult
from leastcost.runs.run import running
from leastcost.tasks.assets import record, sources
from leastcost.tasks.data import check_data, load_rows
from leastcost.tasks.metacost import open_output, run_metacost, show_earlier, write_relabelled
from leastcost.tasks.runtime import entered


@leastcost_flow("leastcost-relabel")
def relabel(
    config: form.ConfigPath,
    output: Annotated[form.Place, Field(description="Folder or URI for the relabelled data.", min_length=1)],
    data: form.DataPath = "",
    learner: form.LearnerChoice = "as configured",
    constants: form.Constants = {},  # noqa: B006
    overwrite: form.Overwrite = False,
) -> RelabelResult:
    """Write every row with the action that MetaCost finds cheapest for it, for any other trainer."""
    changes = form.overrides(learner=learner, constants=constants)
    with (
        form.data_override(config, data) as given,
        entered(lambda: running(load_config(config, changes | given))) as run,
        entered(lambda: open_output(run, output, overwrite)) as folder,
    ):
        if folder.finished:
            return show_earlier(
                run, RelabelResult(**{**folder.finished.details, "output": str(folder.location)})
            )
        rows, warnings = load_rows(run, check_data(run))
        labels = run_metacost(run, rows, plans_of(run.config, "metacost")[0], whole_input=True)
        result = write_relabelled(run, rows, labels, warnings, folder)
        record(
            folder.location,
            f"{result.name}: relabelled rows",
            sources(run, not isinstance(data, str)),
            {"rows": result.rows},
        )
        return result
