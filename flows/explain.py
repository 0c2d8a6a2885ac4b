"""Why one row got its decision, from the UI or from another flow."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from leastcost.config import load_config
from leastcost.flows.definition import leastcost_flow
from leastcost.flows.parameters import ConfigPath, Place, Typed
from leastcost.report.explanation import report
from leastcost.scoring import explanation
from leastcost.tasks.artifacts import publish
from leastcost.tasks.runtime import retried, say

RowId = Annotated[Typed, BeforeValidator(str), Field(description="The row's value of data.id.")]
Decisions = Annotated[
    Place,
    Field(description="A folder that `score` wrote, or a folder of those. Empty: wherever it was decided."),
]


@leastcost_flow("leastcost-explain")
def explain(config: ConfigPath, id: RowId, decisions: Decisions = "") -> explanation.Explanation:
    """Say why one row got its newest decision, from what was recorded then."""
    settings = load_config(config)
    found = retried(lambda: explanation.explain(settings, decisions, id))
    say("%s", (built := report(found)).headline)
    publish(settings, "explanation", built)
    return found
