"""The blend, its members and their pool."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, logit, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from leastcost.learners.blend import learner as blend
from leastcost.learners.blend import logistic as member_logistic
from leastcost.learners.blend.basis import MOST_CURVES, Basis, ramps, squashed, steps
from leastcost.learners.blend.learner import Blend, CrossFittedMember, Member
from leastcost.learners.blend.member import TrainingRows
from leastcost.learners.blend.members import FEWEST_ROWS, MEMBERS
from leastcost.learners.blend.pool import fit_pool, fit_pool_within
from leastcost.learners.blend.trees import BoosterMember
from leastcost.learners.folds import make_folds
from leastcost.learners.registry import dump_learner, load_learner, make_learner
from leastcost.store import plain

pytestmark = pytest.mark.slow

CARDINALITIES = (0, 0, 3)


def sample(count, seed=0):
    """Two numbers, one with nulls, and a category; the classes 2 and 5; and the true chance of 5."""
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.normal(size=(count, 2)), rng.integers(0, 3, count)]).astype(np.float32)
    X[rng.random(count) < 0.1, 1] = np.nan
    chance = expit(2 * np.abs(X[:, 0]) + 2 * np.isnan(X[:, 1]) - 2 * (X[:, 2] == 1) - 2)
    return X, np.where(rng.random(count) < chance, 5, 2), chance


def rows_of(X, y, cardinalities=()):
    classes, codes = np.unique(y, return_inverse=True)
    blend = Blend(cardinalities)
    blend.classes_ = classes
    return TrainingRows.of(X, codes, np.ones(len(y)), make_folds(y), blend)


def through_files(dumped):
    files = plain.to_files(dumped)
    return plain.from_files(files[plain.TREE], files[plain.ARRAYS])


@pytest.fixture(scope="module")
def fitted():
    return Blend(CARDINALITIES, n_jobs=1).fit(*sample(600)[:2])


def test_the_blend_comes_closer_to_the_true_probabilities_than_a_single_learner(fitted):
    X, _, chance = sample(2000, seed=1)
    assert fitted.classes_.tolist() == [2, 5]
    singles = [
        make_learner(name, CARDINALITIES, 0, 1).fit(*sample(600)[:2]) for name in ["boosting", "logistic"]
    ]
    ours, *theirs = (np.abs(model.predict_proba(X)[:, 1] - chance).mean() for model in [fitted, *singles])
    assert ours < min(theirs)


def test_a_stored_blend_gives_the_same_answers(fitted):
    X = sample(50, seed=1)[0]
    X[:2] = [[np.nan] * 3, [1e15, -1e15, 2]]
    loaded = load_learner(through_files(dump_learner(fitted)))
    assert np.array_equal(loaded.predict_proba(X), fitted.predict_proba(X))
    assert loaded.predict_proba(X).sum(axis=1) == pytest.approx(1)
    assert loaded.predict_proba(X[:0]).shape == (0, 2)


def test_the_number_of_threads_changes_nothing(fitted):
    X, y, _ = sample(600)
    threaded = Blend(CARDINALITIES, n_jobs=3).fit(X, y)
    new = sample(3 * blend.ROWS_AT_ONCE)[0]
    assert np.array_equal(threaded.predict_proba(new), fitted.predict_proba(new))
    assert np.array_equal(threaded.out_of_fold_, fitted.out_of_fold_)


@pytest.mark.parametrize("name", MEMBERS)
def test_each_member_learns_is_plain_data_and_answers_a_row_alone_as_in_a_batch(name):
    (X, y, _), (new, truth, _) = sample(400), sample(500, seed=1)
    member = CrossFittedMember.of(MEMBERS[name], rows_of(X, y, CARDINALITIES)).final
    scores = member.scores(new)
    assert np.mean(np.array([2, 5])[scores.argmax(axis=1)] == truth) > (0.55 if "linear" in name else 0.68)
    assert np.array_equal(Member.load(through_files(member.dump())).scores(new), scores)
    assert np.vstack([member.scores(row[None]) for row in new[:5]]) == pytest.approx(scores[:5], rel=1e-9)


def test_out_of_fold_answers_know_nothing_of_a_group_that_stays_in_one_fold():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(100), 3)
    X, y = rng.normal(size=(100, 4)).astype(np.float32)[groups], rng.integers(0, 2, 100)[groups]
    model = Blend().fit(X, y, folds=make_folds(y, groups))
    assert log_loss(y, model.out_of_fold_) == pytest.approx(np.log(2), abs=0.05)


def test_weights_move_the_probabilities_and_rows_without_weight_have_no_say():
    y = np.repeat([0, 1, 0], [80, 20, 50])
    weights = np.repeat([1.0, 12.0, 0.0], [80, 20, 50])
    model = Blend().fit(np.zeros((150, 1), np.float32), y, weights)
    assert model.predict_proba(np.zeros((1, 1), np.float32))[0, 1] == pytest.approx(240 / 320, abs=0.03)
    assert model.out_of_fold_.shape == (150, 2)


@pytest.mark.parametrize("y", [[4, 4, 4], [0, 1], [0, 0, 0, 1, 2]])
def test_one_class_or_classes_of_one_row_can_be_fitted(y):
    X = sample(len(y))[0]
    shares = Blend(CARDINALITIES).fit(X, np.array(y)).predict_proba(X)
    assert shares.shape == (len(y), len(set(y)))
    assert shares.sum(axis=1) == pytest.approx(1)


def test_very_many_classes_are_left_to_the_members_that_can_bear_them():
    rng = np.random.default_rng(0)
    centres, y = rng.normal(size=(120, 6)), np.repeat(np.arange(120), 3)
    model = Blend().fit((centres[y] + rng.normal(0, 0.05, (len(y), 6))).astype(np.float32), y)
    assert set(model.members_) <= {"network", "extra trees"}
    assert np.mean(model.predict(centres.astype(np.float32)) == np.arange(120)) > 0.95


def test_thinning_keeps_the_rare_class_and_is_undone_in_the_answers():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20_000, 1)).astype(np.float32)
    y = (rng.random(len(X)) < expit(X[:, 0] - 4)).astype(int)
    thin = rows_of(X, y).thinned(FEWEST_ROWS)
    assert (thin.y.sum(), len(thin.y)) == (y.sum(), pytest.approx(FEWEST_ROWS, rel=0.05))
    member = CrossFittedMember.of(replace(MEMBERS["additive"], rows=1), rows_of(X, y)).final
    assert softmax(member.scores(X), axis=1)[:, 1].mean() == pytest.approx(y.mean(), rel=0.1)


def test_a_mirrored_booster_cuts_at_the_other_end_of_a_gap():
    X, y = np.repeat(np.float32([[0], [10]]), 30, axis=0), np.repeat([0, 1], 30)
    plain_, mirrored = (BoosterMember.cross(rows_of(X, y), 0.5, side).final for side in (False, True))
    middle = np.float32([[5]])
    assert plain_.probabilities(middle)[0, 1] < 0.1 < 0.9 < mirrored.probabilities(middle)[0, 1]


def test_the_final_regression_is_scikit_learns_on_all_rows(monkeypatch):
    monkeypatch.setattr(member_logistic, "PENALTIES", (4.0,))
    X = sample(200)[0]
    y = np.digitize(X[:, 0] + np.random.default_rng(1).normal(size=200), [-1, 1])
    final = member_logistic.additive(rows_of(X, y, CARDINALITIES), [squashed]).final
    Z = final.basis.transform(X)
    assert final.probabilities(X) == pytest.approx(
        LogisticRegression(C=1 / 4).fit(Z, y).predict_proba(Z), abs=0.01
    )


def test_a_number_with_few_values_gets_a_flag_for_each():
    X = np.float32([[1], [2], [7], [7]])
    flags = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [0, 0, 1]])
    assert Basis.fit(X, (), [steps]).transform(X) == pytest.approx(flags - flags.mean(axis=0))


def test_wide_data_gets_one_curve_a_column():
    X = np.random.default_rng(0).normal(size=(30, MOST_CURVES // 4)).astype(np.float32)
    assert Basis.fit(X, (), [squashed, ramps]).transform(X).shape == X.shape


def test_the_pool_undoes_a_members_overconfidence_and_bias_and_drops_a_misleading_one():
    _, y, chance = sample(20_000)
    scores = np.zeros((2, len(y), 2))
    scores[:, :, 1] = 2 * logit(chance) + 1, np.random.default_rng(1).normal(size=len(y)) - (y == 5)
    pool = fit_pool(scores, (y == 5).astype(int), np.ones(len(y)))
    assert pool.slopes.tolist() == [pytest.approx(0.5, abs=0.03), 0]
    assert pool.offsets[1] - pool.offsets[0] == pytest.approx(-0.5, abs=0.05)


def test_with_few_rows_the_pool_stays_near_equal_slopes():
    scores = np.log([[[0.6, 0.4], [0.4, 0.6]], [[0.4, 0.6], [0.6, 0.4]]])
    assert fit_pool(scores, np.array([0, 1]), np.ones(2)).slopes == pytest.approx([0.5, 0.5], abs=0.1)


@pytest.mark.parametrize(("budget", "kept"), [(20, [True, True]), (5, [True, False]), (0, [True, False])])
def test_over_its_budget_the_pool_does_without_the_member_that_gains_least_for_its_work(budget, kept):
    _, y, chance = sample(5000)
    scores = np.zeros((2, len(y), 2))
    scores[:, :, 1] = logit(chance) + np.random.default_rng(1).normal(size=(2, len(y)))
    pool = fit_pool_within(budget, np.array([1.0, 10.0]), scores, (y == 5).astype(int), np.ones(len(y)))
    assert (pool.slopes > 0).tolist() == kept


def test_large_data_gets_no_slow_members_and_stays_calibrated_on_a_case_control_sample():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40_000, 3)).astype(np.float32)
    chance = expit(1.5 * X[:, 0] - 5.5)
    y = (rng.random(len(X)) < chance).astype(int)
    assert len(rows_of(X, y).case_control().y) < 11_000
    model = Blend().fit(X, y)
    assert all(MEMBERS[name].only != "small" for name in model.members_)
    for p in model.predict_proba(X)[:, 1], model.out_of_fold_[:, 1]:
        assert p.mean() == pytest.approx(y.mean(), rel=0.05)
        assert np.abs(p - chance).mean() < 0.2 * chance.mean()


def test_a_risk_in_the_gap_between_two_nearly_equal_columns_is_found():
    rng = np.random.default_rng(0)
    X = (rng.gamma(3, size=(13_000, 1)) + rng.normal(0, 0.25, (13_000, 8))).astype(np.float32)
    chance = expit(5 * (X[:, 0] - X[:, 1]) - 6)
    y = (rng.random(3000) < chance[:3000]).astype(int)
    passed, flagged = 100 * chance[3000:], 1 - chance[3000:]

    def savings(model):
        p = model.fit(X[:3000], y).predict_proba(X[3000:])[:, 1]
        return 1 - np.where(p > 1 / 101, flagged, passed).sum() / min(passed.sum(), flagged.sum())

    assert savings(Blend()) > savings(make_pipeline(StandardScaler(), LogisticRegression()))
