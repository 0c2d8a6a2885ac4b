import pytest
from lender import Lender
from prefect.client.schemas.schedules import CronSchedule

from leastcost import ConfigError


def test_variables_are_filled_in_before_a_path_is_made_absolute(tmp_path, monkeypatch):
    for name, value in {"ROOT": "s3://bucket", "STAGE": "${dev}", "PASSWORD": "a@b/c"}.items():
        monkeypatch.setenv(name, value)
    config = Lender(tmp_path).configure(
        store="${ROOT}/models",
        score={"input": "${STAGE}/$in", "output": "out"},
        mlflow={"uri": "postgresql://me:${PASSWORD}@host/db"},
    )
    assert (config.store, config.score.input) == ("s3://bucket/models", f"{tmp_path}/${{dev}}/$in")
    assert config.mlflow.uri == "postgresql://me:a%40b%2Fc@host/db" and "a%40b" not in repr(config)


@pytest.mark.parametrize(
    ("store", "message"),
    [
        ("${NOT_SET}/x", "NOT_SET is not set"),
        ("${EMPTY}/x", "EMPTY is not set"),
        ("${A:-b}", "no default"),
        ("$EMPTY/x", "with braces"),
    ],
)
def test_a_variable_with_no_value_is_refused_by_name(tmp_path, monkeypatch, store, message):
    monkeypatch.setenv("EMPTY", "")
    with pytest.raises(ConfigError, match=f"store: .*{message}"):
        Lender(tmp_path).configure(store=store)


@pytest.mark.parametrize(
    "cron", ["0 0 * * sat-sun", "0 0 L * *", "0 0 * * 1#1", "0 2-2 * * *", "0 0 * * thu"]
)
def test_a_schedule_is_accepted_as_prefect_reads_it(tmp_path, cron):
    read = Lender(tmp_path).configure(schedule={"cron": cron}).schedule.cron
    assert CronSchedule(cron=read).cron == cron.replace("2-2", "2")
