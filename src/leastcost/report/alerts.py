"""An alert as plain text, for a channel whose markup is not known."""

import re
from collections.abc import Iterable

from leastcost.io.location import redact

MOST_LINES = 10
# PagerDuty takes a summary of 1,024 characters, which Apprise makes of the subject and the body.
SUBJECT_LENGTH, BODY_LENGTH, LINE_LENGTH = 150, 850, 600

# A mention, a Markdown link, and a placeholder that a custom webhook would fill in, even with a secret.
_MARKUP = re.compile(r"@|\](?=\()|\{(?=\{)")
# Slack's mentions and links, and HTML.
_TAG = re.compile(r"<(?=\S)")


def line(text: str, length: int = LINE_LENGTH) -> str:
    """Channels share no way to escape, so markup is broken with a look-alike or a space of no width."""
    plain = _TAG.sub("\N{FULLWIDTH LESS-THAN SIGN}", " ".join(redact(text).split()))
    plain = _MARKUP.sub("\\g<0>\N{ZERO WIDTH SPACE}", plain)
    return plain if len(plain) <= length else f"{plain[:length]}..."


def body(texts: Iterable[str], link: str | None) -> str:
    """As many whole lines as fit."""
    lines = [line(text) for text in texts]
    for shown in range(min(len(lines), MOST_LINES), -1, -1):
        rest = f"And {len(lines) - shown:,} more." if shown < len(lines) else None
        text = "\n".join(filter(None, [*lines[:shown], rest, link]))
        if len(text) <= BODY_LENGTH:
            break
    return text


def subject(text: str) -> str:
    return line(text, SUBJECT_LENGTH)
