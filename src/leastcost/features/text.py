"""Free text as the log odds that a logistic regression reads in its n-grams, and its length.

There is a regression without each fold, and a text's own hash says which fold it is in. So no text is ever
read by a regression that learned from it, and training rows get scores like those of new rows.
"""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit, log_expit, logit

from leastcost.columns.identity import id_keys
from leastcost.columns.values import as_text
from leastcost.features import ngrams
from leastcost.features.category import Category
from leastcost.serialization import Serializable
from leastcost.thinning import class_inclusion, draw

FOLDS = 8
MOST_NGRAMS, MOST_CLASSES, MOST_CHARACTERS = 100_000, 8, 12_000_000
TEXTS_AT_ONCE = 512
PENALTIES = (1, 0.3, 0.1, 0.03)
STEPS = {"maxiter": 20, "maxcor": 5, "ftol": 1e-4}
# Of an n-gram's counts on each side, and the scale of one that leans to neither.
SMOOTHING, LEAST_SCALE = 0.5, 0.3
# The gain in log likelihood, out of fold, that shows the words to say something.
BEYOND_CHANCE = 4
# Text is free if it has more words than this on average, and if more than this share is worded like no other.
FEWEST_WORDS, LEAST_UNIQUE, FEWEST_ROWS = 1.5, 0.1, 50
# Where this share of the rows repeats another's text, the column is a category too.
LEAST_REPEATED = 0.2


@dataclass(frozen=True)
class Text(Serializable):
    """`hashes` are the n-grams that count, each with its inverse document frequency in `rarity`.

    `weights` is [n-gram, fold, class], with a last row for the intercepts.
    """

    kind: str
    hashes: np.ndarray
    rarity: np.ndarray
    weights: np.ndarray
    whole: Category | None
    STORED_NAMES = ("kind", "hashes", "rarity", "weights", "whole")

    @classmethod
    def fit(cls, column: pa.ChunkedArray, y: np.ndarray) -> "Text | Category | None":
        """Words that say nothing of the class leave a category, or nothing if few values repeat."""
        text = as_text(column)
        repeats = len(text.unique()) < (1 - LEAST_REPEATED) * (len(text) - text.null_count)
        whole, (texts, y) = Category.fit(column, y) if repeats else None, _sample(text, y)
        classes = y[:, None] == np.argsort(-np.bincount(y), kind="stable")[1 : MOST_CLASSES + 1]
        pieces = [ngrams.counts(piece) for piece in _pieces(texts)]
        found = sum(np.bincount(part.indices, minlength=1 << ngrams.BITS) for each in pieces for part in each)
        common = np.sort(np.argsort(np.negative(found), kind="stable")[:MOST_NGRAMS]).astype(np.int32)
        common = common[np.take(found, common) > 1]
        rarity = 1 + np.log((len(y) + 1) / (np.take(found, common) + 1), dtype=np.float32)
        blank = cls("text", common, rarity, np.zeros(0), whole)
        weights = _regress(sparse.vstack(list(map(blank._tf_idf, pieces)), "csr"), classes, _folds(texts))
        return whole if weights is None else replace(blank, weights=weights.astype(np.float16))

    @property
    def cardinalities(self) -> tuple[int, ...]:
        return (0,) * (self.weights.shape[2] + 1) + (self.whole.cardinalities if self.whole else ())

    def write(self, column: pa.ChunkedArray, out: np.ndarray) -> None:
        distinct, classes = as_text(column).combine_chunks().dictionary_encode(), self.weights.shape[2]
        texts = ngrams.words(pa.chunked_array([distinct.dictionary]))
        read = np.full((len(texts) + 1, classes + 1), np.nan, np.float32)
        if len(texts):
            weights = self.weights.reshape(len(self.weights), -1).astype(np.float32)
            scores = np.vstack([self._tf_idf(ngrams.counts(piece)) @ weights for piece in _pieces(texts)])
            lengths = pc.utf8_length(texts).to_numpy()
            own = scores.reshape(len(texts), FOLDS, classes)[np.arange(len(texts)), _folds(texts)]
            read[:-1] = np.where(lengths[:, None] > 0, np.column_stack([own, np.log1p(lengths)]), np.nan)
        out[: classes + 1] = read[distinct.indices.fill_null(len(texts)).to_numpy()].T
        if self.whole:
            self.whole.write(column, out[classes + 1 :])

    def _tf_idf(self, parts: tuple[sparse.csr_array, ...]) -> sparse.csr_array:
        """Words and characters each have unit length. The last column is for the intercept."""
        kept = [part[:, self.hashes] for part in parts]
        for part in kept:
            part.data = (1 + np.log(part.data)) * self.rarity[part.indices]
            part.data /= np.repeat(np.sqrt(part.power(2).sum(axis=1)), np.diff(part.indptr))
        return sparse.hstack([sum(kept), np.ones((kept[0].shape[0], 1), np.float32)], "csr")


