"""A 64-bit key for each row, by which a later run knows the rows that were trained on or decided.

Keys are stored, so the arithmetic here is part of the store format and uses no library's own hash.
"""

import hashlib
from collections.abc import Callable, Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leastcost.columns.ids import canonical, refuse_rounded
from leastcost.columns.schema import convert, kind_of, zone_of
from leastcost.columns.times import DAY_SECONDS
from leastcost.columns.values import Frame, as_microseconds, as_numbers, as_text, plain, select

# Whole numbers below this are hashed as int64 and larger ones by their digits, whatever type holds them.
SMALL = 10**18
_SMALL_DIGITS = r"^(0|-?[1-9][0-9]{0,17})$"
_NOT_ZERO = np.uint64(0x9E3779B97F4A7C15)
_MULTIPLIERS = 0xBF58476D1CE4E5B9, 0x94D049BB133111EB
NULL_KEY = 0

ByteHash = Callable[[pa.ChunkedArray], np.ndarray]


def row_keys(rows: Frame, id_column: str | None, columns: Iterable[str] = ()) -> np.ndarray:
    """Keys from the id if there is one, else from the values of `columns`, in any order and of any type."""
    if id_column is not None:
        return spelled_keys(canonical(select(rows, [id_column])[id_column]))
    keys = np.zeros(len(rows), np.uint64)
    for name, column in select(rows, columns).items():
        # Fractions count to float32's precision, so that a narrower copy of a column has the same keys.
        hashes = _hashes(plain(column), np.float32, _blake)
        keys += np.where(hashes == 0, hashes, _mix(hashes ^ _hash_each([name.encode()])))
    return keys


def spelled_keys(ids: pa.ChunkedArray) -> np.ndarray:
    """The `row_keys` of ids, if each spelling were an id of its own."""
    return _hashes(plain(ids), np.float64, _blake)


def id_keys(ids: pa.ChunkedArray, name: str = "") -> np.ndarray:
    """What joins and the decision log know an id by. Text takes a tenth of the time of `row_keys`.

    Given the column's `name`, it refuses ids that have lost digits.
    """
    if name:
        refuse_rounded(ids, name)
    return _hashes(canonical(ids), np.float64, _word_sums)


def entity_keys(column: pa.ChunkedArray, name: str = "") -> np.ndarray:
    """As `id_keys`, but blank text names nothing either."""
    keys = id_keys(column, name)
    return np.where(keys == id_keys(pa.chunked_array([[""]])), np.uint64(NULL_KEY), keys)


def is_among(keys: np.ndarray | pa.ChunkedArray, others: np.ndarray) -> np.ndarray:
    """NumPy 2.0's quicker way overflows on keys past 2^63."""
    return np.isin(keys, others, kind="sort")


def id_order(keys: np.ndarray) -> np.ndarray:
    """Whole-number ids as they were before `id_keys`, so that ids which count up lie in a narrow range."""
    x = keys ^ (keys >> 31) ^ (keys >> 62)
    for multiplier, shift in zip(_MULTIPLIERS[::-1], (27, 30), strict=True):
        x = x * np.uint64(pow(multiplier, -1, 2**64))
        x = x ^ (x >> shift) ^ (x >> 2 * shift)
    return (x - _NOT_ZERO).view(np.int64)


def id_range(keys: np.ndarray) -> tuple[int, int] | None:
    """The least and the greatest `id_order`, or None if all are null."""
    order = id_order(keys[keys != NULL_KEY])
    return (int(order.min()), int(order.max())) if len(order) else None


def value_sums(rows: pa.Table) -> np.ndarray:
    """A number for each row's values, whatever the order of the columns. A null counts as no column."""
    sums = np.zeros(len(rows), np.uint64)
    for name, column in zip(rows.column_names, map(plain, rows.columns), strict=True):
        if kind_of(column.type) in ("number", "boolean"):
            with np.errstate(over="ignore"):
                values = as_numbers(column).astype(np.float32) + np.float32(0)
            hashes = np.where(np.isnan(values), 0, ~values.view(np.uint32))
        elif kind_of(column.type) == "category":
            encoded = column.dictionary_encode(null_encoding="encode").combine_chunks()
            distinct = plain(pa.chunked_array([encoded.dictionary]))
            hashes = _hashes(distinct, np.float64, _word_sums)[encoded.indices.to_numpy()]
        else:
            hashes = _hashes(column, np.float64, _word_sums)
        sums += hashes * (_hash_each([name.encode()]) | np.uint64(1))
    return sums


def paired_keys(ids: np.ndarray, others: np.ndarray) -> np.ndarray:
    """One key for an id's key and 64 other bits. A null id stays null."""
    return np.where(ids == NULL_KEY, ids, _mix(ids ^ _mix(others.view(np.uint64))))


def timed_keys(ids: np.ndarray, times: np.ndarray, calendar: bool) -> np.ndarray:
    """One key for an id's key and a time. Writers cut fractions of a second, so those do not count."""
    return paired_keys(ids, np.floor(times * DAY_SECONDS + 1e-5) if calendar else times + 0.0)


