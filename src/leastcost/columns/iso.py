"""Dates and times that are stored as ISO 8601 text, in the spellings that databases and libraries write."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

DATE = r"^\s*\d{4}-\d\d-\d\d([T ]\d\d:\d\d|\s*$)"
_OFFSET = r"^(?P<clock>.*[T ]\d[\d:.]*) ?(?:Z|UTC|(?P<hours>[+-]\d\d):?(?P<minutes>\d\d)?)$"
MINUTE = 60_000_000


class IsoTimes(NamedTuple):
    """The time on the `clock`, and the minutes by which that is `ahead` of UTC: null where it is not said."""

    clock: pa.ChunkedArray
    ahead: pa.ChunkedArray

    @property
    def instants(self) -> pa.ChunkedArray:
        """A time with no offset counts as UTC."""
        ahead = pc.multiply(self.ahead.fill_null(0), MINUTE).cast(pa.duration("us"))
        return pc.subtract(self.clock, ahead)

    @property
    def zone(self) -> str | None:
        """That of the commonest offset."""
        if self.ahead.null_count == len(self.ahead):
            return None
        hours, minutes = divmod(abs(ahead := pc.mode(self.ahead)[0]["mode"].as_py()), 60)
        if minutes:
            return f"{'-' if ahead < 0 else '+'}{hours:02}:{minutes:02}"
        # These names have the opposite sign.
        return f"Etc/GMT{-ahead // 60:+}" if ahead else "UTC"


def parse(text: pa.ChunkedArray) -> IsoTimes:
    """Empty text is null. Other text that is no date raises `pa.ArrowInvalid`."""
    text = without_blanks(text.cast(pa.large_string()))
    parts = pc.extract_regex(text, _OFFSET)
    clock, hours, minutes = (pc.struct_field(parts, name) for name in ("clock", "hours", "minutes"))
    hour, minute = (
        pc.utf8_lpad(pc.utf8_ltrim(each, "+-"), 2, "0").cast(pa.int64()) for each in (hours, minutes)
    )
    ahead = pc.multiply(pc.add(pc.multiply(hour, 60), minute), pc.if_else(pc.starts_with(hours, "-"), -1, 1))
    clock = pc.replace_substring_regex(pc.coalesce(clock, text), r"(\.\d{6})\d+$", r"\1")
    # Arrow reads the years up to 9999 that stand for "never", and pandas the rarer forms, such as 2026-01.
    usual = pc.match_substring_regex(clock, DATE).fill_null(True)
    times = pc.if_else(usual, clock, None).cast(pa.timestamp("us"))
    if not pc.all(usual, min_count=0).as_py():
        others = pc.if_else(usual, None, clock).to_pandas()
        read = pd.to_datetime(others, format="ISO8601", errors="coerce", utc=True).dt.tz_localize(None)
        if len(unclear := others[read.isna()].dropna()):
            raise pa.ArrowInvalid(f"{unclear.iloc[0][:80]!r} is no date")
        times = pc.coalesce(times, pa.array(np.asarray(read).astype("datetime64[us]")))
    return IsoTimes(times, ahead)


def spells_dates(text: pa.ChunkedArray) -> bool:
    """Whether there are values, and each is a whole date."""
    if not all_match(text, DATE):
        return False
    try:
        parse(text)
    except pa.ArrowInvalid:
        return False
    return True


def all_match(text: pa.ChunkedArray, pattern: str) -> bool:
    """Whether there are values, and each has the pattern. The first few mostly settle it."""
    verdicts = (
        pc.all(pc.match_substring_regex(without_blanks(each), pattern)) for each in (text[:100], text)
    )
    return next(verdicts).as_py() is not False and bool(next(verdicts).as_py())


def without_blanks(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Trimmed, and null where that leaves nothing."""
    text = pc.utf8_trim_whitespace(text)
    return pc.if_else(pc.equal(text, ""), None, text)
