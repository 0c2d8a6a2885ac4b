"""A history in, what the loop would have saved on it out. No version is written."""

from typing import Annotated

from pydantic import Field

from leastcost.config import load_config
from leastcost.flows import parameters as form
from leastcost.flows.definition import leastcost_flow
from leastcost.runs.backtest import BacktestResult, backtesting
from leastcost.tasks.backtest import check_history, load_history, replay, report
from leastcost.tasks.runtime import entered

Steps = Annotated[int, Field(description="How many times to retrain.")]
Start = Annotated[
    form.Number, Field(description="The share of rows that the first version learns from, such as 30%.")
]


@leastcost_flow("leastcost-backtest")
def backtest(
    config: form.ConfigPath,
    steps: Steps = 10,
    start: Start = 0.3,
    strategy: form.StrategyChoice = "as configured",
    learner: form.LearnerChoice = "as configured",
    constants: form.Constants = {},  # noqa: B006
) -> BacktestResult:
    """Replay the history: retrain on what was known, promote as `train` would, and decide what came next."""
    changes = form.overrides(strategy=strategy, learner=learner, constants=constants)
    settings = load_config(config, changes)
    with entered(lambda: backtesting(settings, load_config(config), steps, start)) as run:
        history, notes, warnings = load_history(run, check_history(run))
        return report(run, replay(run, history), notes, warnings)
