"""Publishing a report to the Prefect UI."""

import re
import zlib
from functools import partial

from prefect.artifacts import create_markdown_artifact

from leastcost.config import Config
from leastcost.errors import LeastcostError
from leastcost.report import status
from leastcost.report.blocks import Report
from leastcost.report.render import markdown
from leastcost.runs.pages import link
from leastcost.runs.status import ModelStatus


def publish(config: Config, topic: str, report: Report) -> None:
    text = markdown.render(report, partial(link, config))
    create_markdown_artifact(text, key=f"{slug(config.name)}-{topic}", description=f"leastcost: {topic}")


def publish_status(config: Config) -> None:
    """The work that it follows is done, so a store that cannot be read now fails no run."""
    try:
        publish(config, "status", status.report(ModelStatus.read(config)))
    except LeastcostError as error:
        publish(config, "status", Report(f"Status of {config.name}", f"It is not known. {error}", []))


def slug(name: str) -> str:
    """The name in lower case, digits and dashes. One that had to change gets a checksum, to stay distinct."""
    plain = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")
    return plain if plain == name else f"{plain[:80]}-{zlib.crc32(name.encode()):08x}".lstrip("-")
