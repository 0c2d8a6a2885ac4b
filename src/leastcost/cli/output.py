"""What the commands print. Results go to standard output, and all else to standard error."""

import json
import re
import sys
from typing import Any, NoReturn

from leastcost.errors import LeastcostError
from leastcost.report.blocks import Report
from leastcost.report.render.text import render

CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def show(data: Any, report: Report | str, as_json: bool) -> None:
    if as_json:
        print(json.dumps(data, default=lambda model: model.model_dump(mode="json")))
    else:
        print(printable(report if isinstance(report, str) else render(report)))


def tell(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def fail(error: LeastcostError) -> NoReturn:
    tell(f"Error: {(message := as_options(str(error)))}")
    if "--json" in sys.argv:
        apart = {"cause": as_options(error.cause), "remedy": as_options(error.remedy)}
        print(json.dumps({"error": message, "status": error.exit_status, **apart}))
    sys.exit(error.exit_status)


def as_options(message: str) -> str:
    """The flows name their parameters, as the UI's form does."""
    return message.replace("set `overwrite`", "pass --overwrite").replace("`start`", "--start")


def show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    tell(f"Warning: {message}")


def printable(text: str) -> str:
    """Labels and column names must not steer the terminal."""
    return CONTROL.sub(lambda found: f"\\x{ord(found[0]):02x}", text)
