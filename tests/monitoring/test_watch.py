import shutil

import pandas as pd
import pytest
from lender import CONFIG, loans

from leastcost.errors import ConfigError, DataError, StoreError
from leastcost.monitoring.result import MonitorResult
from leastcost.monitoring.run import sole_run
from leastcost.report import monitoring
from leastcost.report.render import markdown, text


def drifted(first_id=0):
    return loans(2000, first_id=first_id).assign(debt=lambda frame: frame["debt"] + 1)


def seen(result):
    return {batch.decisions.rpartition("/")[2]: batch.alarm for batch in result.batches}


def test_each_batch_under_a_folder_is_monitored_once(watcher):
    watcher.decide(loans(2000), "week=1/calm")
    watcher.decide(drifted(), "week=2/stormy")
    assert seen(watcher.monitor()) == {"calm": False, "stormy": True}
    watcher.decide(loans(2000, seed=2), "later")
    result = watcher.monitor()
    assert (seen(result), result.skipped, result.breached) == ({"later": False}, 2, False)


def test_a_batch_asked_for_again_shows_its_breach_without_a_second_alarm(watcher):
    watcher.decide(drifted())
    first, second = watcher.monitor("out/day"), watcher.monitor("out/day")
    assert (seen(first), seen(second), second.breached) == ({"day": True}, {"day": False}, True)
    assert monitoring.summary(second) == "Breaches in 1 of 1 batch, 1 of them announced before."


def test_a_run_that_dies_before_announcing_loses_no_alarm(watcher):
    watcher.decide(drifted())
    with sole_run(watcher.configure(), str(watcher.folder / "out")) as watch:
        watch.examine()
    assert seen(watcher.monitor()) == {"day": True}


def test_new_labels_reopen_a_batch_until_it_has_them_all(watcher):
    frame = loans(2000)
    watcher.decide(frame)
    keys = {"score": {"input": "in", "output": "out"}, "monitor": {"labels": "labels"}}
    assert "without labels" in watcher.monitor_paths(**keys).warnings[0]
    watcher.write("labels/1.parquet", frame[:1000])
    assert seen(watcher.monitor_paths(**keys)) == {"day": False}
    assert seen(watcher.monitor_paths(**keys)) == {}
    watcher.write("labels/2.parquet", frame[1000:].assign(defaulted="yes"))
    assert seen(watcher.monitor_paths(**keys)) == {"day": True}
    watcher.write("labels/3.parquet", loans(10, first_id=0))
    assert seen(watcher.monitor_paths(**keys)) == {}


def test_corrected_labels_reopen_a_batch_that_had_them_all(watcher):
    frame = loans(2000)
    watcher.decide(frame, "a")
    watcher.decide(other := loans(500, seed=2, first_id=0), "b")
    before = watcher.monitor(labels=pd.concat([frame, other]))
    after = watcher.monitor(labels=pd.concat([frame.assign(defaulted="yes"), other]))
    assert (seen(before), seen(after)) == ({"a": False, "b": False}, {"a": True})
    assert after.realised_cost > 2 * before.realised_cost
    watcher.monitor(labels=pd.concat([frame, other]))
    assert watcher.monitor().realised_cost == pytest.approx(before.realised_cost)
    assert not any(line.findings for line in watcher.ledger.lines)


def test_labels_that_are_spoiled_later_are_not_taken_for_archived(watcher):
    watcher.decide(frame := loans(200))
    watcher.monitor(labels=frame)
    result = watcher.monitor(labels=frame.assign(defaulted=frame["defaulted"].str.upper()))
    assert (result.batches[0].labels.unknown, result.money) == (200, None)


def test_a_moved_project_announces_nothing_again_and_still_finds_its_inputs(watcher, tmp_path_factory):
    labels = drifted()[["loan_id", "defaulted"]]
    watcher.decide(drifted())
    assert watcher.monitor(labels=labels[:1500]).alarms
    watcher.folder = watcher.folder.rename(tmp_path_factory.mktemp("moved") / "project")
    assert watcher.monitor(labels=labels[:1500]).skipped == 1
    result = watcher.monitor(labels=labels)
    assert result.breached and not result.alarms
    assert (result.money.rows, result.batches[0].warnings) == (2000, [])


def test_a_batch_keeps_its_money_once_its_version_is_deleted(watcher):
    watcher.decide(frame := loans(300))
    before = watcher.monitor(labels=frame)
    watcher.train()
    shutil.rmtree(watcher.store.find("v1").location.path)
    after = watcher.monitor(labels=frame[::-1])
    assert (after.money, after.warnings) == (before.money, [])


def test_a_batch_is_compared_with_the_version_that_decided_it(watcher):
    watcher.decide(drifted(), "old")
    watcher.train(drifted(first_id=5000))
    watcher.decide(drifted(), "new")
    assert seen(watcher.monitor()) == {"old": True, "new": False}


def test_a_damaged_batch_is_refused_alone_and_does_not_hold_up_the_others(watcher):
    watcher.decide(loans(50), "a")
    watcher.decide(loans(50), "b")
    (watcher.folder / "out/a/part-000000.parquet").unlink()
    with pytest.raises(StoreError, match="removed or changed"):
        watcher.monitor("out/a")
    result = watcher.monitor()
    assert seen(result) == {"b": False}
    assert "is not monitored" in result.warnings[0]


def test_another_models_decisions_are_refused(watcher):
    watcher.decide(loans(50))
    watcher.train(name="cards")
    with pytest.raises(ConfigError, match="decided by loans v1"):
        watcher.monitor("out/day", name="cards")


def test_bad_calls_name_their_remedy(watcher):
    with pytest.raises(ConfigError, match=r"score\.output"):
        watcher.monitor_paths()
    with pytest.raises(DataError, match="no decisions in"):
        watcher.monitor("nowhere")
    with pytest.raises(ConfigError, match=r"Set `data\.id`"):
        watcher.monitor(labels=loans(5), data=CONFIG["data"] | {"id": None})
    assert watcher.monitor_paths(score={"input": "in", "output": "out"}).batches == []


def test_a_result_is_worded_with_users_text_kept_as_text(untrained):
    renamed = {"debt": "<b>|debt"}
    untrained.train(loans(2000, seed=0).rename(columns=renamed))
    untrained.decide(drifted().rename(columns=renamed))
    result = untrained.monitor(labels=drifted())
    report = monitoring.report(result, untrained.ledger)
    lines, page = text.render(report).splitlines(), markdown.render(report)
    assert "Breaches in 1 of 1 batch." in lines
    assert any(line.startswith('  Breach: Drift in "<b>|debt": ') for line in lines)
    assert any("2,000 matched, 0 missing" in line for line in lines)
    assert r'**Breach:** Drift in "\<b\>\|debt"' in page and "<b>" not in page
    assert MonitorResult.model_validate_json(result.model_dump_json()) == result
