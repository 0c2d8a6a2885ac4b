"""An alert as plain text, for a channel whose markup is not known."""

import re
from collections.abc import Iterable

from leastcost.io.location import redact

MOST_LINES = 10
LINE_LENGTH = 600

# A mention, a Markdown link, and a placeholder that a custom webhook would fill in, even with a secret.
_MARKUP = re.compile(r"@|\](?=\()|\{(?=\{)")
# Slack's mentions and links, and HTML.
_TAG = re.compile(r"<(?=\S)")


def line(text: str) -> str:
    """Channels share no way to escape, so markup is broken with a look-alike or a space of no width."""
    plain = " ".join(redact(text).split())
    plain = plain if len(plain) <= LINE_LENGTH else f"{plain[:LINE_LENGTH]}..."
    return _MARKUP.sub("\\g<0>\N{ZERO WIDTH SPACE}", _TAG.sub("\N{FULLWIDTH LESS-THAN SIGN}", plain))


def body(texts: Iterable[str], link: str | None) -> str:
    lines = [line(text) for text in texts]
    rest = [f"And {len(lines) - MOST_LINES:,} more."] if len(lines) > MOST_LINES else []
    return "\n".join([*lines[:MOST_LINES], *rest, *filter(None, [link])])
