"""Columns of very many values, pairs of them, and values that training never met."""

import numpy as np
import pandas as pd
import pytest
from samples import dataset
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, TargetEncoder

from leastcost import AutoCostClassifier
from leastcost.learners.blend import pairs
from leastcost.learners.blend.learner import Blend
from leastcost.learners.blend.pairs import Pairs
from leastcost.learners.folds import make_folds
from leastcost.learners.predictor import Predictor
from leastcost.store import plain
from leastcost.training.plan import Plan
from leastcost.training.selection import build

pytestmark = pytest.mark.slow

COSTS = [[0, 15], [1, 0]]


def merchants_and_devices(rows, seed, together):
    """Codes of two columns and one of noise; labels that follow their combination, or each one apart."""
    random, fixed = np.random.default_rng(seed), np.random.default_rng(9)
    X = random.integers(40, size=(rows, 3))
    effects = fixed.normal(0, 2, (40, 40)) if together else fixed.normal(size=(40, 1)) + fixed.normal(size=40)
    return X.astype(np.float32), (random.random(rows) < expit(effects[X[:, 0], X[:, 1]] - 1)).astype(int)


def test_a_risk_in_a_text_column_of_thousands_of_values_saves_what_a_target_encoder_does():
    random = np.random.default_rng(0)
    merchant = random.integers(2000, size=40_000)
    chance = np.where(random.random(2000) < 0.1, 0.4, 0.01)[merchant]
    frame, y = pd.DataFrame({"merchant": merchant.astype(str)}), random.random(20_000) < chance[:20_000]
    passed, flagged = 15 * chance[20_000:], 1 - chance[20_000:]

    def savings(model):
        p = model.fit(frame[:20_000], y).predict_proba(frame[20_000:])[:, 1]
        return 1 - np.where(p > 1 / 16, flagged, passed).sum() / min(passed.sum(), flagged.sum())

    encoder = TargetEncoder(cv=KFold(shuffle=True, random_state=0))
    peer = savings(make_pipeline(encoder, StandardScaler(), LogisticRegression()))
    assert savings(AutoCostClassifier(COSTS, candidates=["plain"])) >= max(peer - 0.005, 0.555)


@pytest.mark.parametrize(("together", "expected"), [(True, [{0, 1}]), (False, [])])
def test_a_pair_is_kept_only_if_it_tells_more_than_its_columns_apart(together, expected):
    X, y = merchants_and_devices(6000, 0, together)
    found = Pairs.fit(X, y, (40,) * 3, make_folds(y))
    assert [{pair.first, pair.second} for pair in found.pairs] == expected


def test_evidence_for_a_pair_of_noise_columns_has_a_spread_of_one_standard_error():
    found = []
    for seed in range(300):
        random = np.random.default_rng(seed)
        X, y = random.integers(4, size=(300, 2)).astype(np.float32), random.integers(2, size=300)
        found += [*Pairs([pairs.Pair.fit(X, 0, 1, 5)])._evidence(X, y, (4, 4), np.arange(300) % 5)]
    assert np.std(found) == pytest.approx(1, abs=0.12)


def test_a_pair_keeps_a_bounded_number_of_combinations(monkeypatch):
    monkeypatch.setattr(pairs, "MOST_COMBINATIONS", 2)
    X = np.repeat(np.float32([[0, 0], [1, np.nan], [2, 1]]), [2, 3, 1], axis=0)
    new = np.float32([[1, np.nan], [0, 0], [2, 1], [2, 2]])
    assert pairs.Pair.fit(X, 0, 1, base=4).transform(new).tolist() == [0, 1, 2, 2]


def test_a_blend_with_pairs_is_honest_out_of_fold_and_decides_the_same_once_stored():
    (X, y), (new, truth) = (merchants_and_devices(6000, seed, together=True) for seed in (0, 1))
    model = Blend((40,) * 3).fit(X, y)
    p = model.predict_proba(new)
    assert "sparse linear" in model.members_ and roc_auc_score(truth, p[:, 1]) > 0.72
    assert log_loss(y, model.out_of_fold_) > log_loss(truth, p) - 0.01
    files = plain.to_files(model.dump())
    assert np.array_equal(
        Blend.load(plain.from_files(files[plain.TREE], files[plain.ARRAYS])).predict_proba(new), p
    )


@pytest.mark.parametrize("learner", ["boosting", "blend", "tree", "forest", "logistic"])
def test_a_category_that_training_never_met_gets_the_base_rate(learner):
    random = np.random.default_rng(0)
    channel = random.choice(["web", "shop", "app", "phone"], 3000, p=[0.5, 0.3, 0.15, 0.05])
    y = random.random(3000) < np.where(channel == "phone", 0.7, 0.03)
    model = build(dataset(pd.DataFrame({"channel": channel}), y), Plan(learner=learner)).model
    X = model.features.transform(pd.DataFrame({"channel": ["kiosk", "phone"]}))
    unknown, risky = Predictor.load(model.predictor.dump()).probabilities(X)[:, 1]
    assert (unknown, risky) == (pytest.approx(y.mean(), abs=0.01), pytest.approx(0.7, abs=0.1))
