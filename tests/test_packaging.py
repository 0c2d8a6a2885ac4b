import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pandas as pd
import pytest

ROOT = Path(__file__).parents[1]
HOMES = {
    "src/leastcost": "leastcost",
    **{name: f"leastcost/{name}" for name in ("flows", "tasks", "configs")},
}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    copy = tmp_path_factory.mktemp("source")
    for folder in HOMES:
        shutil.copytree(ROOT / folder, copy / folder, ignore=shutil.ignore_patterns("__pycache__", ".*"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, copy)
    expected = {
        f"{package}/{file.relative_to(copy / folder)}"
        for folder, package in HOMES.items()
        for file in (copy / folder).rglob("*.*")
    }
    build = "from setuptools import build_meta; build_meta.build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=copy, check=True, capture_output=True)
    return zipfile.ZipFile(next(copy.glob("dist/*.whl"))), expected


def test_the_wheel_holds_every_source_file(wheel):
    archive, expected = wheel
    assert {name for name in archive.namelist() if ".dist-info" not in name} == expected


def test_the_demo_runs_from_the_wheel(wheel, tmp_path, prefect_ui):
    wheel[0].extractall(tmp_path / "site")
    program = "import leastcost.cli as cli; assert 'site/leastcost' in cli.__file__; cli.main()"
    env = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    done = subprocess.run(
        [sys.executable, "-c", program, "demo", "--json"],
        cwd=tmp_path,
        env=env,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert result["synthetic"] and result["savings"] > 0.2
    assert set(pd.read_parquet(result["scored"]["output"])["decision"]) == {"approve", "decline", "review"}
