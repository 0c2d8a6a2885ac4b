"""Schedules, checked without Prefect so that a bad one is refused at once."""

import re
import runpy
from functools import cache
from importlib import metadata
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

from pydantic import field_validator

from leastcost.config.fields import Section, Text
from leastcost.errors import nearest

_FIELDS = ("minute", "hour", "day of the month", "month", "day of the week")
LONGEST = 500


class Schedule(Section):
    """When a deployment runs."""

    cron: Text
    timezone: Text = "UTC"

    @field_validator("cron")
    @classmethod
    def _valid_cron(cls, cron: str) -> str:
        # Prefect takes a range with equal ends, such as 2-2, for every value.
        parts = re.sub(r"\b(\w+)-\1\b(/[0-9]+)?", r"\1", cron[:LONGEST]).split()
        cron, croniter = " ".join(parts), _croniter()
        is_nickname = cron.startswith("@") and croniter.is_valid(cron)
        if len(cron) >= LONGEST or not (len(parts) == len(_FIELDS) or is_nickname):
            raise ValueError(
                "A cron line has five parts: minute, hour, day of the month, month and day of the week. "
                "'0 2 * * *' is every day at 02:00."
            )
        for place, part in enumerate(parts if len(parts) > 1 else ()):
            alone = " ".join(part if at == place else "*" for at in range(len(parts)))
            if part.lower()[:1] in "rh" or not croniter.is_valid(alone):
                raise ValueError(
                    f"{part[:40]!r} is not a valid {_FIELDS[place]}. Use *, numbers, ranges, "
                    "lists and steps, as in 1-5, 1,3 or */2."
                )
        try:
            croniter(cron).get_next()
        except ValueError:
            raise ValueError(
                "Prefect would never start this schedule. Check the day and the month."
            ) from None
        return cron

    @field_validator("timezone")
    @classmethod
    def _valid_timezone(cls, timezone: str) -> str:
        try:
            ZoneInfo(timezone)
        except (KeyError, ValueError, OSError):
            remedy = nearest(timezone, available_timezones()) or " Use a name such as Europe/Paris."
            raise ValueError(f"Unknown time zone {timezone[:80]!r}.{remedy}") from None
        return timezone


@cache
def _croniter() -> Any:
    """Prefect's own copy, for its own verdict. Importing Prefect to reach it would take seconds."""
    file = metadata.distribution("prefect").locate_file("prefect/_vendor/croniter/croniter.py")
    return runpy.run_path(str(file))["croniter"]
