"""Schedules, checked without Prefect so that a bad one is refused at once."""

import re
from zoneinfo import ZoneInfo, available_timezones

from pydantic import field_validator

from leastcost.config.fields import Section, Text
from leastcost.errors import nearest

_SHORTHANDS = ("@hourly", "@daily", "@weekly", "@monthly", "@yearly")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
# Name, lowest and highest value, and the words for values from the lowest up.
_FIELDS = (
    ("minute", 0, 59, ()),
    ("hour", 0, 23, ()),
    ("day of the month", 1, 31, ()),
    ("month", 1, 12, _MONTHS),
    ("day of the week", 0, 7, _WEEKDAYS),
)
_ITEM = re.compile(r"(?:\*|([0-9]{1,2}|[a-z]{3})(?:-([0-9]{1,2}|[a-z]{3}))?)(?:/([1-9][0-9]?))?")


class Schedule(Section):
    """When a deployment runs."""

    cron: Text
    timezone: Text = "UTC"

    @field_validator("cron")
    @classmethod
    def _valid_cron(cls, cron: str) -> str:
        if cron in _SHORTHANDS:
            return cron
        parts = cron.split()
        if len(parts) != len(_FIELDS):
            raise ValueError(
                "A cron line has five parts: minute, hour, day of the month, month and day of the week. "
                "'0 2 * * *' is every day at 02:00."
            )
        for part, (name, low, high, words) in zip(parts, _FIELDS, strict=True):
            if not all(_allowed(item, low, high, words) for item in part.lower().split(",")):
                raise ValueError(
                    f"{part[:40]!r} is not a valid {name}. Use *, numbers from {low} to {high}, "
                    "rising ranges, lists and steps, as in 1-5, 1,3 or */2."
                )
        return " ".join(parts)

    @field_validator("timezone")
    @classmethod
    def _valid_timezone(cls, timezone: str) -> str:
        try:
            ZoneInfo(timezone)
        except (KeyError, ValueError, OSError):
            remedy = nearest(timezone, available_timezones()) or " Use a name such as Europe/Paris."
            raise ValueError(f"Unknown time zone {timezone[:80]!r}.{remedy}") from None
        return timezone


def _allowed(item: str, low: int, high: int, words: tuple[str, ...]) -> bool:
    match = _ITEM.fullmatch(item)
    if not match:
        return False
    named = {word: value for value, word in enumerate(words, start=low)}
    ends = [int(end) if end.isdigit() else named.get(end, -1) for end in match.group(1, 2) if end]
    return ends == sorted(ends) and all(low <= end <= high for end in ends)
