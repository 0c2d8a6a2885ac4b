"""Configs as people type and save them."""

import contextlib
from importlib.resources import files

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from leastcost import ConfigError, DataError
from leastcost.config import Config, load_config
from leastcost.config.template import draft

EXAMPLE = (files("leastcost.configs") / "operations.yaml").read_text(encoding="utf-8")


def seeded(examples):
    reused = [HealthCheck.function_scoped_fixture]
    return settings(
        derandomize=True, deadline=None, database=None, max_examples=examples, suppress_health_check=reused
    )


def priced(cost):
    return f"costs:\n  a:\n    no: 0\n    yes: {cost}\n  b: {{no: 1, yes: 0}}"


def test_four_keys_are_enough_and_paths_start_at_the_config(load, tmp_path):
    config = load()
    assert (config.strategy, config.learner, config.promote, config.seed) == ("auto", "blend", "not_worse", 0)
    assert (config.data.path, config.store) == (str(tmp_path / "loans.parquet"), str(tmp_path / "store"))


def test_names_stay_as_typed(load):
    config = load("name: 007\ndata: {path: 2026, label: no, id: 1e3, exclude: [on, 1.50, 2026-01-01]}")
    assert (config.name, config.data.label, config.data.id) == ("007", "no", "1e3")
    assert config.data.exclude == ("on", "1.50", "2026-01-01")
    assert config.cost_table().classes == ("no", "yes")


@pytest.mark.parametrize(
    ("keys", "classes"),
    [(("0.0", "+1"), ("0", "1")), (("False", "TRUE"), ("false", "true")), (("01", "'True'"), ("01", "True"))],
)
def test_class_keys_are_named_like_labels(load, keys, classes):
    row = f"{{{keys[0]}: 0, {keys[1]}: 1}}"
    assert load(f"costs: {{a: {row}, b: {row}}}").cost_table().classes == classes


def test_classes_may_be_listed_in_any_order(load):
    written = load("costs: {good: {good: 0, bad: 5}, bad: {good: 1, bad: 0}}").cost_table()
    assert written.resolve(written.classes, [1, 1]).array().tolist() == [[[0, 1], [5, 0]]]


@pytest.mark.parametrize("typed", ["1000", "1e3", "1E+3", "1_000", "1000.0", "'1000'", "+1000", "01000"])
def test_a_number_may_be_typed_in_many_ways(load, typed):
    config = load(f"seed: {typed}\nconstants: {{k: {typed}}}\n{priced(typed)}")
    assert config.seed == config.constants["k"] == config.costs["a"]["yes"] == 1000


@pytest.mark.parametrize("typed", ["1,000", "1 000", "1'000", "0,5"])
@pytest.mark.parametrize("text", ["seed: {}", "constants:\n  k: {}", "capacity:\n  decline: {}", None])
def test_a_number_with_separators_is_refused(refusal, text, typed):
    assert "no commas" in refusal(text.format(typed) if text else priced(typed))


@pytest.mark.parametrize("cost", ["1,000", "max(a, b)"])
def test_a_comma_inside_braces_is_explained(refusal, cost):
    assert "a comma ends the value" in refusal(f"costs: {{a: {{no: 0, yes: {cost}}}, b: {{no: 1, yes: 0}}}}")


def test_a_percentage_is_a_share_but_never_a_cost_or_a_count(load, refusal):
    config = load("holdout: 5%\nconstants: {k: 7.5 %}\ncapacity: {decline: 2%}")
    assert (config.holdout, config.constants, config.capacity) == (0.05, {"k": 0.075}, {"decline": "2%"})
    assert "line 4: costs.a.yes: '5%'" in refusal(priced("5%"))
    assert "not a percentage" in refusal("seed: 5%")


@pytest.mark.parametrize("cost", ["1e999", ".inf", ".nan", "9" * 400])
def test_a_cost_must_be_finite(refusal, cost):
    message = refusal(priced(cost))
    assert "line 4: costs.a.yes: " in message
    assert "finite" in message


@pytest.mark.parametrize(
    ("typed", "size"), [("500MB", 5e8), ("1.5 gb", 1.5e9), ("2GiB", 2**31), ("1e9", 1e9)]
)
def test_sizes_take_units(load, typed, size):
    assert load(f"memory: {typed}").memory == size


def test_switches_take_yes_and_no_and_an_empty_value_is_the_default(load):
    config = load("metacost: {p: no, q: yes, fast: off}\nlearner:\nselect: none")
    assert (config.metacost.p, config.metacost.q, config.metacost.fast) == (False, True, False)
    assert (config.learner, config.select) == ("blend", None)


def test_parameters_for_a_library_keep_their_yaml_types(load):
    params = "{C: 1e3, max_iter: 1_000, dual: false, class_weight: null, loss: hinge}"
    learner = load(f"learner: {{class: sklearn.svm.LinearSVC, params: {params}}}").learner
    assert learner.params == {
        "C": 1e3,
        "max_iter": 1000,
        "dual": False,
        "class_weight": None,
        "loss": "hinge",
    }


