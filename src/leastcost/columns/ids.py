"""An id in one spelling, whatever type it was stored in."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leastcost.columns.schema import kind_of
from leastcost.columns.values import plain, uuid_text
from leastcost.errors import DataError

_UUID = r"^[0-9a-fA-F]{8}(-?[0-9a-fA-F]{4}){3}-?[0-9a-fA-F]{12}$"


def canonical(ids: pa.ChunkedArray) -> pa.ChunkedArray:
    """Padding, the ".0" of a whole number, and the case and hyphens of a UUID make no difference."""
    ids = plain(ids)
    if kind_of(ids.type) == "binary":
        ids = _decoded(ids)
    if pa.types.is_decimal(ids.type):
        with suppress(pa.ArrowInvalid):
            return ids.cast(
                (pa.decimal128 if ids.type.precision <= 38 else pa.decimal256)(ids.type.precision)
            )
    if kind_of(ids.type) != "category":
        return ids
    ids = pc.utf8_trim_whitespace(ids)
    if _has(ids, "."):
        ids = pc.replace_substring_regex(ids, r"^(-?\d+)\.0+$", r"\1")
    if pc.max(pc.binary_length(ids)).as_py() >= 32:
        ids = pc.if_else(
            pc.match_substring_regex(ids, _UUID), pc.replace_substring(pc.ascii_lower(ids), "-", ""), ids
        )
    return ids


def refuse_rounded(ids: pa.ChunkedArray, name: str) -> None:
    """A float gives neighbouring ids one value, and so does the text that was written from it."""
    ids, rounded = plain(ids), []
    if pa.types.is_floating(ids.type):
        values = ids.to_numpy()
        rounded = values[np.isfinite(values) & (np.abs(values) >= 2.0 ** (np.finfo(values.dtype).nmant + 1))]
    elif kind_of(ids.type) == "category" and _has(ids, "+"):
        rounded = ids.filter(pc.match_substring_regex(ids, r"^\d(\.\d+)?[eE]\+\d+$"))
    if len(rounded):
        raise DataError(
            f"The id {name!r} has lost precision: it is stored as {ids.type}, with values such as "
            f"{rounded[0]}, whose last digits are gone. Export it again from its source, as integers or text."
        )


def refuse_unpadded(ours: pa.ChunkedArray, theirs: pa.ChunkedArray, name: str) -> None:
    """Beside numbers, only some of the ids from "0001" to "6000" would match."""
    for text, numbers in ((plain(ours), theirs), (plain(theirs), ours)):
        if (kind_of(text.type), kind_of(numbers.type)) == ("category", "number") and len(
            padded := text.filter(pc.match_substring_regex(text, r"^0\d+$"))
        ):
            raise DataError(
                f"The id {name!r} is text such as {padded[0].as_py()[:80]!r} on one side of a join, "
                "and a number on the other, which has lost the zeros. Store it alike on both sides."
            )


def _has(text: pa.ChunkedArray, character: str) -> bool:
    return bool(pc.any(pc.match_substring(text, character)).as_py())


def _decoded(ids: pa.ChunkedArray) -> pa.ChunkedArray:
    if ids.type != pa.binary(16):
        with suppress(pa.ArrowInvalid):
            return ids.cast(pa.large_binary()).cast(pa.large_string())
    return uuid_text(ids) if pc.all(pc.equal(pc.binary_length(ids), 16)).as_py() else ids
