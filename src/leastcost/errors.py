"""The errors that leastcost raises on purpose. Each message names the cause and the remedy."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

# A full stop within quotes or brackets ends no sentence.
_SENTENCE = re.compile(r"""(?:(?<!\w)'[^']*+'|"[^"]*+"|`[^`]*+`|\([^()]*+\)|(?!\. ).)*+\. """)


class LeastcostError(Exception):
    """A fault that the user can act on, shown without a traceback."""

    exit_status = 1

    @property
    def cause(self) -> str:
        """The first sentence of the message, or of each of its lines."""
        return "\n".join(cause for cause, _ in self._halves())

    @property
    def remedy(self) -> str:
        """The rest."""
        return "\n".join(remedy for _, remedy in self._halves() if remedy)

    def _halves(self) -> list[tuple[str, str]]:
        ends = ((line, _SENTENCE.match(line)) for line in str(self).splitlines())
        return [(end[0].rstrip(), line[end.end() :].strip()) if end else (line, "") for line, end in ends]


class ConfigError(LeastcostError, ValueError):
    """A bad call, config or cost table."""

    exit_status = 2


class DataError(LeastcostError, ValueError):
    """Data that was refused."""

    exit_status = 3


class StoreError(LeastcostError):
    """A store that is damaged, or a location that cannot be reached or written."""


class LeastcostWarning(UserWarning):
    """Something that deserves a look but does not stop the work."""


def can_pass(fault: object) -> bool:
    """A file system or a network can recover. A refused config or a damaged file cannot."""
    return isinstance(fault.__cause__ if isinstance(fault, StoreError) else fault, OSError)


def listed(names: Iterable[object], most: int = 8) -> str:
    """Quoted names for a message, cut short when there are many."""
    quoted = [repr(str(name)[:80]) for name in names]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def nearest(name: str, known: Iterable[str]) -> str:
    """A hint at the known name closest to `name`, or at the several that it lists. It may be empty."""
    folded = {candidate.strip().casefold(): candidate for candidate in known}
    typed = name[:200].strip().casefold()
    parts = [folded.get(part.strip(), "") for part in typed.split(",")]
    if len(parts) > 1 and all(parts):
        return (
            " That was read as one name. Choose one, unless a list is allowed there."
            f" A list needs brackets: [{listed(parts, len(parts))}]."
        )
    close = get_close_matches(typed, folded, n=1)
    return f" Did you mean {folded[close[0]]!r}?" if close else ""
