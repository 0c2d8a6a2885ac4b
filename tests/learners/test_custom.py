"""A user's own class: built from a config, and stored without pickle."""

import subprocess

import numpy as np
import pytest
import skops.io
import xgboost.sklearn
from lender import Lender, loans
from sklearn.preprocessing import FunctionTransformer

from leastcost import ConfigError, StoreError, load_model
from leastcost.config import LearnerClass
from leastcost.learners import custom
from leastcost.learners.cross_fitting import class_scores
from leastcost.learners.registry import dump_learner, load_learner, make_learner
from leastcost.learners.weighted_fit import fit_classifier
from leastcost.store import plain


def spec(name, **params):
    return {"class": name, "params": params}


def build(spec):
    return make_learner(LearnerClass.model_validate(spec), (), seed=0, n_jobs=1)


LOGISTIC = spec("sklearn.linear_model.LogisticRegression")
PIPELINE = spec(
    "sklearn.pipeline.Pipeline",
    steps=[
        ["scale", spec("sklearn.preprocessing.MinMaxScaler", feature_range=[-1, 1])],
        [
            "rank",
            spec("sklearn.preprocessing.QuantileTransformer", n_quantiles=9, output_distribution="normal"),
        ],
        ["select", spec("sklearn.feature_selection.SelectKBest", k=2)],
        ["last", LOGISTIC],
    ],
)
SPECS = [
    spec("sklearn.ensemble.AdaBoostClassifier", n_estimators=2),
    spec("sklearn.ensemble.RandomForestClassifier", n_estimators=2),
    spec("sklearn.ensemble.ExtraTreesClassifier", n_estimators=2),
    spec("sklearn.ensemble.GradientBoostingClassifier", n_estimators=2),
    spec("sklearn.ensemble.HistGradientBoostingClassifier", max_iter=2),
    spec("sklearn.ensemble.VotingClassifier", estimators=[["a", LOGISTIC]]),
    spec("sklearn.linear_model.SGDClassifier"),
    spec("sklearn.linear_model.RidgeClassifier"),
    spec("sklearn.svm.LinearSVC"),
    spec("sklearn.svm.SVC"),
    spec("sklearn.naive_bayes.GaussianNB"),
    spec("sklearn.neighbors.KNeighborsClassifier"),
    spec("sklearn.discriminant_analysis.LinearDiscriminantAnalysis"),
    spec("sklearn.discriminant_analysis.QuadraticDiscriminantAnalysis"),
    spec("sklearn.neural_network.MLPClassifier", hidden_layer_sizes=[3], tol=1, n_iter_no_change=1),
    spec("sklearn.calibration.CalibratedClassifierCV", estimator=PIPELINE, cv=2),
    spec("sklearn.model_selection.GridSearchCV", estimator=LOGISTIC, param_grid={"C": [1, 2]}, cv=2),
    spec("sklearn.model_selection.GridSearchCV", estimator=PIPELINE, param_grid={"last": [LOGISTIC]}, cv=2),
    spec("xgboost.XGBClassifier", n_estimators=2, n_jobs=1),
]


@pytest.mark.parametrize("spec", SPECS, ids=lambda spec: spec["class"])
def test_a_weighted_learner_answers_the_same_after_storing(spec, skewed):
    X, y = skewed
    model, _ = fit_classifier(build(spec), X, y, np.where(y, 3.0, 1.0))
    files = plain.to_files(dump_learner(model))
    loaded = load_learner(plain.from_files(files[plain.TREE], files[plain.ARRAYS]))
    assert np.array_equal(class_scores(loaded, X, np.arange(2)), class_scores(model, X, np.arange(2)))


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (spec("sklearn.svm.LinearSvc"), "Did you mean 'LinearSVC'"),
        (spec("sklearn.smv.SVC"), "cannot be imported"),
        (spec("sklearn.utils.Bunch"), "no estimator named 'Bunch'"),
        (spec("sklearn.svm.SVR"), "is not a classifier"),
        (spec("sklearn.svm.SVC", c=1), "do not fit sklearn.svm.SVC"),
        (spec("sklearn.svm.SVC", class_weight={"yes": 2}), "Use `strategy: weights`"),
        (spec("sklearn.pipeline.Pipeline", steps=[["a", LOGISTIC]], memory="cache"), "reaches files"),
        (
            spec("sklearn.model_selection.GridSearchCV", estimator=PIPELINE, param_grid={"memory": ["a"]}),
            "files",
        ),
        (
            spec(
                "sklearn.model_selection.GridSearchCV", estimator=PIPELINE, param_grid=[{"a__memory": ["a"]}]
            ),
            "reaches files",
        ),
    ],
)
def test_a_class_that_cannot_serve_is_refused(spec, message):
    with pytest.raises(ConfigError, match=message):
        build(spec)


def test_another_release_of_scikit_learn_is_refused_with_the_one_to_install():
    with pytest.raises(StoreError, match=r"pip install .scikit-learn==0\.24"):
        custom.load({**custom.dump(build(LOGISTIC)), "scikit-learn": "0.24"})


def test_a_type_from_outside_the_allowed_packages_is_neither_stored_nor_loaded():
    stranger = FunctionTransformer(subprocess.run)
    with pytest.raises(ConfigError, match=r"'subprocess\.run', which cannot be stored safely"):
        custom.dump(stranger)
    with pytest.raises(StoreError, match=r"'subprocess\.run', which leastcost never stores"):
        custom.load({**custom.dump(build(LOGISTIC)), "skops": skops.io.dumps(stranger)})


def test_catboost_trains_quietly_and_is_stored(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    lender = Lender(tmp_path)
    lender.train(learner={"class": "catboost.CatBoostClassifier", "params": {"iterations": 20, "verbose": 5}})
    decided = load_model(lender.path).decide(loans(2).assign(debt=[-2.0, 2.0]))
    assert decided["p_yes"].diff()[1] > 0.3
    assert (
        sorted(path.name for path in tmp_path.iterdir()) == ["loans.yaml", "store"]
        and not capfd.readouterr().out
    )


def test_a_class_that_its_module_exports_on_first_use_is_found(monkeypatch):
    monkeypatch.delitem(vars(xgboost), "XGBClassifier", raising=False)
    monkeypatch.setattr(xgboost, "__getattr__", lambda name: getattr(xgboost.sklearn, name), raising=False)
    assert type(custom.build(LearnerClass(**spec("xgboost.XGBClassifier")))).__name__ == "XGBClassifier"