def uniform_draws(keys: np.ndarray, seed: int) -> np.ndarray:
    """A number from 0 to 1 for each key, which depends on nothing but the two. A null id gets 1."""
    return np.where(keys == 0, 1, (_mix(keys ^ _mix(np.array([seed], np.uint64))) >> 11) / 2**53)


def _hashes(column: pa.ChunkedArray, precision: type, of_bytes: ByteHash) -> np.ndarray:
    """0 for a null or NaN."""
    kind = kind_of(column.type)
    if kind == "null":
        return np.zeros(len(column), np.uint64)
    if kind == "date":
        return _integer_hashes(as_microseconds(column, zone_of(column.type)).cast(pa.int64()))
    if kind == "category" or (pa.types.is_decimal(column.type) and column.type.scale <= 0):
        return _text_hashes(column.cast(pa.large_string()), of_bytes)
    if kind == "binary":
        return of_bytes(column)
    if kind == "nested":
        return of_bytes(pa.chunked_array([[None if v is None else repr(v) for v in column.to_pylist()]]))
    return _number_hashes(column, precision, of_bytes)


def _number_hashes(column: pa.ChunkedArray, precision: type, of_bytes: ByteHash) -> np.ndarray:
    values = as_numbers(column).astype(np.float64)
    large = np.isfinite(values) & (np.abs(values) >= SMALL / 2)
    if pa.types.is_integer(column.type):
        hashes = _integer_hashes(column.cast(pa.int64(), safe=False))
    else:
        whole = (values == np.floor(values)) & (np.abs(values) < SMALL)
        with np.errstate(over="ignore", invalid="ignore"):
            bits = values.astype(precision).astype(np.float64).view(np.uint64)
            hashes = _mix(np.where(whole, values.astype(np.int64).view(np.uint64), bits))
        hashes[np.isnan(values)] = 0
    if large.any():
        hashes[large] = _text_hashes(as_text(column.filter(large)), of_bytes)
    return hashes


def _integer_hashes(column: pa.ChunkedArray) -> np.ndarray:
    return _mix(column.fill_null(0).to_numpy().view(np.uint64)) * column.is_valid().to_numpy()


def _text_hashes(column: pa.ChunkedArray, of_bytes: ByteHash) -> np.ndarray:
    small = pc.match_substring_regex(column, _SMALL_DIGITS).fill_null(False).to_numpy()
    hashes = np.empty(len(column), np.uint64)
    hashes[small] = _integer_hashes(convert(column.filter(small), pa.int64()))
    hashes[~small] = of_bytes(column.filter(~small))
    return hashes


def _word_sums(column: pa.ChunkedArray) -> np.ndarray:
    """Each value is cut into words of eight bytes, and each word is mixed with its distance from the end."""
    if not len(column):
        return np.zeros(0, np.uint64)
    values = column.cast(pa.large_binary()).fill_null(b"").combine_chunks()
    offsets = np.frombuffer(values.buffers()[1], np.int64, len(values) + 1, 8 * values.offset)
    content = (values.buffers()[2] or pa.py_buffer(b"")).to_pybytes() + bytes(8)
    word_at = np.ndarray(len(content) - 7, "<u8", content, strides=(1,))
    counts = np.diff(offsets) // 8 + 1
    firsts = np.cumsum(counts) - counts
    starts = np.repeat(offsets[:-1] - 8 * firsts, counts) + 8 * np.arange(counts.sum())
    left = (np.repeat(offsets[1:], counts) - starts).view(np.uint64)
    words = word_at[starts] & ~(np.uint64(2**64 - 1) << 8 * np.minimum(left, 8))
    return np.add.reduceat(_mix(_mix(words) + left), firsts) * column.is_valid().to_numpy()


def _blake(column: pa.ChunkedArray) -> np.ndarray:
    encoded = column.cast(pa.large_binary()).combine_chunks().dictionary_encode()
    distinct = encoded.dictionary
    blocks = [_hash_each(distinct[i : i + 65_536].to_pylist()) for i in range(0, len(distinct), 65_536)]
    lookup = np.concatenate([*blocks, np.zeros(1, np.uint64)])
    return lookup[encoded.indices.fill_null(len(distinct)).to_numpy()]


def _hash_each(values: list[bytes]) -> np.ndarray:
    return np.frombuffer(b"".join(hashlib.blake2b(value, digest_size=8).digest() for value in values), "<u8")


def _mix(x: np.ndarray) -> np.ndarray:
    """SplitMix64. It is one to one, so two whole-number ids never share a key."""
    x = x + _NOT_ZERO
    x = (x ^ (x >> 30)) * np.uint64(_MULTIPLIERS[0])
    x = (x ^ (x >> 27)) * np.uint64(_MULTIPLIERS[1])
    return x ^ (x >> 31)