def is_free_text(column: pa.ChunkedArray) -> bool:
    """Several words, of which many are new. Those with digits do not count, so an id is none."""
    text = as_text(column.drop_null())
    some = text.take(np.arange(0, len(text), len(text) // 20_000 + 1))
    worded = ngrams.words(pc.replace_substring_regex(some, r"[!-~]*\d[!-~]*", ""))
    worded = worded.filter(pc.not_equal(worded, ""))
    if len(worded) < FEWEST_ROWS or pc.mean(pc.count_substring(worded, " ")).as_py() + 1 <= FEWEST_WORDS:
        return False
    return bool(np.sum(worded.value_counts().field("counts").to_numpy() == 1) > LEAST_UNIQUE * len(some))


def _sample(text: pa.ChunkedArray, y: np.ndarray) -> tuple[pa.Array, np.ndarray]:
    """As many of the rows with a text as there is time for."""
    rows, lengths = np.flatnonzero(text.is_valid()), pc.utf8_length(text).drop_null().to_numpy()
    most = MOST_CHARACTERS / (lengths.clip(None, ngrams.MOST_CHARACTERS).mean() + 100)
    rows = rows[draw(class_inclusion(np.bincount(y[rows]), most)[y[rows]], 0)]
    return ngrams.words(text.take(rows)), y[rows]


def _pieces(texts: pa.Array) -> list[pa.Array]:
    return [texts[start : start + TEXTS_AT_ONCE] for start in range(0, len(texts), TEXTS_AT_ONCE)]


def _folds(texts: pa.Array) -> np.ndarray:
    return (id_keys(pa.chunked_array([texts])) % np.uint64(FOLDS)).astype(np.intp)


def _regress(Z: sparse.csr_array, classes: np.ndarray, folds: np.ndarray) -> np.ndarray | None:
    """Each class against the rest, without each fold. The penalty eases while the loss out of fold falls.

    An n-gram that leans to one side is penalised less, as in NBSVM (Wang and Manning, 2012).
    """
    if not classes.size:
        return None
    shape, each = (Z.shape[1], FOLDS, classes.shape[1]), np.arange(len(folds))
    learns = np.repeat(folds[:, None] != np.arange(FOLDS), shape[2], axis=1).astype(np.float32)
    truth = np.tile(classes, FOLDS) * learns
    start = logit((truth.sum(axis=0) + 0.5) / (learns.sum(axis=0) + 1))
    sides = [Z.T @ side + SMOOTHING for side in (truth, learns - truth)]
    scales = np.abs(np.subtract(*(np.log(side / side.sum(axis=0)) for side in sides))) + LEAST_SCALE
    scales[-1] = 1

    def loss(theta: np.ndarray, penalty: float) -> tuple[float, np.ndarray]:
        coef = theta.reshape(scales.shape).astype(np.float32)
        odds = Z @ (coef * scales) + start
        gradient = Z.T @ (expit(odds) * learns - truth) * scales + penalty * coef
        fit = np.sum(learns * log_expit(np.where(truth, odds, -odds)), dtype=np.float64)
        return penalty / 2 * theta @ theta - fit, gradient.ravel().astype(np.float64)

    def out_of_fold(weights: np.ndarray) -> float:
        odds = (Z @ weights).reshape(-1, *shape[1:])[each, folds]
        return -log_expit(np.where(classes, odds, -odds)).sum()

    intercepts = np.zeros(scales.shape, np.float32)
    intercepts[-1] = start
    theta, best, least = np.zeros(scales.size), None, out_of_fold(intercepts) - BEYOND_CHANCE
    for penalty in PENALTIES:
        theta = minimize(loss, theta, (penalty,), "L-BFGS-B", jac=True, options=STEPS).x
        weights = theta.reshape(scales.shape) * scales + intercepts
        if (found := out_of_fold(weights)) >= least:
            break
        best, least = weights.reshape(shape), found
    return best
