from leastcost.report import alerts


def test_a_long_alert_fits_pagerduty_with_whole_lines_and_its_link():
    subject, body = (
        alerts.subject("@" * 6000),
        alerts.body(["x" * 400] * 15, link := "http://127.0.0.1/run/1"),
    )
    assert len(f"{subject}\r\n{body}") <= 1024
    assert body.splitlines() == ["x" * 400, "x" * 400, "And 13 more.", link]
