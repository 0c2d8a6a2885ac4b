"""A config cannot run code, leave the store, leak credentials or exhaust the machine."""

import json
import subprocess
import sys
import traceback

import pytest

from leastcost import ConfigError
from leastcost.config import load_config

CAPPED = """
import json, resource, sys
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
if sys.platform == "linux":
    resource.setrlimit(resource.RLIMIT_DATA, (2**29, 2**29))
from leastcost import ConfigError
from leastcost.config import load_config
for path in sys.argv[1:]:
    try:
        print(json.dumps(load_config(path).name))
    except ConfigError as error:
        print(json.dumps(str(error)))
"""
START = "name: a\ndata: {path: a, label: b}\n"


def formula(text):
    return f"{START}costs: {{a: {{no: 0, yes: '{text}'}}, b: {{no: 1, yes: 0}}}}"


def doubling(template):
    return "k0: &k0 {a: 1}\n" + "".join(f"k{n + 1}: &k{n + 1} {template.format(n)}\n" for n in range(28))


MANY = ", ".join(f"c{number}: 1" for number in range(1001))
EXCESSES = {
    "a large file": ("#" * 1_000_001, "limit of 1 MB"),
    "many values": ("- a\n" * 240_000, "more than 100,000 keys and values"),
    "aliases of aliases": (doubling("[*k{0}, *k{0}]"), "aliases expanded"),
    "merges of merges": (doubling("{{<<: [*k{0}, *k{0}]}}"), "aliases expanded"),
    "aliases of long text": (f"a: &a {'x' * 10_000}\nb: [{'*a, ' * 200}]", "aliases expanded"),
    "an alias of itself": ("a: &a [*a]", "refers to itself"),
    "some nesting": ("a: " + "[" * 40 + "]" * 40, "nested more than 32"),
    "deep nesting": ("a: " + "[" * 600, "nested more than 32"),
    "many classes": (f"{START}costs: {{a: &a {{{MANY}}}, b: *a}}", "from 2 to 1,000 classes"),
    "a long formula": (formula("x" * 2001), "limit is 2,000"),
    "a deep formula": (formula("-" * 51 + "x"), "nested more than 50"),
    "a long sum": (formula("+".join("x" * 1000)), "nested more than 50"),
    "many signs": (formula("-" * 1999 + "x"), "nested more than 50"),
    "many brackets": (formula("(" * 999 + "x" + ")" * 999), "nested more than 50"),
    "a huge power": (formula("9 ** 9 ** 9 ** 9"), "huge power"),
    "a huge number": (formula("x * " + "9" * 1900), "not a finite number"),
}


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    """What one process, capped in memory and time, says to each excess."""
    folder = tmp_path_factory.mktemp("excesses")
    for name, (text, _) in EXCESSES.items():
        (folder / name).write_text(text)
    command = [sys.executable, "-c", CAPPED, *EXCESSES]
    run = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120)
    assert run.returncode == 0, run.stderr
    return dict(zip(EXCESSES, map(json.loads, run.stdout.splitlines()), strict=True))


@pytest.mark.parametrize("excess", EXCESSES)
def test_an_excess_is_refused_within_the_caps(answers, excess):
    assert EXCESSES[excess][1] in answers[excess]


@pytest.mark.parametrize("name", ["../out", "..", "a/b", "a\\b", ".hidden", '"a\\nb"', "x" * 201])
def test_a_name_cannot_leave_its_folder_in_the_store(refusal, name):
    assert "becomes a folder in the store" in refusal(f"name: {name}")


def test_markup_in_names_stays_text(load):
    config = load("name: <b>$HOME\ncosts: {../a: {'{{x}}': 0, $y: 1}, '<i>': {'{{x}}': 1, $y: 0}}")
    assert config.name == "<b>$HOME"
    assert (config.cost_table().actions, config.cost_table().classes) == (("../a", "<i>"), ("$y", "{{x}}"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed: !!python/object/apply:os.mkdir [MADE]", "tags are not allowed"),
        ("learner: {class: os.mkdir, params: {path: MADE}}", "not a public class"),
        ("learner: {class: sklearn_other.Thing}", "not a public class"),
        ("learner: {class: sklearn.svm._classes.SVC}", "not a public class"),
        ("learner: {class: sklearn.svm.SVC, params: {C: [{class: pathlib.Path}]}}", "not a public class"),
        ("costs: {a: {no: 0, yes: \"open('MADE', 'w')\"}, b: {no: 1, yes: 0}}", "unknown function 'open'"),
    ],
)
def test_a_config_cannot_run_code(refusal, tmp_path, text, message):
    assert message in refusal(text.replace("MADE", str(tmp_path / "made")))
    assert not (tmp_path / "made").exists()


URI = "s3://key:" + "hunter2@bucket/a"


@pytest.mark.parametrize(
    "text", ["data: {}", "store: {}: x", "store: [{}]", "strategy: {}", "seed: {}", "{}: 1", "store: '{}"]
)
def test_credentials_stay_out_of_errors(load, text):
    with pytest.raises(ConfigError) as caught:
        load(text.format(URI))
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))


def test_credentials_stay_out_of_a_printed_config(load):
    text = "data: {path: U, label: a}\nstore: U\nscore: {input: U/b, output: U/c}\nmonitor: {labels: U}"
    config = load(text.replace("U", URI))
    assert config.store == URI
    assert "hunter2" not in repr(config)


def test_a_config_is_never_fetched():
    with pytest.raises(ConfigError, match="must be a local file"):
        load_config(URI)
