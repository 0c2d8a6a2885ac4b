from leastcost.report.bars import Bar, bars
from leastcost.report.grids import grids, relabel_grid


def figures(grid):
    return [[figure for figure, _ in row] for row in grid.cells]


def test_right_answers_lie_on_the_diagonal_though_actions_sort_as_text(evaluation):
    shown = grids(evaluation.model_copy(update={"classes": ["2", "10"], "actions": ["10", "2"]}))
    assert shown.rows.rows == shown.rows.columns == ["2", "10"]
    assert figures(shown.rows) == [[20, 9405], [80, 495]]
    assert figures(shown.mean_costs) == [[100, 0], [0, 1]]
    assert not shown.cut


def test_a_cut_matrix_keeps_the_costliest_classes_and_loses_no_row(named):
    evaluation, _ = named(list("abcdefghij"), ["accept", "refuse", "review"])
    shown = grids(evaluation)
    assert shown.cut
    assert shown.rows.columns == [*"defghij", "3 others"]
    assert figures(shown.rows) == [[4, 5, 6, 7, 8, 9, 10, 1 + 2 + 3]] * 3
    assert figures(shown.money) == [[8, 10, 12, 14, 16, 18, 20, 12]] * 3
    assert shown.mean_costs.columns == [*"defghij"]


def test_relabel_counts_are_laid_out_like_the_confusion_matrix():
    shown = relabel_grid({"no": {"decline": 30, "approve": 70}, "yes": {"decline": 5}})
    assert (shown.rows, shown.columns) == (["approve", "decline"], ["no", "yes"])
    assert figures(shown) == [[70, 0], [30, 5]]


def test_bars_run_both_ways_from_zero():
    assert bars([30, -10, None]) == [Bar(25, 75, 25), Bar(0, 25, 25), Bar(25, 0, 25)]
    assert bars([0]) == [Bar(0, 0, 0)]
