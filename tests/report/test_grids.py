from leastcost.report.grids import grids


def test_right_answers_lie_on_the_diagonal_though_actions_sort_as_text(evaluation):
    rows, _, costs = grids(evaluation.model_copy(update={"classes": ["2", "10"], "actions": ["10", "2"]}))
    assert rows.header == ["Action", "2", "10"]
    assert rows.rows == [("2", "20", "9,405"), ("10", "80", "495")]
    assert costs.rows == [("2", "100", "0"), ("10", "0", "1")]


def test_a_cut_matrix_keeps_the_costliest_classes_and_loses_no_row(named):
    rows, money, costs = grids(named(list("abcdefghij"), ["accept", "refuse", "review"])[0])
    assert rows.header[1:] == [*"defghij", "3 others"]
    assert [list(map(int, row[1:])) for row in rows.rows] == [[4, 5, 6, 7, 8, 9, 10, 1 + 2 + 3]] * 3
    assert [list(map(int, row[1:])) for row in money.rows] == [[8, 10, 12, 14, 16, 18, 20, 12]] * 3
    assert costs.header[1:] == [*"defghij"]
