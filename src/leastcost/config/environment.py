"""`${NAME}` in a path or URI."""

import os
import re
from urllib.parse import quote

from leastcost.errors import ConfigError

_VARIABLE = re.compile(r"\$\{([^}]*)(\}?)")


def expand(place: str) -> str:
    """A value that stands for a URI's user or password is percent-encoded, so it may hold any character."""

    def value(found: re.Match[str]) -> str:
        name = found[1]
        if not (found[2] and name.isidentifier()):
            raise ConfigError(
                "Write a variable as ${NAME}, with no default. Inside { }, quote the whole value."
            )
        if not os.environ.get(name):
            raise ConfigError(f"The environment variable {name[:80]} is not set, or is empty. Set it.")
        before, after = place[: found.start()], place[found.end() :]
        in_login = re.search(r"://[^/@]*$", before) and re.match(r"[^/]*@", after)
        return quote(os.environ[name], safe="%") if in_login else os.environ[name]

    if (bare := re.match(r"\$(\w+)", place)) and bare[1] in os.environ:
        raise ConfigError(f"Write the variable as ${{{bare[1]}}}, with braces.")
    filled = _VARIABLE.sub(value, place)
    # As a path, it would be shown in messages, with any credentials in it.
    if mistyped := re.match(r"(?i)(s3a?|gc?s|az|abfss?)(:(?!//)|//)", filled):
        raise ConfigError(f"A URI starts with {mistyped[1]}:// and this one has a slash or colon too few.")
    return filled
