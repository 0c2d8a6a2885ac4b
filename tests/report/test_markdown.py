import subprocess
import sys

from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from leastcost.report import markdown

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
MARKUP = st.text("\\`*_[]()<>|&#~$!@-+=:./1a \n\r\t", max_size=12).filter(str.strip)


def texts(document):
    """Each run of text as a Markdown parser reads it, having checked that it holds no markup but bold."""
    runs = [token.children for token in PARSER.parse(document) if token.type == "inline"]
    assert {child.type for run in runs for child in run} <= {"text", "strong_open", "strong_close"}
    return ["".join(child.content for child in run) for run in runs]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(MARKUP)
@example("<b>a</b> &amp; [b](c) ![d](e)")
@example("1. first\n# second")
@example("a\\|b")
@example("---")
def test_any_text_stays_text_in_a_paragraph_and_in_a_cell(value):
    shown = " ".join(value.split())
    assert [token.type for token in PARSER.parse(markdown.text(value))][::2] == [
        "paragraph_open",
        "paragraph_close",
    ]
    assert texts(markdown.text(value)) == [shown]
    assert texts(markdown.table([value, "b"], [["c", value]])) == [shown, "b", "c", shown]


def test_bare_addresses_are_not_left_for_a_renderer_to_link():
    assert markdown.text("s3://b www.a.test a@b.test") == r"s3\://b www\.a.test a\@b.test"


def test_labels_gives_shares_and_check_results(checks):
    document = markdown.labels(checks)
    assert "| honest | 39,600 | 99% |\n| fraud | 400 | 1% |" in document
    assert "| schema | warn | column 'hour' is new |" in document


def test_training_gives_the_verdict_the_comparison_and_the_files(evaluation):
    shown = texts(markdown.training("v2", evaluation, {"report": "/store/my_model/v2/report.html"}))
    assert shown[0] == "payments v2"
    assert "saves 7,405" in shown[1]
    assert shown[2] == "Promoted: It is no worse than v1."
    assert {"-500 (-1,300 to 200)", "skipped: out of time", "/store/my_model/v2/report.html"} <= set(shown)
    assert not {"Weights", "Relabelled rows"} & set(shown)


def test_names_stay_text_in_both_artifacts(named):
    names = ["<i>a</i>|b", "[c](../d) $e$ _f_"]
    evaluation, checks = named(names)
    assert set(names) <= set(texts(markdown.labels(checks)))
    assert set(names) <= set(texts(markdown.training("v1", evaluation, {})))


def test_many_classes_are_cut_down_and_counted(named):
    evaluation, checks = named([f"c{k}" for k in range(100)])
    for document in (markdown.labels(checks), markdown.training("v1", evaluation, {})):
        assert "| c99 |" in document
        assert "And 70 more." in document


def test_artifacts_do_not_wait_for_matplotlib():
    code = "import sys, leastcost.report.markdown; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
