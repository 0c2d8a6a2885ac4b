"""Publishing Markdown to the Prefect UI. `leastcost.report.markdown` builds and escapes it."""

import re
import zlib

from prefect.artifacts import create_markdown_artifact


def publish(model: str, topic: str, markdown: str) -> None:
    create_markdown_artifact(markdown, key=f"{slug(model)}-{topic}", description=f"leastcost: {topic}")


def slug(name: str) -> str:
    """The name in lower case, digits and dashes. One that had to change gets a checksum, to stay distinct."""
    plain = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")
    return plain if plain == name else f"{plain[:80]}-{zlib.crc32(name.encode()):08x}".lstrip("-")
