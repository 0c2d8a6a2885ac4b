"""The fast path for logistic regression. It reaches the optimum that scikit-learn converges to."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.utils.validation import check_array, validate_data
from threadpoolctl import ThreadpoolController

from leastcost.learners.dense import DenseEncoder
from leastcost.learners.logistic import Logistic
from leastcost.learners.metacost.descent import Start, all_rows, fit_all_rows, fit_resamples, solve_all_rows
from leastcost.learners.metacost.general import GeneralPath
from leastcost.learners.metacost.likelihood import Likelihood, Resamples
from leastcost.learners.metacost.tallies import VoteTotals, merged

# Resamples fitted together.
BATCH = 50
MOST_CLASSES = 64
# The Hessian costs the cube of the number of coefficients, which only many rows repay.
FEW_COEFFICIENTS, MOST_COEFFICIENTS = 1000, 3000
# Sparse rows are made dense, if that neither wastes the work nor fills the memory.
LEAST_DENSITY, MOST_SPARSE_CELLS = 0.01, 250_000_000
# liblinear is not among them: it penalises the intercept.
SOLVERS = ("auto", "lbfgs", "newton-cg", "newton-cholesky", "sag", "saga")


@dataclass(frozen=True)
class LogisticPath:
    """`general` holds the rows, and fits any resample that has one class or does not converge."""

    general: GeneralPath
    matrix: Any
    dense: DenseEncoder | None = None

    @classmethod
    def serving(cls, general: GeneralPath) -> Self | None:
        estimator, X = general.estimator, general.X
        if type(estimator) is Logistic:
            dense = DenseEncoder.fit(X, estimator.cardinalities)
            return cls(general, dense.transform(X), dense) if _pays(general, dense.width) else None
        if type(estimator) is not LogisticRegression or not _is_plain(estimator):
            return None
        matrix = check_array(X, accept_sparse="csr", dtype=[np.float64, np.float32], estimator=estimator)
        cells = matrix.shape[0] * matrix.shape[1]
        if sparse.issparse(matrix) and not cells <= min(matrix.nnz / LEAST_DENSITY, MOST_SPARSE_CELLS):
            return None
        return cls(general, matrix) if _pays(general, matrix.shape[1]) else None

    def tally(self, block: range, n_jobs: int | None = None, keep_models: bool = False) -> VoteTotals:
        """A batch is never split, since that would change its rounding. It goes with its first resample."""
        firsts = [resample for resample in block if resample % BATCH == 0]
        tally = self.general.no_votes()
        if not firsts:
            return tally
        resamples = range(self.general.resampling.n_estimators)
        with self._loss(n_jobs) as loss:
            start = fit_all_rows(loss)
            for first in firsts:
                for resample in self._add(tally, loss, start, resamples[first : first + BATCH], keep_models):
                    alone = self.general.tally(range(resample, resample + 1), 1, keep_models)
                    tally = merged([tally, alone])
        return tally

    def warmed(self, n_jobs: int | None) -> Any:
        """A model of all rows, from which scikit-learn's own solver has next to nothing left to do."""
        with self._loss(n_jobs) as loss:
            coef, _ = solve_all_rows(loss, slack=1)
            return next(self._models(loss, coef, all_rows(loss)))

    @contextmanager
    def _loss(self, n_jobs: int | None) -> Iterator[Likelihood]:
        estimator, blas = self.general.estimator, ThreadpoolController().select(user_api="blas")
        allowed = max((library["num_threads"] for library in blas.info()), default=1)
        threads = effective_n_jobs(n_jobs) if n_jobs else allowed
        # Our threads share out the steps between the matrix products too, which BLAS's own cannot.
        with blas.limit(limits=1), ThreadPoolExecutor(threads) as pool:
            intercept = getattr(estimator, "fit_intercept", True)
            yield Likelihood.of(self.matrix, self.general.codes, inverse_penalty(estimator), intercept, pool)

    def _add(
        self, tally: VoteTotals, loss: Likelihood, start: Start, resamples: range, keep_models: bool
    ) -> list[int]:
        """Adds one batch to `tally`, and returns the resamples that it could not fit."""
        numbers, batch = np.array(resamples), self._draw(loss, resamples)
        mixed = batch.present.sum(axis=1) > 1
        if mixed.any():
            coef, converged = fit_resamples(loss, start, batch[mixed])
            mixed[mixed] = converged
        if mixed.any():
            coef, batch = coef[converged], batch[mixed]
            for span, answers in loss.across(lambda span: (span, self._answers(loss, coef, batch, span))):
                tally.add(span, answers)
            if keep_models:
                models = self._models(loss, coef, batch)
                tally.models.update(zip(numbers[mixed].tolist(), models, strict=True))
        return numbers[~mixed].tolist()

    def _draw(self, loss: Likelihood, resamples: range) -> Resamples:
        def draw(resample: int) -> tuple[np.ndarray, np.ndarray]:
            counts = self.general.resampling.counts(resample, len(loss.codes))
            return counts.astype(np.min_scalar_type(counts.max())), np.bincount(loss.codes, counts) > 0

        counts, present = zip(*loss.pool.map(draw, resamples), strict=True)
        return Resamples(np.array(counts), np.array(present))

    def _answers(self, loss: Likelihood, coef: np.ndarray, batch: Resamples, span: slice) -> np.ndarray:
        """The sum of the models' answers, as [row, class]."""
        sums = []
        for piece, p in loss.probabilities(coef, batch, span):
            if loss.n_classes == 2:
                p = np.concatenate([1 - p, p], axis=1)
            if not self.general.resampling.p:
                p = p.argmax(axis=1, keepdims=True) == np.arange(loss.n_classes)[:, None]
            if not self.general.resampling.q:
                p *= ((batch.counts[:, piece] == 0) | self.general.open_rows[piece])[:, None]
            sums.append(p.sum(axis=0, dtype=np.float32).T)
        return np.concatenate(sums, dtype=np.float64)

    def _models(self, loss: Likelihood, coef: np.ndarray, batch: Resamples) -> Iterator[Any]:
        for own, present in zip(coef, batch.present, strict=True):
            if loss.n_classes == 2:
                own = np.vstack([np.zeros_like(own), own])
            own = own[present]
            if len(own) == 2 and self.dense is None:
                own = own[1:] - own[:1]
            model = clone(self.general.estimator)
            model.classes_ = self.general.classes[present]
            model.coef_, model.intercept_ = loss.original(own)
            if self.dense is None:
                validate_data(model, self.general.X, skip_check_array=True)
            else:
                model.dense_ = self.dense
            yield model


