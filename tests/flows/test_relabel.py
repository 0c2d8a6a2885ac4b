import pandas as pd
import pytest
from lender import loans, risks_by_hand

from leastcost import ConfigError
from leastcost.flows import relabel


@pytest.mark.parametrize("memory", ["4GB", "2MB"], ids=["all in memory", "sampled"])
def test_every_row_is_written_unchanged_with_its_cheapest_action(project, memory):
    frame = loans(4000)
    project.write("training.parquet", frame)
    project.configure(metacost={"n_estimators": 5}, strategy="metacost", memory=memory)
    result, written = relabel(str(project.path), project / "out"), project.read()

    pd.testing.assert_frame_equal(written[frame.columns], frame)
    assert list(written["relabel"]) == list(risks_by_hand(frame, written["p_yes"]).idxmin(axis=1))
    assert written["p_yes"].mean() == pytest.approx((frame["defaulted"] == "yes").mean(), abs=0.02)
    assert any("memory budget" in warning for warning in result.warnings) == (memory == "2MB")


def test_a_rerun_does_nothing_and_other_costs_need_overwrite(project):
    config, output = str(project.path), project / "out"
    assert relabel(config, output) == relabel(config, output)
    with pytest.raises(ConfigError, match="set `overwrite`"):
        relabel(config, output, constants={"loss_share": 0.1})
    relabel(config, output, constants={"loss_share": 0.1}, overwrite=True)
    written = project.read()
    assert list(written["relabel"]) == list(risks_by_hand(written, written["p_yes"], 0.1).idxmin(axis=1))
