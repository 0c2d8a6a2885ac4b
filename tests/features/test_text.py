import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from leastcost import AutoCostClassifier
from leastcost.features import text
from leastcost.features.matrix import Features
from leastcost.store.plain import from_files, to_files

pytestmark = pytest.mark.filterwarnings("error")
LATIN = [
    first + second for first in ("ka", "lo", "mi", "nu", "pe") for second in ("bar", "dos", "fin", "gut")
]
SCRIPTS = {
    "latin": (LATIN, " ", "stolen"),
    "greek": ([chr(0x3B1 + at) * 2 + "ος" for at in range(17)], " ", "κλοπή"),
    "chinese": ([chr(0x4E00 + at) for at in range(30)], "", "盗窃"),
}


def notes(rows, seed=0, script="latin"):
    """One word makes the second class likely."""
    (words, space, telling), random = SCRIPTS[script], np.random.default_rng(seed)
    told = random.random(rows) < 0.2
    texts = [
        space.join([*random.choice(words, 4), *[telling] * int(each), *random.choice(words, 3)])
        for each in told
    ]
    return pd.DataFrame({"note": texts, "x": random.random(rows)}), (
        random.random(rows) < 0.03 + 0.9 * told
    ) * 1


@pytest.fixture(scope="module")
def features():
    return Features.fit(*notes(600))


@pytest.mark.parametrize("script", SCRIPTS)
def test_words_tell_the_class_in_any_script(script):
    frame, y = notes(600, 1, script)
    features = Features.fit(*notes(600, 0, script))
    assert features.kinds["note"] == "text" and roc_auc_score(y, features.transform(frame)[:, 0]) > 0.88


@pytest.mark.parametrize("learner", ["blend", "boosting", "logistic"])
def test_it_is_a_feature_by_default(learner):
    model = AutoCostClassifier(learner=learner, candidates=["plain"]).fit(*notes(300))
    assert model.score(*notes(1000, 1)) > 0.93


def test_training_rows_score_no_better_than_new_ones(features):
    seen, new = (
        roc_auc_score(y, features.transform(frame)[:, 0]) for frame, y in (notes(600), notes(600, 1))
    )
    assert seen < new + 0.04


def test_a_score_depends_on_the_text_alone_and_survives_the_store(features):
    frame = pd.DataFrame({"note": ["kabar stolen", " KABAR,\nＳtolen.", None, "", "x" * 100_000], "x": 0.5})  # noqa: RUF001
    X = Features.load(from_files(*to_files(features.dump()).values())).transform(frame)
    np.testing.assert_array_equal(X, np.vstack([features.transform(frame[at : at + 1]) for at in range(5)]))
    assert (X[0] == X[1]).all() and np.isnan(X[2:4, :2]).all() and np.isfinite(X[4]).all()


def test_the_store_gets_a_bounded_number_of_hashes_and_no_words(monkeypatch):
    monkeypatch.setattr(text, "MOST_NGRAMS", 200)
    stored = to_files((features := Features.fit(*notes(600))).dump())
    assert len(features.encoders["note"].hashes) == 200 and b"stolen" not in stored["model.json"]


@pytest.mark.parametrize("spell", ["{:032x}", "Order {} of 2026", "Customer number {}", "TX-{:06}"])
def test_an_id_costs_nothing_even_if_it_counts_through_sorted_labels(spell):
    frame = pd.DataFrame({"ref": [spell.format(at) for at in range(400)], "x": np.arange(400) % 7})
    assert Features.fit(frame, np.arange(400) // 300).columns == ("x",)


def test_words_that_say_nothing_are_left_out_or_stay_a_category():
    frame, y = notes(600)
    frame["again"] = np.where(frame["x"] < 0.5, "the usual", frame["note"])
    features = Features.fit(frame, y[::-1])
    assert features.kinds == {"again": "category", "x": "number"} and "say nothing" in features.notes[0]


def test_each_of_several_classes_gets_a_score():
    frame, y = notes(900)
    y = np.where(frame["note"].str.contains("kabar") & (y == 0), 2, y)
    X = Features.fit(frame, y).transform(frame)
    assert min(max(roc_auc_score(y == code, X[:, j]) for j in (0, 1)) for code in (1, 2)) > 0.88