def inverse_penalty(model: Any) -> float:
    """`C`, which from scikit-learn 1.10 may be given as `alpha`. NaN if it is no one positive number."""
    C, alpha = getattr(model, "C", None), getattr(model, "alpha", 1.0)
    if isinstance(C, Real):
        return float(C) if alpha == 1 else np.nan
    return 1 / float(alpha) if C in (None, "deprecated") and isinstance(alpha, Real) and alpha else np.nan


def _is_plain(model: LogisticRegression) -> bool:
    """Whether it asks for the optimum under an L2 penalty, with no class weights and no early stop."""
    params, defaults = model.get_params(), LogisticRegression()
    return (
        all(isinstance(params[key], Real) for key in ("tol", "max_iter"))
        and 0 < inverse_penalty(model) < np.inf
        and params.get("penalty", "l2") in ("l2", "deprecated")
        and model.l1_ratio in (0, None)
        and model.solver in SOLVERS
        and model.class_weight is None
        and params.get("dual") is not True
        and model.tol <= defaults.tol
        and model.max_iter >= defaults.max_iter
    )


def _pays(general: GeneralPath, width: int) -> bool:
    classes = len(general.classes)
    most = np.clip(len(general.y), FEW_COEFFICIENTS, MOST_COEFFICIENTS)
    return 2 <= classes <= MOST_CLASSES and (1 if classes == 2 else classes) * width <= most
