import httpx
import pytest
from lender import Lender
from prefect_server import free_port

from leastcost.cli.page_server import serving_pages
from leastcost.runs.pages import link


@pytest.fixture
def served(tmp_path):
    (lender := Lender(tmp_path)).train(name="my loans")
    config, page = lender.configure(name="my loans"), tmp_path / "store/my loans/versions/v1/report.html"
    page.write_text("<h1>Report</h1>")
    with serving_pages([config], "", free_port()):
        yield link(config, str(page)), page
    assert link(config, str(page)) == ""


def test_a_report_is_served_and_cannot_be_changed(served):
    address, _ = served
    assert address.startswith("http://127.0.0.1:") and httpx.get(address).text == "<h1>Report</h1>"
    assert httpx.put(address, content="x").is_error and httpx.delete(address).is_error


def test_nothing_else_of_the_store_is_served(served):
    address, page = served
    for other in (
        "manifest.json",
        "reference.json",
        "",
        "%2e%2e/v1/report.html",
        "report.html/%2e%2e/model.json",
    ):
        assert httpx.get(address.replace("report.html", other)).status_code == 404
    assert httpx.get(address, headers={"Host": "example.com"}).status_code == 404
    page.unlink()
    page.symlink_to("manifest.json")
    assert httpx.get(address).status_code == 404
