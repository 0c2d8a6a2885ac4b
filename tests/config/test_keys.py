"""Keys that are unknown, repeated, out of range or at odds with each other."""

import pytest


def test_an_unknown_key_is_named_with_its_file_line_and_nearest_spelling(refusal, tmp_path):
    assert refusal("metacost:\n  p: true\n  n_estimator: 5") == (
        f"{tmp_path / 'model.yaml'}, line 3: metacost.n_estimator: Unknown key. Did you mean 'n_estimators'?"
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed: 1\nseed: 2", "line 2: seed: This key is repeated from line 1"),
        ("priors: {1: 0.5, 1.0: 0.5}", "The class '1' is given twice"),
        ("priors: {true: 0.5, True: 0.5}", "priors.true: This key is repeated"),
        ("Seed: 1", "Did you mean 'seed'?"),
        ("xyzzy: 1", "The keys here are 'name', 'data'"),
        ("strategy: metacosts", "Did you mean 'metacost'?"),
        ("learner: xgboost", "Expected 'blend', 'boosting'"),
        ("data: loans.parquet", "data: Expected `key: value` pairs"),
        ("data: {path: a, label: b, exclude: notes}", "Expected a list, such as [a, b]"),
        ("seed: 1.5", "Expected a whole number"),
        ("holdout: 25", "less than 1"),
        ("memory: 4", "That is 4 bytes"),
        ("metacost: {n_estimators: 0}", "greater than or equal to 1"),
        ("costs: {a: {no: 0, yes: }, b: {no: 1, yes: 0}}", "For no cost, write 0"),
        ("costs: {a: {no: 0, yes: 1}, b: {no: 1}}", "'b' has no cost for the class 'yes'"),
        ("costs: [[0, 1], [1, 0]]", "costs: Expected `key: value` pairs"),
        ("schedule: {cron: 0 0 31 2 *}", "never start"),
        ("schedule: {cron: daily}", "five parts"),
        ("schedule: {cron: 0 24 * * *}", "'24' is not a valid hour"),
        ("schedule: {cron: '@daily', timezone: Europe/Pari}", "Did you mean 'Europe/Paris'?"),
        ("notify: risk", "line 1: notify: Expected a Prefect block as type/name"),
        ("notify: slack-webhook/Risk Team", "lower-case letters, digits and dashes"),
        ("notify: [slack-webhook/risk]", "such as slack-webhook/risk"),
        ("auto: {candidates: [plain, plain]}", "each only once"),
        ("checks: {severity: {shema: fail}}", "Did you mean 'schema'?"),
        ("learner: {class: sklearn.svm.SVC, params: {C: .nan}}", "finite"),
    ],
)
def test_a_bad_key_or_value_gets_its_cause(refusal, text, message):
    assert message in refusal(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("strategy: plain\nweights: balanced", "uses no weights"),
        ("weights: {no: 1, Yes: 5}", "weights.Yes: The costs have no such class"),
        ("weights: {no: 0, yes: 0}", "a weight above 0"),
        ("weights: {column: bad}", "That column is the label"),
        ("priors: {no: 0.9, yes: 0.2}", "add up to 1.1"),
        ("capacity: {declined: 5}", "Did you mean 'decline'?"),
        ("capacity: {decline: 5, approve: 5}", "Every action is limited"),
        ("capacity: {decline: 5}\nstrategy: metacost", "needs probabilities"),
        ("capacity: {decline: 5}\ndecide: predict", "needs probabilities"),
        ("costs: {a: {no: 0, yes: 2 * bad}, b: {no: 1, yes: 0}}", "reads the label"),
        ("data: {path: a, label: b, id: b}", "cannot also be the id"),
        ("score: {input: new, output: new/decided}", "would be scored again"),
        ("dask: {address: somewhere, workers: 2}", "either `address` or `workers`"),
    ],
)
def test_keys_that_contradict_each_other_are_refused(refusal, text, message):
    assert message in refusal(text)
