"""Publishing a report to the Prefect UI."""

import re
import zlib

from prefect.artifacts import create_markdown_artifact

from leastcost.report.blocks import Report
from leastcost.report.render import markdown


def publish(model: str, topic: str, report: Report) -> None:
    text = markdown.render(report)
    create_markdown_artifact(text, key=f"{slug(model)}-{topic}", description=f"leastcost: {topic}")


def slug(name: str) -> str:
    """The name in lower case, digits and dashes. One that had to change gets a checksum, to stay distinct."""
    plain = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")
    return plain if plain == name else f"{plain[:80]}-{zlib.crc32(name.encode()):08x}".lstrip("-")
