"""Text in any script as hashed counts of its words, word pairs, and runs of three and four characters.

Stored weights belong to these hashes, so the arithmetic here is part of the store format.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

BITS = 20
MOST_CHARACTERS = 2000
# These scripts have no spaces, so each of their characters counts as a word.
_UNSPACED = r"([\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}])"
_BASE = 0x9E3779B97F4A7C15


def words(text: pa.ChunkedArray) -> pa.Array:
    """Lower-case words with a space between them. A long number is "#", since it would be an id or a date."""
    cut = pc.utf8_slice_codeunits(text.cast(pa.large_string()).fill_null(""), 0, MOST_CHARACTERS)
    plain = pc.utf8_lower(pc.utf8_normalize(cut, "NFKC"))
    for pattern, replacement in (
        (r"[^\pL\pM\pN\p{So}!?]+", " "),
        (_UNSPACED, r" \1 "),
        (r"[\pL\pN]*\d{4}[\pL\pN]*", "#"),
        (r"([!?\p{So}])", r" \1 "),
        (" {2,}", " "),
    ):
        plain = pc.replace_substring_regex(plain, pattern, replacement)
    return pc.utf8_trim(plain, " ").combine_chunks()


def counts(texts: pa.Array) -> tuple[sparse.csr_array, sparse.csr_array]:
    """[text, hash], of the words and their pairs, and of the characters. `texts` are from `words`."""
    padded = "".join(f" {text} " for text in texts.to_pylist())
    points = np.frombuffer(padded.encode("utf-32-le"), "<u4").astype(np.uint64)
    owner = np.repeat(np.arange(len(texts), dtype=np.int32), pc.utf8_length(texts).to_numpy() + 2)
    # With sums of powers, any run of characters has its hash in two steps.
    powers, inverses = (
        np.cumprod(np.full(len(points), base, np.uint64)) for base in (_BASE, pow(_BASE, -1, 2**64))
    )
    sums = np.append(np.uint64(0), np.cumsum(points * powers))

    def tally(*runs: tuple[np.ndarray, np.ndarray]) -> sparse.csr_array:
        first, last = map(np.concatenate, zip(*runs, strict=True))
        whole = (owner[first] == owner[last]) & (last - first > 1)
        first, last = first[whole], last[whole]
        hashes = (sums[last + 1] - sums[first]) * inverses[first]
        hashes = ((hashes ^ (hashes >> 29)) * np.uint64(_BASE) >> (64 - BITS)).astype(np.int32)
        return sparse.csr_array(
            (np.ones(len(first), np.float32), (owner[first], hashes)), (len(texts), 1 << BITS)
        )

    spaces, every = np.flatnonzero(points == ord(" ")), np.arange(len(points))
    return (
        tally((spaces[:-1], spaces[1:]), (spaces[:-2], spaces[2:])),
        tally((every[:-2], every[2:]), (every[:-3], every[3:])),
    )
