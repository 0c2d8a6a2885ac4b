import pandas as pd
import pytest
from lender import loans, paid_by_hand

from leastcost.decision_log.files import MOST_SMALL
from leastcost.errors import DataError


def test_the_money_survives_merged_shards_a_corrected_file_and_a_damaged_shard(watcher):
    frames, decided = [loans(20, n, 100 * n) for n in range(MOST_SMALL + 3)], []

    def cost():
        return watcher.monitor_paths(watcher / "out", watcher / "late").realised_cost

    def by_hand():
        return pytest.approx(paid_by_hand(pd.concat(frames), pd.concat(decided)))

    for number, frame in enumerate(frames):
        decided.append(watcher.decide(frame.drop(columns="defaulted"), str(number)))
        watcher.write(f"late/{number}.parquet", frame[["loan_id", "defaulted"]])
        found = cost()
    shards = list(watcher.folder.glob("store/loans/work/*/labels/*.parquet"))
    assert found == by_hand() and len(shards) < MOST_SMALL

    frames[0] = frames[0].assign(defaulted="yes")
    watcher.write("late/0.parquet", frames[0][["loan_id", "defaulted"]])
    assert cost() == by_hand() != found

    for shard in watcher.folder.glob("store/loans/work/*/labels/*.parquet"):
        shard.write_bytes(b"damaged")
    watcher.write("late/1.parquet", frames[1][["defaulted", "loan_id"]])
    with pytest.raises(DataError, match="only a cache"):
        cost()
    assert cost() == by_hand()
