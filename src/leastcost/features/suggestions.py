"""What `data.types` and `data.missing` might say of some rows. Only the user can know if it is so."""

import re
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leastcost.columns import iso
from leastcost.columns.schema import kind_of
from leastcost.columns.values import as_numbers, as_text, plain, spell
from leastcost.features.kinds import detect

CODE_NAME = re.compile(r"(?i)(.*[_ ])?(zip|zipcode|postcode|code|mcc|naics|sic|sku|type|region|branch)")
TIME_NAME = re.compile(r"(?i)(.*[_ ])?(at|ts|time|timestamp|date|epoch)")
YYYYMMDD = r"^(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])$"
NULL_WORDS = ["?", "-", "NA", "N/A", "n/a", "NULL", "null", "None", "\\N"]
MANY_VALUES, MANY_WORDS = 20, 5


def suggest(rows: pa.Table) -> tuple[dict[str, str], dict[str, list[str]]]:
    types, missing = {}, {}
    for name, column in zip(rows.column_names, map(plain, rows.columns), strict=True):
        if kind_of(column.type) not in ("number", "category"):
            continue
        text = as_text(column).drop_null()
        stand_ins = _stand_ins(column)
        text = text.filter(pc.invert(pc.is_in(text, pa.array(stand_ins, text.type))))
        missing[name], types[name] = (
            stand_ins,
            _kind(name, text, kind_of(column.type) == "number") if len(text) else "",
        )
        if types[name] == detect(column) and not stand_ins:
            del types[name]
    return {name: kind for name, kind in types.items() if kind}, {
        name: each for name, each in missing.items() if each
    }


def _kind(name: str, text: pa.ChunkedArray, stored_as_number: bool) -> str:
    if iso.all_match(text, YYYYMMDD) or (
        TIME_NAME.fullmatch(name) and iso.all_match(text, r"^1\d{9}(\d{3}){0,3}$")
    ):
        return "date"
    if CODE_NAME.fullmatch(name):
        return "category" if iso.all_match(text, r"^\d+$") else ""
    if stored_as_number:
        return ""
    if iso.all_match(text, r"^-?(0|[1-9]\d*)(\.\d+)?$"):
        return "number" if len(text.unique()) > 2 else ""
    if iso.spells_dates(text):
        return "date"
    wordy = pc.mean(pc.count_substring(text, " ")).as_py() >= MANY_WORDS
    return "text" if wordy and len(text.unique()) > MANY_VALUES else ""


def _stand_ins(column: pa.ChunkedArray) -> list[str]:
    """Words for null among numbers, and a run of nines or a lone -1 at either end."""
    text, found = as_text(column).drop_null().unique(), []
    words = pc.is_in(text, pa.array(NULL_WORDS, text.type))
    with suppress(pa.ArrowInvalid):
        values = np.sort(as_numbers(pa.chunked_array([text.filter(pc.invert(words))])))
        values, found = values[np.isfinite(values)], text.filter(words).to_pylist()
        if len(values) > MANY_VALUES:
            low, high = str(spell(values[0])), str(spell(values[-1]))
            found += [low] * bool(values[1] >= 0 and re.fullmatch("-1|-9+", low))
            found += [high] * bool(values[-1] > 2 * values[-2] and re.fullmatch("999+", high))
    return found
