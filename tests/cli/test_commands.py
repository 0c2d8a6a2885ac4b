import json
import logging
import subprocess
import sys

import pandas as pd
import pytest
from lender import CONFIG, Lender, loans

from leastcost.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command in this process, and gives its exit status, standard output and standard error."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(logging.getLogger(), "handlers", [])

    def run(line):
        monkeypatch.setattr(sys, "argv", ["leastcost", *line.split()])
        with pytest.raises(SystemExit) as exit:
            main()
        return exit.value.code, *capsys.readouterr()

    return run


def answer(run, line):
    status, out, err = run(f"{line} --json")
    assert status == 0, err
    return json.loads(out)


def test_from_a_file_to_monitored_decisions(project, run):
    assert answer(run, "init training.parquet --label defaulted")["config"] == "training.yaml"
    assert answer(run, "check training.yaml")["rows"] == 1200

    status, out, err = run("train loans.yaml")
    assert status == 0 and "saves" in out
    assert "Fitting plain logistic" in err and "Completed" not in err
    assert {"version", "promoted", "strategy", "savings", "report"} <= set(answer(run, "train loans.yaml"))

    assert answer(run, "score loans.yaml batch.parquet --output out")["rows"] == 300
    dearer = answer(run, "score loans.yaml batch.parquet --output dear --constant loss_share=5")
    assert dearer["actions"]["approve"] < (project.read()["decision"] == "approve").sum()
    explained = answer(run, f"explain loans.yaml out {2**60}")
    assert explained["decision"] == project.read()["decision"][0] and explained["reasons"]
    assert "The costs of that day" in run(f"explain loans.yaml out {2**60}")[1]
    project.write("outcomes.parquet", loans(300))
    assert answer(run, "monitor loans.yaml out --labels outcomes.parquet")["breached"] is False
    assert "300 matched" in run("monitor loans.yaml out --labels outcomes.parquet")[1]
    assert answer(run, "relabel loans.yaml --output relabelled")["rows"] == 1200


def test_versions_are_listed_promoted_rolled_back_and_named_in_decisions(project, run):
    run("train loans.yaml")
    run("train loans.yaml --constant loss_share=0.8")
    assert answer(run, "models rollback loans.yaml") == {"current": "v1"}
    assert "v1 (current)" in run("models list loans.yaml")[1]
    answer(run, "score loans.yaml batch.parquet --output out --version v2")
    assert set(project.read()["model_version"]) == {"v2"}
    assert answer(run, "models promote loans.yaml") == {"current": "v2"}
    assert run("models promote loans.yaml v9")[0] == 2


def test_init_suggests_the_time_and_check_warns_of_an_input_that_is_not_there(tmp_path, run):
    lender = Lender(tmp_path)
    lender.write("training.parquet", loans(600).assign(born=pd.Timestamp(0), applied_at=pd.Timestamp(0)))
    assert "uncomment `time`" in run("init training.parquet --label defaulted")[1]
    assert "# time: applied_at" in (tmp_path / "training.yaml").read_text()
    lender.configure(score={"input": "inbox", "output": "out"})
    assert "inbox does not exist" in answer(run, "check loans.yaml")["warnings"][-1]


def test_a_missing_column_is_named_and_refused_as_data(project, run):
    project.train()
    project.write("batch.parquet", loans(5).drop(columns="debt"))
    status, out, err = run("score loans.yaml batch.parquet --output out --json")
    assert status == json.loads(out)["status"] == 3
    assert "'debt'" in err and "Traceback" not in err


def test_a_version_whose_manifest_cannot_be_read_is_listed_as_damaged_and_not_passed_over(project, run):
    project.train()
    (project.train().location / "manifest.json").write_bytes(b"{")
    listed = answer(run, "models list loans.yaml")
    assert ([each["version"] for each in listed["versions"]], list(listed["damaged"])) == (["v1"], ["v2"])
    assert list(listed) == ["current", "versions", "damaged", "history"]
    fields = {"version", "current", "rows", "strategy", "learner", "savings", "created"}
    assert set(listed["versions"][0]) == fields
    assert list(listed["history"][0]) == ["kind", "version", "reason", "at"]
    last = run("models list loans.yaml")[1].splitlines()[-1]
    assert last.startswith("v2 (current)") and "is damaged" in last
    status, _, err = run("models promote loans.yaml")
    assert status == 1 and "v2/manifest.json is damaged" in err


def test_prune_says_what_it_kept_and_why(project, run):
    project.train()
    answer(run, "score loans.yaml batch.parquet --output out")
    for _ in range(4):
        project.train()
    assert answer(run, "models prune loans.yaml --keep 1")["deleted"] == ["v2", "v3"]
    said = run("models prune loans.yaml --keep 1")[1]
    assert (
        f"v1: {project / 'out'} awaits labels" in said
        and "v4: a rollback" in said
        and "v5: it is current" in said
    )
    project.write("outcomes.parquet", loans(300))
    answer(run, "monitor loans.yaml out --labels outcomes.parquet")
    assert answer(run, "models prune loans.yaml --keep 1")["deleted"] == ["v1"]
    assert answer(run, "monitor loans.yaml out --labels outcomes.parquet")["money"]["rows"] == 300
    assert answer(run, "models rollback loans.yaml")["current"] == "v4" and project.train().name == "v6"


def test_a_csv_gets_the_line_that_converts_it(tmp_path, run):
    loans(50).to_csv(tmp_path / "loans.csv")
    Lender(tmp_path).configure(data=CONFIG["data"] | {"path": "loans.csv"})
    status, _, err = run("check loans.yaml")
    assert status == 3 and "to_parquet" in err


def test_check_names_a_transposed_table_a_repeating_id_and_data_given_as_the_config(tmp_path, run):
    lender = Lender(tmp_path)
    lender.write("training.parquet", loans(100).assign(loan_id=[1, 2] * 50))
    lender.configure()
    assert "'loan_id' repeats in 98 rows" in run("check loans.yaml")[1]
    lender.configure(costs={"no": {"approve": 0, "decline": 1}, "yes": {"approve": 5, "decline": 0}})
    assert "transposed" in run("check loans.yaml")[2]
    assert "Parquet data, not a config" in run("check training.parquet")[2]


def test_a_label_that_is_really_an_id_is_refused(tmp_path, run):
    pd.DataFrame({"x": 1.0, "id": range(5000)}).to_parquet(tmp_path / "rows.parquet")
    status, _, err = run("init rows.parquet --label id")
    assert status == 3 and "1,000" in err


@pytest.mark.parametrize(
    ("line", "status"), [("--help", 0), ("train loans.yaml", 2), ("serve loans.yaml", 2)]
)
def test_help_and_a_bad_config_are_answered_without_the_heavy_libraries(tmp_path, line, status):
    (tmp_path / "loans.yaml").write_text(json.dumps(CONFIG | {"stratgy": "plain"}))
    command = [sys.executable, "-X", "importtime", "-c", "from leastcost.cli import main; main()"]
    done = subprocess.run([*command, *line.split()], cwd=tmp_path, capture_output=True, text=True)
    imported = {entry.rpartition("|")[2].strip() for entry in done.stderr.splitlines()}
    assert done.returncode == status
    assert not imported & {"prefect", "sklearn", "great_expectations"}
    assert status == 0 or "Did you mean 'strategy'?" in done.stderr
