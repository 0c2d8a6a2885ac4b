"""A refusal in a run's log: its cause and remedy, once. Prefect would repeat it, with two tracebacks."""

import logging
import re

from leastcost.errors import LeastcostError

_FAILED = re.compile(r"Finished in state Failed\(.*? (Config|Data|Store|Leastcost)Error: ")


def tell_refusals_once() -> None:
    for name in ("prefect.flow_runs", "prefect.task_runs", "prefect.engine"):
        logging.getLogger(name).addFilter(_is_news)


def _is_news(record: logging.LogRecord) -> bool:
    """The runs of a user's own flow keep their tracebacks."""
    error, ours = (
        record.exc_info and record.exc_info[1],
        getattr(record, "flow_name", "").startswith("leastcost-"),
    )
    if isinstance(error, LeastcostError) and "exited with unexpected exception" in str(record.msg):
        return False
    if ours and isinstance(error, LeastcostError):
        record.msg, record.args, record.exc_info = str(error), (), None
        return record.name == "prefect.flow_runs" and getattr(record, "flow_name", "") != "leastcost-dask"
    if ours and _FAILED.match(record.getMessage()):
        record.msg, record.args = "Finished in state Failed()", ()
    return True
