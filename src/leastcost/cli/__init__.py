"""The command line. Heavy libraries are imported inside the commands, so that `--help` answers at once."""

import warnings

# First, because it sets the libraries' defaults.
import leastcost.tasks  # noqa: F401
from leastcost.cli.commands import app
from leastcost.cli.output import fail, show_warning
from leastcost.errors import LeastcostError


def main() -> None:
    warnings.showwarning = show_warning
    try:
        app()
    except LeastcostError as error:
        fail(error)
    except OSError as error:
        fail(LeastcostError(f"{error}. Check the path, its permissions and the free space."))
    except MemoryError:
        fail(LeastcostError("The machine ran out of memory. Lower `memory`, so that training samples."))
