"""The examples in the manual: Python is run, YAML is loaded, and the tutorial's commands are typed."""

import json
import logging
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest
from command import started
from prefect.client.schemas.actions import WorkPoolCreate
from ruamel.yaml import YAML

from leastcost import demo
from leastcost.cli import main
from leastcost.config import load_config

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, *languages):
    found = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    return [(language, text) for language, text in found if language in languages]


def pages_with(*languages):
    chosen = [page for page in PAGES if blocks(page, *languages)]
    return pytest.mark.parametrize("page", chosen, ids=[page.name for page in chosen])


@pytest.fixture
def folder(tmp_path, monkeypatch):
    for config in (ROOT / "configs").glob("*.yaml"):
        shutil.copy(config, tmp_path)
    (tmp_path / "data").mkdir()
    demo.loans(1500).to_parquet(tmp_path / "data/loans.parquet")
    demo.loans(1500, 1, 1500).drop(columns="defaulted").to_parquet(tmp_path / "data/new_loans.parquet")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(logging.getLogger(), "handlers", [])
    return tmp_path


@pages_with("python", "console")
def test_the_examples_of_a_page_run_in_order(page, folder, prefect_ui, monkeypatch):
    names = {"__name__": "example"}
    for language, text in blocks(page, "python", "console", "yaml"):
        if language == "python":
            exec(compile(text, page.name, "exec"), names)
        elif file := re.match(r"# (\S+\.yaml)\n", text):
            (folder / file[1]).write_text(text)
        for line in re.findall(r"^\$ (leastcost .*)", text, re.MULTILINE):
            monkeypatch.setattr(sys, "argv", shlex.split(line, comments=True))
            with pytest.raises(SystemExit, check=lambda exit: exit.code == 0):
                main()


@pages_with("yaml")
def test_the_configs_of_a_page_load(page, folder):
    read = YAML(typ="safe", pure=True).load
    for _, text in blocks(page, "yaml"):
        if text.startswith("# prefect.yaml"):
            continue
        keys = read(folder / "loans.yaml") | read(text)
        (folder / "example.yaml").write_text(json.dumps(keys))
        assert load_config(folder / "example.yaml").name == keys["name"]


def test_the_prefect_yaml_deploys(folder, prefect):
    for _, text in blocks(ROOT / "docs/pipelines.md", "python", "yaml"):
        if file := re.match(r"# (\S+)\n", text):
            (folder / file[1]).write_text(text)
    prefect.create_work_pool(WorkPoolCreate(name="leastcost", type="process"))
    with started("prefect --no-prompt deploy --all", folder) as process:
        said = process.communicate(timeout=120)[0]
    assert process.returncode == 0, said
    assert prefect.read_deployment_by_name("all-countries/nightly").parameters == {"countries": ["de", "fr"]}
    assert (
        "input"
        in prefect.read_deployment_by_name("leastcost-score/loans").parameter_openapi_schema["properties"]
    )


def test_links_between_pages_lead_somewhere():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
        return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]

    broken = []
    for page in PAGES:
        for file, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", page.read_text()):
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append((page.name, file, anchor))
    assert broken == []
