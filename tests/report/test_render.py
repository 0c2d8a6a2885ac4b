import re
import subprocess
import sys
from html import unescape

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from leastcost.report.blocks import (
    ARTIFACT,
    PAGE,
    Figure,
    Fold,
    Lines,
    Note,
    Only,
    Place,
    Report,
    Section,
    Table,
)
from leastcost.report.render import html, markdown, text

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
def test_any_text_stays_text_in_markdown(value):
    shown, sentence = " ".join(value.split()), f'Class "{value}" is rare.'
    blocks = [Table([value, "b"], [["c", value]]), Lines([sentence]), Fold(value, [Place("At", f"/{value}")])]
    said = " ".join(sentence.split())
    assert texts(markdown.render(Report(value, sentence, blocks))) == [
        *(shown, said, shown, "b", "c", shown, said, shown),
        " ".join(f"At: /{value}".split()),
    ]


@pytest.mark.parametrize("value", ["<b>a</b> &amp;", "a `b` c", "{{ 1 }} {0}", "saves 5 (95% interval -1)"])
def test_any_text_stays_text_on_a_page_and_in_the_terminal(value):
    blocks = [Table([value], [[value]]), Lines([f"Column {value!r}."]), Fold(value, [Place("At", value)])]
    report = Report("", f'Class "{value}".', blocks)
    assert unescape(re.sub("<[^>]*>", "", html.render(report))).count(value) == 6
    assert text.render(report).count(value) == 6


def test_a_line_break_in_a_name_starts_no_line_in_the_terminal():
    assert (
        text.render(Report("", "", [Table(["Class", "Rows"], [["a\nb", "1"]])]))
        == "  Class  Rows\n  a b       1"
    )


def test_a_key_in_backticks_is_set_as_code():
    report = Report("", "", [Lines(["Today's `explore` isn't set."], "Warning")])
    assert "s <code>explore</code> isn" in html.render(report) and "`" not in html.render(report)
    assert "**Warning:** Today's `explore` isn't set." in markdown.render(report)


def test_bare_addresses_are_not_left_for_a_renderer_to_link():
    shown = markdown.render(Report("", "s3://b www.a.test a@b.test", []))
    assert shown.endswith(r"s3\://b www\.a.test a\@b.test")


def test_each_medium_shows_its_own_blocks_and_no_empty_section():
    blocks = [Only(PAGE, ["paged"]), Note("small"), Figure("Plot", lambda width: f"data:{width}"), None]
    report = Report(
        "Title",
        "Result.",
        [Section("a", "Seen", "Guide", blocks), Section("b", "Unseen", "", [Lines([])])],
        "s3://b/r",
    )
    assert text.render(report) == "Result.\n\nReport: s3://b/r"
    assert markdown.render(report).split("\n\n") == [
        *("# Title", "Result.", r"For the full report, download and open s3\://b/r"),
        *("## Seen", "small", "![Plot](data:700)"),
    ]
    assert all(word in html.render(report) for word in ("paged", "small", "Guide", "data:700"))
    assert "Unseen" not in html.render(report)


def test_rows_that_are_cut_are_counted_once():
    table = Table(["n"], [[str(n)] for n in range(50)], most=40, more=100)
    report = Report("", "", [Section("", "", "", [Only(ARTIFACT | PAGE, [table])])])
    assert re.findall(r"And (\d+) more", markdown.render(report) + html.render(report)) == ["120", "110"]


def test_bars_run_both_ways_from_zero():
    assert html.bars([30, -10, None]) == [(25, 75, 25), (0, 25, 25), (25, 0, 25)]
    assert html.bars([0]) == [(0, 0, 0)]


def test_reports_with_no_figure_do_not_wait_for_matplotlib():
    modules = "render.markdown", "render.text", "checks", "explanation", "models", "scoring"
    code = f"import sys, {', '.join(f'leastcost.report.{name}' for name in modules)}"
    assert (
        subprocess.run([sys.executable, "-c", f"{code}; sys.exit('matplotlib' in sys.modules)"]).returncode
        == 0
    )
