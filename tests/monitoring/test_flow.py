import shutil
from pathlib import Path

import pytest
from lender import loans
from playwright.sync_api import expect, sync_playwright
from prefect.artifacts import Artifact

from leastcost.flows import monitor


def test_the_prefect_ui_shows_the_money_the_trend_and_where_the_page_is(watcher, prefect_ui):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    frames = [loans(500, seed, first_id=1000 * seed) for seed in (1, 2, 3)]
    for number, frame in enumerate(frames):
        watcher.decide(frame, str(number))
    result = monitor(str(watcher.path), watcher / "out", watcher / "in")
    assert f"{result.realised_cost:,.0f}" in Path(result.report).read_text()

    artifact = Artifact.get("loans-monitoring")

    with sync_playwright() as playwright:
        flags = [
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            "--disable-background-networking",
        ]
        page = playwright.chromium.launch(executable_path=chromium, args=flags).new_page()
        page.goto(f"{prefect_ui}/v2/artifacts/artifact/{artifact.id}")
        shown = page.get_by_test_id("markdown-display")
        expect(shown).to_contain_text("on 1,500 labelled rows, the model saves", timeout=60_000)
        expect(shown).to_contain_text(result.report)
        expect(shown.get_by_alt_text("Money saved so far")).not_to_have_js_property("naturalWidth", 0)