def test_anchors_and_merges_are_expanded(load):
    costs = load("costs:\n  a: &a {no: 1, yes: 2}\n  b: {<<: *a, yes: 3}").costs
    assert costs == {"a": {"no": 1, "yes": 2}, "b": {"no": 1, "yes": 3}}


@pytest.mark.parametrize(
    "saved",
    ["\ufeff" + EXAMPLE, EXAMPLE.replace("\n", "\r\n"), EXAMPLE.rstrip(), f"---\n{EXAMPLE}...\n"],
    ids=["byte-order mark", "Windows line ends", "no last line end", "document markers"],
)
def test_how_a_file_was_saved_changes_nothing(load, tmp_path, saved):
    (tmp_path / "saved.yaml").write_bytes(saved.encode())
    assert load_config(tmp_path / "saved.yaml") == load(EXAMPLE)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"name: a\ndata:\n\tpath: b\n", "line 3: .*has a tab"),
        (b"name: a\ndata: caf\xe9\n", "line 2: .*Save it as UTF-8"),
        (EXAMPLE.encode("utf-16"), "Save it as UTF-8"),
        ("name:\u00a0a\n\ndata: b".encode(), "line 1: .*no-break space"),
        (b"data: {path: ${DATA}/a, label: b}", "quote a value that names a variable"),
        (b"costs: {a:1}", "a space after each colon"),
        (b"", "at least name, data and costs"),
        (b"name: a", "data: This key is required"),
        (None, "Cannot read the config: No such file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_gets_its_cause(tmp_path, content, message):
    if content is not None:
        (tmp_path / "saved.yaml").write_bytes(content)
    with pytest.raises(ConfigError, match=f"(?s)saved.yaml.*{message}"):
        load_config(tmp_path / "saved.yaml")


def test_overrides_are_merged_at_every_depth(load):
    config = load("constants: {a: 1, b: 2}", {"constants": {"b": 3}, "data": {"id": "key"}})
    assert (config.constants, config.data.label, config.data.id) == ({"a": 1, "b": 3}, "bad", "key")


def test_the_error_for_a_bad_override_says_that_it_was_overridden(refusal):
    assert "strategy (overridden for this run)" in refusal("strategy: plain", {"strategy": "best"})
    assert "Did you mean 'share'" in refusal("constants: {share: 1}", {"constants": {"shares": 2}})


def test_a_run_with_another_strategy_leaves_the_weights_behind(load):
    assert load("strategy: weights\nweights: balanced", {"strategy": "plain"}).weights == "costs"


def test_a_config_survives_its_own_dump(load):
    config = load("learner: {class: sklearn.svm.SVC, params: {C: 2}}\nweights: {no: 1, yes: 2}")
    assert Config.model_validate_json(config.model_dump_json()) == config


AWKWARD = ["no", "null", "True", "a: b", "#", "'", '"\\', " x", "<<", "*", "-1", "+1", "é\n", "~", "1e3"]


@pytest.mark.parametrize("name", AWKWARD)
def test_a_drafted_config_reads_back_any_name(load, name):
    config = load(draft("../a", "rows.parquet", name, {name: 90, "other": 10}, None, [name]))
    assert (config.data.label, config.data.exclude) == (name, (name,))
    assert config.costs == {name: {name: 0, "other": 5}, "other": {name: 0.556, "other": 0}}


def test_a_draft_needs_two_classes():
    with pytest.raises(DataError, match="at least two classes"):
        draft("a", "rows.parquet", "label", {"x": 9}, None, [])


KEYS = [*Config.model_fields, "path", "label", "class", "params", "column", "cron", "timezone", "no", "<<"]
SCALARS = [
    "",
    "no",
    "1",
    "-1",
    "1e999",
    "5%",
    "x",
    "1e999GB",
    "balanced",
    "!!int x",
    '"\\ud800"',
    '"\\0"',
    "*a",
]
VALUES = st.recursive(
    st.sampled_from([*SCALARS, "sklearn.svm.SVC", "&a {}", "9" * 5000, "~x", "s3://a"]),
    lambda inner: (
        st.lists(inner, max_size=2).map(lambda items: f"[{', '.join(items)}]")
        | st.dictionaries(st.sampled_from(KEYS), inner, max_size=2).map(
            lambda pairs: "{" + ", ".join(f"{key}: {value}" for key, value in pairs.items()) + "}"
        )
    ),
    max_leaves=4,
)
DAMAGED = st.tuples(st.integers(0, len(EXAMPLE)), st.text(":{}[],&*!|>'\"%#?-\t\n\r\\ \0x1", max_size=3)).map(
    lambda damage: EXAMPLE[: damage[0]] + damage[1] + EXAMPLE[damage[0] + 2 :]
)


@seeded(250)
@pytest.mark.filterwarnings("error")
@given(st.tuples(st.sampled_from(KEYS), VALUES).map(": ".join) | DAMAGED)
def test_any_text_is_a_config_or_a_config_error(load, text):
    with contextlib.suppress(ConfigError):
        config = load(text)
        assert Config.model_validate_json(config.model_dump_json()) == config
